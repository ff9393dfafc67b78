//! Whether each operator is served throughout, or says that it is not.
//!
//! Each has a parent that is edited again as soon as its last edit has been answered.

use std::time::{Duration, Instant};

use pintle_harness::{Object, Test, Value, condition, json, wait_until};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// This allows for a leader that is killed, and then for a silent watch in the next one.
const MAX_SILENT_LOOKS: u32 = 60;

struct Witness {
    plugin: &'static str,
    parent: Object,
    status: Object,
    answers: u32,
    /// At how many looks the present edit has been unanswered while the PluginStatus said Ready.
    silent_looks: u32,
    longest_silence: u32,
    unready_looks: u32,
}

pub struct Witnesses<'a> {
    t: &'a Test,
    witnesses: Vec<Witness>,
    last_look: Instant,
}

/// A failure is an answer too.
fn is_answered(parent: &Value) -> bool {
    condition(parent, "Reconciled")["observedGeneration"] == parent["metadata"]["generation"]
}

fn edit(parent: &Object) {
    parent.try_patch(json!({"spec": {"status": {"edit": rand::random::<u32>()}}}));
}

impl<'a> Witnesses<'a> {
    pub fn new(t: &'a Test, parents: impl IntoIterator<Item = (&'static str, Object)>) -> Self {
        let witness = |(plugin, parent)| Witness {
            plugin,
            parent,
            status: t.plugin_status(plugin),
            answers: 0,
            silent_looks: 0,
            longest_silence: 0,
            unready_looks: 0,
        };
        Self { t, witnesses: parents.into_iter().map(witness).collect(), last_look: Instant::now() }
    }

    /// Looks at each, if a second has passed. Time in which the cluster is down is not held against the host.
    pub fn look(&mut self) {
        if self.last_look.elapsed() < LOOK_EVERY {
            return;
        }
        self.last_look = Instant::now();
        let read = |object: &Object| self.t.cluster.api().get(&object.path()).and_then(|answer| answer.success());
        for witness in &mut self.witnesses {
            let (Ok(parent), Ok(status)) = (read(&witness.parent), read(&witness.status)) else { continue };
            if is_answered(&parent) {
                witness.answers += 1;
                witness.silent_looks = 0;
                edit(&witness.parent);
            } else if condition(&status, "Ready")["status"] == "True" {
                witness.silent_looks += 1;
                witness.longest_silence = witness.longest_silence.max(witness.silent_looks);
            } else {
                witness.unready_looks += 1;
            }
        }
    }

    /// Waits until every operator has answered a new edit.
    pub fn wait_served(&self) {
        for Witness { plugin, parent, .. } in &self.witnesses {
            edit(parent);
            wait_until(&format!("{plugin} is served"), || is_answered(&parent.get()));
        }
    }

    pub fn silences(&self) -> Vec<String> {
        let mut silences = Vec::new();
        for Witness { plugin, answers, longest_silence, unready_looks, .. } in &self.witnesses {
            println!(
                "{plugin} answered {answers} edits, was silent for at most {longest_silence} s, \
                 and said for {unready_looks} s that it was not ready"
            );
            if *longest_silence > MAX_SILENT_LOOKS {
                silences.push(format!("{plugin} left an edit unanswered for {longest_silence} s, and said Ready"));
            }
        }
        silences
    }
}
