//! Moves a registration between shards.
//!
//! The label of the PluginStatus says which shard may run the plugin, and that shard changes it after it has stopped.
//! A shard's watch may lag, so each write about a move follows a live read of the ConfigMap.

use super::{Blocked, Decision};
use crate::Job;

const HAND_OVER_PENDING: &str = "HandOverPending";

impl<'a> Decision<'a> {
    pub(super) fn hand_over(&mut self, to: &'a str) {
        self.stand_by();
        if self.is_confirmed_in(to) {
            self.next_shard = Some(to);
            let message = format!("it has stopped, and waits for a host of {} to start it", describe(to));
            self.report_false(HAND_OVER_PENDING, &message, "");
        }
    }

    pub(super) fn take_over(&mut self, from: &'a str) {
        self.stand_by();
        let own = self.observed.shard.as_str();
        match self.need(&Job::AwaitLeaderless(from.into())) {
            Ok(_) => self.next_shard = Some(own),
            Err(Blocked::Failed(failure)) if !self.says(HAND_OVER_PENDING) && self.is_confirmed_in(own) => {
                // The label stays, since the other shard may still be running the plugin.
                self.next_shard = Some(from);
                let message = format!("{} waits for {} to stop it: {}", describe(own), describe(from), failure.problem);
                self.report_false(HAND_OVER_PENDING, &message, "");
            }
            Err(_) => {}
        }
    }

    /// Leaves another shard's report of its wait in place, or the two would overwrite each other without end.
    pub(super) fn respect_hand_over(&mut self) {
        let own = self.observed.shard.as_str();
        if self.says(HAND_OVER_PENDING) && !self.is_confirmed_in(own) {
            self.next_shard = None;
        }
    }

    fn is_confirmed_in(&mut self, shard: &str) -> bool {
        self.need(&Job::ConfirmShard(Some(shard.into()))).is_ok()
    }
}

fn describe(shard: &str) -> String {
    if shard.is_empty() { "the default shard".into() } else { format!("the shard {shard}") }
}
