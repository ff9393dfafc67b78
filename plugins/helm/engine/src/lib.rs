//! The engine of every Helm plugin. `pintle build` attaches a manifest and charts to it.
//!
//! A parent is a release: its `spec` is the values, and its name and namespace are the release's. Each call renders the
//! chart, and returns the objects as children. All that must outlast a call is in one Secret, the [`state::State`].

mod children;
mod cluster;
mod finalize;
mod hooks;
mod inherit;
mod memory;
mod objects;
mod reconcile;
mod release;
mod settings;
mod state;
mod stored_release;

use pintle_sdk::{Feature, prelude::*};
use sha2::{Digest, Sha256};

use crate::release::Parent;

struct Helm;

impl Operator for Helm {
    type Parent = Parent;

    fn manifest() -> Manifest<Parent> {
        Manifest::ready_made(settings::manifest)
            .uses(Feature::Discovery)
            .uses(Feature::ReadyWhen)
            .finalize(finalize::finalize)
    }

    fn reconcile(parent: &Parent, cx: &Context) -> Result<Desired> {
        reconcile::reconcile(parent, cx)
    }
}

pintle_sdk::export!(Helm);

/// 64 bits of a hash, in hexadecimal. Stored keys are made of it, so it may never change.
fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..8])
}
