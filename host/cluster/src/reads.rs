//! A plugin's reads of objects that are not its children.
//!
//! Each is answered live. One watch for each readable kind carries metadata alone and stores nothing: it only
//! wakes the parents whose last call read what changed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use pintle_engine::reads::{AllowedList, ReadRules, denied, malformed};
use pintle_model::{
    call::{Query, ReadError, ServerVersion},
    id::{Kind, Name, ObjectId},
    manifest::{KindScope, Manifest},
    object::Object,
    scope::NamespaceScope,
    selector::Selector,
};

use crate::{
    Api, ApiError, answer,
    api::Request,
    discovery::{self, Fact, Questions},
    watch::{Depth, Event, WatchStates, Watched, Watches},
};

/// Answers the reads of calls on one parent, within what the manifest declares.
pub struct Reader<'a> {
    pub api: &'a Api,
    pub rules: ReadRules<'a>,
    /// Where to note what was read. A preview notes nothing.
    pub interests: Option<&'a Interests>,
}

impl Reader<'_> {
    pub async fn get(&self, id: &ObjectId) -> Result<Option<String>, ReadError> {
        let (kind, name) = self.rules.check_get(id)?;
        if self.is_absent(&kind).await? {
            return Ok(None);
        }
        self.interests.inspect(|interests| drop(interests.add(&kind, name.clone(), Selector::default())));
        let found = self.api.get(&kind, &name).await.map_err(read_error)?;
        pintle_budget::charge(found.as_ref().map_or(0, |object| object.json().len())).await;
        Ok(found.map(|object| object.json().to_string()))
    }

    /// Stops reading once a page, or all of them together, pass `max_bytes`.
    pub async fn list(&self, query: &Query, max_bytes: usize) -> Result<Vec<String>, ReadError> {
        let AllowedList { kind, namespace, labels } = self.rules.check_list(query)?;
        if self.is_absent(&kind).await? {
            return Ok(Vec::new());
        }
        let request = Request::list(&kind, &namespace)
            .with("labelSelector", &labels.to_string())
            .with("fieldSelector", &query.field_selector)
            .for_plugin(max_bytes);
        let interest = self.interests.map(|interests| interests.add(&kind, Name::new(&namespace, ""), labels));

        let (mut found, mut bytes, mut after) = (Vec::new(), 0, String::new());
        loop {
            let mut page = match self.api.page(&kind, &request, &after).await {
                Err(error) if discovery::explains(self.api, &kind, &error).await => return Ok(Vec::new()),
                page => page.map_err(read_error)?,
            };
            page.objects
                .retain(|object| !self.rules.scope.hides(&kind, object.name().namespace(), object.name().name()));
            bytes += page.objects.iter().map(|object| object.json().len()).sum::<usize>();
            found.extend(page.objects);
            after = page.next;
            if bytes > max_bytes {
                return Err(ReadError::too_large());
            }
            if after.is_empty() {
                break;
            }
        }
        if let Some(interest) = interest {
            *interest.answer.lock() = Some(found.iter().map(|object| object.name().clone()).collect());
        }
        Ok(found.iter().map(|object| object.json().to_string()).collect())
    }

    /// Any kind may be asked about, since every account may read discovery.
    pub async fn is_served(&self, api_version: String, kind: String) -> Result<bool, ReadError> {
        let is_served = discovery::is_served(self.api, &api_version, &kind).await.map_err(|error| {
            let subject = format!("{api_version} {kind}");
            ReadError::Unavailable(format!("cannot tell whether the cluster serves {}: {error}", subject.trim_end()))
        })?;
        self.interests.inspect(|interests| interests.add_fact(Fact::Served { api_version, kind, is_served }));
        Ok(is_served)
    }

    pub async fn version(&self) -> Result<ServerVersion, String> {
        let version = discovery::version(self.api).await;
        let version = version.map_err(|error| format!("cannot tell the version of the cluster: {error}"))?;
        self.interests
            .inspect(|interests| interests.add_fact(Fact::Version { git_version: version.git_version.clone() }));
        Ok(version)
    }

    /// A read of an optional kind that is not served finds nothing, and costs no request.
    async fn is_absent(&self, kind: &Kind) -> Result<bool, ReadError> {
        Ok(kind.optional && !self.is_served(kind.api_version.clone(), kind.kind.clone()).await?)
    }
}

fn read_error(error: ApiError) -> ReadError {
    match error.code {
        403 => denied(error.message),
        answer::TOO_LARGE => ReadError::too_large(),
        400 | 422 => malformed(error.message),
        _ => ReadError::Unavailable(error.message),
    }
}

/// One read by one parent.
struct Interest {
    parent: Name,
    labels: Selector,
    /// The objects that a list returned, which matter when they stop matching too. `None` means that any change matters.
    answer: Mutex<Option<HashSet<Name>>>,
}

