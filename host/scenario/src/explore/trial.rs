//! One run of a case, with the checks that apply after every step.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use pintle_engine::{Hooks, hooks::INVALID_REPLY};
use pintle_model::{id::ObjectKey, keys, object::Object, reply::Problem, status::Condition};

use super::{
    Check, Finding, Found,
    intent::Intent,
    names,
    secrets::{Generated, Ledger, Probe},
};
use crate::{Cause, Failure, Runner, Scenario, Step, Subject, reference};

/// The plugin, and what all of its trials share.
pub struct Lab<'a, G> {
    pub subject: Subject<Probe<'a, G>>,
    pub generated: Generated,
    pub passes: Cell<u64>,
    /// The positions of the exceptions that have excused something.
    pub used_exceptions: RefCell<BTreeSet<usize>>,
}

/// Why a trial ends early.
pub enum Stop {
    Found(Box<Found>),
    /// An exception covers what happened, but the trial cannot go on after it.
    Excused,
    /// A step could not be taken, as when admission denies an edit.
    Failed(Failure),
}

pub struct Trial<'a, G> {
    pub lab: &'a Lab<'a, G>,
    pub runner: Runner<'a, Probe<'a, G>>,
    /// Has the steps taken so far, apart from those that the checks take.
    pub scenario: Scenario,
    pub intent: Intent,
    /// Why the last pass over each parent failed.
    pub problems: BTreeMap<ObjectKey, Problem>,
    /// For each parent, the reasons of its troubles after the steps so far. `None` stands for a time without any.
    pub past_reasons: BTreeMap<ObjectKey, BTreeSet<Option<String>>>,
    /// The objects to which the API server refuses writes.
    pub refused: BTreeSet<String>,
    /// The children that steps have made fail, as they were then. A StatefulSet's own status cannot say so.
    pub failed: Vec<Arc<Object>>,
    ledger: Ledger,
}

impl<'a, G: Hooks> Lab<'a, G> {
    pub fn new(subject: &'a Subject<G>) -> Result<Self, String> {
        let generated = Generated::default();
        let guests = subject.controllers.iter().map(|controller| &controller.guest);
        let subject = Subject::new(guests.map(|guest| Probe { guest, generated: generated.clone() }).collect())?;
        Ok(Self { subject, generated, passes: Cell::default(), used_exceptions: RefCell::default() })
    }

    /// Runs a whole case, and all that its checks do at its end.
    pub async fn run(&'a self, scenario: &Scenario) -> Result<(), Stop> {
        self.generated.take();
        Trial::replay(self, scenario).await?.finish().await
    }

    /// Whether a finding stands under the checks and exceptions of a scenario.
    pub fn stands(&self, finding: &Finding, scenario: &Scenario, edits: &[String]) -> bool {
        let exception = scenario.exceptions.iter().position(|exception| exception.excuses(finding, edits));
        self.used_exceptions.borrow_mut().extend(exception);
        exception.is_none()
    }
}

impl<'a, G: Hooks> Trial<'a, G> {
    /// Starts in the scenario's setting, and takes its steps.
    pub async fn replay(lab: &'a Lab<'a, G>, scenario: &Scenario) -> Result<Self, Stop> {
        let setting = Scenario { steps: Vec::new(), ..scenario.clone() };
        let mut trial = Self {
            lab,
            runner: Box::pin(Runner::start(&lab.subject, &setting)).await.map_err(Stop::Failed)?,
            intent: Intent::new(&setting),
            scenario: setting,
            problems: BTreeMap::new(),
            past_reasons: BTreeMap::new(),
            refused: BTreeSet::new(),
            failed: Vec::new(),
            ledger: Ledger::default(),
        };
        trial.observe(&Step::Restart {})?;
        for step in &scenario.steps {
            trial.step(step.clone()).await?;
        }
        Ok(trial)
    }

    /// Takes a step of the case.
    pub async fn step(&mut self, step: Step) -> Result<(), Stop> {
        self.scenario.steps.push(step.clone());
        self.intent.follow(&step);
        self.act(&step).await
    }

    /// Takes a step that is no part of the case, since a check takes it again in every run.
    pub async fn act(&mut self, step: &Step) -> Result<(), Stop> {
        match step {
            Step::Assert(_) | Step::Absent(_) | Step::Expect(_) | Step::Snapshot(_) | Step::Convert(_) => return Ok(()),
            Step::Refuse(references) => self.refused.extend(references.0.iter().cloned()),
            Step::Allow(references) => self.refused.retain(|refused| !references.0.contains(refused)),
            Step::Fail(references) => {
                let named = self.children().into_iter().filter(|child| references.0.contains(&reference(child)));
                self.failed.extend(named);
            }
            _ => {}
        }
        // Boxing keeps the futures of a whole exploration small and shallow.
        let Err(failure) = Box::pin(self.runner.step(step)).await else { return self.observe(step) };
        let check = match failure.cause {
            Cause::Trapped => Check::NeverTraps,
            Cause::Restless => Check::Settles,
            _ => return Err(Stop::Failed(failure)),
        };
        let finding = Finding::new(check, failure.message);
        Err(if self.stands(&finding) { self.found(finding) } else { Stop::Excused })
    }

