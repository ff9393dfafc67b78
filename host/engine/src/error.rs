//! Why a request failed.

use std::error::Error;

use pintle_model::{id::Kind, text};
use serde_json::Value;

const MAX_MESSAGE_BYTES: usize = 2048;
/// The longest value that a refusal may quote.
const MAX_VALUE_BYTES: usize = 512;
/// The cause with which the server refuses an eviction.
pub(crate) const DISRUPTION_BUDGET: &str = "DisruptionBudget";
/// The cause with which the server refuses an apply that would change another manager's field.
pub(crate) const FIELD_MANAGER_CONFLICT: &str = "FieldManagerConflict";
const MISFIT: &str = "failed to create typed patch object";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status; 0 when there was no answer.
    pub code: u16,
    pub reason: String,
    pub message: String,
    /// Whether the answer is about an object, and not about a path that the server does not know.
    names_object: bool,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, PartialEq)]
struct Cause {
    reason: String,
    field: String,
    /// Who holds the field, in a conflict between managers.
    manager: Option<String>,
}

impl ApiError {
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self { code: 0, reason: String::new(), message: message.into(), names_object: false, causes: Vec::new() }
    }

    pub fn transport(error: &(dyn Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        Self::unanswered(format!("the API server did not answer: {root}"))
    }

    /// Quotes nothing of the answer, which may be a Secret's.
    pub fn malformed(error: serde_json::Error) -> Self {
        Self::unanswered(format!("the API server's answer is malformed at column {}", error.column()))
    }

    /// From a `Status` object, or from whatever a proxy sent in its place.
    pub fn answered(code: u16, body: &str) -> Self {
        let status: Value = serde_json::from_str(body).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let causes = status["details"]["causes"].as_array().into_iter().flatten();
        let code = status["code"].as_u64().and_then(|code| u16::try_from(code).ok()).unwrap_or(code);
        // Only the cause says which budget refused, and what it lacks.
        let budget = causes.clone().find(|cause| cause["reason"] == DISRUPTION_BUDGET);
        Self {
            code,
            reason: text(&status["reason"]),
            message: match budget.unwrap_or(&status)["message"].as_str() {
                Some(message) => text::printable(&without_long_values(message, &status), MAX_MESSAGE_BYTES),
                None => format!("the API server answered {code}: {}", text::one_line(body, 200)),
            },
            names_object: status["details"]["name"].is_string(),
            causes: causes
                .map(|cause| Cause {
                    reason: text(&cause["reason"]),
                    field: text(&cause["field"]),
                    manager: manager_in(cause),
                })
                .collect(),
        }
    }

    /// The server quotes rejected values, so of an error about a Secret's body only the outline is kept.
    pub fn redacted_for(mut self, kind: &Kind) -> Self {
        if kind.is("v1", "Secret") && self.may_quote_values() {
            let fields: String =
                self.causes.iter().map(|cause| format!(", {} at {}", cause.reason, cause.field)).collect();
            let outline = if self.is_misfit() { MISFIT.into() } else { format!("{} {}", self.code, self.reason) };
            self.message = format!("{outline}{fields} (details about a Secret are withheld)");
        }
        self
    }

    /// Whether the server may have looked into the body, and so may quote from it.
    pub(crate) fn may_quote_values(&self) -> bool {
        let is_about_the_request = self.is_missing_right()
            || self.is_owner_kind_unknown()
            || self.is_namespace_terminating()
            || matches!(self.code, 0 | 401 | 404 | 429);
        !is_about_the_request
    }

    /// The reason that a condition gives for a write that failed so.
    pub(crate) fn write_reason(&self) -> &'static str {
        if self.is_outage() { "WriteFailed" } else { "WriteRefused" }
    }

    /// Whether RBAC refused the request.
    pub fn is_missing_right(&self) -> bool {
        self.code == 403 && self.message.contains("is forbidden: User ")
    }

    /// Whether a validating webhook or admission policy said no, which it may do with any code.
    pub(crate) fn is_denied_by_admission(&self) -> bool {
        let is_webhooks = self.message.starts_with("admission webhook ") && self.message.contains("denied the request");
        self.code < 500 && (is_webhooks || self.message.contains("ValidatingAdmissionPolicy '"))
    }

    /// The fields that validation complained of, each as the keys on the way to it.
    pub(crate) fn invalid_fields(&self) -> Vec<Vec<&str>> {
        let is_about_size = |cause: &&Cause| matches!(cause.reason.as_str(), "FieldValueTooLong" | "FieldValueTooMany");
        let fields = self.causes.iter().filter(|cause| !is_about_size(cause)).map(|cause| cause.field.as_str());
        fields.map(keys_in).collect()
    }

    /// Each field that kept an apply from being made, with the manager that holds it.
    pub(crate) fn field_conflicts(&self) -> Vec<(&str, &str)> {
        self.causes.iter().filter_map(|cause| Some((cause.field.as_str(), cause.manager.as_deref()?))).collect()
    }

    pub(crate) fn is_invalid(&self) -> bool {
        self.code == 422
    }

    /// Whether the object is not the one that a conditional write was meant for, at the version that it was meant for.
    /// A namesake shows as an attempt to change the immutable UID.
    pub(crate) fn is_failed_precondition(&self) -> bool {
        self.is_conflict() || self.is_absent() || self.causes.iter().any(|cause| cause.field == "metadata.uid")
    }

    /// The object does not exist. A 404 for a kind that is not served says nothing of that.
    pub fn is_absent(&self) -> bool {
        self.code == 404 && self.names_object
    }

    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// Whether a disruption budget refused an eviction, or a webhook that stands in for one. An overloaded server
    /// answers with the same code.
    pub(crate) fn is_disruption_refused(&self) -> bool {
        let is_by_budget = self.causes.iter().any(|cause| cause.reason == DISRUPTION_BUDGET);
        self.code == 429 && (is_by_budget || self.is_denied_by_admission())
    }

    /// The admission plugin OwnerReferencesPermissionEnforcement looks for new kinds only every 30 s.
    pub fn is_owner_kind_unknown(&self) -> bool {
        self.code == 403 && self.message.contains("blockOwnerDeletion in this case because cannot find RESTMapping")
    }

    /// Whether the same request may well succeed later with nothing mended.
    pub fn is_outage(&self) -> bool {
        matches!(self.code, 0 | 401 | 408 | 410 | 429 | 500..) && !self.is_misfit() && !self.is_too_large()
    }

    /// An object past etcd's limit is answered with 500, in the words of etcd or of its client.
    fn is_too_large(&self) -> bool {
        ["request is too large", "message larger than max"].iter().any(|words| self.message.contains(words))
    }

    /// The server's answer to a watch while it fills its cache of the kind, as it must for every new CRD.
    pub fn is_warming_up(&self) -> bool {
        self.code == 429 && self.message.contains("storage is (re)initializing")
    }

    /// Whether validation found a null where the schema allows none.
    pub(crate) fn is_about_null(&self) -> bool {
        self.code == 422 && self.message.contains(r#"Invalid value: "null""#)
    }

    /// A field that the schema lacks, or gives another type, is answered with 500.
    fn is_misfit(&self) -> bool {
        self.message.contains(MISFIT)
    }
}

