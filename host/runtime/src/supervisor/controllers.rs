//! The controllers of one registration, one for each parent kind, and what they see together.

use std::{
    future::pending,
    sync::{Arc, atomic::Ordering},
};

use futures::future::{join_all, select_all};
use pintle_cluster::fence::Fence;
use pintle_lifecycle::Watches;
use pintle_model::{
    id::{Kind, Name},
    object::Object,
    pluginstatus::KindCounts,
};

use super::shadow::ParentAndChildren;
use crate::{
    controller::{Assignment, Census, Controller},
    host::Host,
};

/// Dropping it ends every pass and watch at once.
#[derive(Default)]
pub struct Controllers(Vec<Entry>);

/// One controller that is to run.
pub struct Wanted {
    pub assignment: Assignment,
    /// Its kind is no longer served. It has no part in the plugin's counts or health, since its rights may be gone.
    pub is_former: bool,
}

struct Entry {
    parent: Kind,
    controller: Controller,
    is_former: bool,
    census: Option<Census>,
}

impl Controllers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Swaps the programs of each controller that has the right watches, and replaces the others.
    pub async fn assign(&mut self, host: &Arc<Host>, registration: &Name, fence: &Fence, wanted: Vec<Wanted>) {
        let can_run = |entry: &Entry, wanted: &Wanted| entry.controller.can_run(&wanted.assignment);
        // The old ones end first, so that the lists of the new ones hold their last writes.
        let outdated: Vec<_> = self.0.extract_if(.., |entry| !wanted.iter().any(|it| can_run(entry, it))).collect();
        Self(outdated).stop().await;

        let has_several_kinds = wanted.len() > 1;
        let mut kept = std::mem::take(&mut self.0);
        for wanted in wanted {
            let (program, is_former) = (wanted.assignment.program.clone(), wanted.is_former);
            let metrics = host.metrics.plugin(&program.manifest().name);
            metrics.has_several_kinds.store(has_several_kinds, Ordering::Relaxed);
            if let Some(index) = kept.iter().position(|entry| can_run(entry, &wanted)) {
                let entry = kept.swap_remove(index);
                entry.controller.swap(wanted.assignment);
                self.0.push(Entry { is_former, ..entry });
                continue;
            }
            let api = host.api_for(&program.registration).expect("a load checks the account");
            let controller = Controller::start(host, registration, &api, fence, wanted.assignment);
            self.0.push(Entry { parent: program.manifest().parent.clone(), controller, is_former, census: None });
        }
    }

    /// Lets the passes that are under way end.
    pub async fn stop(self) {
        join_all(self.0.into_iter().map(|entry| entry.controller.stop())).await;
    }

    fn current(&self) -> impl Iterator<Item = &Controller> {
        self.0.iter().filter(|entry| !entry.is_former).map(|entry| &entry.controller)
    }

    /// The selected parents that are neither paused nor being deleted.
    pub fn parents(&self) -> Vec<Arc<Object>> {
        self.current().flat_map(Controller::parents).collect()
    }

    /// With the paused ones.
    pub fn parents_and_children(&self) -> Vec<ParentAndChildren> {
        let mut found = Vec::new();
        for controller in self.current() {
            for parent in controller.selected_parents() {
                let children = controller.children_of(&parent);
                found.push((parent, children));
            }
        }
        found
    }

    /// As last counted.
    pub fn count_parents(&self) -> usize {
        self.0.iter().flat_map(|entry| &entry.census).map(|census| census.counts.parents).sum()
    }

    /// Whether every controller has its lists, and all that needs no memory of earlier observations.
    pub fn observe(&mut self, is_count_due: bool) -> (bool, Watches) {
        let mut is_synced = true;
        let mut watches = Watches { knows_all_failures: true, is_idle: true, ..Watches::default() };
        for Entry { parent, controller, census, .. } in self.0.iter_mut().filter(|entry| !entry.is_former) {
            let state = controller.watch_state();
            if state.synced && (is_count_due || census.is_none()) {
                *census = Some(controller.count());
            }
            is_synced &= state.synced;
            // A refusal says more than an outage does.
            if let Some(error) = state.error
                && !watches.is_refused
            {
                watches.is_refused = !error.is_outage();
                watches.error = Some(error.message);
            }
            let Census { counts, first_failure, is_complete } = census.clone().unwrap_or_default();
            watches.counts.push(KindCounts { group: parent.group().into(), kind: parent.kind.clone(), counts });
            watches.first_failure = watches.first_failure.or(first_failure);
            watches.knows_all_failures &= is_complete;
            watches.unfit_status.extend(controller.unfit_status());
            watches.is_idle &= controller.is_idle();
        }
        (is_synced, watches)
    }

    /// As [`Controller::changed`], for whichever comes first.
    pub async fn changed(&mut self, passes: bool) -> bool {
        if self.0.is_empty() {
            return pending().await;
        }
        select_all(self.0.iter_mut().map(|entry| Box::pin(entry.controller.changed(passes)))).await.0
    }
}
