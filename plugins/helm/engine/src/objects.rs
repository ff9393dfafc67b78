//! The objects of a rendered chart, each with its place settled.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use helm_chart::{DeletePolicy, HookEvent};
use pintle_sdk::prelude::*;

use crate::{
    release::Release,
    settings::{DeclaredKind, group_of},
};

/// The identity of an object, whatever its version. `namespace` is empty where there is none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// The release's children as they stand.
pub type Live<'a> = BTreeMap<Key, Observed<'a>>;

pub struct Object {
    pub key: Key,
    pub body: Value,
    /// Whether it has `helm.sh/resource-policy: keep`.
    pub is_kept: bool,
}

pub struct Hook {
    pub object: Object,
    pub events: Vec<HookEvent>,
    /// Whether it is deleted once all the hooks of its event have succeeded.
    pub is_temporary: bool,
}

pub struct Rendered {
    pub objects: Vec<Object>,
    /// In the order in which they run.
    pub hooks: Vec<Hook>,
    pub notes: String,
}

impl Key {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group_of(api_version).into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(id: &ObjectId) -> Self {
        Self::new(&id.api_version, &id.kind, id.namespace.as_deref().unwrap_or_default(), &id.name)
    }

    pub fn id(&self, api_version: &str) -> ObjectId {
        let namespace = Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty());
        ObjectId { api_version: api_version.into(), kind: self.kind.clone(), namespace, name: self.name.clone() }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// The host deletes these only with their parent.
    pub fn holds_data(&self) -> bool {
        self.is("", "PersistentVolumeClaim") || self.is_foundation()
    }

    /// Whether other objects cannot be created without it.
    pub fn is_foundation(&self) -> bool {
        self.is("", "Namespace") || self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id("").fmt(f)
    }
}

impl Object {
    /// Refuses an object that the plugin may not have, and names its template.
    pub fn place(object: helm_chart::Object, release: &Release, revision: u32) -> Result<Self> {
        let refuse = |reason, cause: String| {
            Error::invalid(reason, format_args!("{}: {} {}: {cause}", object.source, object.kind(), object.name()))
        };
        let Some(declared) = DeclaredKind::find(&release.settings.children, object.api_version(), object.kind()) else {
            let cause = format!(
                "the plugin may not make this kind ({}); add it to `children` in pintle-helm.yaml",
                object.api_version()
            );
            return Err(refuse("UndeclaredKind", cause));
        };
        let metadata = &object.body["metadata"];
        if !(metadata["annotations"].is_object() || metadata["annotations"].is_null()) {
            return Err(refuse("InvalidManifest", "its metadata.annotations are not a map".into()));
        }
        let namespace = match metadata["namespace"].as_str() {
            // Helm ignores the namespace of a cluster-scoped object.
            _ if !declared.namespaced => "",
            None | Some("") => &release.namespace,
            Some(namespace) => namespace,
        };
        if declared.namespaced && namespace != release.namespace {
            if !declared.elsewhere {
                let cause = format!(
                    "it is in the namespace {namespace}, which needs `elsewhere: true` on its kind in pintle-helm.yaml"
                );
                return Err(refuse("OtherNamespace", cause));
            }
            // For a namespaced parent, the host asks for `outsideChildren`.
            if release.settings.namespace.is_some() {
                release.cluster.config.check_namespace(namespace).map_err(|cause| refuse("OtherNamespace", cause))?;
            }
        }
        let name = match (object.name(), metadata["generateName"].as_str()) {
            ("", Some(prefix)) => format!("{prefix}{}", &crate::digest([&*release.name, &revision.to_string()])[..5]),
            ("", None) => return Err(refuse("InvalidManifest", "it has no metadata.name".into())),
            (name, _) => name.to_owned(),
        };
        let key = Key::new(object.api_version(), object.kind(), namespace, &name);

        let is_kept = object.is_kept();
        let mut body = object.body;
        let metadata = body["metadata"].as_object_mut().expect("it holds the name");
        metadata.remove("generateName");
        metadata.insert("name".into(), name.into());
        match key.namespace.as_str() {
            "" => metadata.remove("namespace"),
            namespace => metadata.insert("namespace".into(), namespace.into()),
        };
        if key.is("", "Secret") {
            encode_string_data(&mut body);
        }
        Ok(Self { key, body, is_kept })
    }

    pub fn id(&self) -> ObjectId {
        self.key.id(self.body["apiVersion"].as_str().unwrap_or_default())
    }

    /// Whether it is a Job that Kubernetes deletes when it has ended.
    pub fn expires(&self) -> bool {
        self.key.is("batch", "Job") && !self.body["spec"]["ttlSecondsAfterFinished"].is_null()
    }
}

/// Gives a Secret the form that the server does, so that it can be compared with a live one.
fn encode_string_data(secret: &mut Value) {
    let Some(strings) = secret["stringData"].as_object().cloned() else { return };
    if !(secret["data"].is_object() || secret["data"].is_null()) || !strings.values().all(Value::is_string) {
        return;
    }
    for (name, text) in strings {
        secret["data"][name] = BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
    }
    secret["stringData"].take();
}

impl Rendered {
    pub fn place(rendered: helm_chart::Rendered, release: &Release, revision: u32) -> Result<Self> {
        let mut objects: Vec<Object> = Vec::new();
        for object in rendered.objects {
            let object = Object::place(object, release, revision)?;
            // Helm applies both, so the later one stands.
            objects.retain(|earlier| earlier.key != object.key);
            objects.push(object);
        }
        let mut hooks = Vec::new();
        for mut hook in rendered.hooks {
            // A rollback is an upgrade to the earlier chart or values.
            hook.events
                .retain(|event| !matches!(event, HookEvent::Test | HookEvent::PreRollback | HookEvent::PostRollback));
            if hook.events.is_empty() {
                continue;
            }
            let mut object = Object::place(hook.object, release, revision)?;
            let mut is_temporary = hook.delete_policies.iter().any(|it| matches!(it, DeletePolicy::HookSucceeded));
            // Kubernetes could delete the Job before its outcome is seen, and it would then run again.
            if object.expires() {
                object.body["spec"]["ttlSecondsAfterFinished"].take();
                is_temporary = true;
            }
            // A reply names an object once, and one that is also among the chart's own counts as that.
            if objects.iter().all(|other| other.key != object.key) {
                hooks.push(Hook { object, events: hook.events, is_temporary });
            }
        }
        Ok(Self { objects, hooks, notes: rendered.notes })
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(self.hooks.iter().map(|hook| &hook.object))
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        self.objects.iter_mut().chain(self.hooks.iter_mut().map(|hook| &mut hook.object))
    }

    pub fn hooks_of(&self, event: HookEvent) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(move |hook| hook.events.contains(&event))
    }
}

/// An annotation of a live child.
pub fn annotation(child: &Observed, key: &str) -> Option<String> {
    child.field(&format!("/metadata/annotations/{}", key.replace('/', "~1"))).ok().flatten()
}
