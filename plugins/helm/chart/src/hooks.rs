//! The `helm.sh/hook` annotations.

use serde_json::Value as Json;

use crate::{Object, yaml};

#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    pub object: Object,
    pub events: Vec<HookEvent>,
    pub weight: i64,
    /// As the chart wrote them. Helm takes none to mean [`DeletePolicy::BeforeHookCreation`].
    pub delete_policies: Vec<DeletePolicy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreDelete,
    PostDelete,
    PreRollback,
    PostRollback,
    Test,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DeletePolicy {
    BeforeHookCreation,
    HookSucceeded,
    HookFailed,
}

/// What the annotations of a document make of the objects in it.
pub(crate) enum Role {
    Ordinary,
    Hook {
        events: Vec<HookEvent>,
        weight: i64,
        delete_policies: Vec<DeletePolicy>,
    },
    /// Helm drops a hook that names an unknown event, such as Helm 2's `crd-install`.
    Dropped,
}

impl Role {
    pub fn of(document: &Json) -> Role {
        let annotation = |name: &str| yaml::as_text(document["metadata"]["annotations"].get(name)?);
        let Some(events) = annotation("helm.sh/hook") else { return Role::Ordinary };
        let Some(events) = words(&events).map(|word| event(&word)).collect() else { return Role::Dropped };
        let policies = annotation("helm.sh/hook-delete-policy").unwrap_or_default();
        Role::Hook {
            events,
            weight: annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0),
            delete_policies: words(&policies).filter_map(|word| delete_policy(&word)).collect(),
        }
    }
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|word| word.trim().to_lowercase())
}

fn event(word: &str) -> Option<HookEvent> {
    Some(match word {
        "pre-install" => HookEvent::PreInstall,
        "post-install" => HookEvent::PostInstall,
        "pre-upgrade" => HookEvent::PreUpgrade,
        "post-upgrade" => HookEvent::PostUpgrade,
        "pre-delete" => HookEvent::PreDelete,
        "post-delete" => HookEvent::PostDelete,
        "pre-rollback" => HookEvent::PreRollback,
        "post-rollback" => HookEvent::PostRollback,
        "test" | "test-success" => HookEvent::Test,
        _ => return None,
    })
}

fn delete_policy(word: &str) -> Option<DeletePolicy> {
    Some(match word {
        "before-hook-creation" => DeletePolicy::BeforeHookCreation,
        "hook-succeeded" => DeletePolicy::HookSucceeded,
        "hook-failed" => DeletePolicy::HookFailed,
        _ => return None,
    })
}
