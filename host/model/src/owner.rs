//! Whose child an object is, and the marks that say so.

use serde_json::{Value, json};

use crate::{
    id::{Kind, Name, ObjectKey},
    keys,
    manifest::{Manifest, Role},
    object::{Meta, Object, OwnerReference},
    reply::RemovalPolicy,
};

/// The one value of [`keys::PROPAGATION`].
pub const ORPHAN_DEPENDENTS: &str = "orphan";

/// Whether what a child owns must stay when the host deletes that child.
pub fn orphans_dependents(child: &Object) -> bool {
    child.annotation(keys::PROPAGATION).is_some_and(|propagation| propagation == ORPHAN_DEPENDENTS)
}

/// A removal policy as it is stored on a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Prune,
    WithParent,
    AfterFinalize,
    Retain,
}

impl Removal {
    pub fn resolve(policy: RemovalPolicy, kind: &Kind) -> Self {
        let holds_data = kind.is("v1", "PersistentVolumeClaim")
            || kind.is("v1", "Namespace")
            || kind.is("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        match policy {
            RemovalPolicy::Standard if holds_data => Self::WithParent,
            RemovalPolicy::Standard | RemovalPolicy::Prune => Self::Prune,
            RemovalPolicy::WithParent => Self::WithParent,
            RemovalPolicy::AfterFinalize => Self::AfterFinalize,
            RemovalPolicy::Retain => Self::Retain,
        }
    }

    /// `None` also for a value that this host does not know, so that such a child is never deleted.
    pub fn stored(meta: &Meta) -> Option<Self> {
        let stored = meta.annotation(keys::REMOVAL)?;
        [Self::Prune, Self::WithParent, Self::AfterFinalize, Self::Retain]
            .into_iter()
            .find(|known| known.as_str() == stored)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prune => "prune",
            Self::WithParent => "with-parent",
            Self::AfterFinalize => "after-finalize",
            Self::Retain => "retain",
        }
    }

    /// Whether the child is deleted with its parent, and no `finalize` depends on it.
    pub fn goes_with_parent(self) -> bool {
        matches!(self, Self::Prune | Self::WithParent)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// This parent made or claimed it, and all the marks agree.
    Owned(Removal),
    /// This parent may have it, but no reply has claimed it. It is observed, and never pruned.
    Unclaimed,
    /// Someone else's, for this reason.
    Foreign(String),
}

/// One parent under one plugin.
pub struct Owner<'a> {
    pub manifest: &'a Manifest,
    pub parent: &'a Object,
    path: String,
}

impl<'a> Owner<'a> {
    pub fn new(manifest: &'a Manifest, parent: &'a Object) -> Self {
        Self { manifest, parent, path: parent.key().path() }
    }

    /// The parent of `kind` that an object names.
    pub fn parent_named_by(object: &Object, kind: &Kind) -> Option<Name> {
        let parent = ObjectKey::from_path(object.meta().annotation(keys::PARENT)?)?;
        (parent.kind == kind.kind && parent.group == kind.group()).then(|| Name::new(&parent.namespace, &parent.name))
    }

    /// Whether a child in this namespace, which is empty for none, is out of the reach of an owner reference.
    pub fn is_outside(&self, namespace: &str) -> bool {
        self.parent.kind().namespaced && namespace != self.parent.name().namespace()
    }

    fn has_owner_reference(&self, namespace: &str, removal: Removal) -> bool {
        removal.goes_with_parent() && !self.is_outside(namespace)
    }

