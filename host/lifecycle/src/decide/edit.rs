//! Brings what the ConfigMap asks for to the point of running: look up, load, check, claim, install, store.

use std::time::Duration;

use pintle_model::{
    id::Kind,
    manifest::{Hook, Manifest},
    pluginstatus::{Build, Running},
    registration::Registration,
    reply::Problem,
};

use super::{Blocked, Decision, is_paused, problem_of};
use crate::{Bid, Claim, Job, Loaded, Output, Spec, Stage, state::progressing};

/// How far the build that the ConfigMap asks for has come.
pub(super) enum Edit {
    /// It is the stable build.
    Applied,
    /// It becomes the stable build with this decision.
    Activated,
    /// It is a rollout's candidate.
    Staged,
}

impl Decision<'_> {
    pub(super) fn apply_edit(&mut self, spec: &Spec) -> Result<Edit, Blocked> {
        let registration = spec.registration.as_ref().map_err(Problem::clone)?;
        let build = Build { digest: self.wanted_digest(spec, registration)?, settings: spec.settings.clone() };
        let running = self.stored.running.as_ref();
        let result = match (running, &registration.rollout) {
            (Some(running), _) if build == self.stable_build(running) => {
                self.next.rollout = None;
                Ok(Edit::Applied)
            }
            (Some(running), Some(staged)) if build.digest != self.stored.digest => {
                self.roll_out(spec, running, &build, staged)
            }
            _ => self.activate(spec, &build),
        };
        // The cure for a build that cannot run may be another push to the same tag.
        if let Err(Blocked::Failed(failure)) = &result
            && self.pinned_digest(spec).is_none()
        {
            self.repeat(&Job::Resolve(build.settings), failure.retry_after);
        }
        result
    }

    /// The digest that was stored for these very settings.
    pub(super) fn pinned_digest(&self, spec: &Spec) -> Option<String> {
        let candidate = self.stored.rollout.iter().map(|rollout| rollout.candidate());
        let stable = self.stored.running.iter().map(|running| self.stable_build(running));
        candidate.chain(stable).find(|build| build.settings == spec.settings).map(|build| build.digest)
    }

    /// A tag is looked up only for an edit or a poll, so neither a restart nor a failover moves it.
    fn wanted_digest(&mut self, spec: &Spec, registration: &Registration) -> Result<String, Blocked> {
        let is_paused = self.stored.running.as_ref().is_some_and(|running| is_paused(spec, running));
        let poll_interval = registration.poll_interval.filter(|_| !is_paused && progressing(self.stored).is_none());
        // A new host image may have brought a new file.
        let is_file = registration.image.starts_with("file://");
        let pinned = match self.pinned_digest(spec) {
            Some(pinned) if !is_file && !self.is_polling(poll_interval) => return Ok(pinned),
            pinned => pinned,
        };
        let job = Job::Resolve(spec.settings.clone());
        if let Some(interval) = poll_interval {
            self.repeat(&job, interval);
        }
        match (self.need(&job), pinned) {
            (Ok(Output::Digest(digest)), _) => Ok(digest),
            (Ok(other), _) => unreachable!("a look-up gave {other:?}"),
            (Err(Blocked::Pending), Some(pinned)) if !is_file => Ok(pinned),
            (Err(blocked), _) => Err(blocked),
        }
    }

    fn is_polling(&mut self, interval: Option<Duration>) -> bool {
        interval.is_some_and(|interval| self.has_come(self.observed.since + interval))
    }

    /// Makes a build the stable one, which ends any rollout. Nothing is written before every check has passed.
    pub(super) fn activate(&mut self, spec: &Spec, build: &Build) -> Result<Edit, Blocked> {
        let loaded = self.load(build)?;
        match &self.stored.running {
            Some(running) => {
                self.check(running, build, &loaded)?;
                self.claim_added_kinds(running, &loaded.manifest)?;
            }
            None => self.claim_first(build, Claim::of(&loaded.manifest))?,
        }
        self.is_installing_edit = true;
        self.convert_with(build, &loaded)?;
        self.need(&Job::Install { crd: build.clone(), admission: build.clone() })?;

        let Loaded { manifest, registration } = &*loaded;
        self.next.running = Some(self.record(build, manifest));
        self.store_pause(spec);
        self.next.rollout = None;
        self.next.image.clone_from(&registration.image);
        self.next.digest.clone_from(&build.digest);
        self.next.plugin.clone_from(&manifest.name);
        self.next.version.clone_from(&manifest.version);
        self.next.parent_kind.clone_from(&manifest.parent.kind);
        Ok(Edit::Activated)
    }

    pub(super) fn check(&mut self, running: &Running, build: &Build, loaded: &Loaded) -> Result<(), Blocked> {
        running.manifest.check_upgrade(&loaded.manifest, &loaded.registration)?;
        let held = Claim::held(running, self.stored.rollout.as_ref());
        self.observed.peers.check_widening(&self.observed.name, &held, &held.clone().and(&loaded.manifest))?;
        self.need(&Job::Check(build.clone())).map(drop)
    }

    /// Succeeds once the registration may write to the kinds of `manifest` too. What runs goes on meanwhile.
    pub(super) fn claim_added_kinds(&mut self, running: &Running, manifest: &Manifest) -> Result<(), Blocked> {
        let wider = Claim::held(running, self.stored.rollout.as_ref()).and(manifest);
        if self.observed.peers.is_in_use(&self.observed.name, &wider) || !self.acquire(wider) {
            return Err(Blocked::Pending);
        }
        Ok(())
    }

    /// Waits in line for the claim, and leaves the line if the build turns out unfit to run.
    fn claim_first(&mut self, build: &Build, claim: Claim) -> Result<(), Blocked> {
        self.bid = Some(Bid { claim: claim.clone(), stage: Stage::Waiting });
        self.observed.peers.check(&self.observed.name, &claim, false)?;
        let checked = self.need(&Job::Check(build.clone()));
        if problem_of(&checked).is_some() {
            self.bid = None;
        }
        checked?;
        if self.acquire(claim) { Ok(()) } else { Err(Blocked::Pending) }
    }

    /// Succeeds once conversions go to a build that knows the CRD that `build` is about to install.
    pub(super) fn convert_with(&mut self, build: &Build, loaded: &Loaded) -> Result<(), Blocked> {
        if !self.serves_hook(&loaded.manifest, Hook::Convert) {
            return Ok(());
        }
        let Some(running) = &self.stored.running else {
            self.serving.converter = Some(build.clone());
            return Ok(());
        };
        if self.is_same_code(running, build) || running.converter.as_ref() == Some(build) {
            return Ok(());
        }
        self.change_running(|running| running.converter = Some(build.clone()));
        Err(Blocked::Pending)
    }

    /// Whether a build differs from the stable one only in keys such as `config`.
    fn is_same_code(&self, running: &Running, build: &Build) -> bool {
        build.digest == self.stored.digest && build.settings.reload == running.reload
    }

    pub(super) fn serves_hook(&self, manifest: &Manifest, hook: Hook) -> bool {
        self.observed.has_webhooks && manifest.has(hook)
    }

    fn record(&self, build: &Build, manifest: &Manifest) -> Running {
        let mut running = Running {
            registration: build.settings.registration.clone(),
            reload: build.settings.reload.clone(),
            admission: self.serves_hook(manifest, Hook::Admit),
            manifest: manifest.without_crds(),
            dropped_kinds: Vec::new(),
            converter: None,
            pending_releases: Vec::new(),
            former_controllers: Vec::new(),
            leaving_since: None,
        };
        if let Some(before) = &self.stored.running {
            running.dropped_kinds = dropped_child_kinds(before, &running.manifest);
            running.pending_releases.clone_from(&before.pending_releases);
            if self.is_same_code(before, build) {
                running.converter.clone_from(&before.converter);
            }
        }
        running
    }
}

fn dropped_child_kinds(before: &Running, manifest: &Manifest) -> Vec<Kind> {
    let has = |controller: &Manifest, kind: &Kind| controller.child_kind(&kind.api_version, &kind.kind).is_some();
    let controllers = manifest.controllers();
    let mut dropped = before.dropped_kinds.clone();
    dropped.retain(|kind| !controllers.iter().any(|controller| has(controller, kind)));
    for controller in &controllers {
        let Some(earlier) = before.manifest.controller_of(&controller.parent) else { continue };
        for kind in earlier.child_kinds() {
            if !has(controller, kind) && !dropped.contains(kind) {
                dropped.push(kind.clone());
            }
        }
    }
    dropped
}
