//! Tries a candidate on every parent beside what runs, writing nothing.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_model::{object::Object, outcome::Outcome, reply::Problem};

use crate::preview::{Forecast, Shadow};

/// Few, so that the plugin's real work goes on.
const PARALLEL_PARENTS: usize = 4;

pub type ParentAndChildren = (Arc<Object>, Vec<Arc<Object>>);

/// The harm that the candidate would do and the stable build would not, in words. An error is no verdict.
pub async fn objections(
    stable: Shadow,
    candidate: Shadow,
    parents: Vec<ParentAndChildren>,
) -> Result<Vec<String>, Problem> {
    let (stable, candidate) = (&stable, &candidate);
    let judge = |(parent, children): ParentAndChildren| async move {
        let mut objections = harms(&forecast(candidate, &parent, &children).await?);
        if !objections.is_empty() {
            let anyway = harms(&forecast(stable, &parent, &children).await?);
            objections.retain(|harm| !anyway.iter().any(|other| other.what == harm.what));
        }
        Ok::<_, Problem>(objections.into_iter().map(move |Harm { what, why }| format!("{parent} would {what}{why}")))
    };
    let found: Vec<_> = stream::iter(parents).map(judge).buffered(PARALLEL_PARENTS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn forecast(shadow: &Shadow, parent: &Arc<Object>, children: &[Arc<Object>]) -> Result<Forecast, Problem> {
    let manifest = shadow.program.manifest();
    let declared = children.iter().filter(|child| manifest.has_child_kind(child.kind()));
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
