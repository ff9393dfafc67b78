//! What the proxy remembers, and what it decides from that.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use pintle_devtools::localstack::Api;
use tokio::sync::watch;

use super::{Fault, Request};

pub type Matcher = Box<dyn Fn(&Request) -> bool + Send>;

pub struct Shared {
    pub api: Api,
    pub state: Mutex<State>,
    /// Wakes the requests and watches that wait on a rule.
    pub changed: watch::Sender<()>,
}

impl Shared {
    pub fn new(api: Api) -> Self {
        Self { api, state: Mutex::default(), changed: watch::Sender::new(()) }
    }

    pub fn change<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let result = edit(&mut self.state.lock());
        self.changed.send_replace(());
        result
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Fault(Fault),
    Hold,
}

pub struct Rule {
    action: Action,
    matches: Matcher,
    pub hits: Vec<Request>,
}

/// Fires after a number of writes.
pub struct Trigger {
    pub left: usize,
    pub matches: Matcher,
    pub fire: Option<Box<dyn FnOnce() + Send>>,
}

/// What an open watch has been told to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Relay,
    Cut,
    Silence,
    Expire,
}

/// What becomes of a new request.
pub enum Verdict {
    Forward,
    Fault(Fault),
    /// Forward once this rule is gone.
    WaitFor(u64),
    /// Forward, call this, and never answer.
    Last(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
pub struct State {
    last_id: u64,
    pub log: BTreeMap<u64, Request>,
    pub rules: BTreeMap<u64, Rule>,
    pub trigger: Option<Trigger>,
    pub watches: BTreeMap<u64, (Request, Order)>,
    /// The latest watch of each collection, open or not.
    watched: BTreeMap<Collection, Request>,
    expired: BTreeSet<Collection>,
}

/// What a list and the watch that follows it have in common: path, selectors and identity.
type Collection = (String, [Option<String>; 3]);

fn collection(request: &Request) -> Collection {
    let query = |key| request.query.get(key).cloned();
    (request.path.clone(), [query("labelSelector"), query("fieldSelector"), request.impersonated.clone()])
}

impl State {
    pub fn add_rule(&mut self, action: Action, matches: Matcher) -> u64 {
        self.last_id += 1;
        self.rules.insert(self.last_id, Rule { action, matches, hits: Vec::new() });
        self.last_id
    }

    /// Records a request, and returns its id and its fate.
    pub fn admit(&mut self, request: &Request) -> (u64, Verdict) {
        self.last_id += 1;
        self.log.insert(self.last_id, request.clone());
        if request.is_watch() {
            let key = collection(request);
            let order = if self.expired.contains(&key) { Order::Expire } else { Order::Relay };
            self.watched.insert(key, request.clone());
            self.watches.insert(self.last_id, (request.clone(), order));
        } else if request.is_list() {
            self.expired.remove(&collection(request));
        }
        (self.last_id, self.by_rule(request).or_else(|| self.by_trigger(request)).unwrap_or(Verdict::Forward))
    }

    fn by_rule(&mut self, request: &Request) -> Option<Verdict> {
        let in_force = |rule: &Rule| rule.action != Action::Hold || rule.hits.is_empty();
        let (&id, rule) = self.rules.iter_mut().find(|(_, rule)| in_force(rule) && (rule.matches)(request))?;
        rule.hits.push(request.clone());
        Some(match rule.action {
            Action::Fault(Fault::Delay(_) | Fault::Stall) if request.is_watch() => Verdict::Forward,
            Action::Hold | Action::Fault(Fault::Stall) => Verdict::WaitFor(id),
            Action::Fault(fault) => Verdict::Fault(fault),
        })
    }

    fn by_trigger(&mut self, request: &Request) -> Option<Verdict> {
        let trigger = self.trigger.as_mut().filter(|_| request.is_write())?;
        if trigger.left == 0 {
            // The host is as good as dead, so a write that it sends in parallel must not land.
            return Some(Verdict::Fault(Fault::Cut));
        }
        trigger.left -= usize::from((trigger.matches)(request));
        trigger.fire.take_if(|_| trigger.left == 0).map(Verdict::Last)
    }

    /// The delay or stall that now applies to the events of a watch.
    pub fn lag(&self, watch: &Request) -> Option<Fault> {
        self.rules.values().find_map(|rule| match rule.action {
            Action::Fault(fault @ (Fault::Delay(_) | Fault::Stall)) if (rule.matches)(watch) => Some(fault),
            _ => None,
        })
    }

    pub fn order(&mut self, order: Order, matches: impl Fn(&Request) -> bool) {
        self.watches.values_mut().filter(|(watch, _)| matches(watch)).for_each(|(_, current)| *current = order);
    }

    pub fn cut_watches_of(&mut self, rule: u64) {
        let matches = &self.rules[&rule].matches;
        self.watches.values_mut().filter(|(watch, _)| matches(watch)).for_each(|(_, order)| *order = Order::Cut);
    }

    pub fn expire(&mut self, matches: impl Fn(&Request) -> bool) {
        self.expired.extend(self.watched.iter().filter(|(_, watch)| matches(watch)).map(|(key, _)| key.clone()));
        self.order(Order::Expire, matches);
    }
}
