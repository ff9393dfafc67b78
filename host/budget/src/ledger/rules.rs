//! Who gets more memory, and who gives way.
//!
//! Three quarters of the capacity are the common room, which one account may fill while no other wants it. The last
//! quarter is for accounts that hold little, so that those need not wait, and half of it is for their hooks alone.
//!
//! An account's share is an equal part of the common room. No wait lasts for ever: a reservation within its account's
//! share has those of accounts beyond theirs ended, and where the rest wait only for each other, the youngest is ended.
//! So are the youngest of one account's, where all of them wait and have split its share so that none has enough.

use std::collections::{BTreeMap, BTreeSet};

use super::{AccountId, Ledger, ReservationId, State};
use crate::{Purpose, Shortage};

/// An account holds little while it has at most one such part of the capacity.
const SMALL_PARTS: usize = 32;

impl Ledger {
    pub fn common_room(&self) -> usize {
        self.capacity / 4 * 3
    }

    pub fn compile_share(&self) -> usize {
        self.capacity / 2
    }

    /// Gives to each waiting reservation that fits. One beyond its share does not overtake one that does not fit.
    pub(super) fn grant(&mut self) {
        // A lone waiter has nobody to be fair to, and nearly every charge is one.
        if self.waiting.len() <= 1 {
            if let Some(&id) = self.waiting.first().filter(|&&id| self.shortfall(id) == 0) {
                self.satisfy(id);
            }
            return;
        }
        let share = self.share();
        let mut is_blocked = false;
        for id in self.queue(share) {
            let may_overtake = self.is_small(id) || self.is_within_share(id, share);
            if self.shortfall(id) == 0 && (may_overtake || !is_blocked) {
                self.satisfy(id);
            } else {
                is_blocked = true;
            }
        }
    }

    /// Ends other reservations, if this one has waited and has the right to their memory.
    pub fn make_room(&mut self, id: ReservationId) {
        if !self.waiting.contains(&id) {
            return;
        }
        let share = self.share();
        let account = self.entries[&id].account;
        if self.accounts[&account].usage.reserved == 0 {
            // An estimate beyond the share must not keep a plugin from having any call at all.
            let entry = self.entry_mut(id);
            entry.estimate = entry.estimate.min(share.max(1));
        }
        let victims = if self.is_within_share(id, share) {
            self.beyond_their_share(id, share)
        } else if let Some(siblings) = self.splitting_the_share_with(id, share) {
            siblings
        } else {
            self.deadlocked_with(id, share)
        };
        for victim in victims {
            self.end(victim, Shortage::OverShare);
        }
        self.grant();
    }

    /// The youngest reservations of the largest accounts, as many as `id` needs gone.
    fn beyond_their_share(&self, id: ReservationId, share: usize) -> Vec<ReservationId> {
        let mut shortfall = self.shortfall(id);
        let mut staying = BTreeMap::<AccountId, usize>::new();
        let mut candidates = Vec::new();
        for (&other, entry) in self.entries.iter().filter(|(_, entry)| entry.held > 0) {
            match entry.state {
                State::Ended(_) => shortfall = shortfall.saturating_sub(entry.held),
                State::Open | State::Pinned => *staying.entry(entry.account).or_default() += entry.held,
            }
            if entry.state == State::Open && self.purpose(other) != Purpose::Compiles {
                candidates.push(other);
            }
        }
        let mut victims = Vec::new();
        while shortfall > 0 {
            let size = |other: &ReservationId| staying[&self.entries[other].account];
            let largest = candidates.iter().copied().max_by_key(|other| (size(other), *other));
            let Some(victim) = largest.filter(|other| size(other) > share) else { break };
            let entry = &self.entries[&victim];
            staying.entry(entry.account).and_modify(|held| *held -= entry.held);
            shortfall = shortfall.saturating_sub(entry.held);
            candidates.retain(|other| *other != victim);
            victims.push(victim);
        }
        victims
    }

