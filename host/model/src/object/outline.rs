//! What the host asks of a status on every event, read without building a tree.

use serde::Deserialize;
use serde_json::value::RawValue;

/// A member of an unexpected type counts as absent.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outline<'a> {
    #[serde(borrow)]
    observed_generation: Option<&'a RawValue>,
    #[serde(borrow)]
    conditions: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Condition<'a> {
    #[serde(borrow)]
    r#type: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(status: &'a str) -> Self {
        serde_json::from_str(status).unwrap_or_default()
    }

    pub fn observed_generation(&self) -> Option<i64> {
        // Some CRDs have it as a string.
        self.observed_generation?.get().trim_matches('"').parse().ok()
    }

    /// The status of the condition of that type, which is a plain word, such as "True".
    pub fn condition(&self, r#type: &str) -> Option<&'a str> {
        let word = |text: Option<&'a RawValue>| text?.get().strip_prefix('"')?.strip_suffix('"');
        let conditions: Vec<Condition<'a>> = serde_json::from_str(self.conditions?.get()).ok()?;
        word(conditions.iter().find(|condition| word(condition.r#type) == Some(r#type))?.status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_member_does_not_hide_the_others() {
        let outline =
            Outline::of(r#"{"observedGeneration":"abc","conditions":[{"type":1},{"type":"A","status":"True"}]}"#);
        assert_eq!((outline.observed_generation(), outline.condition("A")), (None, Some("True")));
        assert_eq!(outline.condition("B"), None);
        let outline = Outline::of(r#"{"observedGeneration": 3, "conditions": {"A": true}}"#);
        assert_eq!((outline.observed_generation(), outline.condition("A")), (Some(3), None));
        assert_eq!(Outline::of("").observed_generation(), None);
    }
}
