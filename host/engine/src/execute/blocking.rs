//! Finds, by dry runs, the fields of a child that keep the server from accepting its body.

use std::sync::Arc;

use pintle_model::{
    fields::{ExtraField, Overlay},
    object::Object,
};
use serde_json::Value;

use super::{Executor, Stop};
use crate::ApiError;

/// How many dry runs one search may take.
const MAX_DRY_RUNS: usize = 50;

impl Executor<'_> {
    /// Why the server would refuse a merge patch, if it would.
    pub(super) async fn refusal_of(&self, child: &Arc<Object>, patch: &Value) -> Result<Option<ApiError>, Stop> {
        match self.dry_run(child, patch).await {
            Ok(_) => Ok(None),
            Err(Stop::Refused(error)) if !error.is_outage() => Ok(Some(error)),
            Err(stop) => Err(stop),
        }
    }

    /// The fewest fields without which the server accepts the body. `None` if there are no such.
    pub(super) async fn find_blocking_fields(
        &self,
        child: &Arc<Object>,
        overlay: &Overlay<'_>,
        leftovers: &[ExtraField],
        error: &ApiError,
    ) -> Result<Option<Vec<ExtraField>>, Stop> {
        let refusal_without = async |blocking: &[ExtraField]| {
            self.refusal_of(child, &overlay.patch(&[leftovers, blocking].concat())).await
        };
        let mut removable = overlay.removable();
        removable.retain(|field| !leftovers.contains(field));

        // One refusal may hide another, since a CRD's rules are checked only once its schema is met.
        let mut refusals = vec![error.clone()];
        let mut blocking = Vec::new();
        loop {
            let suspects = take_suspects(&mut removable, &refusals);
            if suspects.is_empty() || refusals.len() > MAX_DRY_RUNS {
                return Ok(None);
            }
            blocking.extend(suspects);
            match refusal_without(&blocking).await? {
                Some(refusal) => refusals.push(refusal),
                None => break,
            }
        }

        // Fields are put back in ever smaller groups, for as long as the server still accepts the result.
        let mut dry_runs = refusals.len();
        let mut group = blocking.len();
        while group > 1 {
            group = group.div_ceil(2);
            let mut start = 0;
            while start < blocking.len() {
                dry_runs += 1;
                if dry_runs > MAX_DRY_RUNS {
                    return Ok(None);
                }
                let fewer = [&blocking[..start], &blocking[blocking.len().min(start + group)..]].concat();
                if refusal_without(&fewer).await?.is_none() {
                    blocking = fewer;
                } else {
                    start += group;
                }
            }
        }
        Ok(Some(blocking))
    }
}

/// Takes out the fields that the server complained of or, if none is left, those beside them.
fn take_suspects(fields: &mut Vec<ExtraField>, refusals: &[ApiError]) -> Vec<ExtraField> {
    let causes: Vec<_> = refusals.iter().flat_map(ApiError::invalid_fields).collect();
    let mut take = |is_suspect: fn(&ExtraField, &[&str]) -> bool| -> Vec<_> {
        fields.extract_if(.., |field| causes.iter().any(|cause| is_suspect(field, cause))).collect()
    };
    let named = take(is_named_by);
    if named.is_empty() { take(is_beside) } else { named }
}

/// Whether the cause is the field, or lies inside it.
fn is_named_by(field: &ExtraField, cause: &[&str]) -> bool {
    cause.starts_with(&field.keys())
}

/// Whether the field shares a map or list with the cause, or lies directly inside the cause.
fn is_beside(field: &ExtraField, cause: &[&str]) -> bool {
    let container = field.container_keys();
    container == cause || cause.split_last().is_some_and(|(_, outer)| container == outer)
}
