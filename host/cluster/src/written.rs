//! Tells the caches of reads which objects the host has written, for whichever plugin.
//!
//! They learn only the name, so nothing that one identity was shown reaches another.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use pintle_model::id::{Kind, Name};

pub(crate) trait WriteListener: Send + Sync {
    fn written(&self, name: &Name);
}

/// The listeners by the name of their kind, each with its group.
#[derive(Default)]
pub(crate) struct WriteListeners(Mutex<HashMap<String, Vec<Registered>>>);

struct Registered {
    group: String,
    listener: Weak<dyn WriteListener>,
}

impl WriteListeners {
    pub fn add(&self, kind: &Kind, listener: &Arc<impl WriteListener + 'static>) {
        let mut all = self.0.lock();
        let of_kind = all.entry(kind.kind.clone()).or_default();
        of_kind.retain(|registered| registered.listener.strong_count() > 0);
        of_kind.push(Registered { group: kind.group().into(), listener: Arc::downgrade(listener) as _ });
    }

    pub fn tell(&self, kind: &Kind, name: &Name) {
        let listeners: Vec<_> = (self.0.lock().get(&kind.kind).into_iter().flatten())
            .filter(|registered| registered.group == kind.group())
            .filter_map(|registered| registered.listener.upgrade())
            .collect();
        listeners.iter().for_each(|listener| listener.written(name));
    }
}
