//! What the API server asks of an object that a user creates or updates: the schema, and then the CEL rules.

use serde_json::Value;

use super::{Schema, Violation, remove, root_schema, rules, version};
use crate::input::{FieldPath, Step};

/// Unlike a [`Schema`], it holds the CEL rules, which a running host leaves to the API server.
#[derive(Clone, Debug)]
pub struct Validator {
    pub schema: Schema,
    source: Value,
}

#[derive(Debug, Default)]
pub struct Validation {
    pub violations: Vec<Violation>,
    /// Names each CEL rule that could not be evaluated, and says why.
    pub notes: Vec<String>,
}

impl Validator {
    /// `None` if the CRD has no such version, or no schema for it.
    pub fn of(crd: &Value, version_name: &str) -> Option<Self> {
        let source = root_schema(version(crd, version_name)?).clone();
        Some(Self { schema: Schema::of(crd, version_name)?, source })
    }

    /// The fields that the schema lacks, for which kubectl has an object refused. `old` is the stored object.
    pub fn unknown_fields(&self, object: &Value, old: Option<&Value>) -> Vec<Violation> {
        let mut unknown = self.schema.prune(&mut object.clone());
        unknown.retain(|violation| counts(violation, object, old));
        unknown
    }

    /// Validates an object that has its defaults. `old` is the stored object, if this is an update.
    pub fn validate(&self, object: &Value, old: Option<&Value>) -> Validation {
        // The API server takes no status from a user.
        let mut object = object.clone();
        remove(&mut object, "status");
        if let Some(status) = old.and_then(|old| old.get("status")) {
            object["status"] = status.clone();
        }
        let mut violations = self.schema.validate(&object);
        violations.retain(|violation| counts(violation, &object, old));
        // A rule may rely on the types and on required fields.
        if !violations.is_empty() {
            return Validation { violations, notes: Vec::new() };
        }
        rules::evaluate(&self.source, &object, old)
    }
}

/// The status is not the user's, and an update may leave an invalid value as it is, which Kubernetes calls ratcheting.
fn counts(violation: &Violation, object: &Value, old: Option<&Value>) -> bool {
    let is_in_status = matches!(violation.field.0.first(), Some(Step::Key(key)) if key == "status");
    !is_in_status && !old.is_some_and(|old| is_unchanged(&violation.field, object, old))
}

/// For a field that is missing, this compares the object that lacks it.
fn is_unchanged(field: &FieldPath, mut new: &Value, mut old: &Value) -> bool {
    for step in &field.0 {
        let (inner_new, inner_old) = match step {
            Step::Key(key) => (new.get(key), &old[key]),
            Step::Index(index) => (new.get(index), &old[index]),
        };
        let Some(inner_new) = inner_new else { break };
        new = inner_new;
        old = inner_old;
    }
    new == old
}
