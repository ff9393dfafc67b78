//! What one watch has shown, merged with our own writes so that a lagging watch never turns the view back.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use pintle_model::{
    id::Name,
    object::{Object, is_later},
};

use crate::watch::Event;

/// Gives the parent under which an object is indexed.
pub type Indexer = Arc<dyn Fn(&Object) -> Option<Name> + Send + Sync>;

pub struct Change {
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
    /// The parents that `old` and `new` are indexed under, if the cache has an index.
    pub parents: [Option<Name>; 2],
    /// Whether it comes from the first list, or from one that replaces every object, so that nothing need have changed.
    pub routine: bool,
}

#[derive(Default)]
pub(crate) struct Store {
    objects: HashMap<Name, (Arc<Object>, Option<Name>)>,
    by_parent: HashMap<Name, Vec<Name>>,
    indexer: Option<Indexer>,
    /// The resource version up to which the watch has delivered everything. Empty before the first list.
    cursor: String,
    /// UIDs known to be gone, whose last events the watch has yet to deliver.
    tombstones: HashSet<Box<str>>,
    /// A list replaces objects one by one, so the view is never half empty nor held twice.
    listing: Option<Listing>,
    /// Until a list has ended, an equal resource version does not mean an equal object.
    needs_relist: bool,
}

#[derive(Default)]
struct Listing {
    listed: HashSet<Name>,
    written: HashSet<Name>,
}

impl Store {
    pub fn new(indexer: Option<Indexer>) -> Self {
        Self { indexer, ..Self::default() }
    }

    pub fn get(&self, name: &Name) -> Option<&Arc<Object>> {
        self.objects.get(name).map(|(object, _)| object)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Arc<Object>> {
        self.objects.values().map(|(object, _)| object)
    }

    pub fn by_parent(&self, parent: &Name) -> impl Iterator<Item = &Arc<Object>> {
        self.by_parent.get(parent).into_iter().flatten().filter_map(|name| self.get(name))
    }

    pub fn count_with_parent(&self) -> usize {
        self.by_parent.values().map(Vec::len).sum()
    }

    pub fn handle(&mut self, event: Event) -> Vec<Change> {
        match event {
            Event::NeedsRelist => {
                self.needs_relist = true;
                Vec::new()
            }
            Event::Opened { .. } | Event::Interrupted | Event::Unwatchable => Vec::new(),
            Event::ListBegan => {
                // The list is a consistent read, so it is later than every deletion that we know of.
                self.tombstones.clear();
                self.listing = Some(Listing::default());
                Vec::new()
            }
            Event::Listed(objects) => objects.into_iter().filter_map(|object| self.listed(object)).collect(),
            Event::ListEnded { version } => {
                let Listing { listed, written } = self.listing.take().unwrap_or_default();
                let is_newer =
                    |object: &Object| written.contains(object.name()) && is_later(object.version(), &version);
                let gone = self.all().filter(|object| !listed.contains(object.name()) && !is_newer(object));
                let gone: Vec<_> = gone.map(|object| object.name().clone()).collect();
                self.cursor = version;
                self.needs_relist = false;
                gone.iter().filter_map(|name| self.remove(name)).collect()
            }
            Event::Changed(object) => {
                object.version().clone_into(&mut self.cursor);
                self.advance(object).into_iter().collect()
            }
            Event::Deleted(object) => {
                object.version().clone_into(&mut self.cursor);
                self.tombstones.remove(object.uid());
                let is_superseded = self
                    .get(object.name())
                    .is_some_and(|held| held.uid() != object.uid() || is_ahead(held.version(), object.version()));
                if is_superseded { Vec::new() } else { self.remove(object.name()).into_iter().collect() }
            }
            Event::Bookmark { version } => {
                self.cursor = version;
                Vec::new()
            }
        }
    }

    /// Takes in an object that the server answered a request with.
    pub fn record(&mut self, object: Arc<Object>) -> Option<Change> {
        // The watch has been past it, and may have delivered its deletion too.
        if !is_later(object.version(), &self.cursor) {
            return None;
        }
        if let Some(listing) = &mut self.listing {
            listing.written.insert(object.name().clone());
        }
        self.advance(object)
    }

    /// Drops an object that a request showed to be gone, or to be outside the watch.
    pub fn forget(&mut self, object: &Object, deleted: bool) -> Option<Change> {
        self.get(object.name()).filter(|held| held.uid() == object.uid())?;
        if deleted {
            self.tombstones.insert(object.uid().into());
        }
        self.remove(object.name())
    }

    fn listed(&mut self, object: Arc<Object>) -> Option<Change> {
        let listing = self.listing.as_mut()?;
        let held = self.objects.get(object.name()).map(|(held, _)| held);
        listing.listed.insert(held.unwrap_or(&object).name().clone());
        // An older version is believed unless we wrote since the list began: etcd may have been restored.
        let ours = held
            .filter(|held| listing.written.contains(held.name()) && is_ahead(held.version(), object.version()))
            .cloned();
        if ours.is_none() && held.is_none_or(|held| held.version() != object.version()) {
            return self.insert(object);
        }
        if !self.needs_relist {
            return None;
        }
        // An object that is right by now is reported too, since a pass may have acted on a wrong copy of it.
        self.insert(ours.unwrap_or(object)).map(|change| Change { routine: true, ..change })
    }

    fn advance(&mut self, object: Arc<Object>) -> Option<Change> {
        let is_news = self.get(object.name()).is_none_or(|held| is_later(object.version(), held.version()));
        if is_news { self.insert(object) } else { None }
    }

    fn insert(&mut self, object: Arc<Object>) -> Option<Change> {
        if self.tombstones.contains(object.uid()) {
            return None;
        }
        let parent = self.indexer.as_ref().and_then(|index| index(&object));
        let name = object.name().clone();
        let (old, former) = self.objects.insert(name.clone(), (object.clone(), parent.clone())).unzip();
        let former = former.flatten();
        if former != parent {
            self.unindex(former.as_ref(), &name);
            if let Some(parent) = &parent {
                self.by_parent.entry(parent.clone()).or_insert_with(|| Vec::with_capacity(1)).push(name);
            }
        }
        Some(Change { old, new: Some(object), parents: [former, parent], routine: self.cursor.is_empty() })
    }

    fn remove(&mut self, name: &Name) -> Option<Change> {
        let (old, parent) = self.objects.remove(name)?;
        self.unindex(parent.as_ref(), name);
        Some(Change { old: Some(old), new: None, parents: [parent, None], routine: false })
    }

    fn unindex(&mut self, parent: Option<&Name>, name: &Name) {
        if let Some(parent) = parent
            && let Some(names) = self.by_parent.get_mut(parent)
        {
            names.retain(|indexed| indexed != name);
            if names.is_empty() {
                self.by_parent.remove(parent);
            }
        }
    }
}

/// Unlike `is_later`, this is never true of versions that cannot be ordered.
pub(crate) fn is_ahead(version: &str, of: &str) -> bool {
    is_later(version, of) && !is_later(of, version)
}

#[cfg(test)]
mod tests {
    use pintle_model::id::Kind;
    use serde_json::json;

