//! Runs the hooks of one event, each after the one before it.
//!
//! A hook's object says which run it belongs to, and stays until its whole event is over. So how far an event has come
//! is read from the cluster, and only its end is stored.

use helm_chart::HookEvent;
use pintle_sdk::prelude::*;

use crate::objects::{Hook, Key, Live, Rendered, annotation};

/// The annotation whose value is the revision and the event, such as `3/pre-upgrade`.
pub const RUN: &str = "sdk.pintle.dev/helm-hook-run";

/// The hooks of one event in one revision.
pub struct Run<'a> {
    pub hooks: Vec<&'a Hook>,
    event: &'static str,
    name: String,
    live: &'a Live<'a>,
}

enum Outcome {
    Pending,
    Succeeded,
    Failed(String),
}

impl<'a> Run<'a> {
    pub fn new(rendered: &'a Rendered, event: HookEvent, revision: u32, live: &'a Live<'a>) -> Self {
        let mut hooks: Vec<&Hook> = Vec::new();
        for hook in rendered.hooks_of(event) {
            hooks.retain(|earlier| earlier.object.key != hook.object.key);
            hooks.push(hook);
        }
        let event = match event {
            HookEvent::PreInstall => "pre-install",
            HookEvent::PostInstall => "post-install",
            HookEvent::PreUpgrade | HookEvent::PreRollback => "pre-upgrade",
            HookEvent::PostUpgrade | HookEvent::PostRollback => "post-upgrade",
            HookEvent::PreDelete => "pre-delete",
            HookEvent::PostDelete => "post-delete",
            HookEvent::Test => "test",
        };
        Self { hooks, event, name: format!("{revision}/{event}"), live }
    }

    pub fn has(&self, key: &Key) -> bool {
        self.hooks.iter().any(|hook| hook.object.key == *key)
    }

    pub fn has_succeeded(&self) -> bool {
        self.hooks.iter().all(|hook| matches!(self.outcome(hook), Outcome::Succeeded))
    }

    /// Whether this run made the child.
    pub fn made(&self, child: &Observed) -> bool {
        annotation(child, RUN).is_some_and(|run| run == self.name)
    }

    /// Whether a Job or Pod of another run has the name that this hook needs.
    pub fn is_blocked(&self, hook: &Hook) -> bool {
        let key = &hook.object.key;
        runs_to_an_end(key) && self.live.get(key).is_some_and(|child| !self.made(child))
    }

    fn outcome(&self, hook: &Hook) -> Outcome {
        let key = &hook.object.key;
        let Some(child) = self.live.get(key).filter(|child| self.made(child)) else { return Outcome::Pending };
        if key.is("", "Pod") {
            return match child.field::<String>("/status/phase").ok().flatten().as_deref() {
                Some("Succeeded") => Outcome::Succeeded,
                Some("Failed") => Outcome::Failed("it has failed".into()),
                _ => Outcome::Pending,
            };
        }
        match child.health() {
            Health::Ready => Outcome::Succeeded,
            Health::Failed(why) => Outcome::Failed(why.clone()),
            Health::Progressing(_) | Health::Terminating => Outcome::Pending,
        }
    }

    /// Why the parent is not ready, while the run has not succeeded.
    pub fn condition(&self) -> Option<Condition> {
        self.hooks.iter().find_map(|hook| {
            let subject = format!("the {} hook {}", self.event, hook.object.key);
            match self.outcome(hook) {
                Outcome::Succeeded => None,
                Outcome::Pending => {
                    Some(Condition::not_ready("HookRunning", format_args!("{subject} has not finished")))
                }
                Outcome::Failed(why) => Some(Condition::not_ready(
                    "HookFailed",
                    format_args!("{subject}: {why}; delete it to run it again, or change the spec"),
                )),
            }
        })
    }

    /// The hooks that `is_wanted` as children, of which the first comes after all in `after`.
    pub fn children(&self, mut after: Vec<ObjectId>, is_wanted: impl Fn(&Hook) -> bool) -> Vec<Child> {
        let mut children = Vec::new();
        for hook in self.hooks.iter().filter(|hook| is_wanted(hook)) {
            let child = after.iter().cloned().fold(self.child(hook), Child::after);
            // The first of `after` is the state, which each must wait for itself: the hook before it may be done.
            after.truncate(1);
            after.push(hook.object.id());
            children.push(child);
        }
        children
    }

    fn child(&self, hook: &Hook) -> Child {
        let key = &hook.object.key;
        // Helm leaves every hook behind. Those that hold no data are cleared away here.
        let removal = if hook.object.is_kept || key.holds_data() { Removal::Retain } else { Removal::WithParent };
        let child = Child::new(&hook.object.body).annotation(RUN, &self.name).removal(removal);
        if key.is("batch", "Job") {
            child.update(Update::CreateOnly)
        } else if key.is("", "Pod") {
            child.update(Update::CreateOnly).ready_when("self.status.phase == 'Succeeded'")
        } else if key.is_foundation() {
            child
        } else {
            // Helm waits only for Jobs and Pods.
            child.ready_when("true")
        }
    }
}

pub fn runs_to_an_end(key: &Key) -> bool {
    key.is("batch", "Job") || key.is("", "Pod")
}

/// The revision in which a child was a hook, if it was one.
pub fn revision_of(child: &Observed) -> Option<u32> {
    annotation(child, RUN)?.split_once('/')?.0.parse().ok()
}
