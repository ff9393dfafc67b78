//! What to watch, what a watch delivers, and whether it is up to date. `watcher` has the task that does the work.

use std::{sync::Arc, time::Duration};

use pintle_model::{id::Kind, object::Object, selector::Selector};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{Api, ApiError, api::Request, watcher::Watcher};

/// The server sends a bookmark every minute, so a watch that makes no progress for longer is checked against a list.
pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// What to watch.
#[derive(Clone)]
pub struct Watched {
    pub kind: Arc<Kind>,
    /// One watch for each; an empty name is the whole cluster.
    pub namespaces: Vec<String>,
    pub labels: Selector,
    pub fields: String,
    pub idle_timeout: Duration,
}

impl Watched {
    pub fn list(&self, namespace: &str) -> Request<'_> {
        Request::list(&self.kind, namespace)
            .with("labelSelector", &self.labels.to_string())
            .with("fieldSelector", &self.fields)
    }
}

pub(crate) enum Event {
    /// What was delivered so far may differ from what the server now gives for the same resource versions.
    NeedsRelist,
    ListBegan,
    Listed(Vec<Arc<Object>>),
    ListEnded {
        version: String,
    },
    /// From here on, changes are delivered as they happen.
    Opened {
        has_objects: bool,
    },
    /// They no longer are.
    Interrupted,
    /// They never will be, since the kind has no `watch` verb.
    Unwatchable,
    Changed(Arc<Object>),
    Deleted(Arc<Object>),
    Bookmark {
        version: String,
    },
}

pub(crate) enum Depth {
    Objects,
    /// No list, and only the metadata of what changes until the whole objects are wanted.
    Changes {
        wants_objects: watch::Receiver<bool>,
    },
}

impl Depth {
    pub fn is_changes(&self) -> bool {
        matches!(self, Self::Changes { .. })
    }

    pub fn has_objects(&self) -> bool {
        match self {
            Self::Objects => true,
            Self::Changes { wants_objects } => *wants_objects.borrow(),
        }
    }

    /// Waits until [`Self::has_objects`] holds.
    pub async fn deepened(&self) {
        if let Self::Changes { wants_objects } = self
            && wants_objects.clone().wait_for(|wanted| *wanted).await.is_err()
        {
            std::future::pending().await
        }
    }
}

/// What one watch says of itself.
#[derive(Default)]
pub(crate) struct Progress {
    /// How many restores of etcd had been noticed before its last complete list, if there has been one.
    pub listed_after: Option<u64>,
    pub error: Option<ApiError>,
}

/// The tasks that watch one kind. Dropping this ends them.
#[derive(Default)]
pub struct Watches {
    tasks: Vec<AbortOnDropHandle<()>>,
    states: WatchStates,
}

impl Watches {
    pub(crate) fn start(
        &mut self,
        api: &Api,
        watched: &Watched,
        namespace: &str,
        depth: Depth,
        sink: impl Fn(Event) + Send + Sync + 'static,
    ) {
        let (progress, receiver) = watch::channel(Progress::default());
        let watcher = Watcher {
            api: api.multiplexed(),
            watched: watched.clone(),
            namespace: namespace.into(),
            depth,
            progress,
            sink,
        };
        self.tasks.push(AbortOnDropHandle::new(tokio::spawn(watcher.run().in_current_span())));
        self.states.watches.push(receiver);
        self.states.restores = Some(api.restores.subscribe());
    }

    pub fn watch_states(&self) -> WatchStates {
        self.states.clone()
    }
}

/// The state of a set of watches at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchState {
    /// Whether each has completed a list, and has done so since the last restore of etcd.
    pub synced: bool,
    /// Why the last attempt to list or watch failed, until one succeeds.
    pub error: Option<ApiError>,
}

/// Follows the state of any number of watches.
#[derive(Clone, Default)]
pub struct WatchStates {
    watches: Vec<watch::Receiver<Progress>>,
    restores: Option<watch::Receiver<u64>>,
    /// The number of restores at which `synced` last returned. It is called before every pass, so it must be cheap.
    synced_after: Option<u64>,
}

impl WatchStates {
    pub fn and(mut self, other: Self) -> Self {
        self.watches.extend(other.watches);
        Self { watches: self.watches, restores: self.restores.or(other.restores), synced_after: None }
    }

    pub fn current(&self) -> WatchState {
        WatchState {
            synced: self.have_listed_after(self.restores()),
            error: self.watches.iter().find_map(|watch| watch.borrow().error.clone()),
        }
    }

    /// Waits for a change since the last wait. It never ends once the watches have.
    pub async fn changed(&mut self) {
        let changes = self.watches.iter_mut().map(|watch| Box::pin(watch.changed())).collect::<Vec<_>>();
        if changes.is_empty() || futures::future::select_all(changes).await.0.is_err() {
            std::future::pending().await
        }
    }

    /// Waits until [`WatchState::synced`] holds.
    pub async fn synced(&mut self) {
        loop {
            let restores = self.restores();
            if self.synced_after == Some(restores) || self.have_listed_after(restores) {
                self.synced_after = Some(restores);
                return;
            }
            self.changed().await;
        }
    }

    fn restores(&self) -> u64 {
        self.restores.as_ref().map_or(0, |restores| *restores.borrow())
    }

    fn have_listed_after(&self, restores: u64) -> bool {
        self.watches.iter().all(|watch| watch.borrow().listed_after == Some(restores))
    }
}

impl FromIterator<WatchStates> for WatchStates {
    fn from_iter<I: IntoIterator<Item = WatchStates>>(states: I) -> Self {
        states.into_iter().fold(Self::default(), Self::and)
    }
}
