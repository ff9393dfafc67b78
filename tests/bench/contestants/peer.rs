//! What all contestants in Rust share.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::api::PatchParams;

/// As many as Pintle's default `concurrency`.
pub const WORKERS: u16 = 16;

/// With the same field validation as Pintle's applies.
pub fn apply() -> PatchParams {
    PatchParams::apply("peer").force().validation_ignore()
}

/// A parent's two conditions, with the times of those that have not changed.
pub fn conditions(before: &[Condition], generation: Option<i64>, is_ready: bool) -> Vec<Condition> {
    let ready = if is_ready { ("Ready", "True", "Ready") } else { ("Ready", "False", "Progressing") };
    let condition = |(r#type, status, reason): (&str, &str, &str)| {
        let unchanged = before.iter().find(|before| before.type_ == r#type && before.status == status);
        Condition {
            type_: r#type.into(),
            status: status.into(),
            reason: reason.into(),
            message: String::new(),
            observed_generation: generation,
            last_transition_time: unchanged
                .map_or_else(|| Time(Timestamp::now()), |before| before.last_transition_time.clone()),
        }
    };
    [("Reconciled", "True", "Succeeded"), ready].map(condition).into()
}
