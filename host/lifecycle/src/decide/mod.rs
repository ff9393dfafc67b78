//! Works out what should be served, bid and stored, and returns the first of these that differs from what is.

mod edit;
mod leave;
mod report;
mod rollout;
mod serve;
mod shard;
mod side_by_side;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use pintle_model::{
    pluginstatus::{Build, PluginStatus, Running},
    reply::Problem,
    rollout::Rollout,
};

pub use self::side_by_side::serve_the_same_parents;
use crate::{
    Action, Bid, Claim, Failure, Job, Loaded, Observed, Output, Serving, Spec, Stage, State, Wait,
    finalizers::{finalizer_scopes, schedule_releases},
};

/// `stored` is the default if there is no PluginStatus, and `spec` is `None` if there is no ConfigMap.
pub fn decide(stored: &PluginStatus, spec: Option<&Spec>, observed: &Observed, now: Timestamp) -> Action {
    let mut decision = Decision {
        stored,
        observed,
        now,
        next: stored.clone(),
        next_shard: Some(&observed.shard),
        serving: Serving::default(),
        bid: None,
        wait: Wait::default(),
        end: None,
        is_installing_edit: false,
    };
    let state = State::of(stored, spec, observed);
    if matches!(state, State::New { .. } | State::Running { .. } | State::RollingOut { .. } | State::Yielding { .. }) {
        decision.respect_hand_over();
    }
    match state {
        State::Absent => decision.exit(),
        State::Standby => decision.stand_by(),
        State::TakingOver { from } => decision.take_over(from),
        State::HandingOver { to } => decision.hand_over(to),
        State::New { spec } => decision.start(spec),
        State::Running { spec, running } => decision.run(spec, running, None),
        State::RollingOut { spec, running, rollout } => decision.run(spec, running, Some(rollout)),
        State::Yielding { spec, running, conflict } => decision.give_way(spec, running, &conflict),
        State::Unregistering { running } => decision.unregister(running),
    }
    if decision.next != *stored {
        schedule_releases(stored, &mut decision.next);
    }
    decision.into_action(spec.is_some())
}

struct Decision<'a> {
    stored: &'a PluginStatus,
    observed: &'a Observed,
    now: Timestamp,
    /// What should be stored.
    next: PluginStatus,
    /// The shard that it should be labelled with. `None` if this replica is not to write it.
    next_shard: Option<&'a str>,
    /// What should be served. It follows from `stored`, and never from `next`.
    serving: Serving,
    bid: Option<Bid>,
    wait: Wait,
    /// What to do in place of waiting, once nothing is served.
    end: Option<Action>,
    /// Whether an edit has passed its checks, so that the CRDs are now that edit's to write.
    is_installing_edit: bool,
}

/// Why a step has no result yet.
#[derive(Clone)]
enum Blocked {
    Pending,
    Failed(Failure),
}

impl From<Problem> for Blocked {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem.into())
    }
}

/// The cause, if a step has failed.
fn problem_of<T>(result: &Result<T, Blocked>) -> Option<&Problem> {
    match result {
        Err(Blocked::Failed(failure)) => Some(&failure.problem),
        _ => None,
    }
}

fn is_pending<T>(result: &Result<T, Blocked>) -> bool {
    matches!(result, Err(Blocked::Pending))
}

