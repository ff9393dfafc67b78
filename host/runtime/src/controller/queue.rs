//! Which parent is next. A parent is in the queue once however often it is asked for, and never in two passes at once.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use pintle_model::id::Name;
use prometheus_client::metrics::gauge::Gauge;
use tokio::{sync::Notify, time::Instant};

/// One pass in this many goes to a resync, so that a steady stream of changes does not starve them.
const RESYNC_EVERY: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Nothing is known to have changed: a start, a reload or a timer.
    Resync,
    Change,
}

/// When a parent wants its next pass, apart from any change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Never,
    After(Duration),
    AtOnce,
    /// Even a change has to wait for `pause`. Without a change, the next pass comes after `then`, if at all.
    Throttled {
        pause: Duration,
        then: Option<Duration>,
    },
    /// The parent is gone, and so is all that is remembered of it.
    Forget,
}

/// One parent, handed to a worker for one pass.
pub struct Turn<M> {
    pub name: Name,
    pub memory: Box<M>,
    pub wanted_since: Instant,
    priority: Priority,
}

struct Entry<M> {
    /// `None` while a pass has it.
    memory: Option<Box<M>>,
    wanted: Option<Wanted>,
    timer: Option<Instant>,
    /// While this is set, the parent gets no pass before `timer`.
    throttle: Option<Throttle>,
    /// The parent's resource version after our last write, whose echo calls for no pass.
    own_version: Option<u64>,
}

struct Throttle {
    /// When a pass is due if nothing changes meanwhile.
    next_timer: Option<Instant>,
}

/// A request for a pass.
#[derive(Clone, Copy)]
struct Wanted {
    priority: Priority,
    since: Instant,
    /// Set when all that has happened is the parent reaching this resource version.
    only_version: Option<u64>,
}

struct State<M> {
    entries: HashMap<Name, Entry<M>>,
    /// The parents that wait for a worker, by priority. A promoted name stays in the lower queue, and is skipped there.
    ready: [VecDeque<Name>; 2],
    timers: BTreeSet<(Instant, Name)>,
    running: [usize; 2],
    /// How many entries want a pass. The gauge cannot stand in for this, since a controller that is ending shares it.
    waiting: usize,
    turns: u32,
}

pub struct Queue<M> {
    state: Mutex<State<M>>,
    changed: Notify,
    depth: Gauge,
}

impl<M: Default> Queue<M> {
    pub fn new(depth: Gauge) -> Self {
        depth.set(0);
        let state = State {
            entries: HashMap::default(),
            ready: Default::default(),
            timers: BTreeSet::new(),
            running: [0; 2],
            waiting: 0,
            turns: 0,
        };
        Self { state: Mutex::new(state), changed: Notify::new(), depth }
    }

    pub fn push(&self, name: &Name, priority: Priority) {
        self.want(&mut self.state.lock(), name, priority, None);
    }

    /// As `push`, unless the parent's new resource version turns out to come from our own write.
    pub fn push_version(&self, name: &Name, priority: Priority, version: Option<u64>) {
        self.want(&mut self.state.lock(), name, priority, version);
    }

