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

/// Under a steady stream of changes, every so many turns still go to the resyncs.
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
    /// As `After` or `Never`, but during the pause even a change has to wait.
    Rest {
        pause: Duration,
        then: Option<Duration>,
    },
    /// The parent is gone, and so is all that is remembered of it.
    Forget,
}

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
    /// Set while `timer` is the end of a rest, to when the timer after that is due.
    resting: Option<Option<Instant>>,
    /// The parent's resource version after our last write, whose echo calls for no pass.
    own_version: Option<u64>,
}

#[derive(Clone, Copy)]
struct Wanted {
    priority: Priority,
    since: Instant,
    /// Set when all that has happened is the parent reaching this resource version.
    only_version: Option<u64>,
}

struct State<M> {
    entries: HashMap<Name, Entry<M>>,
    /// Indexed by priority. A promoted name stays behind in the lower one, and is passed over there.
    lines: [VecDeque<Name>; 2],
    timers: BTreeSet<(Instant, Name)>,
    running: [usize; 2],
    /// Entries that are wanted. The gauge is no count to decide by: a controller that is ending may still move it.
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
            lines: Default::default(),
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
            let alarm = {
                let mut state = self.state.lock();
                self.fire_timers(&mut state);
                if let Some(turn) = self.take(&mut state, workers) {
                    return turn;
                }
                state.timers.first().map(|(due, _)| *due)
            };
            match alarm {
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
            (_, Next::Rest { pause, then }) => {
                entry.resting = Some(then.map(|delay| Instant::now() + delay));
                state.timers.insert((*entry.timer.insert(Instant::now() + pause), name));
            }
            (Some(wanted), _) => state.lines[wanted.priority as usize].push_back(name),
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
            || Entry { memory: Some(Box::default()), wanted: None, timer: None, resting: None, own_version: None };
        let entry = state.entries.entry(name.clone()).or_insert_with(fresh);
        if version.is_some() && version == entry.own_version {
            return;
        }
        let joins_line = match &mut entry.wanted {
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
        if joins_line && entry.memory.is_some() && entry.resting.is_none() {
            state.lines[priority as usize].push_back(name.clone());
            self.changed.notify_one();
        }
    }

    fn fire_timers(&self, state: &mut State<M>) {
        while state.timers.first().is_some_and(|(due, _)| *due <= Instant::now()) {
            let Some((_, name)) = state.timers.pop_first() else { break };
            let Some(entry) = state.entries.get_mut(&name) else { continue };
            match (entry.resting.take(), entry.wanted) {
                (None, _) => self.want(state, &name, Priority::Resync, None),
                (Some(_), Some(wanted)) => state.lines[wanted.priority as usize].push_back(name),
                (Some(then), None) => state.timers.extend(then.map(|due| (*entry.timer.insert(due), name))),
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
            while let Some(name) = state.lines[priority as usize].pop_front() {
                let Some(entry) = state.entries.get_mut(&name).filter(|entry| entry.resting.is_none()) else {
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
mod tests {
    use futures::FutureExt;

    use super::*;

    fn name(name: &str) -> Name {
        Name::new("n", name)
    }

    fn queue() -> Queue<u32> {
        Queue::new(Gauge::default())
    }

    fn now(queue: &Queue<u32>, workers: usize) -> Option<Turn<u32>> {
        queue.next(workers).now_or_never()
    }

    #[tokio::test]
    async fn a_change_during_a_pass_brings_exactly_one_more_with_the_same_memory() {
        let queue = queue();
        queue.push(&name("a"), Priority::Change);
        let mut turn = now(&queue, 4).unwrap();
        *turn.memory = 7;
        queue.push(&name("a"), Priority::Change);
        queue.push(&name("a"), Priority::Change);
        assert!(now(&queue, 4).is_none());
        queue.finish(turn, Next::Never, None);
        let again = now(&queue, 4).unwrap();
        assert_eq!(*again.memory, 7);
        queue.finish(again, Next::Never, None);
        assert!(now(&queue, 4).is_none() && queue.is_idle());
    }

    #[tokio::test]
    async fn the_echo_of_our_own_write_brings_no_pass_but_a_later_edit_does() {
        let queue = queue();
        for (latest, wanted) in [(5, false), (6, true)] {
            queue.push(&name("a"), Priority::Change);
            let turn = now(&queue, 4).unwrap();
            (5..=latest).for_each(|version| queue.push_version(&name("a"), Priority::Change, Some(version)));
            queue.finish(turn, Next::Never, Some(5));
            assert_eq!(now(&queue, 4).is_some(), wanted);
        }
    }

    #[tokio::test]
    async fn an_edit_keeps_its_pass_when_our_own_earlier_write_is_announced_after_it() {
        let queue = queue();
        queue.push(&name("a"), Priority::Change);
        let turn = now(&queue, 4).unwrap();
        queue.push_version(&name("a"), Priority::Change, Some(8));
        queue.push_version(&name("a"), Priority::Change, Some(7));
        queue.finish(turn, Next::Never, Some(7));
        assert!(now(&queue, 4).is_some());
    }

    #[tokio::test]
    async fn changes_go_ahead_of_resyncs_and_always_find_a_worker() {
        let queue = queue();
        ["a", "b", "c", "d"].iter().for_each(|parent| queue.push(&name(parent), Priority::Resync));
        let resyncs = [now(&queue, 4).unwrap(), now(&queue, 4).unwrap()];
        assert!(now(&queue, 4).is_none());
        queue.push(&name("d"), Priority::Change);
        assert_eq!(now(&queue, 4).unwrap().name, name("d"));
        resyncs.into_iter().for_each(|turn| queue.finish(turn, Next::Never, None));
        assert_eq!(now(&queue, 4).unwrap().name, name("c"));
        assert!(now(&queue, 4).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_rest_delays_a_change_and_loses_neither_it_nor_the_timer() {
        let (queue, began) = (queue(), Instant::now());
        let rest = Next::Rest { pause: Duration::from_secs(2), then: Some(Duration::from_secs(60)) };
        queue.push(&name("a"), Priority::Change);
        queue.finish(queue.next(1).await, rest, None);
        queue.push(&name("a"), Priority::Change);
        queue.finish(queue.next(1).await, rest, None);
        assert_eq!(began.elapsed().as_secs(), 2);
        queue.next(1).await;
        assert_eq!(began.elapsed().as_secs(), 62);
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_latest_timer_fires() {
        let (queue, began) = (queue(), Instant::now());
        for seconds in [5, 60] {
            queue.push(&name("a"), Priority::Change);
            queue.finish(queue.next(1).await, Next::After(Duration::from_secs(seconds)), None);
        }
        queue.next(1).await;
        assert_eq!(began.elapsed().as_secs(), 60);
    }
}
