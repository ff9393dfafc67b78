//! A private API server under a scenario.
//!
//! Nobody else writes to it, so a copy in memory that follows each write is exact, and serves as the cache and for the
//! plugin's reads. No controller runs. What the garbage collector and the kubelet do to finish a deletion is done here at
//! once, so that no step has to wait or can race.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use pintle_cluster::{
    Api,
    api::Request,
    crd,
    live::{request_for, request_for_patch},
};
use pintle_engine::{
    ApiError,
    cluster::{Dependents, PatchWrite, Write},
    memory::MemoryCluster,
};
use pintle_model::{
    call::BoxFuture,
    id::{Kind, Name, ObjectKey},
    object::Object,
    owner::ORPHAN_DEPENDENTS,
    plan::Eviction,
};
use serde_json::{Value, json};

use super::{USER, dependents};

/// These cannot be deleted.
const LASTING_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

pub struct Server {
    api: Api,
    /// The namespaces that were made only because a scenario put an object in them.
    implied_namespaces: Mutex<Vec<Name>>,
    /// For each UID that a scenario gave an object, the one that the server chose.
    uids: Mutex<BTreeMap<String, String>>,
}

impl Server {
    /// What kube-apiserver must be started with, since these plugins wait for controllers.
    pub const FLAG: &str = "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection";

    /// `api` acts as an administrator of a server that holds nothing of value.
    pub fn new(api: Api) -> Self {
        Self { api, implied_namespaces: Mutex::default(), uids: Mutex::default() }
    }

    /// The kind as the server knows it. One that it lacks gets `definition`, or a CRD that accepts anything.
    pub(crate) async fn serve(&self, kind: &Kind, definition: Option<&Value>) -> Result<Kind, ApiError> {
        let served = crd::served(&self.api, &kind.api_version).await?;
        if let Some(known) = served.into_iter().find(|known| known.kind == kind.kind) {
            return Ok(known);
        }
        let mut wanted = definition.cloned().unwrap_or_else(|| open_definition(kind));
        // The runner converts, so the server holds only the version that the plugin is called with.
        let mut versions = wanted["spec"]["versions"].as_array().into_iter().flatten();
        let mut version = versions.find(|version| version["name"] == kind.version()).cloned().unwrap_or_default();
        version["storage"] = true.into();
        json_patch::merge(&mut wanted["spec"], &json!({"versions": [version], "conversion": null}));
        let installed = crd::install(&self.api, kind, USER, None, &wanted).await;
        match installed {
            Ok(_) => Ok(kind.clone()),
            Err(problem) if problem.reason == "InvalidCRD" => Err(ApiError::answered(422, &json!(problem).to_string())),
            Err(problem) => Err(ApiError::unanswered(problem.message)),
        }
    }

