//! Gathers what there is to know about a parent, from the cluster and by running its plugin in shadow.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use anyhow::Context;
use pintle_cluster::{
    api::Request,
    pluginstatus::{PluginStatus, Running},
    readiness::Readiness,
    survey::children_by_parent,
};
use pintle_engine::{
    patch::PatchAction,
    preview::{ChildForecast, NOT_ALLOWED, PatchForecast},
};
use pintle_model::{
    call::Health,
    id::Kind,
    keys,
    manifest::{Manifest, Role},
    object::Object,
    outcome::Outcome,
    owner::{Owner, Ownership},
    registration::Registration,
    reply::Problem,
    selection::ParentSelection,
    status::{READY, observed_generation},
};
use pintle_runtime::preview::Shadow;
use serde::Serialize;
use serde_json::Value;

use crate::cli::{preview::live::Session, publish::target::PullOptions};

/// Generations of parents within parents. It also ends a cycle.
const MAX_DEPTH: usize = 4;
const MAX_WARNINGS: usize = 5;

pub type Plugins = BTreeMap<String, PluginStatus>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub object: String,
    pub notes: Vec<String>,
    pub conditions: Vec<Value>,
    /// The latest warning Events, which is where a decorator reports.
    pub warnings: Vec<Problem>,
    pub plugins: Vec<Service>,
}

/// What one plugin does for the parent.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub registration: String,
    pub plugin: String,
    pub version: String,
    pub image: String,
    pub digest: String,
    pub notes: Vec<String>,
    /// What a call made now fails with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Problem>,
    pub children: Vec<Child>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
    pub reads: Vec<String>,
}

#[derive(Serialize)]
pub struct Patch {
    pub target: String,
    pub action: PatchAction,
    /// What the next pass would do, in the words of a diff.
    pub outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Problem>,
}

impl From<PatchForecast> for Patch {
    fn from(patch: PatchForecast) -> Self {
        let outcome = if is_untried(&patch.outcome) { Outcome::Configured } else { patch.outcome };
        let refusal = outcome.problem().cloned();
        Self { target: patch.target.to_string(), action: patch.action, outcome: outcome.as_str(), refusal }
    }
}

