//! Keeps the values of Secrets out of what a preview shows.

use pintle_model::redact::Redactor;
use serde_json::Value;

use crate::recording::Answer;

/// Not base64, so that the API server refuses a masked Secret instead of storing it.
pub const MASK: &str = "***";
const MASK_BEFORE: &str = "*** (before)";
const MASK_AFTER: &str = "*** (after)";
/// The maps that hold a Secret's values. kubectl copies a whole object into an annotation.
const PLACES: [(&str, Option<&str>); 3] = [
    ("/data", None),
    ("/stringData", None),
    ("/metadata/annotations", Some("kubectl.kubernetes.io/last-applied-configuration")),
];

/// Masks Secrets, and the values that it has learned from them wherever else they turn up.
#[derive(Default)]
pub struct Mask {
    redactor: Redactor,
    lifted: bool,
}

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

impl Mask {
    pub fn new(show_secrets: bool) -> Self {
        Self { redactor: Redactor::default(), lifted: show_secrets }
    }

    pub fn learn(&mut self, object: &Value) {
        if is_secret(object) {
            self.redactor.add_secret(&object.to_string());
        }
    }

    pub fn learn_json(&mut self, json: &str) {
        if json.contains("\"Secret\"") {
            self.learn(&serde_json::from_str(json).unwrap_or_default());
        }
    }

    pub fn learn_value(&mut self, value: &[u8]) {
        self.redactor.add_value(value);
    }

    pub fn learn_answer(&mut self, answer: &Answer) {
        match answer {
            Answer::Secret { value, .. } => self.learn_value(&value.0),
            Answer::Get { result: Ok(found), .. } => found.iter().for_each(|json| self.learn_json(json)),
            Answer::List { result: Ok(found), .. } => found.iter().for_each(|json| self.learn_json(json)),
            _ => {}
        }
    }

    pub fn text(&self, text: impl ToString) -> String {
        let mut text = text.to_string();
        if !self.lifted {
            self.redactor.redact(&mut text);
        }
        text
    }

    pub fn object(&self, object: &mut Value) {
        self.cover(&mut Value::Null, object);
        self.strings(object);
    }

    /// Masks two versions of an object so that a value that changed is still seen to. Either may be null.
    pub fn cover(&self, before: &mut Value, after: &mut Value) {
        if self.lifted || !(is_secret(before) || is_secret(after)) {
            return;
        }
        let (old, new) = (before.clone(), after.clone());
        for (object, other, changed) in [(before, new, MASK_BEFORE), (after, old, MASK_AFTER)] {
            for (place, only) in PLACES {
                let values = object.pointer_mut(place).and_then(Value::as_object_mut).into_iter().flatten();
                for (key, value) in values.filter(|(key, _)| only.is_none_or(|only| only == *key)) {
                    let differs = other.pointer(place).and_then(|map| map.get(key)).is_some_and(|other| other != value);
                    *value = if differs { changed } else { MASK }.into();
                }
            }
        }
    }

    /// Redacts the learned values in every string.
    pub fn strings(&self, value: &mut Value) {
        match value {
            Value::String(text) if !self.lifted => self.redactor.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strings(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.strings(field)),
            _ => {}
        }
    }

    /// What changes between two versions of an object, fit to show.
    pub fn changes(&self, before: Option<Value>, after: Option<Value>) -> Vec<super::FieldChange> {
        let (mut before, mut after) = (before.unwrap_or_default(), after.unwrap_or_default());
        self.cover(&mut before, &mut after);
        let present = |value| Some(value).filter(|value: &&Value| !value.is_null());
        let mut changes = super::change::between(present(&before), present(&after));
        // Only now, or a changed password in another kind of object would look unchanged.
        let values = changes.iter_mut().flat_map(|change| change.before.iter_mut().chain(&mut change.after));
        values.for_each(|value| self.strings(value));
        changes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Secret", "stringData": data})
    }

    #[test]
    fn a_changed_value_shows_as_changed_and_no_value_shows() {
        let (before, after) =
            (secret(json!({"a": "one", "b": "same"})), secret(json!({"a": "two", "b": "same", "c": "new"})));
        let expected = json!([
            {"path": "stringData.a", "before": "*** (before)", "after": "*** (after)"},
            {"path": "stringData.c", "after": "***"},
        ]);
        assert_eq!(json!(Mask::new(false).changes(Some(before), Some(after))), expected);
    }

    #[test]
    fn a_password_is_masked_where_it_was_copied_to_unless_asked_for() {
        for (show, expected) in [(false, "db://me:[redacted]@host"), (true, "db://me:hunter22@host")] {
            let mut mask = Mask::new(show);
            mask.learn(&secret(json!({"password": "hunter22"})));
            let mut config = json!({"kind": "ConfigMap", "data": {"url": "db://me:hunter22@host"}});
            mask.object(&mut config);
            assert_eq!(config["data"]["url"], expected);
        }
    }
}
