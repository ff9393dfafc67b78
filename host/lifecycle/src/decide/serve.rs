//! Keeps what the PluginStatus names running, whatever becomes of an edit.

use std::{sync::Arc, time::Duration};

use pintle_model::{
    manifest::{Hook, Manifest},
    pluginstatus::{Build, Running},
    reply::Problem,
    rollout::{Phase, Rollout},
};

use super::{Blocked, Decision, is_pending, problem_of};
use crate::{Assigned, Definitions, Job, Loaded, Mode, Moved, Output, state::progressing};

/// After a start, how long an edit may take to load before the build that it replaces is started in the meantime.
const HEAD_START: Duration = Duration::from_secs(1);
/// How often the rights and the CRD are checked while a watch is refused or a status does not fit.
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// How often webhook configurations are checked for drift, and for a renewed authority.
const CHECK_WEBHOOKS_EVERY: Duration = Duration::from_secs(60);

/// The stable build, once it has a controller.
pub(super) struct Stable {
    pub loaded: Arc<Loaded>,
    /// Whether its watches work, and a rollout's candidate has its parents.
    pub health: Result<(), Blocked>,
}

impl Decision<'_> {
    pub(super) fn stand_by(&mut self) {
        self.next_shard = None;
        let Some(running) = &self.stored.running else { return };
        if running.leaving_since.is_some() {
            if self.observed.peers.successor(&self.observed.name, &running.manifest.name).is_none() {
                self.wait.loading = is_pending(&self.serve_converter(running));
            }
            return;
        }
        let stable = self.serve_webhooks(running);
        self.wait.loading = is_pending(&stable) || is_pending(&self.serve_converter(running));
        self.wait.problem = problem_of(&stable).cloned();
        // A replica that takes over in the middle of a rollout then has nothing to compile.
        if let Some(rollout) = self.stored.rollout.as_ref().filter(|rollout| rollout.phase != Phase::RolledBack) {
            let _reported_by_the_leader = self.load(&rollout.candidate());
        }
    }

    fn serve_webhooks(&mut self, running: &Running) -> Result<Arc<Loaded>, Blocked> {
        let _reported_as_a_warning = self.serve_converter(running);
        let build = self.stable_build(running);
        let loaded = self.load(&build);
        // A standby goes on admitting with the build before, for as long as it cannot load the new one.
        self.serving.stable = if loaded.is_ok() { Some(build) } else { self.keep(&self.observed.serving.stable) };
        loaded
    }

    fn keep(&mut self, build: &Option<Build>) -> Option<Build> {
        build.clone().filter(|build| self.load(build).is_ok())
    }

    /// No other digest stands in for the converter, since it would drop the fields that it does not know.
    pub(super) fn serve_converter(&mut self, running: &Running) -> Result<(), Blocked> {
        let build = match &running.converter {
            Some(converter) if self.observed.has_webhooks => converter.clone(),
            _ if self.serves_hook(&running.manifest, Hook::Convert) => self.stable_build(running),
            _ => return Ok(()),
        };
        let (loaded, before) = (self.load(&build), &self.observed.serving.converter);
        if loaded.is_ok() {
            self.serving.converter = Some(build);
        } else if before.as_ref().is_some_and(|before| before.digest == build.digest) {
            self.serving.converter = self.keep(before);
        }
        loaded.map(drop)
    }

    /// A former candidate goes on converting if it has added to the CRD. Returns a warning that says so.
    pub(super) fn retire_converter(&mut self, running: &Running, is_edit_pending: bool) -> Vec<String> {
        let Some(build) = &running.converter else { return Vec::new() };
        if is_edit_pending || self.is_installing_edit || progressing(&self.next).is_some() {
            return Vec::new();
        }
        let (converter, stable) = (self.load(build), self.load(&self.stable_build(running)));
        if let (Ok(converter), Ok(stable)) = (&converter, &stable)
            && converts_the_same(&converter.manifest, &stable.manifest)
        {
            self.change_running(|running| running.converter = None);
            return Vec::new();
        }
        let failure = problem_of(&converter).map(|problem| format!(", but it cannot be loaded: {problem}"));
        vec![format!(
            "conversions go to {}, which knows all that it added to the CRD{}. Another digest ends that, and so does \
             a new value of the annotation pintle.dev/reload",
            build.settings.image(),
            failure.unwrap_or_default()
        )]
    }

    pub(super) fn serve(
        &mut self,
        running: &Running,
        rollout: Option<&Rollout>,
        may_write: bool,
        is_paused: bool,
        is_edit_pending: bool,
    ) -> Result<Stable, Blocked> {
        let is_starting = self.observed.serving.stable.is_none();
        if is_starting && is_edit_pending && rollout.is_none() && !self.has_come(self.observed.since + HEAD_START) {
            let _reported_as_a_warning = self.serve_converter(running);
            return Err(Blocked::Pending);
        }
        let candidate = rollout.map(|rollout| self.load(&rollout.candidate()).map(|_| rollout.candidate()));
        let loaded = self.serve_webhooks(running)?;
        if !may_write {
            return Err(Blocked::Pending);
        }
        let build = self.stable_build(running);
        let current = self.observed.serving.controller.as_ref();

        // Only the newest build writes the CRD, or two would write it back and forth.
        let crd = candidate.clone().unwrap_or_else(|| Ok(build.clone()));
        let installed = match crd {
            Ok(_) if self.is_installing_edit || (is_edit_pending && rollout.is_none()) => None,
            Ok(crd) => Some(self.install(crd, &build, &loaded.manifest)),
            Err(_) => None,
        };
        let knows_every_kind = |current: &&Assigned| {
            current.mode != Mode::FinalizeOnly
                && loaded.manifest.parents().all(|(parent, _)| current.definitions.contains_key(&parent.resource()))
        };
        let definitions = match (&installed, current.filter(knows_every_kind)) {
            (Some(Ok(definitions)), _) => definitions.clone(),
            (_, Some(current)) => current.definitions.clone(),
            (Some(Err(Blocked::Pending)), None) => return Err(Blocked::Pending),
            (Some(Err(failed)), None) if rollout.is_none() => return Err(failed.clone()),
            _ => self.read_definitions(&Job::ReadCrd(build.clone()))?,
        };

        // A candidate gets no parent before its CRD is in place.
        let serves_already = |candidate: &Build| {
            current.and_then(Assigned::candidate).is_some_and(|serving| serving.digest == candidate.digest)
        };
        let candidate = candidate.map(|candidate| match (candidate?, &installed) {
            (candidate, Some(Ok(_))) => Ok(candidate),
            (candidate, _) if serves_already(&candidate) => Ok(candidate),
            (_, Some(Err(blocked))) => Err(blocked.clone()),
            (_, None) => Err(Blocked::Pending),
        });
        let moved = rollout.map(|rollout| {
            let staged = rollout.candidate().settings.parse().ok().and_then(|registration| registration.rollout);
            Moved {
                cohort: rollout.cohort(&staged.unwrap_or_default()),
                candidate: candidate.clone().and_then(Result::ok),
            }
        });
        let mode = if is_paused { Mode::Paused } else { Mode::Reconcile };
        self.serving.controller =
            Some(Assigned { build: build.clone(), definitions, mode, moved, finalizing: Vec::new() });

        let health = self.diagnose(&build, installed.as_ref().and_then(problem_of));
        Ok(Stable { loaded, health: health.and(candidate.transpose().map(drop)) })
    }

    /// Installs the CRDs and the admission webhooks, and again from time to time if there is a reason to.
    fn install(&mut self, crd: Build, stable: &Build, manifest: &Manifest) -> Result<Definitions, Blocked> {
        let job = Job::Install { crd, admission: stable.clone() };
        let (watches, admits) = (&self.observed.watches, self.serves_hook(manifest, Hook::Admit));
        if watches.is_refused || !watches.unfit_status.is_empty() || self.has_crd_arrived(manifest) {
            self.repeat(&job, CHECK_EVERY);
        } else if admits || self.serves_hook(manifest, Hook::Convert) {
            self.repeat(&job, CHECK_WEBHOOKS_EVERY);
        }
        let definitions = self.read_definitions(&job)?;
        self.change_running(|running| {
            running.admission = admits;
            running.manifest = manifest.without_crds();
        });
        Ok(definitions)
    }

    /// Whether an optional parent kind has objects, although it had no CRD when that was last read.
    fn has_crd_arrived(&self, manifest: &Manifest) -> bool {
        let Some(assigned) = &self.observed.serving.controller else { return false };
        manifest.parents().any(|(parent, _)| {
            let was_absent = assigned.definitions.get(&parent.resource()).is_some_and(|crd| crd.revision.is_empty());
            let mut kinds = self.observed.watches.counts.iter().filter(|of| of.counts.parents > 0);
            parent.optional && was_absent && kinds.any(|of| of.group == parent.group() && of.kind == parent.kind)
        })
    }

    pub(super) fn read_definitions(&mut self, job: &Job) -> Result<Definitions, Blocked> {
        match self.need(job)? {
            Output::Definitions(definitions) => Ok(definitions),
            other => unreachable!("{job:?} gave {other:?}"),
        }
    }

    /// Finds out why the watches do not work, if they do not. An outage is no fault once the lists have been read.
    fn diagnose(&mut self, stable: &Build, install_problem: Option<&Problem>) -> Result<(), Blocked> {
        let watches = &self.observed.watches;
        if watches.is_refused {
            let job = Job::Check(stable.clone());
            self.repeat(&job, CHECK_EVERY);
            self.need(&job)?;
            if let Some(problem) = install_problem {
                return Err(problem.clone().into());
            }
        }
        match &watches.error {
            Some(error) if watches.is_refused || watches.synced_since.is_none() => {
                Err(Problem::new("WatchFailed", error).into())
            }
            None if watches.synced_since.is_none() => Err(Blocked::Pending),
            _ => Ok(()),
        }
    }
}

/// Whether `stable` has every CRD that `converter` converts, just as that has it.
fn converts_the_same(converter: &Manifest, stable: &Manifest) -> bool {
    let mut converting = converter.controllers().into_iter().filter(|controller| controller.has(Hook::Convert));
    converting.all(|theirs| stable.controller_of(&theirs.parent).is_some_and(|ours| ours.crd == theirs.crd))
}