    use super::*;

    fn object(name: &str, version: u32) -> Arc<Object> {
        let json = json!({"metadata": {"name": name, "uid": name, "resourceVersion": version.to_string()}});
        Arc::new(Object::parse(&Arc::new(Kind::new("v1", "Node", "nodes", false)), &json.to_string()).unwrap())
    }

    fn listed(objects: &[(&str, u32)], version: u32) -> Store {
        let mut store = Store::default();
        store.handle(Event::ListBegan);
        store.handle(Event::Listed(objects.iter().map(|&(name, version)| object(name, version)).collect()));
        store.handle(Event::ListEnded { version: version.to_string() });
        store
    }

    fn view(store: &Store) -> Vec<String> {
        let mut view: Vec<_> = store.all().map(|object| format!("{}@{}", object.name(), object.version())).collect();
        view.sort();
        view
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_write() {
        let mut store = listed(&[("a", 1)], 1);
        store.record(object("a", 3));
        assert!(store.handle(Event::Changed(object("a", 2))).is_empty());
        assert!(store.handle(Event::Changed(object("a", 3))).is_empty());
        assert_eq!(view(&store), ["a@3"]);
    }

    #[test]
    fn a_late_answer_does_not_bring_back_what_the_watch_saw_deleted() {
        let mut store = listed(&[], 1);
        store.handle(Event::Changed(object("a", 2)));
        store.handle(Event::Deleted(object("a", 3)));
        store.record(object("a", 2));
        assert!(view(&store).is_empty());
    }

    #[test]
    fn a_lagging_watch_does_not_bring_back_what_we_deleted() {
        let mut store = listed(&[("a", 1)], 1);
        store.forget(&object("a", 1), true);
        store.handle(Event::Changed(object("a", 2)));
        assert!(view(&store).is_empty());
        store.handle(Event::Deleted(object("a", 3)));
        assert!(store.tombstones.is_empty());
    }

    #[test]
    fn a_relist_reports_deletions_and_keeps_what_was_written_meanwhile() {
        let mut store = listed(&[("gone", 1), ("same", 2)], 2);
        store.handle(Event::ListBegan);
        store.record(object("new", 9));
        assert!(store.handle(Event::Listed(vec![object("same", 2)])).is_empty());
        assert_eq!(view(&store), ["gone@1", "new@9", "same@2"]);
        let changes = store.handle(Event::ListEnded { version: "5".into() });
        assert!(matches!(&changes[..], [Change { old: Some(old), new: None, .. }] if old.uid() == "gone"));
        assert_eq!(view(&store), ["new@9", "same@2"]);
    }

    #[test]
    fn a_list_that_was_asked_for_replaces_and_reports_what_has_the_same_version() {
        let mut store = listed(&[("a", 1), ("written", 2)], 2);
        let whole = object("a", 1);
        store.handle(Event::NeedsRelist);
        store.handle(Event::ListBegan);
        store.record(object("written", 9));
        let changes = store.handle(Event::Listed(vec![whole.clone(), object("written", 2)]));
        store.handle(Event::ListEnded { version: "5".into() });
        assert_eq!(changes.iter().filter(|change| change.routine).count(), 2);
        assert!(Arc::ptr_eq(store.get(whole.name()).unwrap(), &whole));
        assert_eq!(view(&store), ["a@1", "written@9"]);

        store.handle(Event::ListBegan);
        assert!(store.handle(Event::Listed(vec![object("a", 1)])).is_empty());
    }

    #[test]
    fn a_relist_after_a_restore_of_etcd_turns_the_view_back() {
        let mut store = listed(&[("a", 8), ("b", 9)], 9);
        store.handle(Event::ListBegan);
        store.handle(Event::Listed(vec![object("a", 3)]));
        store.handle(Event::ListEnded { version: "4".into() });
        assert_eq!(view(&store), ["a@3"]);
    }
}
