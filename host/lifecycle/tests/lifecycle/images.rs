//! The plugins in the simulated registry. A tag's digest is the tag itself.

use std::sync::Arc;

use pintle_lifecycle::Loaded;
use pintle_model::{id::Kind, pluginstatus::Build};
use serde_json::json;

/// It adds a field to the CRD.
pub const WIDER: &str = "wider";
pub const NO_FINALIZER: &str = "no-finalizer";
/// It leaves every parent unready, and is the only one that may be rolled back.
pub const BAD: &str = "bad";
/// The shadow objects to it.
pub const HARMFUL: &str = "harmful";
/// Another plugin, which owns the same kind.
pub const RIVAL: &str = "rival";
pub const MISSING: &str = "missing";
pub const ALL: [&str; 8] = ["v1", "v2", WIDER, NO_FINALIZER, BAD, HARMFUL, RIVAL, MISSING];

pub fn parent_kind() -> Kind {
    Kind::new("example.com/v1", "Thing", "things", true)
}

pub fn plugin_of(digest: &str) -> &'static str {
    if digest == RIVAL { "rival" } else { "things" }
}

pub fn load(build: &Build) -> Arc<Loaded> {
    let digest = build.digest.as_str();
    let hooks = if digest == NO_FINALIZER { json!(["convert"]) } else { json!(["convert", "finalize", "admit"]) };
    let manifest = json!({
        "name": plugin_of(digest), "version": digest, "parent": parent_kind(), "hooks": hooks,
        "crd": {"isWider": digest == WIDER},
    });
    Arc::new(Loaded {
        manifest: serde_json::from_value(manifest).unwrap(),
        registration: build.settings.parse().unwrap(),
    })
}
