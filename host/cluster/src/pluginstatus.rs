//! PluginStatus: the status that a registration ConfigMap lacks, and the host's memory of what runs.

use std::{collections::BTreeMap, sync::Arc};

use pintle_model::{
    id::{Kind, Name},
    keys,
    manifest::Manifest,
    object::Object,
    reply::Problem,
    rollout::Rollout,
    status::Condition,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Api, ApiError, api::Request, crd};

pub const CRD: &str = include_str!("pluginstatus.yaml");
pub const LOADED: &str = "Loaded";
const MANAGER: &str = "pintle";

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
    #[serde(skip_serializing_if = "String::is_empty")]
    pub parent_kind: String,
    pub conditions: Vec<Value>,
    pub objects: Counts,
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
    /// Without the CRD.
    pub manifest: Manifest,
    /// Child kinds of earlier versions, whose objects nothing looks after now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_kinds: Vec<Kind>,
}

impl PluginStatus {
    /// A field that cannot be read, as a later release may have written it, counts as absent. The others stand.
    pub fn of(object: &Object) -> Self {
        serde_json::from_str(object.status_json()).unwrap_or_else(|_| {
            let mut fields: Map<String, Value> = serde_json::from_str(object.status_json()).unwrap_or_default();
            fields.retain(|field, value| Self::deserialize(json!({field: value})).is_ok());
            Self::deserialize(Value::Object(fields)).unwrap_or_default()
        })
    }

    pub fn condition(&self, r#type: &str) -> Option<Condition> {
        self.conditions.iter().find(|condition| condition["type"] == r#type).map(Condition::from_json)
    }

    pub async fn write(&self, api: &Api, name: &Name, shard: Option<&str>) -> Result<Arc<Object>, ApiError> {
        let kind = kind();
        let mut metadata = json!({"name": name.name(), "namespace": name.namespace()});
        if let Some(shard) = shard {
            metadata["labels"] = json!({keys::SHARD: shard});
        }
        let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "status": self});
        api.object(&kind, &Request::apply(&kind, name, MANAGER, &body)).await
    }
}

/// Installs the CRD unless the kind is served already, in which case no right to CRDs is needed.
pub async fn ensure_crd(api: &Api) -> Result<(), Problem> {
    let kind = kind();
    let served =
        crd::served(api, &kind.api_version).await.map_err(|error| Problem::new("ClusterUnreachable", error))?;
    if !served.contains(&kind) {
        let wanted = serde_saphyr::from_str(CRD).expect("the built-in CRD is YAML");
        crd::install(api, &kind, MANAGER, crd::get(api, &kind).await?, &wanted).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unreadable_field_does_not_hide_the_others() {
        let status = json!({"digest": "sha256:1", "rejectedDigests": ["sha256:2"], "rollout": {"phase": "Later"}});
        let object = Object::parse(&kind(), &json!({"metadata": {"name": "a"}, "status": status}).to_string()).unwrap();
        let expected =
            PluginStatus { digest: "sha256:1".into(), rejected_digests: vec!["sha256:2".into()], ..Default::default() };
        assert_eq!(PluginStatus::of(&object), expected);
    }
}
