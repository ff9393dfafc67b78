//! What is asked of every plugin, what a breach looks like, and how an author excuses one.

use std::fmt;

use serde::{Deserialize, Serialize};

/// docs/exploring.md says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    NeverTraps,
    RepliesValidly,
    Settles,
    EndsTheSame,
    Recovers,
    KeepsSecrets,
    LetsGo,
    /// It only ever gives a note.
    UsesEveryField,
}

impl Check {
    /// Those that can fail.
    pub const ALL: [Self; 7] = [
        Self::NeverTraps,
        Self::RepliesValidly,
        Self::Settles,
        Self::EndsTheSame,
        Self::Recovers,
        Self::KeepsSecrets,
        Self::LetsGo,
    ];
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A breach of a check.
#[derive(Clone, Debug)]
pub struct Finding {
    pub check: Check,
    /// The kind of the object at fault, or nothing.
    pub kind: String,
    /// The field at fault, such as `spec.replicas`, or nothing.
    pub field: String,
    pub message: String,
}

impl Finding {
    pub(super) fn new(check: Check, message: impl Into<String>) -> Self {
        Self { check, kind: String::new(), field: String::new(), message: message.into() }
    }

    pub(super) fn at(self, kind: &str, field: impl fmt::Display) -> Self {
        Self { kind: kind.into(), field: field.to_string(), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.check, self.message)
    }
}

/// Excuses the findings of one check that match all that it gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    pub check: Check,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// It covers the fields within this one too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// A field of a parent that the case has edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited: Option<String>,
    /// A part of the finding's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub reason: Reason,
}

/// Why the behaviour is right. It is never blank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Reason(String);

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("say why this behaviour is right") } else { Ok(Self(text)) }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Exception {
    /// `edits` are the fields of parents that the case has changed.
    pub(super) fn excuses(&self, finding: &Finding, edits: &[String]) -> bool {
        let was_edited = |field: &String| edits.iter().any(|edit| is_within(edit, field) || is_within(field, edit));
        self.check == finding.check
            && self.kind.as_ref().is_none_or(|kind| *kind == finding.kind)
            && self.field.as_ref().is_none_or(|field| is_within(&finding.field, field))
            && self.edited.as_ref().is_none_or(was_edited)
            && self.message.as_ref().is_none_or(|part| finding.message.contains(part))
    }
}

fn is_within(field: &str, outer: &str) -> bool {
    field.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_exception_excuses_only_what_matches_all_of_it() {
        let exception =
            json!({"check": "endsTheSame", "kind": "Job", "field": "spec.a", "edited": "spec.b", "reason": "x"});
        let exception: Exception = serde_json::from_value(exception).unwrap();
        let excuses = |check, kind, field, edit: &str| {
            exception.excuses(&Finding::new(check, "").at(kind, field), &[edit.into()])
        };
        assert!(excuses(Check::EndsTheSame, "Job", "spec.a[0].c", "spec.b.c"));
        assert!(!excuses(Check::Settles, "Job", "spec.a", "spec.b"));
        assert!(!excuses(Check::EndsTheSame, "Pod", "spec.a", "spec.b"));
        assert!(!excuses(Check::EndsTheSame, "Job", "spec.ab", "spec.b"));
        assert!(!excuses(Check::EndsTheSame, "Job", "spec.a", "spec.c"));
    }

    #[test]
    fn an_exception_needs_a_reason() {
        for exception in [json!({"check": "settles"}), json!({"check": "settles", "reason": " "})] {
            assert!(serde_json::from_value::<Exception>(exception).is_err());
        }
    }
}
