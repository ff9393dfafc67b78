//! The plugins in the simulated registry. A tag's digest is the tag itself.

use std::sync::Arc;

use pintle_lifecycle::Loaded;
use pintle_model::{id::Kind, pluginstatus::Build};
use serde_json::json;

/// It adds a field to the CRD.
pub const WIDER: &str = "wider";
pub const NO_FINALIZER: &str = "no-finalizer";
/// It leaves every parent unready. Only such a build may be rolled back.
pub const BAD: &str = "bad";
/// The shadow objects to it.
pub const HARMFUL: &str = "harmful";
/// Another plugin, which owns the same kind.
pub const RIVAL: &str = "rival";
pub const MISSING: &str = "missing";
/// It owns a second kind.
pub const TWO_KINDS: &str = "two-kinds";
/// It is as [`BAD`], and owns the second kind too.
pub const BAD_TWO_KINDS: &str = "bad-two-kinds";
/// Another plugin, which owns only the second kind.
pub const NEIGHBOUR: &str = "neighbour";
pub const ALL: [&str; 11] =
    ["v1", "v2", WIDER, NO_FINALIZER, BAD, HARMFUL, RIVAL, MISSING, TWO_KINDS, BAD_TWO_KINDS, NEIGHBOUR];

pub fn parent_kind() -> Kind {
    Kind::new("example.com/v1", "Thing", "things", true)
}

pub fn second_kind() -> Kind {
    Kind::new("example.com/v1", "Gadget", "gadgets", true)
}

pub fn plugin_of(digest: &str) -> &'static str {
    match digest {
        RIVAL => "rival",
        NEIGHBOUR => "neighbour",
        _ => "things",
    }
}

pub fn is_bad(digest: &str) -> bool {
    matches!(digest, BAD | BAD_TWO_KINDS)
}

pub fn kinds_of(digest: &str) -> Vec<Kind> {
    match digest {
        TWO_KINDS | BAD_TWO_KINDS => vec![parent_kind(), second_kind()],
        NEIGHBOUR => vec![second_kind()],
        _ => vec![parent_kind()],
    }
}

pub fn load(build: &Build) -> Arc<Loaded> {
    let digest = build.digest.as_str();
    let hooks = if digest == NO_FINALIZER { json!(["convert"]) } else { json!(["convert", "finalize", "admit"]) };
    let kinds = kinds_of(digest);
    let further: Vec<_> = kinds[1..].iter().map(|kind| json!({"parent": kind, "hooks": ["finalize"]})).collect();
    let manifest = json!({
        "name": plugin_of(digest), "version": digest, "parent": kinds[0], "hooks": hooks,
        "crd": {"isWider": digest == WIDER}, "controllers": further,
    });
    Arc::new(Loaded {
        manifest: serde_json::from_value(manifest).unwrap(),
        registration: build.settings.parse().unwrap(),
    })
}
