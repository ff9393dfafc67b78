//! The findings of a diff, as `-o json` prints them.

use pintle_engine::{
    patch::PatchAction,
    preview::{ChildForecast, FieldChange, Forecast, PatchForecast},
};
use pintle_model::{id::ObjectKey, manifest::Subresource, outcome::Outcome, reply::Problem, status};
use serde::Serialize;

use super::upgrade::Upgrade;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub name: String,
    pub candidate: String,
    pub digest: String,
    pub summary: Summary,
    #[serde(flatten)]
    pub upgrade: Upgrade,
    pub objects: Vec<Finding>,
    /// The parents whose status would change.
    pub statuses: Vec<Finding>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub parents: usize,
    pub changed_parents: usize,
    pub paused_parents: usize,
    pub creates: usize,
    pub updates: usize,
    pub replacements: usize,
    pub deletions: usize,
    pub evictions: usize,
    pub failures: usize,
    pub restarts: usize,
    pub statuses: usize,
}

#[derive(Clone, Serialize)]
pub struct Subject {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

/// What would become of one child, of the target of a patch, or of the parent itself.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub parent: Subject,
    pub object: Subject,
    /// `created`, `configured`, `replaced`, `deleted`, `evicted`, `skipped` or `failed`.
    pub outcome: &'static str,
    /// It is set for the target of a patch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<PatchAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<Subresource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// It is so under what runs now too, and is not counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub already: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    #[serde(skip)]
    pub parent_uid: String,
}

impl From<ObjectKey> for Subject {
    fn from(ObjectKey { group, kind, namespace, name }: ObjectKey) -> Self {
        Self { group, kind, namespace, name }
    }
}

impl Subject {
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name).trim_start_matches('/').to_owned()
    }
}

impl Finding {
    fn new(forecast: &Forecast, child: ChildForecast) -> Self {
        Self {
            parent: forecast.parent.key().into(),
            parent_uid: forecast.parent.uid().to_owned(),
            outcome: child.outcome.as_str(),
            patch: None,
            subresource: None,
            problem: child.outcome.problem().cloned(),
            already: is_so_already(forecast, &child),
            restarts: child.restarts,
            waits_for: child.waits_for.iter().map(ToString::to_string).collect(),
            object: child.key.into(),
            changes: child.changes,
        }
    }

    fn of_patch(forecast: &Forecast, patch: PatchForecast) -> Self {
        let PatchForecast { target, action, outcome, changes, restarts } = patch;
        let effect = ChildForecast { changes, restarts, ..ChildForecast::new(target.key, None, outcome) };
        Self { patch: Some(action), subresource: target.subresource, ..Self::new(forecast, effect) }
    }
}

impl Report {
    pub fn new(name: &str, candidate: &str, digest: &str, upgrade: Upgrade) -> Self {
        Self {
            name: name.to_owned(),
            candidate: candidate.to_owned(),
            digest: digest.to_owned(),
            summary: Summary::default(),
            upgrade,
            objects: Vec::new(),
            statuses: Vec::new(),
        }
    }

    pub fn add(&mut self, mut forecast: Forecast) {
        let own =
            |outcome, changes| ChildForecast { changes, ..ChildForecast::new(forecast.parent.key(), None, outcome) };
        let failure = forecast.failure.clone().map(|problem| own(Outcome::Failed(problem), Vec::new()));
        let metadata = (!forecast.metadata.is_empty()).then(|| own(Outcome::Configured, forecast.metadata.clone()));
        let status = (!forecast.status.is_empty()).then(|| own(Outcome::Configured, forecast.status.clone()));
        let children =
            std::mem::take(&mut forecast.children).into_iter().filter(|child| child.outcome != Outcome::Unchanged);

        let mut changed = false;
        let patches =
            std::mem::take(&mut forecast.patches).into_iter().filter(|patch| patch.outcome != Outcome::Unchanged);
        let children = failure.into_iter().chain(metadata).chain(children);
        let findings = (children.map(|child| (child.outcome.clone(), Finding::new(&forecast, child))))
            .chain(patches.map(|patch| (patch.outcome.clone(), Finding::of_patch(&forecast, patch))));
        for (outcome, finding) in findings {
            let counter = match outcome {
                _ if finding.already => None,
                Outcome::Created => Some(&mut self.summary.creates),
                Outcome::Configured => Some(&mut self.summary.updates),
                Outcome::Replaced => Some(&mut self.summary.replacements),
                Outcome::Deleted => Some(&mut self.summary.deletions),
                Outcome::Evicted => Some(&mut self.summary.evictions),
                Outcome::Failed(_) => Some(&mut self.summary.failures),
                Outcome::Unchanged | Outcome::Skipped(_) => None,
            };
            changed |= counter.map(|count| *count += 1).is_some();
            self.summary.restarts += usize::from(finding.restarts);
            self.objects.push(finding);
        }
        if let Some(status) = status {
            changed = true;
            self.summary.statuses += 1;
            self.statuses.push(Finding::new(&forecast, status));
        }
        self.summary.parents += 1;
        self.summary.changed_parents += usize::from(changed);
    }

    pub fn changes_anything(&self) -> bool {
        let Upgrade { refusal, creates_crd, crd_changes, new_rights, dropped_kinds, .. } = &self.upgrade;
        self.summary.changed_parents > 0
            || refusal.is_some()
            || *creates_crd
            || !(self.upgrade.added_parent_kinds.is_empty() && self.upgrade.dropped_parent_kinds.is_empty())
            || !(crd_changes.is_empty() && new_rights.is_empty() && dropped_kinds.is_empty())
    }
}

/// Whether the parent reports already that this fails, or that this object waits to be made or evicted.
fn is_so_already(forecast: &Forecast, child: &ChildForecast) -> bool {
    let says = |words: String| {
        let reconciled = status::Condition::find(&forecast.parent.status(), status::RECONCILED);
        reconciled.is_some_and(|now| now.message.contains(&words))
    };
    match &child.outcome {
        Outcome::Failed(problem) => forecast.is_known(problem),
        Outcome::Created if !child.waits_for.is_empty() => says(child.key.to_string()),
        Outcome::Evicted => says(format!("{} is not evicted yet", child.key)),
        _ => false,
    }
}
