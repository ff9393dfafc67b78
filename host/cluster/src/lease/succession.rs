//! Who should hold the Lease: the replica that can run the most.
//!
//! The leader notes on the Lease which builds it cannot run. A standby that lacks fewer asks for the Lease, and the
//! leader lets it run out. When the Lease is free, a replica that lacks any build lets the others go first.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// On the Lease: a [`Note`] from its holder.
const CANNOT_RUN: &str = "pintle.dev/cannot-run";
/// On the Lease: the standby that has asked for it.
const PREFERRED_HOLDER: &str = "pintle.dev/preferred-holder";
/// So many of the longest names fit into an object's annotations.
const MAX_NOTED_BUILDS: usize = 700;
/// How long a free Lease is left to abler replicas, which look at it every second.
pub(super) const HEAD_START: Duration = Duration::from_secs(5);

/// What a replica can run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ability {
    /// Whether it has tried every registration once.
    pub has_started: bool,
    /// The builds that should run and that it has not loaded, each as `REGISTRATION@DIGEST`.
    pub missing: BTreeSet<String>,
}

/// Who was last seen to lead.
#[derive(Clone, Debug, PartialEq)]
pub enum Leader {
    Unknown,
    ThisReplica,
    /// With the builds that it cannot run. A release from before these notes does not say.
    Peer {
        missing: Option<BTreeSet<String>>,
    },
}

#[derive(Serialize, Deserialize)]
struct Note {
    /// A holder that writes no note leaves that of the one before it in place.
    holder: String,
    builds: BTreeSet<String>,
}

impl Ability {
    fn is_complete(&self) -> bool {
        self.has_started && self.missing.is_empty()
    }

    /// Whether a standby should ask for a Lease that another replica holds.
    pub(super) fn should_ask_for(&self, lease: &Value) -> bool {
        let is_abler = holder_lacks(lease).is_some_and(|missing| self.missing.len() < missing.len());
        self.has_started && is_abler && preferred_holder(lease).is_none()
    }

    /// Whether the holder should let its Lease run out.
    pub(super) fn should_give_up(&self, lease: &Value, identity: &str) -> bool {
        !self.is_complete() && preferred_holder(lease).is_some_and(|preferred| preferred != identity)
    }

    /// Whether to take a Lease that has been free for so long.
    pub(super) fn should_take(&self, lease: &Value, identity: &str, free_for: Duration) -> bool {
        self.is_complete() || preferred_holder(lease) == Some(identity) || free_for >= HEAD_START
    }

    /// Prepares the annotations of a Lease that this replica takes or renews.
    pub(super) fn note_on(&self, lease: &mut Value, identity: &str) {
        let builds = self.missing.iter().take(MAX_NOTED_BUILDS).cloned().collect();
        let annotations = &mut lease["metadata"]["annotations"];
        annotations[CANNOT_RUN] = json!(Note { holder: identity.into(), builds }).to_string().into();
        if let Some(annotations) = annotations.as_object_mut() {
            annotations.remove(PREFERRED_HOLDER);
        }
    }
}

pub(super) fn ask_for(lease: &mut Value, identity: &str) {
    lease["metadata"]["annotations"][PREFERRED_HOLDER] = identity.into();
}

pub(super) fn holder_lacks(lease: &Value) -> Option<BTreeSet<String>> {
    let note: Note = serde_json::from_str(lease["metadata"]["annotations"][CANNOT_RUN].as_str()?).ok()?;
    (lease["spec"]["holderIdentity"] == note.holder).then_some(note.builds)
}

fn preferred_holder(lease: &Value) -> Option<&str> {
    lease["metadata"]["annotations"][PREFERRED_HOLDER].as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacking(count: usize) -> Ability {
        Ability { has_started: true, missing: (0..count).map(|index| format!("plugin{index}@sha256:0")).collect() }
    }

    fn held_by(identity: &str, ability: &Ability) -> Value {
        let mut lease = json!({"spec": {"holderIdentity": identity}});
        ability.note_on(&mut lease, identity);
        lease
    }

    #[test]
    fn the_lease_moves_only_to_a_replica_that_lacks_fewer_builds_and_then_stays() {
        for (leader, standby) in (0..3).flat_map(|a| (0..3).map(move |b| (lacking(a), lacking(b)))) {
            let mut lease = held_by("a", &leader);
            assert!(!leader.should_give_up(&lease, "a"));
            assert_eq!(standby.should_ask_for(&lease), standby.missing.len() < leader.missing.len());
            if standby.should_ask_for(&lease) {
                ask_for(&mut lease, "b");
                assert!(leader.should_give_up(&lease, "a") && !leader.should_take(&lease, "a", Duration::ZERO));
                assert!(standby.should_take(&lease, "b", Duration::ZERO));
                // The standby that asked may have died since.
                assert!(leader.should_take(&lease, "a", HEAD_START));

                lease["spec"]["holderIdentity"] = "b".into();
                standby.note_on(&mut lease, "b");
                assert!(!leader.should_ask_for(&lease) && !standby.should_give_up(&lease, "b"));
            }
        }
    }

    #[test]
    fn a_note_from_an_earlier_holder_says_nothing_of_this_one() {
        let mut lease = held_by("a", &lacking(1));
        lease["spec"]["holderIdentity"] = "an earlier release".into();
        assert_eq!(holder_lacks(&lease), None);
        assert!(!lacking(0).should_ask_for(&lease));
    }
}
