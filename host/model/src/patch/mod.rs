//! Fields that a parent sets on objects that are not its children.
//!
//! The target's `managedFields` says which fields are a parent's, so the host stores nothing on a target. The parent
//! has only a [`Record`] of where to look.

mod check;
mod record;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) use self::check::check;
pub use self::{check::MAX_PATCHES, record::Record};
use crate::{
    crd, fields,
    id::{Kind, ObjectId, ObjectKey, is_dns_label, is_path_segment},
    keys,
    manifest::{KindScope, Manifest, Subresource},
    object::Object,
    scope::NamespaceScope,
};

/// The API server's limit on the name of a field manager.
const MAX_MANAGER_BYTES: usize = 128;
/// How much of a hash stands for the end of a name that is too long.
const HASH_BYTES: usize = 12;

/// One entry of a reply's `extensions.patches`, after the check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Patch {
    pub target: Target,
    /// What to set, without the members that name the target.
    pub fields: Value,
    /// The UID that the plugin expects the target to have.
    pub uid: Option<String>,
    /// The resource version that the plugin made the write conditional on.
    pub if_version: Option<String>,
    /// Whether to take fields that another manager holds.
    pub force: bool,
    pub on_release: OnRelease,
}

/// What becomes of a patch's fields once the parent no longer asks for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnRelease {
    #[default]
    Remove,
    Leave,
}

/// An object, or a subresource of one, that a parent is allowed to patch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    pub key: ObjectKey,
    /// As the manifest declares it.
    pub kind: Kind,
    pub subresource: Option<Subresource>,
}

/// What decides which targets a parent may have.
pub struct Bounds<'a> {
    pub manifest: &'a Manifest,
    pub parent: &'a Object,
    pub scope: &'a NamespaceScope,
}

/// The field manager of one parent's patches.
///
/// It holds the parent's name and not its UID, so that a parent which is restored or made again still has its fields.
pub fn manager(plugin: &str, parent: &Object) -> String {
    let name = format!("{}/{}", keys::manager(plugin), parent.key().path());
    let is_plain = |c: &char| c.is_ascii_graphic();
    if name.len() <= MAX_MANAGER_BYTES && name.chars().all(|c| is_plain(&c)) {
        return name;
    }
    // No object's name holds a percent sign, so this cannot be the manager of another parent.
    let suffix = format!("%{}", hex::encode(&Sha256::digest(&name)[..HASH_BYTES]));
    let start: String = name.chars().filter(is_plain).take(MAX_MANAGER_BYTES - suffix.len()).collect();
    start + &suffix
}

impl Bounds<'_> {
    /// Both a reply and a record pass through here, so neither can name what the other could not.
    fn target(&self, key: ObjectKey, subresource: Option<Subresource>) -> Result<Target, String> {
        let mut declared = self.manifest.patches.iter();
        let declared =
            declared
                .find(|declared| declared.kind.group() == key.group && declared.kind.kind == key.kind)
                .ok_or_else(|| format!("{key} is of a kind that the manifest does not list among its patches"))?;
        if let Some(subresource) = subresource
            && !declared.subresources.contains(&subresource)
        {
            let name = subresource.as_str();
            return Err(format!("{key}: the manifest does not list {name:?} among the subresources of its patches"));
        }
        if !is_path_segment(&key.name) {
            return Err(format!("{:?} cannot be the name of a {}", key.name, key.kind));
        }
        match (declared.kind.namespaced, key.namespace.as_str()) {
            (true, "") => return Err(format!("{key} needs a namespace, since its parent has none")),
            (true, name) if !is_dns_label(name) => return Err(format!("{name:?} cannot be a namespace's name")),
            (false, name) if !name.is_empty() => {
                return Err(format!("{key} has a namespace, but its kind is cluster-scoped"));
            }
            _ => {}
        }
        let is_beside_parent = declared.kind.namespaced && key.namespace == self.parent.name().namespace();
        if declared.scope == KindScope::ParentNamespace && !is_beside_parent && key != self.parent.key() {
            return Err(format!(
                "{key} is outside its parent's namespace, and the manifest's patches do not give {} the scope \"cluster\"",
                key.kind
            ));
        }
        // A plugin that may make Namespaces must be able to patch what Kubernetes puts in them.
        let mut scope = self.scope.clone();
        if scope.outside_children {
            scope.namespaces.clear();
        }
        if let Some(cause) = scope.excludes(&declared.kind, &key.namespace, &key.name) {
            return Err(format!("{key} is out of bounds: {cause}"));
        }
        Ok(Target { key, kind: declared.kind.clone(), subresource })
    }
}

impl Target {
    pub fn id(&self) -> ObjectId {
        ObjectId {
            api_version: self.kind.api_version.clone(),
            kind: self.key.kind.clone(),
            namespace: Some(self.key.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: self.key.name.clone(),
        }
    }

    pub fn is_scale(&self) -> bool {
        self.subresource == Some(Subresource::Scale)
    }

    /// Whether it is the scale of a custom resource, on which the API server cannot apply. It takes a merge patch.
    pub fn is_custom_scale(&self) -> bool {
        self.is_scale() && crd::may_define(&self.kind)
    }

    /// An object that names the target and has these fields.
    pub fn object_with(&self, mut fields: Value) -> Value {
        fields["apiVersion"] = self.kind.api_version.as_str().into();
        fields["kind"] = self.kind.kind.as_str().into();
        fields["metadata"]["name"] = self.key.name.as_str().into();
        if self.kind.namespaced {
            fields["metadata"]["namespace"] = self.key.namespace.as_str().into();
        }
        fields
    }

    /// The `fieldsV1` that a manager's patches have left on `live`, if any.
    pub fn held_by(&self, live: &Object, manager: &str) -> Option<Value> {
        let subresource = self.subresource.map_or("", Subresource::as_str);
        let mut entries = live.managers().iter().filter(|entry| entry.applies || self.is_custom_scale());
        let entry = entries.find(|entry| &*entry.name == manager && &*entry.subresource == subresource)?;
        Some(entry.fields())
    }

    /// The values of the fields that a manager holds, in the shape of a patch's.
    pub fn values_held_by(&self, live: &Object, manager: &str) -> Value {
        let Some(held) = self.held_by(live, manager).filter(|held| *held != json!({})) else { return json!({}) };
        let mut values = fields::extract(&held, &live.value());
        if !self.is_scale() {
            return values;
        }
        // A custom resource may keep its count anywhere. It is the one field that a write to the scale comes to hold.
        while let Some(inner) = values.as_object_mut().and_then(|members| members.values_mut().next()) {
            values = inner.take();
        }
        json!({"spec": {"replicas": values}})
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subresource {
            None => self.key.fmt(f),
            Some(subresource) => write!(f, "{} ({})", self.key, subresource.as_str()),
        }
    }
}

impl Patch {
    /// The fields, with the members that name the target.
    pub fn object(&self) -> Value {
        self.target.object_with(self.fields.clone())
    }
}