    /// Looks at the passes that a step has brought.
    fn observe(&mut self, step: &Step) -> Result<(), Stop> {
        if matches!(step, Step::Crash { .. } | Step::Stale {} | Step::Refuse(_) | Step::Allow(_)) {
            return Ok(());
        }
        let (passes, cluster) = (&self.runner.activity().passes, self.runner.cluster());
        self.lab.passes.update(|count| count + passes.len() as u64);
        let (mut findings, mut losses, mut written) = (Vec::new(), Vec::new(), BTreeSet::new());
        for pass in passes {
            let parent = &pass.parent;
            if let Some(problem) = pass.problem() {
                self.problems.insert(parent.key(), problem.clone());
                if problem.reason == INVALID_REPLY {
                    let message = format!("the host refuses the reply for {parent}: {problem}");
                    findings.push(Finding::new(Check::RepliesValidly, message));
                }
            } else if pass.outdated.is_none() {
                self.problems.remove(&parent.key());
            }
            written.extend(pass.changes.iter().map(|(id, _)| id.key()));
            for secret in pass.call.iter().flat_map(|call| &call.children).filter(|child| child.id.kind == "Secret") {
                losses.extend(self.ledger.record(&secret.id.key(), &secret.object, &self.lab.generated));
            }
        }
        self.problems.retain(|parent, _| cluster.find(parent).is_some());
        let written = written.iter().filter_map(|key| cluster.find(key));
        findings.extend(written.filter(|object| is_child(object)).flat_map(|child| names::faults(&child)));
        for parent in self.parents() {
            let reason = self.trouble(&parent).map(|problem| problem.reason);
            self.past_reasons.entry(parent.key()).or_default().insert(reason);
        }

        // A value may be rotated as time passes. It may go when a user deletes it, or asks for a spec without it.
        if !matches!(step, Step::Wait(_)) {
            findings.extend(losses);
        }
        let is_edit = matches!(step, Step::Apply(_) | Step::Patch(_) | Step::Set(_));
        if matches!(step, Step::Delete(_)) || is_edit && !self.parents().iter().any(|parent| self.is_rejected(parent)) {
            let cluster = self.runner.cluster();
            self.ledger.forget_absent(|key| cluster.find(key).map(|secret| secret.value()).unwrap_or_default());
        }
        self.judge(findings)
    }

    /// Fails with the first of the findings that the scenario asks about and does not excuse.
    pub fn judge(&self, findings: impl IntoIterator<Item = Finding>) -> Result<(), Stop> {
        let mut asked = findings.into_iter().filter(|finding| self.scenario.checks.contains(&finding.check));
        asked.find(|finding| self.stands(finding)).map_or(Ok(()), |finding| Err(self.found(finding)))
    }

    pub fn stands(&self, finding: &Finding) -> bool {
        self.lab.stands(finding, &self.scenario, &self.intent.edits)
    }

    fn found(&self, finding: Finding) -> Stop {
        Stop::Found(Box::new(Found { finding, scenario: self.scenario.clone() }))
    }

    pub fn is_parent(&self, object: &Object) -> bool {
        let manifests = self.lab.subject.controllers.iter().map(|controller| &controller.manifest);
        manifests.filter(|manifest| !manifest.admit_only).any(|manifest| manifest.parent == **object.kind())
    }

    pub fn parents(&self) -> Vec<Arc<Object>> {
        self.runner.cluster().objects().into_iter().filter(|object| self.is_parent(object)).collect()
    }

    pub fn children(&self) -> Vec<Arc<Object>> {
        self.runner.cluster().objects().into_iter().filter(|object| is_child(object)).collect()
    }

    /// Why a parent is failing or not ready, if it is.
    pub fn trouble(&self, parent: &Object) -> Option<Problem> {
        let unready = || Condition::find(&parent.status(), "Ready").filter(|ready| ready.status != Some(true));
        let problem = self.problems.get(&parent.key()).cloned();
        problem.or_else(|| unready().map(|ready| Problem::new(ready.reason, ready.message)))
    }

    /// Whether the plugin itself says that something is wrong, and does not merely wait for its children.
    fn is_rejected(&self, parent: &Object) -> bool {
        self.trouble(parent).is_some_and(|problem| problem.reason != "ChildrenNotReady")
    }
}

fn is_child(object: &Object) -> bool {
    object.meta().label(keys::MANAGED_BY).is_some()
}
