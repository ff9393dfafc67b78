//! Sorts the objects in a user's files into parents, their children, and what may be read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{bail, ensure};
use jiff::Timestamp;
use pintle_model::{
    id::{Kind, ObjectKey},
    input::{self, Document, FieldPath, did_you_mean},
    keys,
    manifest::Manifest,
    object::Object,
    owner::{Owner, Removal},
    reply::RemovalPolicy,
    text::some_of,
};

use super::stored;
use crate::cli::preview::terminal;

#[derive(Default)]
pub struct Scene {
    /// In the order of their files, not yet admitted.
    pub parents: Vec<(ObjectKey, Document)>,
    children: BTreeMap<ObjectKey, Vec<(Kind, Document)>>,
    pub readable: BTreeMap<ObjectKey, Arc<Object>>,
    /// The labels of each Namespace that is given, if the plugin selects by them.
    pub namespace_labels: BTreeMap<String, BTreeMap<String, String>>,
}

pub struct Setting<'a> {
    pub manifest: &'a Manifest,
    pub namespace: &'a str,
    pub now: Timestamp,
}

pub fn type_of(document: &Document) -> (&str, &str) {
    let text = |field| document.value[field].as_str().unwrap_or_default();
    (text("apiVersion"), text("kind"))
}

/// Whether the document is a Namespace, and the controller may select what it admits by a Namespace's labels.
pub fn gives_namespace_labels(controller: &Manifest, document: &Document) -> bool {
    controller.admit_only && type_of(document) == ("v1", "Namespace")
}

impl Scene {
    pub fn new(setting: &Setting, given: Vec<Document>, observed: Vec<Document>) -> anyhow::Result<Self> {
        let mut scene = Self::default();
        let mut strangers = Vec::new();
        let mut seen = BTreeSet::new();
        for mut document in given {
            let (api_version, kind) = type_of(&document);
            if !setting.manifest.parent.is(api_version, kind) {
                let gives_labels = gives_namespace_labels(setting.manifest, &document);
                if gives_labels {
                    let namespace = stored::object(&document, &Kind::new("v1", "Namespace", "namespaces", false))?;
                    scene.namespace_labels.insert(namespace.name().name().into(), namespace.meta().labels);
                }
                if !scene.add_readable(setting, document.clone(), setting.namespace)? && !gives_labels {
                    strangers.push(document);
                }
                continue;
            }
            stored::complete(&mut document, &setting.manifest.parent, setting.namespace, setting.now)?;
            let key = stored::object(&document, &setting.manifest.parent)?.key();
            if !seen.insert(key.clone()) {
                bail!(document.error(&FieldPath::default(), format!("{key} is given twice")));
            }
            scene.add_readable(setting, document.clone(), setting.namespace)?;
            scene.parents.push((key, document));
        }
        scene.account_for(setting.manifest, &strangers)?;
        observed.into_iter().try_for_each(|child| scene.add_child(setting, child))?;
        Ok(scene)
    }

    fn account_for(&self, manifest: &Manifest, strangers: &[Document]) -> anyhow::Result<()> {
        let (name, parent) = (&manifest.name, &manifest.parent);
        for stranger in strangers {
            let (api_version, kind) = type_of(stranger);
            // Another group may have a namesake, so this is a mistake only if it was all that there was.
            let is_typo = kind.eq_ignore_ascii_case(&parent.kind) && api_version == parent.api_version;
            if self.parents.is_empty() || is_typo {
                let (field, advice) = match kind == parent.kind {
                    true => ("apiVersion", did_you_mean(api_version, [parent.api_version.as_str()])),
                    false => ("kind", did_you_mean(kind, [parent.kind.as_str()])),
                };
                let message = format!("{name} serves {parent}, not {kind} ({api_version}){advice}");
                bail!(stranger.error(&FieldPath::of(&[field]), terminal::one_line(message)));
            }
        }
        ensure!(!self.parents.is_empty(), "the input holds no {parent}, which is what {name} serves");
        if !strangers.is_empty() {
            let kinds: BTreeSet<_> = strangers.iter().map(|stranger| type_of(stranger).1).collect();
            terminal::note(format!("ignored {}, which {name} neither serves nor reads", some_of(kinds, ", ")));
        }
        Ok(())
    }

