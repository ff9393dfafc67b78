//! The labels, annotations, finalizers and field managers that Pintle stores. None may ever change.

pub const PREFIX: &str = "pintle.dev/";

/// Whether a key is under `pintle.dev` or one of its subdomains, but for the one that is left to the SDKs.
pub fn is_reserved(key: &str) -> bool {
    let is_ours = |subdomain: &str| subdomain.is_empty() || subdomain.ends_with('.') && subdomain != "sdk.";
    key.split_once(PREFIX).is_some_and(|(subdomain, _)| is_ours(subdomain))
}

/// This one is kubectl's. It holds a copy of the whole object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// On a registration.
pub const PLUGIN: &str = "pintle.dev/plugin";
pub const SHARD: &str = "pintle.dev/shard";
/// On a registration: a new value makes the host look up its image again.
pub const RELOAD: &str = "pintle.dev/reload";
/// On a registration: the digest whose held rollout may go on.
pub const APPROVE: &str = "pintle.dev/approve";

/// On a parent.
pub const PAUSED: &str = "pintle.dev/paused";
/// On a parent, from the host: it was deleted with `--cascade=orphan`, which Kubernetes soon forgets.
pub const ORPHAN: &str = "pintle.dev/orphan";

/// On a parent that is about to be let go, from the host: the plugin's `finalize` is done. The value is the parent's UID.
pub fn finalized(plugin: &str) -> String {
    format!("finalized.{PREFIX}{plugin}")
}

/// On a parent, from the host. See [`crate::patch::Record`].
pub fn patched(plugin: &str) -> String {
    format!("patched.{PREFIX}{plugin}")
}

/// On a child.
pub const MANAGED_BY: &str = "pintle.dev/managed-by";
pub const PARENT: &str = "pintle.dev/parent";
/// On a child outside its parent's namespace this is a label too, so that it can be listed without an owner reference.
pub const PARENT_UID: &str = "pintle.dev/parent-uid";
pub const REMOVAL: &str = "pintle.dev/removal";
/// The child's extension `propagation`.
pub const PROPAGATION: &str = "pintle.dev/propagation";
/// The child's extension `readyWhen`.
pub const READY_WHEN: &str = "pintle.dev/ready-when";
/// A digest of the body last applied, which is how a restarted host knows that nothing changed.
pub const APPLIED: &str = "pintle.dev/applied";
/// Which fields that body names. See [`crate::fields::Record`].
pub const FIELDS: &str = "pintle.dev/fields";
/// The managers, with commas between, that changed our fields and added some of their own, which the parent names.
pub const EDITED_BY: &str = "pintle.dev/edited-by";
/// The managers, with commas between, that the child had when it was adopted. Their hold on a field does not keep it.
pub const ADOPTED_FROM: &str = "pintle.dev/adopted-from";
/// The host's annotations that say how a child came to be as it is. None is part of the digest.
pub const BOOKKEEPING: [&str; 4] = [APPLIED, FIELDS, EDITED_BY, ADOPTED_FROM];
/// On an existing object, from a user: the parent (`Kind/name` or `Kind/namespace/name`) that may take it.
pub const ADOPT: &str = "pintle.dev/adopt";

pub fn finalizer(plugin: &str) -> String {
    format!("{PREFIX}{plugin}")
}

pub const MANAGER_PREFIX: &str = "pintle/";

pub fn manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}")
}

/// Apart from [`manager`], since a parent may be the same plugin's child and one apply would erase the other.
pub fn metadata_manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}/metadata")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sdks_subdomain_is_the_only_one_that_plugins_may_use() {
        assert!(["pintle.dev/a", "finalized.pintle.dev/a", "a.sdk.pintle.dev/a"].into_iter().all(is_reserved));
        assert!(!["sdk.pintle.dev/revision", "notpintle.dev/a"].into_iter().any(is_reserved));
    }
}