    pub(super) async fn create(&self, memory: &MemoryCluster, kind: &Kind, body: Value) -> Result<(), ApiError> {
        let kind = Arc::new(self.serve(kind, None).await?);
        let given = Object::parse(&kind, &body.to_string()).map_err(ApiError::malformed)?;
        let text = self.uids.lock().iter().fold(body.to_string(), |text, (given, real)| text.replace(given, real));
        let mut body: Value = serde_json::from_str(&text).map_err(ApiError::malformed)?;
        let servers_own = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null});
        json_patch::merge(&mut body["metadata"], &servers_own);

        let namespace = given.name().namespace();
        if kind.namespaced && self.api.get(&namespace_kind(), &Name::new("", namespace)).await?.is_none() {
            self.api.send(&Request::create(&namespace_kind(), "", &json!({"metadata": {"name": namespace}}))).await?;
            self.implied_namespaces.lock().push(Name::new("", namespace));
        }
        let create = Request::create(&kind, namespace, &body).with("fieldManager", USER);
        let created = match self.api.object(&kind, &create.with("fieldValidation", "Strict")).await {
            // The server has namespaces that the scenario knows nothing of.
            Err(error) if error.is_conflict() => {
                self.api.object(&kind, &Request::merge(&kind, given.name(), USER, &body)).await?
            }
            created => created?,
        };
        if !given.uid().is_empty() {
            self.uids.lock().insert(json!(given.uid()).to_string(), json!(created.uid()).to_string());
        }
        self.patch_status(&created, &body).await?;
        if given.is_terminating() {
            return self.delete(memory, &created).await;
        }
        self.follow(memory, &kind, created.name()).await.map(drop)
    }

    pub(super) async fn patch(&self, memory: &MemoryCluster, object: &Object, patch: &Value) -> Result<(), ApiError> {
        let request = Request::merge(object.kind(), object.name(), USER, patch);
        self.api.send(&request.with("fieldValidation", "Strict")).await?;
        self.patch_status(object, patch).await?;
        self.follow(memory, object.kind(), object.name()).await.map(drop)
    }

    /// A kind with no status subresource has taken the status with the rest.
    async fn patch_status(&self, object: &Object, body: &Value) -> Result<(), ApiError> {
        let Some(status) = body.get("status") else { return Ok(()) };
        let request = Request::merge(object.kind(), object.name(), USER, &json!({"status": status})).on_status();
        self.send_unless_absent(&request).await
    }

    async fn send_unless_absent(&self, request: &Request<'_>) -> Result<(), ApiError> {
        match self.api.send(request).await {
            Err(error) if error.is_absent() => Ok(()),
            answer => answer.map(drop),
        }
    }

    pub(super) async fn delete(&self, memory: &MemoryCluster, object: &Object) -> Result<(), ApiError> {
        if let Some(live) = self.api.get(object.kind(), object.name()).await? {
            self.api.send(&Request::delete(live.kind(), &live)).await?;
        }
        self.follow(memory, object.kind(), object.name()).await.map(drop)
    }

    pub(super) async fn write(&self, memory: &MemoryCluster, write: Write<'_>) -> Result<Arc<Object>, ApiError> {
        let (kind, name) = (Arc::new(write.kind.clone()), write.name);
        let written = self.api.object(&kind, &request_for(write)).await?;
        self.follow(memory, &kind, name).await?;
        Ok(written)
    }

    pub(super) async fn apply_patch(
        &self,
        memory: &MemoryCluster,
        patch: PatchWrite<'_>,
    ) -> Result<Arc<Object>, ApiError> {
        let (kind, name) = (Arc::new(Kind::clone(&patch.target.kind)), patch.target.key.to_name());
        let written = self.api.object(&kind, &request_for_patch(patch)).await?;
        self.follow(memory, &kind, &name).await?;
        Ok(written)
    }

    pub(super) async fn delete_as_seen(
        &self,
        memory: &MemoryCluster,
        object: &Object,
        dependents: Dependents,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        self.api.send(&Request::delete_with(object.kind(), object, dependents)).await?;
        self.follow(memory, object.kind(), object.name()).await
    }

    pub(super) async fn evict(&self, memory: &MemoryCluster, eviction: &Eviction) -> Result<(), ApiError> {
        let pods = Arc::new(Kind::clone(&Eviction::kind()));
        self.api.send(&Request::evict(&pods, eviction)).await?;
        self.follow(memory, &pods, &eviction.name).await.map(drop)
    }

    /// Brings the memory up to date with one object, and with what its deletion leads to.
    fn follow<'a>(
        &'a self,
        memory: &'a MemoryCluster,
        kind: &'a Arc<Kind>,
        name: &'a Name,
    ) -> BoxFuture<'a, Result<Option<Arc<Object>>, ApiError>> {
        Box::pin(async move {
            let mut live = self.api.get(kind, name).await?;
            if let Some(object) = live.as_ref().filter(|object| object.is_terminating()) {
                self.orphan_dependents(memory, object).await?;
                self.finish_deletion(object).await?;
                live = self.api.get(kind, name).await?;
            }
            if let Some(object) = &live {
                memory.restore(object.clone(), None);
            } else if let Some(gone) = memory.find(&ObjectKey::new(kind, name)) {
                memory.remove(&gone.key());
                for dependent in dependents(memory, &gone) {
                    if dependent.meta().owner_references.len() == 1 {
                        self.delete(memory, &dependent).await?;
                    }
                }
            }
            Ok(live)
        })
    }

    async fn orphan_dependents(&self, memory: &MemoryCluster, owner: &Object) -> Result<(), ApiError> {
        if !owner.has_finalizer(ORPHAN_DEPENDENTS) {
            return Ok(());
        }
        for dependent in dependents(memory, owner) {
            let mut owners = dependent.meta().owner_references;
            owners.retain(|reference| reference.uid != owner.uid());
            self.patch(memory, &dependent, &json!({"metadata": {"ownerReferences": owners}})).await?;
        }
        let mut finalizers = owner.meta().finalizers;
        finalizers.retain(|finalizer| finalizer != ORPHAN_DEPENDENTS);
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.send_unless_absent(&Request::merge(owner.kind(), owner.name(), USER, &patch)).await
    }

    async fn finish_deletion(&self, object: &Object) -> Result<(), ApiError> {
        let kind = object.kind();
        if kind.is("v1", "Namespace") {
            return self.send_unless_absent(&Request::finalize_namespace(kind, object.name())).await;
        }
        if kind.is("v1", "Pod") {
            return self.send_unless_absent(&Request::delete_at_once(kind, object.name())).await;
        }
        Ok(())
    }

    /// Removes all that a scenario has left, so that the next begins as it would alone.
    pub(crate) async fn clear(&self, memory: &MemoryCluster) -> Result<(), ApiError> {
        self.uids.lock().clear();
        let mut objects = memory.objects();
        let implied = std::mem::take(&mut *self.implied_namespaces.lock());
        for name in implied {
            objects.extend(self.api.get(&namespace_kind(), &name).await?);
        }
        objects.sort_by_key(|object| !object.kind().namespaced);
        for object in objects {
            let (kind, name) = (object.kind(), object.name());
            let is_lasting = kind.is("v1", "Namespace") && LASTING_NAMESPACES.contains(&name.name());
            let patch = match is_lasting {
                true => json!({"metadata": {"finalizers": null, "labels": null, "annotations": null}}),
                false => json!({"metadata": {"finalizers": null}}),
            };
            self.send_unless_absent(&Request::merge(kind, name, USER, &patch)).await?;
            if !is_lasting {
                self.delete(memory, &object).await?;
            }
        }
        Ok(())
    }
}

fn namespace_kind() -> Arc<Kind> {
    Arc::new(Kind::new("v1", "Namespace", "namespaces", false))
}

fn open_definition(kind: &Kind) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        // Without this annotation, the server refuses a group under k8s.io.
        "metadata": {"name": kind.resource(), "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
        "spec": {
            "group": kind.group(),
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.kind, "plural": kind.plural},
            "versions": [{
                "name": kind.version(),
                "served": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
