//! Answers one controller's reads of one kind: from its table where that is new enough, and else from the server.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use http::StatusCode;
use parking_lot::Mutex;
use pintle_budget::CacheAccount;
use pintle_model::{id::Name, object::Object, scope::NamespaceScope};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{
    batch::{self, Wide},
    entry::Change,
    question::{Bounds, Question},
    table::{Caller, EntryId, FetchId, Table},
    wakes::{Freshness, Wakes},
};
use crate::{
    Api, ApiError,
    watch::{Event, Watched},
    written::WriteListener,
};

/// How long a call waits for another's request. That one may itself be waiting, for memory that this call holds.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub(super) struct KindCache {
    /// Among the controller's kinds.
    pub position: usize,
    pub watched: Watched,
    pub scope: NamespaceScope,
    pub memory: CacheAccount,
    pub wakes: Arc<Wakes>,
    /// Set once a list needs the watches to carry whole objects.
    pub wants_objects: watch::Sender<bool>,
    pub stopped: CancellationToken,
    pub table: Mutex<Table>,
    /// One for each of `watched.namespaces`.
    pub links: Mutex<Vec<Link>>,
}

/// How a watch stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    Down,
    Unwatchable,
    Open { has_objects: bool },
}

/// Keeps an entry in the table.
pub(super) struct Hold {
    cache: Arc<KindCache>,
    id: EntryId,
    caller: Option<Caller>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.cache.table.lock().release(self.id, self.caller.as_ref());
    }
}

/// Ends a fetch whose future is dropped.
struct Fetching<'a>(&'a KindCache, FetchId);

impl Drop for Fetching<'_> {
    fn drop(&mut self) {
        self.0.table.lock().cancel_fetch(self.1);
    }
}

pub(super) struct Read {
    pub objects: Vec<Arc<Object>>,
    /// When the server was asked.
    pub as_of: Instant,
}

impl KindCache {
    pub fn hold(self: &Arc<Self>, question: Question, caller: Option<Caller>) -> Hold {
        // Without its object an event costs one request, which for a list is dear. But the values of Secrets that
        // nobody reads stay with the server, unless a field selector must be judged.
        let shows_objects = !question.metadata_only && !question.kind.is("v1", "Secret");
        if question.is_list() && (shows_objects || !question.fields.is_empty()) {
            self.wants_objects.send_if_modified(|wanted| !std::mem::replace(wanted, true));
        }
        Hold { cache: self.clone(), id: self.table.lock().hold(question), caller }
    }

    /// Takes an event from the watch on the namespace at `position`.
    pub fn handle(&self, position: usize, event: Event) {
        let set = |link| self.links.lock()[position] = link;
        let outdated = match event {
            Event::Opened { has_objects } => return set(Link::Open { has_objects }),
            Event::Unwatchable => return set(Link::Unwatchable),
            Event::Interrupted | Event::NeedsRelist | Event::ListBegan => return set(Link::Down),
            Event::Listed(_) | Event::Bookmark { .. } => return,
            Event::ListEnded { .. } => self.table.lock().note_gap(&self.watched.namespaces[position]),
            Event::Changed(object) => self.apply(position, object, false),
            Event::Deleted(object) => self.apply(position, object, true),
        };
        self.wakes.wake(&outdated, Some((self.position, position)));
    }

    fn apply(&self, position: usize, object: Arc<Object>, is_deletion: bool) -> Vec<Name> {
        let is_whole = self.links.lock()[position] == Link::Open { has_objects: true };
        let mut table = self.table.lock();
        if !table.index.has_questions_about(object.name()) {
            return Vec::new();
        }
        table.apply(&Change {
            name: object.name().clone(),
            version: object.version().into(),
            labels: object.meta().labels,
            is_deletion,
            object: Some(object),
            is_whole,
            value: OnceLock::new(),
        })
    }

    /// The one watch that delivers every change to the answer, if there is one.
    fn watch_for(&self, question: &Question) -> Option<(usize, Link)> {
        let covers = |namespace: &String| namespace.is_empty() || namespace == question.place.namespace();
        let position = self.watched.namespaces.iter().position(covers)?;
        Some((position, self.links.lock()[position]))
    }
}

impl WriteListener for KindCache {
    fn written(&self, name: &Name) {
        self.table.lock().index.note_write(name);
    }
}

impl Hold {
    pub fn subscribe(&self) {
        self.caller.as_ref().inspect(|caller| self.cache.table.lock().subscribe(self.id, caller));
    }

