//! How a scenario names objects and kinds.

use std::sync::Arc;

use pintle_engine::{Hooks, memory::given};
use pintle_model::{
    id::{Kind, Name, ObjectKey, group_of, is_dns_label, is_path_segment},
    input::did_you_mean,
    object::Object,
};
use serde_json::{Value, json};

use super::Runner;
use crate::{Cause, Failure, Many};

pub const DEFAULT_NAMESPACE: &str = "default";

/// The manifest says which of its kinds have a namespace. Of other kinds, these are known to have none.
const CLUSTER_SCOPED: [&str; 9] = [
    "Namespace",
    "Node",
    "PersistentVolume",
    "StorageClass",
    "IngressClass",
    "PriorityClass",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
];

/// `Kind/name`, or `Kind/namespace/name` outside the default namespace.
pub fn reference(object: &Object) -> String {
    reference_to(&object.key())
}

pub fn reference_to(ObjectKey { kind, namespace, name, .. }: &ObjectKey) -> String {
    match namespace.as_str() {
        "" | DEFAULT_NAMESPACE => format!("{kind}/{name}"),
        _ => format!("{kind}/{namespace}/{name}"),
    }
}

fn malformed(message: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Malformed, message)
}

fn key_in(kind: &Kind, namespace: Option<&str>, name: &str) -> ObjectKey {
    let namespace = if kind.namespaced { namespace.unwrap_or(DEFAULT_NAMESPACE) } else { "" };
    ObjectKey::new(kind, &Name::new(namespace, name))
}

