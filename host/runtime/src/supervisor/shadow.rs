//! Tries a candidate on every parent beside what runs, writing nothing.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_cluster::{Api, ApiError, crd, survey};
use pintle_engine::patch::PatchAction;
use pintle_model::{
    crd::{Schema, prepare},
    id::Kind,
    object::Object,
    outcome::Outcome,
    reply::Problem,
    selection::ParentSelection,
};

use crate::{
    host::Host,
    preview::{self, Forecast, Shadow},
    program::Program,
};

/// Few, so that the plugin's real work goes on.
const PARALLEL_PARENTS: usize = 4;

pub type ParentAndChildren = (Arc<Object>, Vec<Arc<Object>>);

/// The harm that the candidate would do and the stable build would not, in words. An error is no verdict.
///
/// `api` acts as both builds, which share their account. `parents` are those of the stable build's controllers.
pub async fn objections(
    host: &Host,
    api: &Api,
    stable: &Program,
    candidate: &Program,
    mut parents: Vec<ParentAndChildren>,
) -> Result<Vec<String>, Problem> {
    let mut uninstalled = Vec::new();
    for added in candidate.manifest().controllers_beyond(stable.manifest()) {
        if added.crd.is_some() && crd::get(api, &added.parent).await?.is_none() {
            uninstalled.push(added.parent);
        }
    }

    let mut objections = Vec::new();
    for program in candidate.controllers().into_iter().filter(|program| !program.manifest().admit_only) {
        let kind = program.manifest().parent.clone();
        let awaited = program.manifest().kinds().find(|used| uninstalled.contains(used)).cloned();
        let candidate = shadow(host, api, program).await?;
        let (stable, parents) = match stable.controller_of(&kind.api_version, &kind.kind) {
            Some(stable) => {
                let own = parents.extract_if(.., |(parent, _)| **parent.kind() == kind).collect();
                (Some(shadow(host, api, stable).await?), own)
            }
            None => (None, list_parents(&candidate).await.map_err(unreachable_cluster)?),
        };
        objections.extend(compare(stable.as_ref(), &candidate, parents, awaited.as_ref()).await?);
    }
    Ok(objections)
}

fn unreachable_cluster(error: ApiError) -> Problem {
    Problem::new("ClusterUnreachable", error)
}

async fn shadow(host: &Host, api: &Api, program: Program) -> Result<Arc<Shadow>, Problem> {
    let manifest = program.manifest();
    Ok(Arc::new(Shadow {
        api: api.clone(),
        scope: Arc::new(host.scope(&program.registration)),
        schema: prepare(manifest)?.and_then(|crd| Schema::of(&crd, manifest.parent.version())),
        readiness: preview::readiness(&host.api, manifest).await.map_err(unreachable_cluster)?,
        show_secrets: false,
        program: Arc::new(program),
    }))
}

/// No cache holds the parents of a kind that the candidate adds.
async fn list_parents(shadow: &Shadow) -> Result<Vec<ParentAndChildren>, ApiError> {
    let manifest = shadow.program.manifest();
    let selection = ParentSelection::new(manifest, &shadow.program.registration, &shadow.scope.host_namespace);
    let mut parents =
        survey::list_all(&shadow.api, &manifest.parent, &selection.scope, &selection.labels.to_string()).await?;
    parents.retain(|parent| selection.includes(parent) && !parent.is_terminating());
    let mut children = survey::children_by_parent(&shadow.api, manifest, &shadow.scope).await?;
    let with_children = |parent: Arc<Object>| (parent.clone(), children.remove(parent.name()).unwrap_or_default());
    Ok(parents.into_iter().map(with_children).collect())
}

/// `awaited` is a kind that the candidate uses, and whose CRD comes only with the first step.
async fn compare(
    stable: Option<&Arc<Shadow>>,
    candidate: &Arc<Shadow>,
    parents: Vec<ParentAndChildren>,
    awaited: Option<&Kind>,
) -> Result<Vec<String>, Problem> {
    let judge = |(parent, children): ParentAndChildren| async move {
        let mut objections = match (forecast(candidate, &parent, &children).await, awaited) {
            (Ok(forecast), _) => harms(&forecast),
            // Trying again would never give a verdict, so this is for the admin to judge.
            (Err(obstacle), Some(kind)) => {
                let crd = kind.resource();
                return Ok(vec![format!("{parent} cannot be tried before the CRD {crd} is installed ({obstacle})")]);
            }
            (Err(obstacle), None) => return Err(obstacle),
        };
        if let Some(stable) = stable
            && !objections.is_empty()
        {
            let anyway = harms(&forecast(stable, &parent, &children).await?);
            objections.retain(|harm| !anyway.iter().any(|other| other.what == harm.what));
        }
        Ok(objections.into_iter().map(|Harm { what, why }| format!("{parent} would {what}{why}")).collect())
    };
    let found: Vec<Vec<String>> = stream::iter(parents).map(judge).buffered(PARALLEL_PARENTS).try_collect().await?;
    Ok(found.concat())
}

async fn forecast(shadow: &Arc<Shadow>, parent: &Arc<Object>, children: &[Arc<Object>]) -> Result<Forecast, Problem> {
    let manifest = shadow.program.manifest();
    let declared = children.iter().filter(|child| manifest.has_child_kind(child.kind()));
    let (shadow, tried, children) = (shadow.clone(), parent.clone(), declared.cloned().collect::<Vec<_>>());
    let forecast = pintle_sandbox::with_replies(async move { shadow.forecast(&tried, &children).await }).await;
    match forecast.obstacle() {
        Some(obstacle) => Err(Problem::new(&obstacle.reason, format!("{parent}: {obstacle}"))),
        None => Ok(forecast),
    }
}

struct Harm {
    what: String,
    why: String,
}

fn harms(forecast: &Forecast) -> Vec<Harm> {
    let failure = forecast.failure.iter().map(|problem| Harm { what: "fail".into(), why: format!(": {problem}") });
    let children = forecast.children.iter().filter_map(|child| {
        let (what, why) = match &child.outcome {
            Outcome::Deleted => ("delete", String::new()),
            Outcome::Evicted => ("evict", String::new()),
            Outcome::Replaced => ("replace", String::new()),
            Outcome::Failed(problem) => ("fail to write", format!(": {problem}")),
            _ => return None,
        };
        Some(Harm { what: format!("{what} {}", child.key), why })
    });
    let patches = forecast.patches.iter().filter_map(|patch| {
        let (what, why) = match (&patch.outcome, patch.action) {
            (Outcome::Failed(problem), _) => ("fail to patch", format!(": {problem}")),
            (Outcome::Configured, PatchAction::Release) => ("remove its fields from", String::new()),
            _ => return None,
        };
        Some(Harm { what: format!("{what} {}", patch.target), why })
    });
    failure.chain(children).chain(patches).collect()
}
