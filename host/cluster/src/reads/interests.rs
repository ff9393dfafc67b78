//! The caches of a controller's reads, and what one call has read from them.

use std::{
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use pintle_budget::CacheAccount;
use pintle_model::{
    id::{Kind, Name},
    manifest::{KindScope, Manifest},
    object::Object,
    scope::NamespaceScope,
    selector::Selector,
};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    cache::{Hold, KindCache, Link},
    question::Question,
    table::{Caller, Table},
    wakes::{Freshness, Wakes},
};
use crate::{
    Api, ApiError,
    discovery::{Fact, Questions},
    watch::{Depth, WatchStates, Watched, Watches},
};

/// The watches on a plugin's readable kinds, and the answers that they keep current. Dropping this ends them.
pub struct ReadWatches {
    shared: Arc<Shared>,
    watches: Watches,
    calls: AtomicU64,
    _stop: DropGuard,
}

struct Shared {
    caches: Vec<Arc<KindCache>>,
    wakes: Arc<Wakes>,
    questions: Questions,
}

/// Whether a pass may be answered from the cache.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadMode {
    Cached,
    Live,
}

impl ReadWatches {
    pub fn start(
        api: &Api,
        manifest: &Manifest,
        scope: &NamespaceScope,
        idle_timeout: Duration,
        memory: &CacheAccount,
        enqueue: Arc<dyn Fn(&Name) + Send + Sync>,
    ) -> Self {
        let (mut watches, stopped) = (Watches::default(), CancellationToken::new());
        let wakes = Arc::new(Wakes::new(enqueue));
        let mut caches = Vec::new();
        for read in &manifest.reads {
            let is_everywhere = read.scope == KindScope::Cluster;
            let watched = Watched {
                kind: Arc::new(read.kind.clone()),
                namespaces: if is_everywhere { vec![String::new()] } else { scope.scopes(&read.kind) },
                labels: Selector::default(),
                fields: scope.field_selector(&read.kind),
                idle_timeout,
            };
            let cache = Arc::new(KindCache {
                position: caches.len(),
                scope: scope.clone(),
                memory: memory.clone(),
                wakes: wakes.clone(),
                wants_objects: watch::Sender::new(false),
                stopped: stopped.clone(),
                table: Mutex::new(Table::new(memory.clone())),
                links: Mutex::new(vec![Link::Down; watched.namespaces.len()]),
                watched,
            });
            api.write_listeners.add(&read.kind, &cache);
            for (position, namespace) in cache.watched.namespaces.iter().enumerate() {
                let (depth, sink) = (Depth::Changes { wants_objects: cache.wants_objects.subscribe() }, cache.clone());
                watches.start(api, &cache.watched, namespace, depth, move |event| sink.handle(position, event));
            }
            caches.push(cache);
        }
        let for_facts = wakes.clone();
        let questions = Questions::new(api, Arc::new(move |parent| for_facts.wake(std::slice::from_ref(parent), None)));
        let shared = Arc::new(Shared { caches, wakes, questions });
        Self { shared, watches, calls: AtomicU64::new(0), _stop: stopped.drop_guard() }
    }

    pub fn watch_states(&self) -> WatchStates {
        self.watches.watch_states()
    }

    /// Must be told of each change to a parent or to one of its children, before the pass that follows. `object` is
    /// `None` for a deletion.
    pub fn note_change(&self, parent: &Name, object: Option<&Object>) {
        if !self.shared.caches.is_empty() {
            self.shared.wakes.note_change(parent, object);
        }
    }

    pub fn forget(&self, parent: &Name) {
        self.shared.wakes.forget(parent);
    }

    /// An empty set of interests, for a pass over `parent` that begins now.
    pub fn interests(&self, parent: Name, mode: ReadMode) -> Interests {
        let began = Instant::now();
        let woken = if self.shared.caches.is_empty() { None } else { Some(self.shared.wakes.begin_pass(&parent)) };
        Interests {
            shared: self.shared.clone(),
            caller: Caller { parent, call: self.calls.fetch_add(1, Ordering::Relaxed) },
            began,
            freshness: woken.filter(|_| mode == ReadMode::Cached).unwrap_or(Freshness::live_from(began)),
            holds: Mutex::default(),
            unconfirmed: Mutex::default(),
            facts: Mutex::default(),
        }
    }
}

/// What one call read. For as long as this is kept, the answers stay cached, and a change to one wakes the parent.
pub struct Interests {
    shared: Arc<Shared>,
    caller: Caller,
    began: Instant,
    freshness: Freshness,
    holds: Mutex<Vec<Arc<Hold>>>,
    unconfirmed: Mutex<Vec<Unconfirmed>>,
    facts: Mutex<Vec<Fact>>,
}

/// An answer that the server gave before this pass began.
struct Unconfirmed {
    hold: Arc<Hold>,
    hash: u64,
    max_bytes: usize,
}

fn hash(objects: &[Arc<Object>]) -> u64 {
    let hasher = foldhash::quality::FixedState::default();
    objects.iter().fold(0, |sum, object| sum ^ hasher.hash_one(object.json()))
}

impl Interests {
    pub fn is_empty(&self) -> bool {
        self.holds.lock().is_empty() && self.facts.lock().is_empty()
    }

    /// `None` for a kind that is not watched.
    pub(super) async fn read(
        &self,
        api: &Api,
        question: &Question,
        max_bytes: usize,
    ) -> Option<Result<Vec<Arc<Object>>, ApiError>> {
        let hold = self.hold(question.clone())?;
        Some(hold.read(api, self.freshness, max_bytes).await.map(|read| {
            if read.as_of < self.began {
                self.unconfirmed.lock().push(Unconfirmed { hold, hash: hash(&read.objects), max_bytes });
            }
            read.objects
        }))
    }

    /// Whether the server still gives each answer that came from the cache.
    pub(crate) async fn confirm(&self, api: &Api) -> Result<bool, ApiError> {
        loop {
            let Some(next) = self.unconfirmed.lock().pop() else { return Ok(true) };
            let read = next.hold.read(api, Freshness::live_from(self.began), next.max_bytes).await;
            if !read.as_ref().is_ok_and(|read| hash(&read.objects) == next.hash) {
                // A later deletion in the same pass must come to the same end.
                self.unconfirmed.lock().push(next);
                return read.map(|_| false);
            }
        }
    }

    pub(super) fn add_fact(&self, fact: Fact) {
        self.shared.questions.post(fact.clone(), self.caller.call, &self.caller.parent);
        self.facts.lock().push(fact);
    }

    /// Called before the object is read, so that no change can fall between the two.
    pub(crate) fn add_object(&self, kind: &Kind, name: &Name) {
        self.hold(Question::get(Arc::new(kind.clone()), name.clone())).inspect(|hold| hold.subscribe());
    }

    /// The change that the pass's own write makes to its parent or to a child asks nothing of the other answers.
    pub(crate) fn note_own_write(&self, object: &Object) {
        if !self.shared.caches.is_empty() {
            self.shared.wakes.note_own_write(&self.caller.parent, object);
        }
    }

    fn hold(&self, question: Question) -> Option<Arc<Hold>> {
        let Kind { api_version, kind, .. } = &*question.kind;
        let cache = self.shared.caches.iter().find(|cache| cache.watched.kind.is(api_version, kind))?;
        let hold = Arc::new(cache.hold(question, Some(self.caller.clone())));
        self.holds.lock().push(hold.clone());
        Some(hold)
    }
}

impl Drop for Interests {
    fn drop(&mut self) {
        self.facts.get_mut().iter().for_each(|fact| self.shared.questions.withdraw(fact, self.caller.call));
    }
}
