//! From the text that templates print to objects in install order.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::hooks::Role;
use crate::{Error, Hook, json, yaml};

/// A Kubernetes object. It has an `apiVersion` and a `kind`, and a namespace only if the chart wrote one.
#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    /// The file that it came from, such as `shop/templates/service.yaml`.
    pub source: String,
    pub body: Json,
}

impl Object {
    pub fn api_version(&self) -> &str {
        self.body["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        kind(&self.body)
    }

    pub fn name(&self) -> &str {
        name(&self.body)
    }

    /// Whether `helm.sh/resource-policy: keep` asks that the object outlive its release.
    pub fn is_kept(&self) -> bool {
        let policy = self.body["metadata"]["annotations"]["helm.sh/resource-policy"].as_str();
        policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
    }
}

fn kind(body: &Json) -> &str {
    body["kind"].as_str().unwrap_or_default()
}

fn name(body: &Json) -> &str {
    body["metadata"]["name"].as_str().unwrap_or_default()
}

/// Kinds that are not here come last, by name.
const INSTALL_ORDER: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// The objects in a YAML stream, in its order, with the items of a list in place of the list.
pub fn parse_objects(source: &str, text: &str) -> Result<Vec<Object>, Error> {
    let mut objects = Vec::new();
    for document in documents(source, text)? {
        flatten(source, document, &mut objects)?;
    }
    Ok(objects)
}

/// Takes the output of each template by its path, and gives the objects and the hooks, both in Helm's order.
pub(crate) fn sort(outputs: BTreeMap<&str, Vec<u8>>) -> Result<(Vec<Object>, Vec<Hook>), Error> {
    let mut all = Vec::new();
    for (source, output) in outputs {
        all.extend(documents(source, &decode(source, &output)?)?.into_iter().map(|document| (source, document)));
    }
    all.sort_by_cached_key(|(_, document)| {
        let rank = INSTALL_ORDER.iter().position(|known| *known == kind(document));
        (rank.unwrap_or(usize::MAX), kind(document).to_owned())
    });

    let (mut objects, mut hooks) = (Vec::new(), Vec::new());
    for (source, document) in all {
        match Role::of(&document) {
            Role::Ordinary => flatten(source, document, &mut objects)?,
            Role::Dropped => {}
            Role::Hook { events, weight, delete_policies } => {
                let mut items = Vec::new();
                flatten(source, document, &mut items)?;
                for object in items {
                    hooks.push(Hook {
                        object,
                        events: events.clone(),
                        weight,
                        delete_policies: delete_policies.clone(),
                    });
                }
            }
        }
    }
    hooks.sort_by_cached_key(|hook| (hook.weight, hook.object.name().to_owned()));
    Ok((objects, hooks))
}

pub(crate) fn decode<'a>(source: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    yaml::decode(bytes).map_err(|message| Error::Manifest { file: source.to_owned(), message })
}

/// The documents that are not empty.
fn documents(source: &str, text: &str) -> Result<Vec<Json>, Error> {
    let mut documents = Vec::new();
    for (index, part) in split(text).into_iter().filter(|part| !part.is_empty()).enumerate() {
        // Helm ends each document with a line break, which a block scalar at its end keeps.
        match yaml::read(&format!("{part}\n")) {
            Ok(Json::Null) => {}
            Ok(document) => documents.push(document),
            Err(error) => {
                let message = format!("document {} of the output is not valid YAML: {error}", index + 1);
                return Err(Error::Manifest { file: source.to_owned(), message });
            }
        }
    }
    Ok(documents)
}

/// Splits as Helm does: at any line that starts with `---`, whatever follows, and without the space around it.
fn split(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut rest = text.trim_start();
    rest = rest.strip_prefix("---").unwrap_or(rest).trim_start();
    while let Some((part, after)) = rest.split_once("\n---") {
        parts.push(part.trim_ascii_end());
        rest = after.trim_start();
    }
    parts.push(rest);
    parts
}

/// Kubernetes takes whatever has `items` for a list. An item without a type has the one that the list implies.
fn flatten(source: &str, mut body: Json, objects: &mut Vec<Object>) -> Result<(), Error> {
    let refuse = |message: String| Err(Error::Manifest { file: source.to_owned(), message });
    if !body.is_object() {
        return refuse(format!("the output must be a Kubernetes object, but is of type {}", json::type_name(&body)));
    }
    for field in ["apiVersion", "kind"] {
        if body[field].as_str().is_none_or(str::is_empty) {
            return refuse(match name(&body) {
                "" => format!("an object in the output has no {field}"),
                name => format!("the object {name:?} in the output has no {field}"),
            });
        }
    }
    match body.get_mut("items").map(Json::take) {
        None => objects.push(Object { source: source.to_owned(), body }),
        Some(Json::Null) => {}
        Some(Json::Array(items)) => {
            for mut item in items {
                if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                    item["kind"] = kind(&body).trim_end_matches("List").into();
                    item["apiVersion"] = body["apiVersion"].clone();
                }
                flatten(source, item, objects)?;
            }
        }
        Some(_) => return refuse(format!("the items of a {} in the output must be a list", kind(&body))),
    }
    Ok(())
}
