//! Letting go: of finalizers, of a claim and of the registration. Nothing but the PluginStatus is deleted.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use pintle_model::{
    manifest::Hook,
    pluginstatus::{FinalizerScope, PluginStatus, Running},
    reply::Problem,
};

use super::{Blocked, Decision, is_paused, problem_of};
use crate::{Action, Assigned, Claim, Finalizing, Job, Mode, Output, Spec, Stage, state::progressing};

/// How often a registration that is leaving looks whether it is still needed.
const CHECK_EVERY: Duration = Duration::from_secs(2);
/// How long finalizers stay for another registration of the same plugin to take them over.
const AWAIT_SUCCESSOR: Duration = Duration::from_secs(10);
/// How long a rollout's state outlives its ConfigMap, which `kubectl replace --force` deletes and creates again.
const KEEP_ROLLOUT: Duration = Duration::from_secs(60);

impl Decision<'_> {
    pub(super) fn give_way(&mut self, spec: &Spec, running: &Running, conflict: &Problem) {
        self.store_pause(spec);
        match self.leave(running, is_paused(spec, running)) {
            Ok(_) => {
                let rejected_digests = self.stored.rejected_digests.clone();
                self.next = PluginStatus { rejected_digests, ..PluginStatus::default() };
                self.report_problem(conflict);
            }
            Err(Blocked::Failed(failure)) => {
                self.report_problem(&Problem::new(
                    &conflict.reason,
                    format!("{conflict}. Meanwhile {}", failure.problem),
                ));
            }
            Err(Blocked::Pending) => {}
        }
    }

    pub(super) fn unregister(&mut self, running: Option<&Running>) {
        let has_status = self.observed.status_shard.is_some();
        let end = if has_status { Action::Delete } else { Action::Exit };
        // Only a live read may end a plugin, since a watch can be wrong.
        if self.need(&Job::ConfirmShard(None)).is_err() {
            if let Some(running) = running {
                let may_write = running.leaving_since.is_none()
                    && self.observed.serving.controller.is_some()
                    && self.acquire(Claim::held(running, self.stored.rollout.as_ref()));
                let mut controller = self.observed.serving.controller.iter();
                let is_paused = running.is_paused() || controller.any(|controller| controller.mode == Mode::Paused);
                let _ends_soon = self.serve(running, progressing(self.stored), may_write, is_paused, false);
            }
            return;
        }
        let Some(running) = running else {
            self.end = Some(end);
            return;
        };
        // It is never paused, since no ConfigMap is left to end the pause.
        let left = self.leave(running, false);
        let converted = self.keep_converting(running);
        let is_awaiting_successor = running.leaving_since.is_some_and(|since| self.awaits_successor(running, since));
        match left.and_then(|since| converted.and_then(|()| self.keep_rollout(since))) {
            Ok(()) => self.end = Some(end),
            // Deleting the PluginStatus by hand gives up on whatever one attempt leaves undone.
            Err(Blocked::Failed(_)) if !has_status && !is_awaiting_successor => self.end = Some(end),
            Err(Blocked::Failed(failure)) => self.report_problem(&failure.problem),
            Err(Blocked::Pending) => {}
        }
    }

    /// Stops reconciling. Succeeds, with the time of that, once no parent depends on this registration to be deleted.
    fn leave(&mut self, running: &Running, is_paused: bool) -> Result<Timestamp, Blocked> {
        let (name, plugin, now) = (&self.observed.name, &running.manifest.name, self.now);
        let successor = self.observed.peers.successor(name, plugin);
        if successor.is_none() {
            let _reported_if_it_is_needed = self.serve_converter(running);
        }
        let Some(since) = running.leaving_since else {
            self.change_running(|running| running.leaving_since = Some(now));
            return Err(Blocked::Pending);
        };
        if self.awaits_successor(running, since) {
            let message = "another registration is loading, and may be of the same plugin";
            return Err(Problem::new("Unregistering", message).into());
        }
        let mut admission = Ok(());
        if running.admission && !successor.is_some_and(|successor| successor.admits) {
            admission = self.need(&Job::RemoveAdmission).map(drop);
            self.change_running(|running| running.admission = admission.is_err());
        }

        let except = successor.map_or(&[][..], |successor| &successor.finalizes);
        let released = self.release_finalizers(running, except, CHECK_EVERY);
        let is_wanted_by_another = successor.is_some() || self.observed.peers.has_bid(name, plugin, Stage::Checked);
        if let Some(problem) = problem_of(&released)
            && !is_paused
            && !is_wanted_by_another
            && let Some(cause) = problem_of(&self.finalize(running))
        {
            return Err(Problem::new(&problem.reason, format!("{problem}. The plugin cannot run: {cause}")).into());
        }
        released.and(admission).map(|()| since)
    }

    fn awaits_successor(&mut self, running: &Running, since: Timestamp) -> bool {
        let (peers, name, plugin) = (&self.observed.peers, &self.observed.name, &running.manifest.name);
        (running.admission || !running.pending_releases.is_empty())
            && peers.successor(name, plugin).is_none()
            && (peers.is_any_loading() || peers.has_bid(name, plugin, Stage::Waiting))
            && !self.has_come(since.max(self.observed.since) + AWAIT_SUCCESSOR)
    }

    /// Runs the plugin for the parents that are being deleted. Another plugin may own their kind by now.
    fn finalize(&mut self, running: &Running) -> Result<(), Blocked> {
        let build = self.stable_build(running);
        self.load(&build)?;
        let definitions = self.read_definitions(&Job::ReadCrd(build.clone()))?;
        if self.acquire(Claim { plugin: running.manifest.name.clone(), owns: BTreeSet::new() }) {
            let mode = Mode::FinalizeOnly;
            self.serving.controller = Some(Assigned { build, definitions, mode, moved: None, finalizing: Vec::new() });
        }
        self.finalize_former_kinds(running)
    }

    /// Gives the parents that are being deleted, of a kind that is no longer served, to the build that served it.
    pub(super) fn finalize_former_kinds(&mut self, running: &Running) -> Result<(), Blocked> {
        let rollout = progressing(self.stored).filter(|_| running.leaving_since.is_none());
        let mut result = Ok(());
        for former in &running.former_controllers {
            let (parent, build) = (former.manifest.parent.clone(), former.build.clone());
            let is_served_again = rollout.is_some_and(|it| it.added_controllers.iter().any(|it| it.serves(&parent)));
            if is_served_again {
                continue;
            }
            let definitions = self.load(&build).and_then(|_| self.read_definitions(&Job::ReadCrd(build.clone())));
            match (definitions, &mut self.serving.controller) {
                (Ok(mut definitions), Some(assigned)) => {
                    let definition = definitions.remove(&parent.resource()).unwrap_or_default();
                    assigned.finalizing.push(Finalizing { parent, build, definition });
                }
                (Ok(_), None) => {}
                (Err(blocked), _) => result = Err(blocked),
            }
        }
        result
    }

    /// A dead converter would stall garbage collection everywhere, so it stays while a CRD has versions to convert.
    fn keep_converting(&mut self, running: &Running) -> Result<(), Blocked> {
        let has_successor = self.observed.peers.successor(&self.observed.name, &running.manifest.name).is_some();
        if has_successor || !self.serves_hook(&running.manifest, Hook::Convert) {
            return Ok(());
        }
        self.repeat(&Job::KeepConversion, CHECK_EVERY);
        let resources = match self.need(&Job::KeepConversion) {
            Ok(Output::Converts(resources)) => resources,
            Err(Blocked::Pending) => return Err(Blocked::Pending),
            // Without the right to look, the safe answer is that it is needed.
            _ => {
                let converting = running.manifest.controllers().into_iter().filter(|it| it.has(Hook::Convert));
                converting.map(|controller| controller.parent.resource()).collect()
            }
        };
        // One at a time, so that the message says what to do next.
        let Some(resource) = resources.first() else { return Ok(()) };
        let message = match problem_of(&self.serve_converter(running)) {
            Some(problem) => format!("{resource} needs it to convert, but it cannot be loaded: {problem}"),
            None => {
                format!("it is unregistered, and only converts {resource} until that CRD is deleted or has one version")
            }
        };
        Err(Problem::new("Converting", message).into())
    }

    fn keep_rollout(&mut self, leaving_since: Timestamp) -> Result<(), Blocked> {
        if self.stored.rollout.is_none() || self.has_come(leaving_since + KEEP_ROLLOUT) {
            return Ok(());
        }
        let message = "its rollout is remembered for a minute, in case the registration is created again";
        Err(Problem::new("Unregistering", message).into())
    }

    /// Works off the pending releases. Parents in `except` keep the finalizer, since a running plugin answers for it.
    pub(super) fn release_finalizers(
        &mut self,
        running: &Running,
        except: &[FinalizerScope],
        every: Duration,
    ) -> Result<(), Blocked> {
        let mut result = Ok(());
        for scope in &running.pending_releases {
            let released = match except.iter().find(|except| except.resource == scope.resource) {
                Some(except) if except.covers(scope) => Ok(()),
                except => self.release(running, &Job::Release { scope: scope.clone(), except: except.cloned() }, every),
            };
            if released.is_ok() {
                self.change_running(|running| running.pending_releases.retain(|pending| pending != scope));
            }
            // A failure is reported, and answered by finalizing, even while another kind's release is under way.
            if problem_of(&result).is_none() && released.is_err() {
                result = released;
            }
        }
        result
    }

    fn release(&mut self, running: &Running, job: &Job, every: Duration) -> Result<(), Blocked> {
        self.repeat(job, every);
        let fix = format!("`pintle release {} --all` frees them at once", running.manifest.name);
        let problem = match self.need(job) {
            Ok(Output::Terminating(0)) => return Ok(()),
            Ok(Output::Terminating(count)) => Problem::new(
                "Unregistering",
                format!("{count} parents that are being deleted wait for finalize; {fix}"),
            ),
            Ok(other) => unreachable!("a release gave {other:?}"),
            Err(Blocked::Failed(failure)) => {
                let message =
                    format!("parents that it no longer serves cannot be released: {}; {fix}", failure.problem);
                Problem::new("ReleaseFailed", message)
            }
            Err(Blocked::Pending) => return Err(Blocked::Pending),
        };
        Err(problem.into())
    }
}
