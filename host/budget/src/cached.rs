//! The memory of cached answers to plugins' reads. Nothing waits for it: what does not fit is not cached.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::{Purpose, Usage};

pub(crate) struct Caches {
    free: usize,
    by_plugin: BTreeMap<Arc<str>, usize>,
}

impl Caches {
    pub fn new(room: usize) -> Self {
        Self { free: room, by_plugin: BTreeMap::new() }
    }

    pub fn usage(&self) -> impl Iterator<Item = Usage> {
        self.by_plugin.iter().map(|(plugin, &reserved)| Usage {
            plugin: plugin.to_string(),
            purpose: Purpose::Reads,
            reserved,
            waited: Duration::ZERO,
            shortages: 0,
        })
    }

    /// A plugin may hold as much as it leaves free, so there is always room for one that holds less.
    fn room_for(&self, plugin: &str) -> usize {
        self.free.saturating_sub(self.by_plugin.get(plugin).copied().unwrap_or(0)) / 2
    }
}

/// One plugin's access to the room for cached answers.
#[derive(Clone)]
pub struct CacheAccount {
    pub(crate) caches: Arc<Mutex<Caches>>,
    pub(crate) plugin: Arc<str>,
}

impl CacheAccount {
    /// How much more the plugin may hold now.
    pub fn room(&self) -> usize {
        self.caches.lock().room_for(&self.plugin)
    }

    pub fn hold_nothing(&self) -> Held {
        Held { account: self.clone(), bytes: 0 }
    }
}

/// The memory of one cached answer. Dropping it gives that back.
pub struct Held {
    account: CacheAccount,
    bytes: usize,
}

impl Held {
    /// Returns false, and changes nothing, if there is no room for so much.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let (caches, plugin) = (&mut *self.account.caches.lock(), &self.account.plugin);
        if bytes.saturating_sub(self.bytes) > caches.room_for(plugin) {
            return false;
        }
        let held = caches.by_plugin.entry(plugin.clone()).or_default();
        *held = *held - self.bytes + bytes;
        if *held == 0 {
            caches.by_plugin.remove(plugin);
        }
        caches.free = caches.free + self.bytes - bytes;
        self.bytes = bytes;
        true
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.resize(0);
    }
}
