//! Who holds how much. `rules` decides who gets more, and who gives way.

mod rules;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio::sync::Notify;

use crate::{MIB, Purpose, Shortage, Usage};

pub type AccountId = u64;
/// A younger reservation has a higher number.
pub type ReservationId = u64;

/// The least that a call waits for before it starts.
const LEAST_ESTIMATE: usize = 2 * MIB;

pub struct Ledger {
    capacity: usize,
    /// What all reservations hold together. It never exceeds `capacity`.
    held: usize,
    accounts: BTreeMap<AccountId, AccountEntry>,
    entries: BTreeMap<ReservationId, Entry>,
    /// The reservations that want more than they hold, and have not been ended.
    waiting: BTreeSet<ReservationId>,
    last_id: u64,
}

struct AccountEntry {
    usage: Usage,
    handles: usize,
    /// The most that a recent reservation used. It halves with each one that uses less.
    recent_peak: usize,
}

struct Entry {
    account: AccountId,
    /// What has been charged to it.
    used: usize,
    peak: usize,
    /// What it is expected to need, and holds even before it is charged that much.
    estimate: usize,
    held: usize,
    state: State,
    changed: Arc<Notify>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It may grow, and may be ended.
    Open,
    /// It does neither, so nothing that it waits for can be waiting for it.
    Pinned,
    /// It holds its memory until its owner has noticed and let go.
    Ended(Shortage),
}

impl Entry {
    /// How much more it is waiting for.
    fn need(&self) -> usize {
        self.used.max(self.estimate).saturating_sub(self.held)
    }
}

impl Ledger {
    pub fn new(capacity: usize) -> Self {
        let (accounts, entries, waiting) = Default::default();
        Self { capacity, held: 0, accounts, entries, waiting, last_id: 0 }
    }

    pub fn open_account(&mut self, plugin: &str, purpose: Purpose) -> AccountId {
        for (id, account) in &mut self.accounts {
            if account.usage.plugin == plugin && account.usage.purpose == purpose {
                account.handles += 1;
                return *id;
            }
        }
        let usage = Usage { plugin: plugin.into(), purpose, reserved: 0, waited: Duration::ZERO, shortages: 0 };
        self.last_id += 1;
        self.accounts.insert(self.last_id, AccountEntry { usage, handles: 1, recent_peak: 0 });
        self.last_id
    }

    pub fn close_account(&mut self, id: AccountId) {
        let account = self.account_mut(id);
        account.handles -= 1;
        if account.handles == 0 {
            self.accounts.remove(&id);
        }
    }

    pub fn usage(&self) -> Vec<Usage> {
        self.accounts.values().map(|account| account.usage.clone()).collect()
    }

    pub fn open(&mut self, account: AccountId, changed: Arc<Notify>) -> ReservationId {
        self.last_id += 1;
        let entry = Entry { account, used: 0, peak: 0, estimate: 0, held: 0, state: State::Open, changed };
        self.entries.insert(self.last_id, entry);
        self.last_id
    }

    /// Opens a reservation that waits for as much as the account's recent ones used.
    pub fn open_as_before(&mut self, account: AccountId, changed: Arc<Notify>) -> ReservationId {
        let id = self.open(account, changed);
        let estimate = self.accounts[&account].recent_peak.max(LEAST_ESTIMATE);
        self.entry_mut(id).estimate = estimate.min(self.common_room());
        self.update(id);
        id
    }

    /// Changes what is charged to a reservation.
    pub fn change(&mut self, id: ReservationId, change: impl FnOnce(usize) -> usize) {
        let largest = self.common_room();
        let entry = self.entry_mut(id);
        entry.used = change(entry.used);
        entry.peak = entry.peak.max(entry.used);
        if entry.used > largest {
            self.end(id, Shortage::TooLarge(largest));
        }
        self.update(id);
    }

    pub fn pin(&mut self, id: ReservationId) -> Result<(), Shortage> {
        let entry = self.entry_mut(id);
        if let State::Ended(shortage) = entry.state {
            return Err(shortage);
        }
        entry.state = State::Pinned;
        entry.estimate = 0;
        self.update(id);
        Ok(())
    }

    pub fn close(&mut self, id: ReservationId) {
        self.set_held(id, 0);
        self.waiting.remove(&id);
        if let Some(entry) = self.entries.remove(&id) {
            let account = self.account_mut(entry.account);
            account.recent_peak = entry.peak.max(account.recent_peak / 2);
        }
        self.grant();
    }

    pub fn used(&self, id: ReservationId) -> usize {
        self.entries[&id].used
    }

    pub fn is_waiting(&self, id: ReservationId) -> bool {
        self.entries[&id].need() > 0
    }

    pub fn shortage(&self, id: ReservationId) -> Option<Shortage> {
        match self.entries[&id].state {
            State::Ended(shortage) => Some(shortage),
            State::Open | State::Pinned => None,
        }
    }

    pub fn count_wait(&mut self, id: ReservationId, time: Duration) {
        self.account_mut(self.entries[&id].account).usage.waited += time;
    }

    /// Queues a reservation that wants more than it holds, or takes back what it no longer wants.
    fn update(&mut self, id: ReservationId) {
        let entry = &self.entries[&id];
        let wanted = entry.used.max(entry.estimate);
        if wanted == entry.held && !self.waiting.contains(&id) || matches!(entry.state, State::Ended(_)) {
            return;
        }
        if wanted > entry.held {
            self.waiting.insert(id);
        } else {
            self.satisfy(id);
        }
        self.grant();
    }

    /// Gives a reservation exactly what it wants.
    fn satisfy(&mut self, id: ReservationId) {
        let entry = &self.entries[&id];
        entry.changed.notify_waiters();
        self.set_held(id, entry.used.max(entry.estimate));
        self.waiting.remove(&id);
    }

    fn set_held(&mut self, id: ReservationId, held: usize) {
        let entry = self.entry_mut(id);
        let (account, before) = (entry.account, std::mem::replace(&mut entry.held, held));
        let usage = &mut self.account_mut(account).usage;
        usage.reserved = usage.reserved - before + held;
        self.held = self.held - before + held;
    }

    fn end(&mut self, id: ReservationId, shortage: Shortage) {
        let entry = self.entry_mut(id);
        if matches!(entry.state, State::Ended(_)) {
            return;
        }
        entry.state = State::Ended(shortage);
        entry.changed.notify_waiters();
        let account = entry.account;
        self.account_mut(account).usage.shortages += 1;
        self.waiting.remove(&id);
    }

    fn entry_mut(&mut self, id: ReservationId) -> &mut Entry {
        self.entries.get_mut(&id).expect("a reservation has its entry until it is dropped")
    }

    fn account_mut(&mut self, id: AccountId) -> &mut AccountEntry {
        self.accounts.get_mut(&id).expect("an account has its entry until its last handle is dropped")
    }
}