/// The cause of a conflict reads `conflict with "helm" using apps/v1`.
fn manager_in(cause: &Value) -> Option<String> {
    if cause["reason"] != FIELD_MANAGER_CONFLICT {
        return None;
    }
    let message = cause["message"].as_str().unwrap_or_default();
    Some(text::one_line(message.split('"').nth(1).unwrap_or(message), 200))
}

/// The server quotes a refused value before it gives the cause. A whole Pod template would push the cause past our limit.
fn without_long_values(message: &str, status: &Value) -> String {
    let mut message = message.to_owned();
    for cause in status["details"]["causes"].as_array().into_iter().flatten() {
        let Some(text) = cause["message"].as_str().and_then(|text| text.strip_prefix("Invalid value: ")) else {
            continue;
        };
        let (end, stand_in) = if text.starts_with('"') { ("\": ", "\"…") } else { ("}: ", "{…") };
        if let Some((value, _)) = text.rsplit_once(end).filter(|(value, _)| value.len() > MAX_VALUE_BYTES) {
            message = message.replace(value, stand_in);
        }
    }
    message
}

/// The keys of a path such as `spec.ports[1].name`, without what stands in brackets.
fn keys_in(path: &str) -> Vec<&str> {
    let outside_brackets = path.split(']').filter_map(|part| part.split('[').next());
    outside_brackets.flat_map(|part| part.split('.')).filter(|key| !key.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_about_a_secret_keeps_the_field_and_drops_the_value() {
        let causes = json!([{"reason": "FieldValueInvalid", "field": "data[key]", "message": "hunter22"}]);
        let status =
            json!({"code": 422, "reason": "Invalid", "message": "bad: hunter22", "details": {"causes": causes}});
        let error =
            ApiError::answered(422, &status.to_string()).redacted_for(&Kind::new("v1", "Secret", "secrets", true));
        assert_eq!(error.message, "422 Invalid, FieldValueInvalid at data[key] (details about a Secret are withheld)");
    }

    #[test]
    fn a_long_value_does_not_push_the_cause_out_of_the_message() {
        for (open, close) in [('{', '}'), ('"', '"')] {
            let cause = format!("Invalid value: {open}{}{close}: field is immutable", "x".repeat(3000));
            let status = json!({"message": format!("spec.a: {cause}"), "details": {"causes": [{"message": cause}]}});
            let error = ApiError::answered(422, &status.to_string());
            assert_eq!(error.message, format!("spec.a: Invalid value: {open}…{close}: field is immutable"));
        }
    }

    #[test]
    fn a_cache_that_is_filling_is_told_from_an_overloaded_server() {
        let busy = |message| ApiError::answered(429, &json!({"code": 429, "message": message}).to_string());
        assert!(busy("storage is (re)initializing").is_warming_up());
        assert!(!busy("Too many requests, please try again later.").is_warming_up());
    }

    #[test]
    fn an_unknown_path_is_not_an_absent_object() {
        assert!(!ApiError::answered(404, "404 page not found").is_absent());
        assert!(ApiError::answered(404, r#"{"code":404,"details":{"name":"a"}}"#).is_absent());
    }
}