/// The interests in one kind: by object for a get, and under an empty name, by namespace, for a list.
type Board = Mutex<HashMap<Name, Vec<Arc<Interest>>>>;

/// The watches on a plugin's readable kinds. Dropping this ends them.
pub struct ReadWatches {
    boards: Arc<[(Kind, Arc<Board>)]>,
    watches: Watches,
    questions: Arc<Questions>,
    calls: AtomicU64,
}

impl ReadWatches {
    pub fn start(
        api: &Api,
        manifest: &Manifest,
        scope: &NamespaceScope,
        idle_timeout: Duration,
        wake: Arc<dyn Fn(&Name) + Send + Sync>,
    ) -> Self {
        let mut watches = Watches::default();
        let mut boards = Vec::new();
        for read in &manifest.reads {
            let watched = Watched {
                kind: Arc::new(read.kind.clone()),
                namespaces: if read.scope == KindScope::Cluster {
                    vec![String::new()]
                } else {
                    scope.scopes(&read.kind)
                },
                labels: Selector::default(),
                fields: scope.field_selector(&read.kind),
                idle_timeout,
            };
            let board = Arc::new(Board::default());
            for namespace in &watched.namespaces {
                let (board, wake) = (board.clone(), wake.clone());
                watches.start(api, &watched, namespace, Depth::Changes, move |event| {
                    concerned(&board, &event).iter().for_each(|parent| wake(parent));
                });
            }
            boards.push((read.kind.clone(), board));
        }
        Self {
            boards: boards.into(),
            watches,
            questions: Arc::new(Questions::new(api, wake)),
            calls: AtomicU64::new(0),
        }
    }

    pub fn watch_states(&self) -> WatchStates {
        self.watches.watch_states()
    }

    /// An empty set of interests, for one call on `parent`.
    pub fn interests(&self, parent: Name) -> Interests {
        Interests {
            boards: self.boards.clone(),
            questions: self.questions.clone(),
            parent,
            call: self.calls.fetch_add(1, Ordering::Relaxed),
            posted: Mutex::default(),
            facts: Mutex::default(),
        }
    }
}

fn concerned(board: &Board, event: &Event) -> Vec<Name> {
    let board = board.lock();
    let object: &Object = match event {
        Event::Changed(object) | Event::Deleted(object) => object,
        // The watch starts afresh, and anything may have changed in the gap.
        Event::ListEnded { .. } => return board.values().flatten().map(|interest| interest.parent.clone()).collect(),
        _ => return Vec::new(),
    };
    let places = [object.name().clone(), Name::new(object.name().namespace(), ""), Name::new("", "")];
    let labels = std::cell::LazyCell::new(|| object.meta().labels);
    let interests = places.iter().filter_map(|place| board.get(place)).flatten();
    let concerned = interests.filter(|interest| {
        interest.answer.lock().as_ref().is_none_or(|answer| answer.contains(object.name()))
            || interest.labels.matches(&labels)
    });
    concerned.map(|interest| interest.parent.clone()).collect()
}

/// What one call read. For as long as this is kept, a change to any of it wakes the parent.
pub struct Interests {
    boards: Arc<[(Kind, Arc<Board>)]>,
    questions: Arc<Questions>,
    parent: Name,
    /// Tells this call from the parent's previous one, whose interests are dropped only after it.
    call: u64,
    posted: Mutex<Vec<(usize, Name, Arc<Interest>)>>,
    facts: Mutex<Vec<Fact>>,
}

impl Interests {
    pub fn is_empty(&self) -> bool {
        self.posted.lock().is_empty() && self.facts.lock().is_empty()
    }

    fn add_fact(&self, fact: Fact) {
        self.questions.post(fact.clone(), self.call, &self.parent);
        self.facts.lock().push(fact);
    }

    pub(crate) fn add_object(&self, kind: &Kind, name: &Name) {
        self.add(kind, name.clone(), Selector::default());
    }

    /// Called before the read, so that no change can fall between the two.
    fn add(&self, kind: &Kind, place: Name, labels: Selector) -> Arc<Interest> {
        let interest = Arc::new(Interest { parent: self.parent.clone(), labels, answer: Mutex::new(None) });
        if let Some(index) = self.boards.iter().position(|(watched, _)| watched.is(&kind.api_version, &kind.kind)) {
            self.boards[index].1.lock().entry(place.clone()).or_default().push(interest.clone());
            self.posted.lock().push((index, place, interest.clone()));
        }
        interest
    }
}

impl Drop for Interests {
    fn drop(&mut self) {
        self.facts.get_mut().iter().for_each(|fact| self.questions.withdraw(fact, self.call));
        for (index, place, interest) in self.posted.get_mut().drain(..) {
            let mut board = self.boards[index].1.lock();
            let Some(interests) = board.get_mut(&place) else { continue };
            interests.retain(|other| !Arc::ptr_eq(other, &interest));
            if interests.is_empty() {
                board.remove(&place);
            }
        }
    }
}
