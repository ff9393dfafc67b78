//! Shares a host's memory among its plugins.
//!
//! Each plugin has an [`Account`] in the [`Budget`], and each call a [`Reservation`] on that account. Whatever
//! allocates for a call asks first, with [`charge`], and waits while there is no room. `ledger` has the rules.

mod cached;
mod cgroup;
mod ledger;
mod reservation;
#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::{
    cached::Caches,
    ledger::{AccountId, Ledger},
};
pub use crate::{
    cached::{CacheAccount, Held},
    cgroup::memory_limit,
    reservation::{Reservation, charge},
};

const MIB: usize = 1 << 20;

/// The memory of the process and its compilers. Clones are handles to the same budget.
#[derive(Clone)]
pub struct Budget {
    total: usize,
    ledger: Arc<Mutex<Ledger>>,
    caches: Arc<Mutex<Caches>>,
}

/// What an account's memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Calls of `reconcile` and `finalize`, and their replies.
    Passes,
    /// Admission and conversion, for which an API request is waiting.
    Hooks,
    Compiles,
    /// The cached answers to reads, which a [`CacheAccount`] holds.
    Reads,
}

/// Why a reservation was ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shortage {
    #[error("it needs more than the {} MiB that the host's memory budget has for one call; raise --memory-budget", .0 / MIB)]
    TooLarge(usize),
    #[error(
        "the host's memory budget is used up, and this takes more than a fair share of it; raise --memory-budget, or \
         lower the plugin's concurrency"
    )]
    OverShare,
}

/// The figures of one account.
#[derive(Clone, Debug)]
pub struct Usage {
    /// Empty for the host's own accounts.
    pub plugin: String,
    pub purpose: Purpose,
    pub reserved: usize,
    /// The time that its reservations have waited, added up.
    pub waited: Duration,
    /// How many of its reservations ended in a [`Shortage`].
    pub shortages: u64,
}

impl Budget {
    /// The smallest budget in which a plugin can be compiled and called.
    pub const MIN: usize = 64 * MIB;
    /// More than any machine has.
    pub const MAX: usize = 1 << 50;

    /// A quarter of `total` is left to the host itself: its code, its caches and what the allocator has not returned.
    /// Cached reads may take half of that.
    pub fn new(total: usize) -> Self {
        let ledger = Arc::new(Mutex::new(Ledger::new(total / 4 * 3)));
        Self { total, ledger, caches: Arc::new(Mutex::new(Caches::new(total / 8))) }
    }

    /// The budget that the process's cgroup, or else the machine, allows.
    pub fn detect() -> Self {
        Self::new(memory_limit().unwrap_or(Self::MAX))
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// The most that one call can ever have.
    pub fn largest_call(&self) -> usize {
        self.ledger.lock().common_room()
    }

    /// The most that one compile can have, and that compiles together can take from plugins.
    pub fn largest_compile(&self) -> usize {
        self.ledger.lock().compile_share()
    }

    /// Opens an account, or joins the one that has this plugin and purpose, as two builds do in a rollout.
    pub fn account(&self, plugin: &str, purpose: Purpose) -> Account {
        let id = self.ledger.lock().open_account(plugin, purpose);
        Account(Arc::new(AccountHandle { ledger: self.ledger.clone(), id }))
    }

    pub fn cache_account(&self, plugin: &str) -> CacheAccount {
        CacheAccount { caches: self.caches.clone(), plugin: plugin.into() }
    }

    pub fn usage(&self) -> Vec<Usage> {
        let mut usage = self.ledger.lock().usage();
        usage.extend(self.caches.lock().usage());
        usage
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Budget({} MiB)", self.total / MIB)
    }
}

/// The unit that gets a fair share. Clones are handles to the same account.
#[derive(Clone)]
pub struct Account(Arc<AccountHandle>);

struct AccountHandle {
    ledger: Arc<Mutex<Ledger>>,
    id: AccountId,
}

impl Drop for AccountHandle {
    fn drop(&mut self) {
        self.ledger.lock().close_account(self.id);
    }
}
