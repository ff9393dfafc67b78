//! PluginStatus: the status that a registration ConfigMap lacks, and the host's memory of what runs.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    id::Kind, manifest::Manifest, object::Object, registration::Registration, reply::Problem, rollout::Rollout,
    status::Condition,
};

pub const LOADED: &str = "Loaded";

pub fn kind() -> Arc<Kind> {
    Arc::new(Kind::new("pintle.dev/v1", "PluginStatus", "pluginstatuses", true))
}

/// A stored format: fields may be added, and none may change its meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PluginStatus {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub plugin: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// That of the first controller.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub parent_kind: String,
    pub conditions: Vec<Value>,
    pub objects: Counts,
    /// The share of `objects` that each parent kind has, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<KindCounts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<Running>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// Those that a staged rollout rolled back, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected_digests: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub parents: usize,
    pub ready: usize,
    pub failing: usize,
    pub children: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KindCounts {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub kind: String,
    #[serde(flatten)]
    pub counts: Counts,
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, counts| Self {
            parents: sum.parents + counts.parents,
            ready: sum.ready + counts.ready,
            failing: sum.failing + counts.failing,
            children: sum.children + counts.children,
        })
    }
}

/// The last registration that loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Running {
    /// The ConfigMap's `data`.
    pub registration: BTreeMap<String, String>,
    /// Its `pintle.dev/reload` annotation.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reload: String,
    /// Whether an admission webhook is registered for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub admission: bool,
    /// Without the CRDs.
    pub manifest: Manifest,
    /// Child kinds of earlier versions, whose objects nothing looks after now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_kinds: Vec<Kind>,
    /// The build that answers conversions, if that is another one. It has added to the CRD, or is about to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converter: Option<Build>,
    /// Where parents may still hold a finalizer that no pass will remove.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending_releases: Vec<FinalizerScope>,
    /// The controllers of the kinds in `pending_releases` that `manifest` does not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_controllers: Vec<FormerController>,
    /// When it stopped reconciling, because it was unregistered or lost to an older registration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving_since: Option<Timestamp>,
}

/// A controller that an upgrade or a rollback has taken away, and the build that can finalize its parents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FormerController {
    pub manifest: Manifest,
    pub build: Build,
}

/// What a registration asks to have loaded. `paused` is no part of it, since a pause loads nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// The ConfigMap's `data`.
    pub registration: BTreeMap<String, String>,
    /// Its `pintle.dev/reload` annotation.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reload: String,
}

impl Settings {
    pub fn new(data: &BTreeMap<String, String>, reload: &str) -> Self {
        let mut registration = data.clone();
        // A bad value stays, so that it is reported like any other.
        if Registration::parse_paused(data).is_some() {
            registration.remove("paused");
        }
        Self { registration, reload: reload.into() }
    }

    pub fn parse(&self) -> Result<Registration, Problem> {
        Registration::parse(&self.registration)
    }

    pub fn image(&self) -> &str {
        self.registration.get("image").map_or("", |image| image.trim())
    }
}

/// One digest of a plugin, with the settings under which it runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Build {
    pub digest: String,
    #[serde(flatten)]
    pub settings: Settings,
}

/// Where a plugin puts its finalizer, and as which account.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FinalizerScope {
    /// The parent kind, as `plural.group`.
    pub resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
    /// Empty means all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
}

impl FinalizerScope {
    pub fn contains(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|listed| listed == namespace)
    }

    pub fn covers(&self, other: &Self) -> bool {
        if self.resource != other.resource {
            return false;
        }
        match other.namespaces.as_slice() {
            [] => self.namespaces.is_empty(),
            listed => listed.iter().all(|namespace| self.contains(namespace)),
        }
    }
}

impl Running {
    pub fn settings(&self) -> Settings {
        Settings::new(&self.registration, &self.reload)
    }

    /// The present controllers, and then the former ones.
    pub fn controllers_with_former(&self) -> Vec<Manifest> {
        let former = self.former_controllers.iter().map(|former| former.manifest.clone());
        self.manifest.controllers().into_iter().chain(former).collect()
    }

    pub fn is_paused(&self) -> bool {
        Registration::parse_paused(&self.registration) == Some(true)
    }
}

impl PluginStatus {
    /// A field that cannot be read, as a later release may have written it, counts as absent. The others stand.
    pub fn of(object: &Object) -> Self {
        let mut status: Self = serde_json::from_str(object.status_json()).unwrap_or_else(|_| {
            let mut fields: Map<String, Value> = serde_json::from_str(object.status_json()).unwrap_or_default();
            fields.retain(|field, value| Self::deserialize(json!({field: value})).is_ok());
            Self::deserialize(Value::Object(fields)).unwrap_or_default()
        });
        // A host that knew one kind for a plugin did not name it.
        if let Some(Running { manifest, pending_releases, .. }) = &mut status.running {
            for scope in pending_releases.iter_mut().filter(|scope| scope.resource.is_empty()) {
                scope.resource = manifest.parent.resource();
            }
        }
        status
    }

    pub fn condition(&self, r#type: &str) -> Option<Condition> {
        self.conditions.iter().find(|condition| condition["type"] == r#type).map(Condition::from_json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_release_that_names_no_kind_is_of_the_only_one() {
        let manifest = json!({"name": "a", "version": "1", "parent": Kind::new("a.dev/v1", "App", "apps", true)});
        let running = json!({"registration": {}, "manifest": manifest, "pendingReleases": [{"namespaces": ["x"]}]});
        let stored = json!({"metadata": {"name": "a"}, "status": {"running": running}});
        let status = PluginStatus::of(&Object::parse(&kind(), &stored.to_string()).unwrap());
        assert_eq!(status.running.unwrap().pending_releases[0].resource, "apps.a.dev");
    }

    #[test]
    fn one_unreadable_field_does_not_hide_the_others() {
        let status = json!({"digest": "sha256:1", "rejectedDigests": ["sha256:2"], "rollout": {"phase": "Later"}});
        let object = Object::parse(&kind(), &json!({"metadata": {"name": "a"}, "status": status}).to_string()).unwrap();
        let expected =
            PluginStatus { digest: "sha256:1".into(), rejected_digests: vec!["sha256:2".into()], ..Default::default() };
        assert_eq!(PluginStatus::of(&object), expected);
    }
}
