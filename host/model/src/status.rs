//! A parent's status: the plugin's part, and the conditions that kstatus, Flux and Argo CD read.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::{
    call::Health,
    crd::Schema,
    fields,
    health::condition,
    id::ObjectKey,
    object::{Manager, Object},
    reply::Problem,
    text,
};

pub const RECONCILED: &str = "Reconciled";
pub const READY: &str = "Ready";
pub const STALLED: &str = "Stalled";

const MAX_MESSAGE_BYTES: usize = 4096;
/// The reasons of a `Ready` that the host derived.
const DERIVED: [&str; 3] = ["ChildrenReady", "ChildrenNotReady", "ChildFailed"];

/// How a pass went.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// `note` says what waits and what was spared; `unready` lists the children that are not ready.
    Succeeded {
        note: String,
        unready: Vec<(ObjectKey, Health)>,
    },
    /// It will be tried again.
    Failed(Problem),
    /// It waits for a change.
    Stalled(Problem),
    Paused,
}

impl Verdict {
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Failed(problem) | Self::Stalled(problem) => Some(problem),
            Self::Succeeded { .. } | Self::Paused => None,
        }
    }

    /// The texts in it that come from a plugin or from a child.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let texts = match self {
            Self::Failed(problem) | Self::Stalled(problem) => vec![&mut problem.message],
            Self::Succeeded { unready, .. } => (unready.iter_mut())
                .filter_map(|(_, health)| match health {
                    Health::Progressing(cause) | Health::Failed(cause) => Some(cause),
                    Health::Ready | Health::Terminating => None,
                })
                .collect(),
            Self::Paused => Vec::new(),
        };
        texts.into_iter()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub r#type: String,
    /// `None` is "Unknown".
    pub status: Option<bool>,
    pub reason: String,
    pub message: String,
}

impl Condition {
    pub fn new(r#type: &str, status: impl Into<Option<bool>>, reason: &str, message: &str) -> Self {
        Self {
            r#type: r#type.into(),
            status: status.into(),
            reason: text::reason(reason),
            message: text::printable(message, MAX_MESSAGE_BYTES),
        }
    }

    pub fn from_json(condition: &Value) -> Self {
        let field = |name| condition[name].as_str().unwrap_or_default();
        let status = [("True", true), ("False", false)].into_iter().find(|(word, _)| *word == field("status"));
        Self::new(field("type"), status.map(|(_, status)| status), field("reason"), field("message"))
    }

