//! The conditions, counts and warnings of a PluginStatus. While an outcome is pending, what it says stands.

use pintle_model::{
    manifest::Hook,
    pluginstatus::{KindCounts, LOADED},
    reply::Problem,
    rollout::Phase,
    status::{Condition, READY},
    text,
};
use serde_json::json;

use super::{Blocked, Decision, edit::Edit, is_pending, problem_of, serve::Stable};
use crate::{Loaded, Mode, Spec};

const UNFIT_STATUS: &str = "the CRD cannot hold these status fields, which are left out: ";
const FAILING_PARENT: &str = "the last pass failed for ";

impl Decision<'_> {
    pub(super) fn report(
        &mut self,
        spec: &Spec,
        edit: &Result<Edit, Blocked>,
        stable: &Result<Stable, Blocked>,
        more_warnings: Vec<String>,
    ) {
        if let Ok(stable) = stable
            && self.observed.watches.synced_since.is_some()
        {
            self.report_counts();
            self.next.warnings = [self.warnings(&stable.loaded), more_warnings].concat();
        }
        let image = &self.stored.image;
        let is_paused = self.serving.controller.as_ref().is_some_and(|controller| controller.mode == Mode::Paused);
        let health = stable.as_ref().map_err(Clone::clone).and_then(|stable| stable.health.clone());
        match (edit, problem_of(&health)) {
            (Ok(Edit::Applied), Some(problem)) if stable.is_err() => self.report_problem(problem),
            (Ok(Edit::Applied), Some(problem)) => self.report_loaded(false, &problem.reason, &problem.message),
            (Ok(Edit::Applied), None) if is_pending(&health) => {}
            (Ok(Edit::Applied), None) if is_paused => {
                self.report_loaded(false, "Paused", "the registration's `paused` suspends it");
            }
            (Ok(Edit::Applied), None) => self.report_loaded(true, "Running", &self.next.warnings.join("; ")),
            (Ok(Edit::Staged), Some(problem)) => {
                let message = format!("the rollout waits, since {image} cannot run beside the candidate: {problem}");
                self.report_problem(&Problem::new(&problem.reason, message));
            }
            // A restart changes nothing about an edit that has failed before.
            (Err(Blocked::Failed(failure)), _) if is_pending(stable) && self.says(&failure.problem.reason) => {}
            _ => {
                let meanwhile = match problem_of(stable) {
                    None if is_pending(stable) => String::new(),
                    None if is_paused => format!(". Meanwhile {image} is paused"),
                    None => format!(". Meanwhile {image} keeps running"),
                    Some(problem) if Some(problem) == problem_of(edit) => String::new(),
                    Some(problem) => format!(". Nor can {image} run: {problem}"),
                };
                self.report_edit(spec, edit, &meanwhile);
            }
        }
        // The first list of a kind that needs converting goes to a ready replica, so it cannot be waited for.
        self.wait.loading |= is_pending(&health) && self.serving.converter.is_none();
    }

    /// `meanwhile` ends the message of `Ready` if the edit has failed.
    pub(super) fn report_edit(&mut self, spec: &Spec, edit: &Result<Edit, Blocked>, meanwhile: &str) {
        match edit {
            Ok(Edit::Applied | Edit::Activated) => self.report_loaded(false, "Starting", "its watches are starting"),
            Ok(Edit::Staged) => {
                let Some(rollout) = &self.next.rollout else { return };
                let reason = match rollout.phase {
                    Phase::Shadow | Phase::Progressing => "RollingOut",
                    Phase::Held => "RolloutHeld",
                    Phase::RolledBack => "RolledBack",
                };
                self.report_false(reason, &format!("{}: {}", rollout.image, rollout.message), "");
            }
            Err(Blocked::Failed(failure)) => {
                self.report_false(&failure.problem.reason, &failure.problem.message, meanwhile);
                self.wait.problem = Some(failure.problem.clone());
            }
            Err(Blocked::Pending) => {
                self.wait.loading = true;
                // Nobody is to take the conditions from before an edit for those after it.
                let says_loaded = self.stored.condition(LOADED).is_none_or(|loaded| loaded.status == Some(true));
                if says_loaded && self.pinned_digest(spec).is_none() {
                    self.report_false("Loading", &format!("{} is being loaded", spec.settings.image()), "");
                }
            }
        }
    }

    pub(super) fn report_problem(&mut self, problem: &Problem) {
        self.report_false(&problem.reason, &problem.message, "");
        self.wait.problem = Some(problem.clone());
    }

    pub(super) fn report_false(&mut self, reason: &str, message: &str, meanwhile: &str) {
        let ready = format!("{}{meanwhile}", message.trim_end_matches('.'));
        self.set_conditions([
            Condition::new(LOADED, false, reason, message),
            Condition::new(READY, false, reason, &ready),
        ]);
    }

    fn report_loaded(&mut self, is_ready: bool, reason: &str, message: &str) {
        let loaded = Condition::new(LOADED, true, "Loaded", &format!("{} is {}", self.next.image, self.next.digest));
        self.set_conditions([loaded, Condition::new(READY, is_ready, reason, message)]);
    }

    fn set_conditions(&mut self, conditions: [Condition; 2]) {
        let before = json!({"conditions": self.stored.conditions});
        self.next.conditions = conditions.iter().map(|condition| condition.to_json(&before, self.now)).collect();
    }

    pub(super) fn says(&self, reason: &str) -> bool {
        self.stored.condition(LOADED).is_some_and(|loaded| loaded.reason == reason)
    }

    /// Until every parent has had a pass, the failures from before stand, so that a restart writes nothing.
    fn report_counts(&mut self) {
        let watches = &self.observed.watches;
        let mut kinds = watches.counts.clone();
        for KindCounts { group, kind, counts } in &mut kinds {
            let stored = match self.stored.kinds.iter().find(|stored| stored.group == *group && stored.kind == *kind) {
                Some(stored) => stored.counts,
                None if self.stored.kinds.is_empty() && self.stored.parent_kind == *kind => self.stored.objects,
                None => continue,
            };
            if !watches.knows_all_failures && counts.failing < stored.failing {
                counts.failing = stored.failing.min(counts.parents);
                counts.ready = stored.ready.min(counts.ready);
            }
        }
        self.next.objects = kinds.iter().map(|kind| kind.counts).sum();
        self.next.kinds = if kinds.len() > 1 { kinds } else { Vec::new() };
    }

    fn warnings(&self, Loaded { manifest, registration }: &Loaded) -> Vec<String> {
        let mut warnings = Vec::new();
        if manifest.has(Hook::Admit) && !self.observed.has_webhooks {
            warnings.push("admission is skipped, since the host has no webhook address".into());
        }
        if manifest.has(Hook::Convert) && !self.observed.has_webhooks {
            warnings.push("only the CRD's storage version is served, since the host has no webhook address".into());
        }
        if !manifest.hosts.is_empty() && registration.allowed_hosts.is_empty() {
            let hosts = text::some_of(&manifest.hosts, ", ");
            warnings.push(format!("it wants to reach {hosts}, but the registration has no allowedHosts"));
        }
        if manifest.needs_outside_children() && !registration.outside_children {
            warnings.push(
                "it wants children outside their parent's namespace, but the registration has no outsideChildren"
                    .into(),
            );
        }
        let dropped = self.stored.running.iter().flat_map(|running| &running.dropped_kinds);
        warnings.extend(dropped.map(|kind| {
            format!("{kind} is no longer a child kind, so those that an earlier version made are left as they are")
        }));

        // Passes find these out one by one, so until all have run the list from before stands.
        let watches = &self.observed.watches;
        match self.stored.warnings.iter().find(|warning| warning.starts_with(UNFIT_STATUS)) {
            Some(earlier) if !watches.is_idle => warnings.push(earlier.clone()),
            _ if watches.unfit_status.is_empty() => {}
            _ => warnings.push(format!("{UNFIT_STATUS}{}", Vec::from_iter(watches.unfit_status.clone()).join(", "))),
        }
        match self.stored.warnings.iter().find(|warning| warning.starts_with(FAILING_PARENT)) {
            Some(earlier) if !watches.knows_all_failures => warnings.push(earlier.clone()),
            _ => warnings.extend(watches.first_failure.iter().map(|failure| format!("{FAILING_PARENT}{failure}"))),
        }
        warnings
    }
}