    /// Whether no pass runs or waits to.
    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.running == [0; 2] && state.waiting == 0
    }

    /// Waits for a parent and a free worker. Resyncs get at most half the workers, so a change never waits for many.
    pub async fn next(&self, workers: usize) -> Turn<M> {
        loop {
            let first_timer = {
                let mut state = self.state.lock();
                self.fire_timers(&mut state);
                if let Some(turn) = self.take(&mut state, workers) {
                    return turn;
                }
                state.timers.first().map(|(due, _)| *due)
            };
            match first_timer {
                Some(due) => drop(tokio::time::timeout_at(due, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    /// Ends a pass. `own_version` is the parent's resource version as the pass left it.
    pub fn finish(&self, turn: Turn<M>, next: Next, own_version: Option<u64>) {
        let Turn { name, memory, priority, .. } = turn;
        let state = &mut *self.state.lock();
        state.running[priority as usize] -= 1;
        self.changed.notify_one();
        let Some(entry) = state.entries.get_mut(&name) else { return };
        entry.memory = Some(if next == Next::Forget { Box::default() } else { memory });
        entry.own_version = own_version;
        if let Some(old) = entry.timer.take() {
            state.timers.remove(&(old, name.clone()));
        }
        if entry.wanted.take_if(|wanted| own_version.is_some() && wanted.only_version == own_version).is_some() {
            state.waiting -= 1;
            self.depth.set(state.waiting as i64);
        }
        match (entry.wanted, next) {
            (_, Next::Throttled { pause, then }) => {
                entry.throttle = Some(Throttle { next_timer: then.map(|delay| Instant::now() + delay) });
                state.timers.insert((*entry.timer.insert(Instant::now() + pause), name));
            }
            (Some(wanted), _) => state.ready[wanted.priority as usize].push_back(name),
            (None, Next::Forget) => drop(state.entries.remove(&name)),
            (None, Next::AtOnce) => self.want(state, &name, priority, None),
            (None, Next::After(delay)) => {
                state.timers.insert((*entry.timer.insert(Instant::now() + delay), name));
            }
            (None, Next::Never) => {}
        }
    }

    fn want(&self, state: &mut State<M>, name: &Name, priority: Priority, version: Option<u64>) {
        let fresh =
            || Entry { memory: Some(Box::default()), wanted: None, timer: None, throttle: None, own_version: None };
        let entry = state.entries.entry(name.clone()).or_insert_with(fresh);
        if version.is_some() && version == entry.own_version {
            return;
        }
        let must_enqueue = match &mut entry.wanted {
            Some(wanted) => {
                // Our writes are conditional, so if the highest version is our own, nothing else has happened. The
                // answer to our write may be announced after a later edit that the watch delivered.
                wanted.only_version = wanted.only_version.zip(version).map(|(known, new)| known.max(new));
                let promoted = wanted.priority < priority;
                wanted.priority = wanted.priority.max(priority);
                promoted
            }
            None => {
                entry.wanted = Some(Wanted { priority, since: Instant::now(), only_version: version });
                state.waiting += 1;
                self.depth.set(state.waiting as i64);
                true
            }
        };
        if must_enqueue && entry.memory.is_some() && entry.throttle.is_none() {
            state.ready[priority as usize].push_back(name.clone());
            self.changed.notify_one();
        }
    }

    fn fire_timers(&self, state: &mut State<M>) {
        while state.timers.first().is_some_and(|(due, _)| *due <= Instant::now()) {
            let Some((_, name)) = state.timers.pop_first() else { break };
            let Some(entry) = state.entries.get_mut(&name) else { continue };
            match (entry.throttle.take(), entry.wanted) {
                (None, _) => self.want(state, &name, Priority::Resync, None),
                (Some(_), Some(wanted)) => state.ready[wanted.priority as usize].push_back(name),
                (Some(Throttle { next_timer: Some(due) }), None) => {
                    entry.timer = Some(due);
                    state.timers.insert((due, name));
                }
                (Some(Throttle { next_timer: None }), None) => {}
            }
        }
    }

    fn take(&self, state: &mut State<M>, workers: usize) -> Option<Turn<M>> {
        let [resyncs, changes] = state.running;
        if resyncs + changes >= workers {
            return None;
        }
        let order: &[Priority] = match resyncs < workers.div_ceil(2) {
            true if state.turns % RESYNC_EVERY == RESYNC_EVERY - 1 => &[Priority::Resync, Priority::Change],
            true => &[Priority::Change, Priority::Resync],
            false => &[Priority::Change],
        };
        for &priority in order {
            while let Some(name) = state.ready[priority as usize].pop_front() {
                let Some(entry) = state.entries.get_mut(&name).filter(|entry| entry.throttle.is_none()) else {
                    continue;
                };
                let Some(wanted) = entry.wanted.filter(|wanted| wanted.priority == priority) else { continue };
                let Some(memory) = entry.memory.take() else { continue };
                entry.wanted = None;
                state.waiting -= 1;
                self.depth.set(state.waiting as i64);
                state.running[priority as usize] += 1;
                state.turns = state.turns.wrapping_add(1);
                return Some(Turn { name, memory, wanted_since: wanted.since, priority });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests;