    pub async fn read(&self, api: &Api, freshness: Freshness, max_bytes: usize) -> Result<Read, ApiError> {
        let cache = &self.cache;
        let (question, turn, last_write) = {
            let mut table = cache.table.lock();
            let entry = table.entry(self.id);
            let (question, turn) = (entry.question.clone(), entry.turn.clone());
            let last_write = table.index.last_write(&question);
            (question, turn, last_write)
        };
        let Some((position, Link::Open { .. })) = cache.watch_for(&question) else {
            return self.fetch(api, &question, Bounds::of(max_bytes)).await;
        };
        let woken = freshness.required_of((cache.position, position));
        let required = last_write.map_or(woken, |written| written.max(woken));
        if let Some(read) = self.look_up(&question, required) {
            return Ok(read);
        }
        if let Some(mut wide) = self.join_batch(api, &question, required) {
            let _ended_or_too_slow = timeout(MAX_WAIT, wide.ended.changed()).await;
        }
        let _turn = timeout(MAX_WAIT, turn.lock()).await;
        match self.look_up(&question, required) {
            Some(read) => Ok(read),
            None => self.fetch(api, &question, Bounds::of(max_bytes)).await,
        }
    }

    fn look_up(&self, question: &Question, required: Instant) -> Option<Read> {
        let mut table = self.cache.table.lock();
        let entry = table.entry(self.id);
        if entry.is_as_new_as(required) {
            let read = Read { objects: entry.objects(), as_of: entry.as_of? };
            self.caller.as_ref().inspect(|caller| table.subscribe(self.id, caller));
            return Some(read);
        }
        if !batch::can_widen(question) {
            return None;
        }
        let wide = table.index.shape_of(question)?.batch.wide.as_ref()?.entry;
        let wide =
            table.find(wide).filter(|wide| wide.is_as_new_as(required) && batch::covers(&wide.question, question))?;
        let (answer, as_of) = (wide.narrowed_to(question), wide.as_of?);
        let outdated = table.store(self.id, &answer, as_of, self.caller.as_ref());
        drop(table);
        self.cache.wakes.wake(&outdated, None);
        Some(Read { objects: answer.objects, as_of })
    }

    /// Returns a wide list that is worth waiting for, and starts one if many lists like this one are to be expected.
    fn join_batch(&self, api: &Api, question: &Question, required: Instant) -> Option<Wide> {
        if !batch::can_widen(question) {
            return None;
        }
        let is_one_of_many = self.cache.wakes.woke_many_at(required);
        let mut table = self.cache.table.lock();
        let last = table.index.shape_of(question)?.batch.wide.clone();
        if let Some(last) = last {
            if last.is_under_way() {
                return (last.began >= required).then_some(last);
            }
            // It has failed or found no room, or else it has only just ended, and will do.
            if table.find(last.entry).is_some_and(|entry| entry.as_of.is_none() || entry.is_as_new_as(required)) {
                return None;
            }
        }
        let shape = table.index.shape_of(question)?;
        let widened = if is_one_of_many || shape.has_had_many_lists(required) { shape.widen(question) } else { None };
        let Some(widened) = widened else {
            shape.note_narrow_list();
            return None;
        };
        let (under_way, ended) = watch::channel(());
        let wide = Wide { entry: table.hold(widened.clone()), began: Instant::now(), ended };
        table.index.shape_of(question).expect("this hold keeps its shape").batch.wide = Some(wide.clone());
        drop(table);

        // It has a task of its own, so that it counts against neither the time nor the memory of this call.
        let (hold, api) = (Hold { cache: self.cache.clone(), id: wide.entry, caller: None }, api.clone());
        let list_and_keep = async move {
            let bounds = Bounds { max_bytes: hold.cache.memory.room() / 2, page_size: batch::PAGE_SIZE };
            if let Err(error) = hold.fetch(&api, &widened, bounds).await {
                tracing::debug!(%error, labels = %widened.labels, "one list cannot stand in for many");
            }
            drop(under_way);
            tokio::time::sleep(batch::LIFETIME).await;
        };
        tokio::spawn(self.cache.stopped.clone().run_until_cancelled_owned(list_and_keep).in_current_span());
        Some(wide)
    }

    async fn fetch(&self, api: &Api, question: &Question, bounds: Bounds) -> Result<Read, ApiError> {
        let (cache, as_of) = (&*self.cache, Instant::now());
        let fetching = Fetching(cache, cache.table.lock().begin_fetch(self.id));
        let answer = question.ask(api, &cache.scope, bounds).await.inspect_err(|error| {
            self.subscribe();
            // The server checks a watch's rights only when it opens, so this one would go on filling the cache.
            if error.code == StatusCode::FORBIDDEN {
                cache.table.lock().forget_objects();
            }
        })?;
        // Metrics differ at every read, so their readers would wake each other without end. They are polled instead.
        if matches!(cache.watch_for(question), Some((_, Link::Unwatchable))) {
            self.subscribe();
        } else {
            let outdated = cache.table.lock().end_fetch(fetching.1, &answer, self.caller.as_ref());
            cache.wakes.wake(&outdated, None);
        }
        Ok(Read { objects: answer.objects, as_of })
    }
}
