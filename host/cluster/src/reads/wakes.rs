//! When each parent was last woken, which says how new the answers in its next pass must be.
//!
//! Nothing orders the events of two watches. So a cached answer is known to be as new as an event only if that came by
//! the answer's own watch, or if the server was asked after it came.

use std::{hash::BuildHasher, sync::Arc, time::Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use pintle_model::{id::Name, object::Object};

use super::batch::MANY;

/// A parent that has more changes than this between two passes takes them all for someone else's.
const MAX_CHANGES: usize = 1024;

/// One watch: the position of its kind, and that of its namespace.
pub(super) type WatchId = (usize, usize);

#[derive(Clone, Copy)]
pub(super) struct Freshness {
    /// The last event on something that was read.
    last_read: Option<(WatchId, Instant)>,
    /// The last event that came by any other watch.
    others: Instant,
}

impl Freshness {
    /// Only what the server is asked from `time` on will do.
    pub fn live_from(time: Instant) -> Self {
        Self { last_read: None, others: time }
    }

    /// An answer that this watch has kept current will do if the server gave it after the returned time.
    pub fn required_of(&self, watch: WatchId) -> Instant {
        match self.last_read {
            Some((source, at)) if source != watch => at.max(self.others),
            _ => self.others,
        }
    }
}

struct History {
    freshness: Freshness,
    /// The changes to the parent and its children since its last pass began.
    changes: Vec<(u64, Instant)>,
    /// Those that the pass made itself. A watch may deliver one before the write has been answered.
    own: HashSet<u64>,
}

pub(super) struct Wakes {
    parents: Mutex<HashMap<Name, History>>,
    /// When one event last woke many parents.
    crowd: Mutex<Option<Instant>>,
    enqueue: Arc<dyn Fn(&Name) + Send + Sync>,
}

fn identify(object: Option<&Object>) -> u64 {
    foldhash::quality::FixedState::default().hash_one(object.map(|object| (object.uid(), object.version())))
}

impl Wakes {
    pub fn new(enqueue: Arc<dyn Fn(&Name) + Send + Sync>) -> Self {
        Self { parents: Mutex::default(), crowd: Mutex::default(), enqueue }
    }

    /// `watch` is `None` for a change that a request has shown.
    pub fn wake(&self, parents: &[Name], watch: Option<WatchId>) {
        let now = Instant::now();
        if parents.len() >= MANY {
            *self.crowd.lock() = Some(now);
        }
        for parent in parents {
            self.with_history(parent, |History { freshness, .. }| match watch {
                Some(watch) => {
                    *freshness = Freshness { others: freshness.required_of(watch), last_read: Some((watch, now)) }
                }
                None => freshness.others = freshness.others.max(now),
            });
            (self.enqueue)(parent);
        }
    }

    pub fn woke_many_at(&self, time: Instant) -> bool {
        *self.crowd.lock() == Some(time)
    }

    pub fn note_change(&self, parent: &Name, object: Option<&Object>) {
        self.with_history(parent, |history| {
            if history.changes.len() == MAX_CHANGES {
                history.changes.clear();
                history.freshness.others = Instant::now();
            }
            history.changes.push((identify(object), Instant::now()));
        });
    }

    pub fn note_own_write(&self, parent: &Name, object: &Object) {
        self.with_history(parent, |history| history.own.insert(identify(Some(object))));
    }

    pub fn begin_pass(&self, parent: &Name) -> Freshness {
        self.with_history(parent, |History { freshness, changes, own }| {
            let own = std::mem::take(own);
            let foreign = std::mem::take(changes).into_iter().filter(|(change, _)| !own.contains(change));
            freshness.others = foreign.map(|(_, at)| at).fold(freshness.others, Instant::max);
            *freshness
        })
    }

    pub fn forget(&self, parent: &Name) {
        self.parents.lock().remove(parent);
    }

    fn with_history<T>(&self, parent: &Name, edit: impl FnOnce(&mut History) -> T) -> T {
        let new = || History {
            freshness: Freshness::live_from(Instant::now()),
            changes: Vec::new(),
            own: HashSet::default(),
        };
        edit(self.parents.lock().entry(parent.clone()).or_insert_with(new))
    }
}