    /// The condition of that type in a status.
    pub fn find(status: &Value, r#type: &str) -> Option<Self> {
        condition(status, r#type).map(Self::from_json)
    }

    /// Whether it is a `Ready` that the host derived from the children.
    pub fn is_derived(&self) -> bool {
        self.r#type == READY && DERIVED.contains(&self.reason.as_str())
    }

    /// Its transition time is that of its namesake in `live_status`, unless the status flips now.
    pub fn to_json(&self, live_status: &Value, now: Timestamp) -> Value {
        let status = self.status.map_or("Unknown", |status| if status { "True" } else { "False" });
        let since = condition(live_status, &self.r#type)
            .filter(|before| before["status"] == status)
            .and_then(|before| before["lastTransitionTime"].as_str())
            .map_or_else(|| format!("{now:.0}"), str::to_owned);
        json!({"type": self.r#type, "status": status, "reason": self.reason, "message": self.message, "lastTransitionTime": since})
    }
}

/// The generation that a status describes. Some CRDs have it as a string.
pub fn observed_generation(status: &Value) -> Option<i64> {
    let generation = &status["observedGeneration"];
    generation.as_i64().or_else(|| generation.as_str()?.parse().ok())
}

/// The part of the parent's status that `manager` holds.
pub fn held(parent: &Object, manager: &str) -> Value {
    let entry = parent.applied_by(manager, "status").or_else(|| parent.applied_by(manager, "")).map(Manager::fields);
    match entry.as_ref().and_then(|entry| entry.get("f:status")) {
        Some(held) => fields::extract(held, &parent.status()),
        None => json!({}),
    }
}

/// The status to apply. `previous` is what [`held`] gives, and stands where the plugin returned none.
pub fn compose(
    parent: &Object,
    previous: &Value,
    returned: Option<&Map<String, Value>>,
    verdict: &Verdict,
    now: Timestamp,
) -> Value {
    let mut status = returned.or(previous.as_object()).cloned().unwrap_or_default();
    let given = status.remove("conditions").unwrap_or_default();
    let given = given.as_array().into_iter().flatten().map(Condition::from_json);
    let (ready, own): (Vec<_>, Vec<_>) = given
        .filter(|given| ![RECONCILED, STALLED].contains(&given.r#type.as_str()))
        .partition(|given| given.r#type == READY);

    // A plugin may hand back the status that it was given, with a `Ready` that was never its own.
    let before = Condition::find(previous, RECONCILED).filter(|before| before.status == Some(false));
    let is_hosts = |ready: &Condition| {
        ready.is_derived()
            || before
                .as_ref()
                .is_some_and(|before| (&before.reason, &before.message) == (&ready.reason, &ready.message))
    };
    let ready = ready.into_iter().next();
    let from = |r#type, status, problem: &Problem| Condition::new(r#type, status, &problem.reason, &problem.message);
    let mut conditions = match verdict {
        Verdict::Succeeded { note, unready } => vec![
            ready.filter(|ready| !is_hosts(ready)).unwrap_or_else(|| derive_ready(unready)),
            Condition::new(RECONCILED, true, "Succeeded", note),
        ],
        Verdict::Failed(problem) => vec![from(READY, false, problem), from(RECONCILED, false, problem)],
        Verdict::Stalled(problem) => {
            vec![from(READY, false, problem), from(RECONCILED, false, problem), from(STALLED, true, problem)]
        }
        Verdict::Paused => {
            let paused = Condition::new(RECONCILED, None, "Paused", "the annotation pintle.dev/paused suspends it");
            ready.into_iter().chain([paused]).collect()
        }
    };
    conditions.extend(own);
    conditions.sort_by(|a, b| a.r#type.cmp(&b.r#type));

    let generation = match verdict {
        Verdict::Paused => observed_generation(previous),
        _ => Some(parent.generation()),
    };
    let live = parent.status();
    let mut status = Value::Object(status);
    status["conditions"] = (conditions.iter())
        .map(|condition| {
            let mut condition = condition.to_json(&live, now);
            condition["observedGeneration"] = generation.unwrap_or(parent.generation()).into();
            condition
        })
        .collect();
    if let Some(generation) = generation {
        status["observedGeneration"] = generation.into();
    }
    status
}

fn derive_ready(unready: &[(ObjectKey, Health)]) -> Condition {
    let [ready, not_ready, failed] = DERIVED;
    let lines = unready.iter().map(|(child, health)| match health {
        Health::Progressing(cause) | Health::Failed(cause) => format!("{child}: {cause}"),
        _ => format!("{child}: it is being deleted"),
    });
    let reason = match unready {
        [] => ready,
        _ if unready.iter().any(|(_, health)| matches!(health, Health::Failed(_))) => failed,
        _ => not_ready,
    };
    Condition::new(READY, unready.is_empty(), reason, &text::some_of(lines, "; "))
}

/// Whether applying `wanted` would leave the status as it is.
///
/// `held` has lost whatever others changed, and `live` has gained defaults and others' fields, so each answers half.
pub fn is_current(wanted: &Value, held: &Value, live: &Value, schema: Option<&Schema>) -> bool {
    // A list that is held as a whole is held with the defaults of its items.
    let defaulted = |schema: &Schema| {
        let mut object = json!({"status": wanted});
        schema.apply_defaults(&mut object);
        object["status"].take()
    };
    contains(live, wanted)
        && (contains(wanted, held) || schema.is_some_and(|schema| contains(&defaulted(schema), held)))
}

/// Whether everything in `part` is in `whole`, which may have more members, and more conditions.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(members)) if whole.is_object() => members.iter().all(|(key, value)| match value {
            Value::Array(conditions)
                if key == "conditions" && conditions.iter().all(|item| item["type"].is_string()) =>
            {
                conditions.iter().all(|item| {
                    let namesake = condition(whole, item["type"].as_str().unwrap_or_default());
                    namesake.is_some_and(|namesake| contains(namesake, item))
                })
            }
            _ => contains(&whole[key], value),
        }),
        (Value::Array(all), Value::Array(some)) => {
            all.len() == some.len() && all.iter().zip(some).all(|(whole, part)| contains(whole, part))
        }
        // The server stores 1.0 as 1.
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => whole == part,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::id::Kind;

    fn pass(previous: &Value, returned: Option<Value>, verdict: &Verdict, second: i64) -> Value {
        let parent = json!({"metadata": {"name": "a", "generation": 3}, "status": previous});
        let parent = Object::parse(&Arc::new(Kind::new("a.dev/v1", "A", "as", true)), &parent.to_string()).unwrap();
        let now = Timestamp::from_second(second).unwrap();
        compose(&parent, previous, returned.as_ref().and_then(Value::as_object), verdict, now)
    }

    fn succeeded() -> Verdict {
        Verdict::Succeeded { note: String::new(), unready: Vec::new() }
    }

    fn ready(status: &Value) -> (Option<bool>, String) {
        Condition::find(status, READY).map(|ready| (ready.status, ready.reason)).unwrap()
    }

    #[test]
    fn the_same_outcome_later_is_the_same_status() {
        let first = pass(&json!({}), Some(json!({"phase": "Up"})), &succeeded(), 1);
        assert_eq!(first["observedGeneration"], 3);
        assert_eq!(pass(&first, Some(json!({"phase": "Up"})), &succeeded(), 99), first);
        assert_eq!(pass(&first, None, &succeeded(), 99), first);
    }

    #[test]
    fn a_failure_keeps_the_plugins_fields_and_recovery_clears_it() {
        let first = pass(&json!({}), Some(json!({"phase": "Up"})), &succeeded(), 1);
        let stalled = pass(&first, None, &Verdict::Stalled(Problem::new("BadSpec", "no")), 2);
        assert_eq!((&stalled["phase"], ready(&stalled)), (&json!("Up"), (Some(false), "BadSpec".into())));
        assert!(condition(&stalled, STALLED).is_some());

        let echoed = pass(&stalled, Some(stalled.clone()), &succeeded(), 3);
        assert_eq!(ready(&echoed), (Some(true), "ChildrenReady".into()));
        assert!(condition(&echoed, STALLED).is_none());
    }

    #[test]
    fn the_plugins_ready_wins_over_the_derived_one() {
        let returned = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "NoPrimary"}]});
        assert_eq!(ready(&pass(&json!({}), Some(returned), &succeeded(), 1)), (Some(false), "NoPrimary".into()));
    }

    #[test]
    fn a_status_is_current_despite_others_fields_but_not_when_one_of_ours_must_go() {
        let wanted = json!({"ratio": 1.0, "conditions": [{"type": "A"}, {"type": "B"}]});
        let held = json!({"ratio": 1, "conditions": [{"type": "B"}, {"type": "A"}]});
        let live = json!({"ratio": 1, "theirs": 1, "conditions": [{"type": "B"}, {"type": "C"}, {"type": "A"}]});
        assert!(is_current(&wanted, &held, &live, None));
        assert!(!is_current(&json!({"ratio": 1, "conditions": [{"type": "A"}]}), &held, &live, None));
        assert!(!is_current(&json!({"ratio": 2, "conditions": held["conditions"]}), &held, &live, None));
    }
}