impl Decision<'_> {
    fn into_action(mut self, is_registered: bool) -> Action {
        // A controller stops before its bid is withdrawn, and before the PluginStatus is given away.
        if self.serving != self.observed.serving {
            return Action::Serve(Box::new(self.serving));
        }
        if self.bid.as_ref() != self.published_bid() {
            return Action::Bid(self.bid);
        }
        let status_shard = self.observed.status_shard.as_deref();
        if status_shard.is_none() && !is_registered && self.end.is_none() && self.next != *self.stored {
            return Action::Remember(Box::new(self.next));
        }
        let write = match self.end.take() {
            Some(Action::Exit) => return Action::Exit,
            Some(end) => Some(end),
            None if status_shard.is_none() && !is_registered => None,
            None => match self.next_shard {
                Some(shard) if self.next != *self.stored || status_shard != Some(shard) => {
                    Some(Action::Store { status: Box::new(self.next.clone()), shard: shard.into() })
                }
                _ => None,
            },
        };
        match write {
            Some(write) if self.observed.store_after.is_none_or(|after| self.has_come(after)) => write,
            _ => Action::Wait(self.wait),
        }
    }

    fn exit(&mut self) {
        self.end = Some(Action::Exit);
    }

    fn start(&mut self, spec: &Spec) {
        let edit = self.apply_edit(spec);
        self.report_edit(spec, &edit, "");
    }

    fn run(&mut self, spec: &Spec, running: &Running, rollout: Option<&Rollout>) {
        self.store_pause(spec);
        self.change_running(|running| running.leaving_since = None);
        let is_paused = is_paused(spec, running);
        let may_write = self.acquire(Claim::held(running, rollout)) && running.leaving_since.is_none();
        let edit = self.apply_edit(spec);
        let stable = self.serve(running, rollout, may_write, is_paused, is_pending(&edit));
        let mut warnings = self.retire_converter(running, is_pending(&edit));
        if may_write && !is_paused && !running.pending_releases.is_empty() {
            let released = self.release_finalizers(running, &finalizer_scopes(self.stored), Failure::RETRY_AFTER);
            if let Some(problem) = problem_of(&released) {
                warnings.push(problem.to_string());
                let unable = self.finalize_former_kinds(running);
                warnings.extend(problem_of(&unable).map(|cause| format!("their build cannot run: {cause}")));
            }
        }
        self.report(spec, &edit, &stable, warnings);
    }

    fn store_pause(&mut self, spec: &Spec) {
        self.change_running(|running| match spec.paused {
            Some(true) if !running.is_paused() => drop(running.registration.insert("paused".into(), "true".into())),
            Some(false) if running.is_paused() => drop(running.registration.remove("paused")),
            _ => {}
        });
    }

    /// Bids for a claim that this registration has won. True once it may write under that claim.
    fn acquire(&mut self, claim: Claim) -> bool {
        let is_free = !self.observed.peers.is_in_use(&self.observed.name, &claim);
        let is_active = self.published_bid().is_some_and(|bid| bid.stage == Stage::Active && bid.claim.covers(&claim));
        self.bid = Some(Bid { claim, stage: if is_free { Stage::Active } else { Stage::Checked } });
        is_free && is_active
    }

    fn published_bid(&self) -> Option<&Bid> {
        self.observed.peers.0.get(&self.observed.name)?.bid.as_ref()
    }

    fn change_running(&mut self, change: impl FnOnce(&mut Running)) {
        if let Some(running) = &mut self.next.running {
            change(running);
        }
    }

    fn stable_build(&self, running: &Running) -> Build {
        Build { digest: self.stored.digest.clone(), settings: running.settings() }
    }

    /// The last result of a job. The job starts if it has never run, or if it has failed and its delay is over.
    fn need(&mut self, job: &Job) -> Result<Output, Blocked> {
        if !self.wait.keep.contains(job) {
            self.wait.keep.push(job.clone());
        }
        let Some(record) = self.observed.jobs.get(job) else {
            self.start_job(job);
            return Err(Blocked::Pending);
        };
        match &record.last {
            None => Err(Blocked::Pending),
            Some((_, Ok(output))) => Ok(output.clone()),
            Some((ended, Err(failure))) => {
                if !record.is_running && self.has_come(*ended + failure.retry_after) {
                    self.start_job(job);
                }
                Err(Blocked::Failed(failure.clone()))
            }
        }
    }

    /// Runs a job that has succeeded again, once its result is that old.
    fn repeat(&mut self, job: &Job, every: Duration) {
        if let Some(record) = self.observed.jobs.get(job)
            && let Some((ended, Ok(_))) = record.last
            && !record.is_running
            && self.has_come(ended + every)
        {
            self.start_job(job);
        }
    }

    fn start_job(&mut self, job: &Job) {
        if !self.wait.start.contains(job) {
            self.wait.start.push(job.clone());
        }
    }

    fn load(&mut self, build: &Build) -> Result<Arc<Loaded>, Blocked> {
        match self.need(&Job::Load(build.clone()))? {
            Output::Loaded(loaded) => Ok(loaded),
            other => unreachable!("a load gave {other:?}"),
        }
    }

    /// Whether a time has come. If it has not, there will be another decision then.
    fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wait.until = Some(self.wait.until.map_or(time, |until| until.min(time)));
        }
        time <= self.now
    }
}

/// A pause holds as soon as it is seen, and ends only once that has been stored.
fn is_paused(spec: &Spec, running: &Running) -> bool {
    spec.paused == Some(true) || running.is_paused()
}