/// That the user may not make the dry run says nothing of what the host may do.
fn is_untried(outcome: &Outcome) -> bool {
    outcome.problem().is_some_and(|problem| problem.reason == NOT_ALLOWED)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Child {
    pub object: String,
    /// `None` if it does not exist.
    pub health: Option<Health>,
    /// What the next pass would do, in the words of a diff.
    pub outcome: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Problem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub additions: Vec<Addition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_parent: Option<Explanation>,
}

/// A field that someone else has added to a child.
#[derive(Serialize)]
pub struct Addition {
    pub path: String,
    pub managers: Vec<String>,
}

/// What Kubernetes' own controllers add, such as a Deployment's revision, is on every object and explains nothing.
fn additions(child: &ChildForecast) -> Vec<Addition> {
    let mut additions = Vec::new();
    for addition in &child.additions {
        let mut managers = addition.managers.clone();
        managers.retain(|manager| manager != "kube-controller-manager");
        if !managers.is_empty() {
            additions.push(Addition { path: addition.path.to_string(), managers });
        }
    }
    additions
}

/// The registrations that run for this object, its owner first.
pub fn serving<'a>(
    plugins: &'a Plugins,
    object: &Object,
) -> impl Iterator<Item = (&'a str, &'a PluginStatus, &'a Running)> + use<'a> {
    let all = plugins.iter().filter_map(|(name, status)| Some((name.as_str(), status, status.running.as_ref()?)));
    let mut found: Vec<_> = all
        .filter(|(_, _, running)| controller_for(running, object).is_some() && passes_over(running, object).is_none())
        .collect();
    found.sort_by_key(|(_, _, running)| controller_for(running, object).is_some_and(|it| it.role == Role::Decorator));
    found.into_iter()
}

fn controller_for(running: &Running, object: &Object) -> Option<Manifest> {
    running.manifest.controller_of(object.kind()).filter(|controller| !controller.admit_only)
}

/// Why a plugin for the object's kind does not serve this object.
fn passes_over(running: &Running, object: &Object) -> Option<String> {
    let controller = controller_for(running, object)?;
    let registration = Registration::parse(&running.registration).ok()?;
    ParentSelection::new(&controller, &registration, "").why_excluded(object)
}

pub struct Inquiry<'a> {
    session: &'a Session,
    plugins: &'a Plugins,
    pull: &'a PullOptions,
    /// By registration and parent kind, or why its plugin cannot be run here.
    shadows: HashMap<(&'a str, Kind), Result<Shadow, String>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(session: &'a Session, plugins: &'a Plugins, pull: &'a PullOptions) -> Self {
        Self { session, plugins, pull, shadows: HashMap::new() }
    }

    pub async fn explain(&mut self, parent: Arc<Object>, depth: usize) -> anyhow::Result<Explanation> {
        let mut explanation = Explanation {
            object: parent.to_string(),
            notes: self.notes(&parent),
            conditions: parent.status()["conditions"].as_array().cloned().unwrap_or_default(),
            warnings: self.warnings(&parent).await,
            plugins: Vec::new(),
        };
        if parent.name().namespace() != self.session.host_namespace {
            for (name, status, running) in serving(self.plugins, &parent) {
                explanation.plugins.push(self.service(name, status, running, &parent, depth).await?);
            }
        }
        Ok(explanation)
    }

    fn notes(&self, parent: &Object) -> Vec<String> {
        let (meta, observed) = (parent.meta(), observed_generation(&parent.status()));
        let mut notes = Vec::new();
        if parent.is_terminating() {
            notes.push(format!("it is being deleted, and waits for the finalizers {}", meta.finalizers.join(", ")));
        }
        if meta.is_set(keys::PAUSED) {
            notes.push(format!("the annotation {} suspends it", keys::PAUSED));
        }
        match observed.filter(|observed| *observed != parent.generation()) {
            Some(..0) => notes.push("it has never been reconciled".into()),
            Some(observed) => {
                notes.push(format!("its status is of generation {observed}, and it is at {}", parent.generation()))
            }
            None => {}
        }
        if parent.name().namespace() == self.session.host_namespace {
            notes.push("it is in the host's own namespace, which no plugin sees".into());
        }
        for (name, running) in self.plugins.iter().filter_map(|(name, status)| Some((name, status.running.as_ref()?))) {
            let cause = passes_over(running, parent);
            notes.extend(cause.map(|cause| format!("{name} passes it over: {cause}")));
        }
        notes
    }

    /// None for a user who may not list Events, since the rest is still worth having.
    async fn warnings(&self, parent: &Object) -> Vec<Problem> {
        let kind = Arc::new(Kind::new("v1", "Event", "events", true));
        let namespace = if parent.kind().namespaced { parent.name().namespace() } else { "default" };
        let fields = format!("involvedObject.uid={},type=Warning", parent.uid());
        let events = self
            .session
            .api
            .list(&kind, &Request::list(&kind, namespace).with("fieldSelector", &fields), |_| true)
            .await;
        let mut events = events.unwrap_or_default();
        events.sort_by_cached_key(|event| std::cmp::Reverse(event.meta().creation_timestamp));
        let problem = |event: &Arc<Object>| serde_json::from_str(event.json()).ok();
        events.iter().filter_map(problem).take(MAX_WARNINGS).collect()
    }

    async fn service(
        &mut self,
        name: &'a str,
        status: &PluginStatus,
        running: &Running,
        parent: &Arc<Object>,
        depth: usize,
    ) -> anyhow::Result<Service> {
        let session = self.session;
        let manifest = &controller_for(running, parent).with_context(|| format!("{name} does not serve {parent}"))?;
        let registration =
            Registration::parse(&running.registration).with_context(|| format!("the registration {name}"))?;
        let mut service = Service {
            registration: name.to_owned(),
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            image: status.image.clone(),
            digest: status.digest.clone(),
            ..Service::default()
        };
        let unready = status.condition(READY).filter(|ready| ready.status != Some(true));
        service
            .notes
            .extend(unready.map(|ready| format!("the plugin is not ready: {}: {}", ready.reason, ready.message)));
        service.notes.extend(registration.paused.then(|| "its registration is paused".into()));

        let mut scope = session.scope(&registration);
        if parent.kind().namespaced {
            scope.namespaces = vec![parent.name().namespace().to_owned()];
        }
        let families = children_by_parent(&session.api, manifest, &scope).await;
        let mut observed = families.context("cannot list the children")?.remove(parent.name()).unwrap_or_default();
        let owner = Owner::new(manifest, parent);
        observed.retain(|child| !matches!(owner.ownership(child, &child.meta()), Ownership::Foreign(_)));

        let key = (name, manifest.parent.clone());
        if !self.shadows.contains_key(&key) {
            let shadow =
                self.shadow(status, &manifest.parent, registration).await.map_err(|error| format!("{error:#}"));
            self.shadows.insert(key.clone(), shadow);
        }
        let mut children = Vec::new();
        match &self.shadows[&key] {
            Ok(shadow) => {
                let forecast = shadow.forecast(parent, &observed).await;
                (service.failure, service.reads, children) = (forecast.failure, forecast.reads, forecast.children);
                service.patches = forecast.patches.into_iter().map(Patch::from).collect();
            }
            Err(cause) => service
                .notes
                .push(format!("waits and reads are not shown, since the plugin cannot be run here: {cause}")),
        }
        if children.is_empty() {
            children.extend(
                observed.into_iter().map(|child| ChildForecast::new(child.key(), Some(child), Outcome::Unchanged)),
            );
        }
        let readiness = session.readiness(manifest).await?;
        for child in children {
            service.children.push(self.child(child, &readiness, depth).await?);
        }
        Ok(service)
    }

    async fn shadow(&self, status: &PluginStatus, parent: &Kind, registration: Registration) -> anyhow::Result<Shadow> {
        let loaded = self.pull.load_digest(&status.image, &status.digest).await?;
        let controller = loaded.plugin.controller_of(&parent.api_version, &parent.kind);
        let controller = controller.with_context(|| format!("{} does not serve {parent}", status.image))?;
        self.session.shadow(Arc::new(controller), loaded.artifact, registration).await
    }

    async fn child(&mut self, child: ChildForecast, readiness: &Readiness, depth: usize) -> anyhow::Result<Child> {
        let is_parent = |live: &&Arc<Object>| depth < MAX_DEPTH && serving(self.plugins, live).next().is_some();
        let as_parent = match child.live.as_ref().filter(is_parent) {
            Some(live) => Some(Box::pin(self.explain(live.clone(), depth + 1)).await?),
            None => None,
        };
        let untried = is_untried(&child.outcome);
        let outcome = match (untried, &child.live) {
            (false, _) => &child.outcome,
            (true, None) => &Outcome::Created,
            (true, Some(_)) => &Outcome::Configured,
        };
        Ok(Child {
            object: child.key.to_string(),
            health: child.live.as_deref().map(|live| readiness.health(live)),
            outcome: outcome.as_str(),
            waits_for: child.waits_for.iter().map(ToString::to_string).collect(),
            refusal: child.outcome.problem().filter(|_| !untried).cloned(),
            additions: additions(&child),
            as_parent,
        })
    }
}