    /// If all its account's reservations wait, and `id` is the oldest: the youngest, as many as keep it from the share.
    fn splitting_the_share_with(&self, id: ReservationId, share: usize) -> Option<Vec<ReservationId>> {
        let account = self.entries[&id].account;
        let holders = self.entries.iter().filter(|(_, entry)| entry.account == account && entry.held > 0);
        let mut holders: Vec<_> = holders.map(|(&holder, _)| holder).collect();
        if holders.first() != Some(&id) || !holders.iter().all(|holder| self.waiting.contains(holder)) {
            return None;
        }
        let (mut wanted, mut victims) = (self.account_after(id), Vec::new());
        while wanted > share {
            let youngest = holders.pop().filter(|youngest| *youngest != id)?;
            wanted -= self.entries[&youngest].held;
            victims.push(youngest);
        }
        Some(victims)
    }

    /// If `id` is first in the queue, and would not fit even if all that are not waiting ended: the last in the queue.
    fn deadlocked_with(&self, id: ReservationId, share: usize) -> Vec<ReservationId> {
        let mut queue = self.queue(share);
        queue.retain(|other| self.entries[other].held > 0);
        let mut victims = Vec::new();
        if queue.first() == Some(&id) {
            let mut stuck: usize = queue.iter().map(|other| self.entries[other].held).sum();
            while stuck + self.entries[&id].need() > self.ceiling(id)
                && let Some(last) = queue.pop().filter(|last| *last != id)
            {
                stuck -= self.entries[&last].held;
                victims.push(last);
            }
        }
        victims
    }

    /// The waiting reservations in order: those within their share, those under way, and then those yet to start.
    fn queue(&self, share: usize) -> Vec<ReservationId> {
        let mut queue = Vec::from_iter(self.waiting.iter().copied());
        queue.sort_by_cached_key(|&id| {
            let entry = &self.entries[&id];
            // Of those yet to start, the account that holds least goes first.
            let start = (entry.held == 0).then(|| self.accounts[&entry.account].usage.reserved);
            (!self.is_within_share(id, share), start, id)
        });
        queue
    }

    /// What compiles leave of the common room, divided among the accounts that have reservations.
    fn share(&self) -> usize {
        let mut compiles = 0;
        let mut active = BTreeSet::new();
        for (&id, entry) in &self.entries {
            let wanted = entry.held + entry.need();
            if self.purpose(id) == Purpose::Compiles {
                compiles += wanted;
            } else if wanted > 0 {
                active.insert(entry.account);
            }
        }
        (self.common_room() - compiles.min(self.compile_share())) / active.len().max(1)
    }

    fn is_within_share(&self, id: ReservationId, share: usize) -> bool {
        self.account_after(id) <= if self.purpose(id) == Purpose::Compiles { self.compile_share() } else { share }
    }

    fn is_small(&self, id: ReservationId) -> bool {
        self.account_after(id) <= self.capacity / SMALL_PARTS
    }

    /// How much others must give back before the reservation fits.
    fn shortfall(&self, id: ReservationId) -> usize {
        let entry = &self.entries[&id];
        let account = self.account_after(id);
        // Compiles cannot be ended, so they never take more than their share.
        if self.purpose(id) == Purpose::Compiles && account > self.compile_share() {
            return account - self.compile_share();
        }
        (self.held + entry.need()).saturating_sub(self.ceiling(id))
    }

    /// How much all may hold together once the reservation has what it wants.
    fn ceiling(&self, id: ReservationId) -> usize {
        match self.purpose(id) {
            Purpose::Hooks if self.is_small(id) => self.capacity,
            Purpose::Passes if self.is_small(id) => self.capacity / 8 * 7,
            _ => self.common_room(),
        }
    }

    /// What the reservation's account holds once it has what it wants.
    fn account_after(&self, id: ReservationId) -> usize {
        let entry = &self.entries[&id];
        self.accounts[&entry.account].usage.reserved + entry.need()
    }

    fn purpose(&self, id: ReservationId) -> Purpose {
        self.accounts[&self.entries[&id].account].usage.purpose
    }
}
