//! The objects of one kind, kept current by watches and by our own writes.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_model::{
    id::{Kind, Name},
    object::Object,
};

pub use crate::store::{Change, Indexer};
use crate::{
    Api,
    store::Store,
    watch::{Depth, WatchStates, Watched, Watches},
};

/// Is called with every change to the view, including those that our own writes make.
pub type Listener = Arc<dyn Fn(Change) + Send + Sync>;

/// Dropping it ends its watches.
pub struct Cache {
    watched: Watched,
    /// One for each of `watched.namespaces`.
    stores: Vec<Arc<Mutex<Store>>>,
    listener: Listener,
    watches: Watches,
}

impl Cache {
    pub fn start(api: &Api, watched: Watched, indexer: Option<Indexer>, listener: Listener) -> Self {
        let mut watches = Watches::default();
        let stores = (watched.namespaces.iter())
            .map(|namespace| {
                let store = Arc::new(Mutex::new(Store::new(indexer.clone())));
                let (shared, listener) = (store.clone(), listener.clone());
                watches.start(api, &watched, namespace, Depth::Objects, move |event| {
                    let changes = shared.lock().handle(event);
                    changes.into_iter().for_each(&*listener);
                });
                store
            })
            .collect();
        Self { watched, stores, listener, watches }
    }

    pub fn kind(&self) -> &Arc<Kind> {
        &self.watched.kind
    }

    pub fn watched(&self) -> &Watched {
        &self.watched
    }

    pub fn watch_states(&self) -> WatchStates {
        self.watches.watch_states()
    }

    pub fn get(&self, name: &Name) -> Option<Arc<Object>> {
        self.store(name)?.lock().get(name).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Object>> {
        self.stores.iter().flat_map(|store| store.lock().all().cloned().collect::<Vec<_>>()).collect()
    }

    pub fn count(&self) -> usize {
        self.stores.iter().map(|store| store.lock().all().len()).sum()
    }

    /// How many objects are indexed under a parent.
    pub fn count_with_parent(&self) -> usize {
        self.stores.iter().map(|store| store.lock().count_with_parent()).sum()
    }

    /// Adds to `found` the objects that are indexed under `parent`.
    pub fn collect_by_parent(&self, parent: &Name, found: &mut Vec<Arc<Object>>) {
        self.stores.iter().for_each(|store| found.extend(store.lock().by_parent(parent).cloned()));
    }

    /// Takes in the server's answer to a request, ahead of the watch.
    pub fn record(&self, object: &Arc<Object>) {
        let selected = self.watched.labels.is_empty() || self.watched.labels.matches(&object.meta().labels);
        self.change(object, |store| if selected { store.record(object.clone()) } else { store.forget(object, false) });
    }

    /// Drops an object that is known to be deleted, ahead of the watch.
    pub fn tombstone(&self, object: &Object) {
        self.change(object, |store| store.forget(object, true));
    }

    /// Corrects the view of `seen` by what a live read of its name gave.
    pub fn refresh(&self, seen: &Object, live: Option<&Arc<Object>>) {
        if live.is_none_or(|live| live.uid() != seen.uid()) {
            self.tombstone(seen);
        }
        if let Some(live) = live {
            self.record(live);
        }
    }

    fn change(&self, object: &Object, edit: impl FnOnce(&mut Store) -> Option<Change>) {
        let change = self.store(object.name()).and_then(|store| edit(&mut store.lock()));
        if let Some(change) = change {
            (self.listener)(change);
        }
    }

    fn store(&self, name: &Name) -> Option<&Mutex<Store>> {
        let covers = |namespace: &String| namespace.is_empty() || namespace == name.namespace();
        self.watched.namespaces.iter().position(covers).map(|index| &*self.stores[index])
    }
}
