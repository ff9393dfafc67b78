//! How plugins share the instance pool, the memory and the processors. Hooks have their own part of each.

use std::{io, sync::Arc};

use pintle_budget::{Account, Budget, Purpose};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Engine;

use crate::{
    processors::{CpuShare, Turns},
    ticker::Ticker,
};

/// How many slots hooks have, beside the `slots` for passes.
pub fn hook_slots(slots: u32) -> u32 {
    slots.div_ceil(4)
}

/// What all plugins share.
pub struct Scheduler {
    passes: Room,
    hooks: Room,
    budget: Budget,
    ticker: Arc<Ticker>,
}

/// The slots and the processor turns of all plugins' passes, or of all their hooks.
struct Room {
    slots: Arc<Semaphore>,
    /// A plugin's second and further concurrent calls each need one of these permits. There are fewer of them than half
    /// the slots, so busy plugins always leave slots for a plugin that has no call running.
    spare: Arc<Semaphore>,
    turns: Turns,
}

impl Room {
    fn new(slots: u32) -> Self {
        let permits = |count: u32| Arc::new(Semaphore::new(count as usize));
        Self { slots: permits(slots), spare: permits((slots - 1) / 2), turns: Turns::new() }
    }
}

impl Scheduler {
    pub fn new(engines: Vec<Engine>, slots: u32, budget: Budget) -> io::Result<Self> {
        let ticker = Arc::new(Ticker::start(engines)?);
        Ok(Self { passes: Room::new(slots), hooks: Room::new(hook_slots(slots)), budget, ticker })
    }

    /// `plugin` is empty for work that is no plugin's yet, such as `describe`.
    pub fn share(&self, plugin: &str, purpose: Purpose) -> Share {
        let room = if purpose == Purpose::Hooks { &self.hooks } else { &self.passes };
        Share {
            slots: room.slots.clone(),
            spare: room.spare.clone(),
            first_call: Arc::new(Semaphore::new(1)),
            memory: self.budget.account(plugin, purpose),
            cpu: Arc::new(room.turns.share()),
            ticker: self.ticker.clone(),
        }
    }
}

/// What one plugin's passes, or its hooks, have of the [`Scheduler`].
pub struct Share {
    slots: Arc<Semaphore>,
    spare: Arc<Semaphore>,
    /// One call needs no spare permit.
    first_call: Arc<Semaphore>,
    pub memory: Account,
    pub cpu: Arc<CpuShare>,
    pub ticker: Arc<Ticker>,
}

/// The permits for one instance. They must outlive the instance's store.
pub struct Slot {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Share {
    pub async fn slot(&self) -> Slot {
        // No semaphore here is ever closed, so every acquisition succeeds.
        let permit = tokio::select! {
            biased;
            first = self.first_call.clone().acquire_owned() => first,
            spare = self.spare.clone().acquire_owned() => spare,
        };
        Slot { _permits: [permit.ok(), self.slots.clone().acquire_owned().await.ok()] }
    }
}
