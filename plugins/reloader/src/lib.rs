//! Patches: rolls a workload when a ConfigMap or Secret that it uses changes.

mod sources;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, marker::PhantomData};

use pintle_sdk::{
    OnRelease, Patch,
    k8s::{
        apps::v1::{DaemonSet, Deployment, StatefulSet},
        core::v1::{ConfigMap, Secret},
    },
    patterns::checksum,
    prelude::*,
    serde_json,
};

const SELECTION: &str = "reloader.stakater.com/auto=true";
/// On the workload, where a change rolls nothing: the checksum that each source had when it was last read.
const SEEN: &str = "reloader.example.com/seen";
/// On the Pod template, from the first reload on.
const RELOAD: &str = "reloader.example.com/reload";

type Checksums = BTreeMap<String, String>;

struct Reloader;

impl Operator for Reloader {
    type Parent = Value;

    fn manifest() -> Manifest<Value> {
        Workloads::<Deployment>::manifest().controller::<Workloads<StatefulSet>>().controller::<Workloads<DaemonSet>>()
    }

    fn reconcile(deployment: &Value, cx: &Context) -> Result<Desired> {
        Workloads::<Deployment>::reconcile(deployment, cx)
    }
}

pintle_sdk::export!(Reloader);

struct Workloads<K>(PhantomData<K>);

impl<K: Resource> Operator for Workloads<K> {
    type Parent = Value;

    fn manifest() -> Manifest<Value> {
        Manifest::decorator::<K>("", SELECTION).reads::<ConfigMap>().reads::<Secret>().patches_parent()
    }

    fn reconcile(workload: &Value, cx: &Context) -> Result<Desired> {
        let template = &workload["spec"]["template"];
        let seen = workload["metadata"]["annotations"][SEEN].as_str().unwrap_or_default();
        let seen: Checksums = serde_json::from_str(seen).unwrap_or_default();

        let (mut current, mut changed) = (Checksums::new(), Vec::new());
        for source in sources::of(&template["spec"]) {
            let name = source.to_string();
            // An absent source keeps its checksum, so that one which comes back with other data is a change.
            let Some(sum) = source.checksum(cx)?.or_else(|| seen.get(&name).cloned()) else { continue };
            if seen.get(&name).is_some_and(|before| *before != sum) {
                changed.push(name.clone());
            }
            current.insert(name, sum);
        }

        // The patch must go on naming the last reload, since to take it off the template would roll the Pods too.
        let mut reload = template["metadata"]["annotations"][RELOAD].as_str().map(str::to_owned);
        if !changed.is_empty() {
            reload = Some(checksum(&(&reload, &current)));
            cx.event("Reloaded", format_args!("{} changed", changed.join(", ")));
        }
        // Both annotations go in one write, so no crash can lose a reload or repeat it.
        let mut fields = json!({ "metadata": { "annotations": { SEEN: json!(current).to_string() } } });
        if let Some(reload) = reload {
            fields["spec"]["template"]["metadata"]["annotations"][RELOAD] = reload.into();
        }
        // `kubectl rollout undo` and a restore from a backup make others the managers of both, hence the force.
        Ok(Desired::new().patch(Patch::parent(fields).force().on_release(OnRelease::Leave)))
    }
}
