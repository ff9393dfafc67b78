//! Tries a candidate on every parent beside what runs, writing nothing.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_model::{manifest::Manifest, object::Object, outcome::Outcome, reply::Problem};

use crate::{
    preview::{Forecast, Shadow},
    program::Program,
};

/// Few, so that the plugin's real work goes on.
const PARALLEL_PARENTS: usize = 4;

/// A parent, with the children that name it.
pub type Household = (Arc<Object>, Vec<Arc<Object>>);

/// The harm that the candidate would do and the running version would not, in words. An error is no verdict.
pub async fn objections(
    running: Shadow,
    candidate: Shadow,
    households: Vec<Household>,
) -> Result<Vec<String>, Problem> {
    let (running, candidate) = (&running, &candidate);
    let judge = |(parent, children): Household| async move {
        let mut objections = harms(&forecast(candidate, &parent, &children).await?);
        if !objections.is_empty() {
            let anyway = harms(&forecast(running, &parent, &children).await?);
            objections.retain(|harm| !anyway.iter().any(|other| other.what == harm.what));
        }
        Ok::<_, Problem>(objections.into_iter().map(move |Harm { what, why }| format!("{parent} would {what}{why}")))
    };
    let found: Vec<_> = stream::iter(households).map(judge).buffered(PARALLEL_PARENTS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn forecast(shadow: &Shadow, parent: &Arc<Object>, children: &[Arc<Object>]) -> Result<Forecast, Problem> {
    let manifest = shadow.program.manifest();
    let declared = children.iter().filter(|child| manifest.children.contains(child.kind()));
    let forecast = shadow.forecast(parent, &declared.cloned().collect::<Vec<_>>()).await;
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
            Outcome::Replaced => ("replace", String::new()),
            Outcome::Failed(problem) => ("fail to write", format!(": {problem}")),
            _ => return None,
        };
        Some(Harm { what: format!("{what} {}", child.key), why })
    });
    failure.chain(children).collect()
}

/// Why the two cannot share one set of watches, and so cannot each serve some parents.
pub fn why_not_side_by_side(running: &Program, candidate: &Program) -> Option<&'static str> {
    let (old, new) = (running.manifest(), candidate.manifest());
    let versions = |manifest: &Manifest| {
        let versions = manifest.crd.iter().filter_map(|crd| crd["spec"]["versions"].as_array()).flatten();
        versions.map(|version| (version["name"].clone(), version["storage"].clone())).collect::<Vec<_>>()
    };
    let child_differs =
        new.children.iter().any(|kind| old.child_kind(&kind.api_version, &kind.kind).is_some_and(|old| old != kind));
    let read_differs = new
        .reads
        .iter()
        .any(|read| old.readable(&read.kind.api_version, &read.kind.kind).is_some_and(|old| old != read));
    if old.parent != new.parent || versions(old) != versions(new) {
        Some("it changes the CRD's versions")
    } else if !running.serves_the_same_parents(candidate) {
        Some("it comes with another serviceAccount, other namespaces or another selection")
    } else {
        (child_differs || read_differs).then_some("it watches a kind at another version or scope")
    }
}
