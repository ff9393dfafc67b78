//! Deletes a child whose change the server refuses, so that the next pass can make it anew.

use std::sync::Arc;

use pintle_model::{object::Object, outcome::Outcome, plan::Step};
use serde_json::Value;

use super::{ChildReport, Executor, Stop};
use crate::{
    ApiError,
    cluster::{Cache, Dependents},
};

impl Executor<'_> {
    /// The old object goes only once the server has found nothing wrong with the new one but its name.
    pub(super) async fn replace(
        &self,
        step: &Step,
        body: &Value,
        live: &Arc<Object>,
        mut refusal: ApiError,
    ) -> Result<ChildReport, Stop> {
        let orphans = step.orphans_dependents || successor_adopts_pods(live, body);
        let dependents = if orphans { Dependents::Orphan } else { Dependents::Delete };
        if !orphans && takes_its_claims_along(live) {
            refusal.message =
                format!("it is not replaced, since its retention policy would delete its claims: {refusal}");
            return Err(refusal.into());
        }
        match self.dry_run_create(step, body).await {
            Err(error) if error.reason == "AlreadyExists" => {}
            Err(error) => return Err(error.into()),
            Ok(_) => {
                self.cluster.update_cache(Cache::Children, Some(live), None);
                return Err(Stop::Outdated(format!("{live} is gone")));
            }
        }
        self.delete(live, dependents).await?;
        Ok(ChildReport { live: None, ..ChildReport::of_step(step, Outcome::Replaced) })
    }
}

fn takes_its_claims_along(child: &Object) -> bool {
    child.kind().is("apps/v1", "StatefulSet")
        && child.value()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

/// A StatefulSet adopts the Pods that its selector matches. It cannot give them another subdomain or other volumes.
pub(crate) fn successor_adopts_pods(old: &Object, new: &Value) -> bool {
    let pod_identity = |set: &Value| {
        let spec = &set["spec"];
        let claims = spec["volumeClaimTemplates"].as_array().into_iter().flatten();
        let claims: Vec<_> = claims.map(|claim| claim["metadata"]["name"].clone()).collect();
        (spec["selector"].clone(), spec["serviceName"].as_str().unwrap_or_default().to_owned(), claims)
    };
    old.kind().is("apps/v1", "StatefulSet") && pod_identity(&old.value()) == pod_identity(new)
}