    /// Returns whether the plugin may read or patch objects of this kind.
    fn add_readable(
        &mut self,
        setting: &Setting,
        mut document: Document,
        namespace: &str,
    ) -> Result<bool, input::Error> {
        let (api_version, kind) = type_of(&document);
        let read = setting.manifest.readable(api_version, kind).map(|read| &read.kind);
        let patched = setting.manifest.patchable(api_version, kind).map(|patch| &patch.kind);
        let Some(declared) = read.or(patched) else { return Ok(false) };
        let kind = Kind { api_version: api_version.to_owned(), ..declared.clone() };
        stored::complete(&mut document, &kind, namespace, setting.now)?;
        let object = stored::object(&document, &kind)?;
        self.readable.insert(object.key(), object);
        Ok(true)
    }

    fn add_child(&mut self, setting: &Setting, mut document: Document) -> Result<(), input::Error> {
        let (api_version, kind) = type_of(&document);
        let Some(declared) = setting.manifest.child_kind(api_version, kind) else {
            if setting.manifest.parent.is(api_version, kind)
                || self.add_readable(setting, document.clone(), setting.namespace)?
            {
                return Ok(());
            }
            let kinds = some_of(setting.manifest.child_kinds().map(|kind| &kind.kind), ", ");
            let message = format!("{kind:?} is not among the plugin's child kinds ({kinds})");
            return Err(document.error(&FieldPath::of(&["kind"]), message));
        };
        if declared.api_version != api_version {
            let message = format!("the plugin observes this kind as {}", declared.api_version);
            return Err(document.error(&FieldPath::of(&["apiVersion"]), message));
        }
        let parent = self.parent_of(&document, setting.manifest)?;
        let home = parent.as_ref().map(|parent| parent.namespace.as_str()).filter(|home| !home.is_empty());
        stored::complete(&mut document, declared, home.unwrap_or(setting.namespace), setting.now)?;
        self.add_readable(setting, document.clone(), setting.namespace)?;
        let key = stored::object(&document, declared)?.key();
        let may_be_anywhere = !setting.manifest.parent.namespaced || setting.manifest.reaches_outside(declared);
        match parent.filter(|parent| may_be_anywhere || parent.namespace == key.namespace) {
            Some(parent) => self.children.entry(parent).or_default().push((declared.clone(), document)),
            None => terminal::note(format!("{key} is not observed, since it is the child of no parent given")),
        }
        Ok(())
    }

    /// The parent that a child names or, if it names none, the only one.
    fn parent_of(&self, child: &Document, manifest: &Manifest) -> Result<Option<ObjectKey>, input::Error> {
        let metadata = &child.value["metadata"];
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let mut parents = self.parents.iter().map(|(key, _)| key);
        if let Some(path) = metadata["annotations"][keys::PARENT].as_str() {
            return Ok(parents.find(|parent| parent.path() == path).cloned());
        }
        if let Some(owner) = owners.find(|owner| owner["controller"] == true) {
            let near = |parent: &ObjectKey| {
                parent.namespace.is_empty() || metadata["namespace"].as_str().is_none_or(|own| own == parent.namespace)
            };
            return Ok(parents
                .find(|parent| owner["kind"] == *parent.kind && owner["name"] == *parent.name && near(parent))
                .cloned());
        }
        match &self.parents[..] {
            [(only, _)] => Ok(Some(only.clone())),
            _ => {
                let example = format!("{}/{}/NAMESPACE/NAME", manifest.parent.group(), manifest.parent.kind);
                let message =
                    format!("there are several parents, so annotate it with its own: {}: {example}", keys::PARENT);
                Err(child.error(&FieldPath::of(&["metadata"]), message))
            }
        }
    }

    /// The parent's children, marked as the host would have marked them.
    pub fn children_of(&self, owner: &Owner) -> Result<Vec<Arc<Object>>, input::Error> {
        let mut children = BTreeMap::new();
        for (kind, document) in self.children.get(&owner.parent.key()).into_iter().flatten() {
            let stored_removal = Removal::stored(&stored::object(document, kind)?.meta());
            let mut document = document.clone();
            let metadata = &mut document.value["metadata"];
            metadata.as_object_mut().map(|fields| fields.remove("ownerReferences"));
            owner.mark(metadata, stored_removal.unwrap_or(Removal::resolve(RemovalPolicy::Standard, kind)));
            let child = stored::object(&document, kind)?;
            children.insert(child.key(), child);
        }
        Ok(children.into_values().collect())
    }
}