    pub fn ownership(&self, object: &Object, meta: &Meta) -> Ownership {
        let (kind, name) = (&self.parent.kind().kind, self.parent.name());
        let namespace = object.name().namespace();
        let is_outside = self.is_outside(namespace);
        if is_outside && !self.manifest.reaches_outside(object.kind()) {
            return Ownership::Foreign("it is in another namespace".into());
        }
        let controller = meta.controller();
        if let Some(other) = controller.filter(|controller| controller.uid != self.parent.uid()) {
            let earlier = if (&other.kind, other.name.as_str()) == (kind, name.name()) { "an earlier " } else { "" };
            return Ownership::Foreign(format!("it belongs to {earlier}{} {}", other.kind, other.name));
        }

        let plugin = meta.label(keys::MANAGED_BY);
        let labelled = plugin == Some(&self.manifest.name);
        let names_us = meta.annotation(keys::PARENT) == Some(&self.path);
        let has_our_uid = meta.annotation(keys::PARENT_UID) == Some(self.parent.uid());
        let removal = Removal::stored(meta)
            .filter(|&removal| self.has_owner_reference(namespace, removal) == controller.is_some());
        if let Some(removal) = removal
            && labelled
            && names_us
            && has_our_uid
        {
            return Ownership::Owned(removal);
        }

        // Anyone may give a parent any name in a namespace of their own. So outside it, a name alone proves nothing.
        let in_full = format!("{kind}/{name}");
        let invitation = if is_outside { in_full.clone() } else { format!("{kind}/{}", name.name()) };
        let invited = meta.annotation(keys::ADOPT).unwrap_or_default().trim();
        if invited.eq_ignore_ascii_case(&invitation) || invited.eq_ignore_ascii_case(&in_full) {
            return Ownership::Unclaimed;
        }
        // What a decorator's parent controls is that parent's own controller's.
        let inherited = controller.is_some() && (labelled || self.manifest.role == Role::Owner);
        let fix = format!("to hand it over, annotate it {}={invitation}", keys::ADOPT);
        match (plugin, meta.annotation(keys::PARENT).and_then(ObjectKey::from_path)) {
            (Some(other), _) if !labelled => Ownership::Foreign(format!("the plugin {other} manages it; {fix}")),
            _ if names_us && has_our_uid => Ownership::Unclaimed,
            _ if (names_us || inherited) && !is_outside => Ownership::Unclaimed,
            (_, Some(other)) if names_us => Ownership::Foreign(format!("it belongs to an earlier {other}; {fix}")),
            (_, Some(other)) => Ownership::Foreign(format!("it belongs to {other}; {fix}")),
            _ => Ownership::Foreign(format!("it was made by someone else; rename one of them or, {fix}")),
        }
    }

    /// Whether the garbage collector cut this child loose, as it does under `--cascade=orphan`.
    pub fn was_orphaned(&self, child: &Object) -> bool {
        let meta = child.meta();
        meta.controller().is_none()
            && meta.annotation(keys::PARENT_UID) == Some(self.parent.uid())
            && Removal::stored(&meta).is_some_and(|removal| self.has_owner_reference(child.name().namespace(), removal))
    }

    /// Adds the label, the annotations and the owner reference to a child's `metadata`.
    pub fn mark(&self, metadata: &mut Value, removal: Removal) {
        let namespace = metadata["namespace"].as_str().unwrap_or_default().to_owned();
        self.mark_in(&namespace, metadata, removal);
    }

    fn mark_in(&self, namespace: &str, metadata: &mut Value, removal: Removal) {
        if self.is_outside(namespace) {
            metadata["labels"][keys::PARENT_UID] = self.parent.uid().into();
        }
        metadata["labels"][keys::MANAGED_BY] = self.manifest.name.as_str().into();
        let annotations = &mut metadata["annotations"];
        annotations[keys::PARENT] = self.path.as_str().into();
        annotations[keys::PARENT_UID] = self.parent.uid().into();
        annotations[keys::REMOVAL] = removal.as_str().into();
        if self.has_owner_reference(namespace, removal) {
            metadata["ownerReferences"] = json!([self.owner_reference()]);
        }
    }

    /// A merge patch that gives an existing child those marks and changes nothing else.
    pub(crate) fn claim(&self, namespace: &str, meta: &Meta, removal: Removal) -> Value {
        // The invitation is spent: left in place, it would let this parent take the child back from a later one.
        let mut metadata = json!({"annotations": {keys::ADOPT: null}});
        self.mark_in(namespace, &mut metadata, removal);
        let others = meta.owner_references.iter().filter(|owner| owner.uid != self.parent.uid()).cloned();
        let ours = self.has_owner_reference(namespace, removal).then(|| self.owner_reference());
        let owners: Vec<_> = others.chain(ours).collect();
        metadata["ownerReferences"] = if owners.is_empty() { Value::Null } else { json!(owners) };
        json!({"metadata": metadata})
    }

    fn owner_reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.parent.kind().api_version.clone(),
            kind: self.parent.kind().kind.clone(),
            name: self.parent.name().name().to_owned(),
            uid: self.parent.uid().to_owned(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}