impl<G: Hooks> Runner<'_, G> {
    /// An unknown kind is an error, since a misspelt one would always be absent.
    fn kind_named(&self, name: &str, group: Option<&str>) -> Result<Kind, Failure> {
        let fits = |kind: &&Kind| kind.kind == name && group.is_none_or(|group| kind.group() == group);
        let mut fitting = self.kinds.iter().filter(fits);
        let Some(kind) = fitting.next() else {
            let advice = match self.kinds.iter().find(|kind| kind.kind == name) {
                Some(namesake) => format!(" in that group; did you mean {}?", namesake.api_version),
                None => did_you_mean(name, self.kinds.iter().map(|kind| kind.kind.as_str())),
            };
            return Err(malformed(format!("neither the plugin nor this scenario has the kind {name:?}{advice}")));
        };
        match fitting.find(|other| other.group() != kind.group()) {
            Some(other) => Err(malformed(format!("two groups have this kind; write {name}.{}", other.group()))),
            None => Ok(kind.clone()),
        }
    }

    pub(super) fn key_of(&self, reference: &str) -> Result<ObjectKey, Failure> {
        let (kind, namespace, name) = match reference.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace), name),
            _ => return Err(malformed(format!("{reference:?} is neither Kind/name nor Kind/namespace/name"))),
        };
        let kind = match kind.split_once('.') {
            Some((kind, group)) => self.kind_named(kind, Some(group))?,
            None => self.kind_named(kind, None)?,
        };
        Ok(key_in(&kind, namespace, name))
    }

    pub(super) fn find(&self, key: &ObjectKey) -> Result<Arc<Object>, Failure> {
        self.cluster().find(key).ok_or_else(|| Failure::new(Cause::Missing, self.not_found(key)))
    }

    pub(super) fn find_all(&self, references: &Many<String>) -> Result<Vec<Arc<Object>>, Failure> {
        let find = |(index, reference): (usize, &String)| {
            self.key_of(reference).and_then(|key| self.find(&key)).map_err(|failure| failure.in_item(index))
        };
        references.0.iter().enumerate().map(find).collect()
    }

    pub(super) fn not_found(&self, key: &ObjectKey) -> String {
        let objects = self.cluster().objects();
        let of_kind = objects.iter().filter(|object| object.kind().kind == key.kind);
        match pintle_model::text::some_of(of_kind.map(|object| reference(object)), ", ").as_str() {
            "" => format!("{} does not exist, nor does any other {}", reference_to(key), key.kind),
            others => format!("{} does not exist; there is {others}", reference_to(key)),
        }
    }

    /// The kind of a patch or a pattern, which may leave out its `apiVersion`, and its key if it has a name.
    pub(super) fn identify(&self, partial: &Value) -> Result<(Kind, Option<ObjectKey>), Failure> {
        let name = partial["kind"].as_str().ok_or_else(|| malformed("expected an object, with a kind"))?;
        let group = partial["apiVersion"].as_str().map(group_of);
        let kind = self.kind_named(name, group).map_err(|failure| failure.in_key("kind"))?;
        let metadata = &partial["metadata"];
        let key = metadata["name"].as_str().map(|name| key_in(&kind, metadata["namespace"].as_str(), name));
        Ok((kind, key))
    }

    /// Checks a whole object, and puts it in its namespace. The kind is at the version in which it is stored.
    pub(super) fn complete(&mut self, object: &Value) -> Result<(Kind, ObjectKey, Value), Failure> {
        let (Some(api_version), Some(name)) = (object["apiVersion"].as_str(), object["kind"].as_str()) else {
            return Err(malformed("expected an object, with apiVersion and kind"));
        };
        if !api_version.chars().all(|c| c.is_ascii_alphanumeric() || "./-".contains(c)) {
            return Err(malformed(format!("{api_version:?} is not an apiVersion")).in_key("apiVersion"));
        }
        if !self.kinds.iter().any(|kind| kind.is(api_version, name)) {
            self.learn_kind(api_version, name)?;
        }
        given::check_metadata(object).map_err(|violation| Failure::of(Cause::Malformed, violation))?;
        let (kind, key) = self.identify(object)?;
        let in_metadata = |field, message| malformed(message).in_key(field).in_key("metadata");
        let key = key.filter(|key| is_path_segment(&key.name));
        let key = key.ok_or_else(|| in_metadata("name", "the object needs a name, without / or %"))?;
        if kind.namespaced && !is_dns_label(&key.namespace) {
            return Err(in_metadata("namespace", "a namespace is at most 63 lower-case letters, digits and dashes"));
        }
        let body = checked(object, &key)?;
        Ok((kind, key, body))
    }

    fn learn_kind(&mut self, api_version: &str, name: &str) -> Result<(), Failure> {
        let is_misspelt = |known: &&Kind| known.kind.eq_ignore_ascii_case(name) && known.api_version == api_version;
        if let Some(known) = self.kinds.iter().find(is_misspelt) {
            return Err(malformed(format!("unknown kind; did you mean {:?}?", known.kind)).in_key("kind"));
        }
        // The plugin would ignore it, and the scenario would fail further on for no visible reason.
        if let Some(parent) = self.subject.controllers.iter().map(|it| &it.manifest.parent).find(|it| it.kind == name) {
            let message = format!("the plugin's {name} is in another group; did you mean {:?}?", parent.api_version);
            return Err(malformed(message).in_key("apiVersion"));
        }
        if !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(malformed(format!("{name:?} is not a kind")).in_key("kind"));
        }
        let plural = format!("{}s", name.to_lowercase());
        self.kinds.push(Kind::new(api_version, name, &plural, !CLUSTER_SCOPED.contains(&name)));
        Ok(())
    }
}

/// An object or a patch with sound metadata, in the namespace of `key`, and with a Secret's `stringData` moved to its `data`.
pub(super) fn checked(object: &Value, key: &ObjectKey) -> Result<Value, Failure> {
    let mut body = object.clone();
    let checked = given::check_metadata(&body).and_then(|()| given::encode_secret(&mut body));
    checked.map_err(|violation| Failure::of(Cause::Malformed, violation))?;
    // As the API server does, this ignores a namespace on a kind that has none.
    let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
    json_patch::merge(&mut body["metadata"], &json!({"namespace": namespace}));
    Ok(body)
}
