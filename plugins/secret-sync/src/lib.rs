//! Cluster-wide fan-out: copies a Secret to every namespace that matches a selector.

mod selector;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use pintle_sdk::{
    k8s::core::v1::{Namespace, Secret},
    prelude::*,
};

use crate::selector::Selector;

/// Copies of a Secret, under its own name, in other namespaces.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The Secret to copy. If it is deleted, so are the copies.
    source: Source,
    /// The namespaces to copy it to. An empty selector matches all.
    namespace_selector: Selector,
}

#[derive(Deserialize, JsonSchema)]
struct Source {
    /// Its namespace.
    #[schemars(length(min = 1, max = 63))]
    namespace: String,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    name: String,
}

/// How far the copying has come.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Status {
    /// How many namespaces should have a copy.
    wanted: usize,
    /// How many of them have one.
    copies: usize,
}

struct SecretSyncs;

impl Operator for SecretSyncs {
    type Parent = Object<Spec, Status>;

    fn manifest() -> Manifest<Self::Parent> {
        let crd = Crd::new("example.com/v1", "SecretSync", "secretsyncs")
            .cluster_scoped()
            .column(Column::text("Secret", ".spec.source.name"))
            .column(Column::integer("Wanted", ".status.wanted"))
            .column(Column::integer("Copies", ".status.copies"));
        Manifest::owner(crd)
            .child::<Secret>()
            .reads::<Secret>()
            .reads::<Namespace>()
            .gauge("missing_copies", "Namespaces that should have a copy and have none.")
    }

    fn reconcile(sync: &Self::Parent, cx: &Context) -> Result<Desired> {
        let Source { namespace: home, name } = &sync.spec.source;
        let namespaces = cx.list::<Meta<Namespace>>(Query::new().labels(sync.spec.namespace_selector.text()?))?;
        let staying = namespaces.iter().filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
        let mut targets: BTreeSet<&str> = staying.map(Meta::name).filter(|target| target != home).collect();

        let mut desired = match cx.get_in::<Secret>(home, name)? {
            Some(source) => {
                let body = json!({ "type": source.type_, "data": source.data });
                Desired::new().children(targets.iter().map(|target| copy(name, target, body.clone())))
            }
            None => {
                targets.clear();
                let message = format_args!("spec.source: there is no Secret {name} in {home}");
                Desired::new().condition(Condition::not_ready("SourceMissing", message))
            }
        };

        // Pruning waits until every write succeeds. Revoking must not, so unwanted copies are removed by name.
        let mut copies = 0;
        for id in cx.children::<Secret>().map(|copy| copy.id()) {
            if id.name == *name && id.namespace.as_deref().is_some_and(|namespace| targets.contains(namespace)) {
                copies += 1;
            } else {
                desired = desired.remove(id);
            }
        }
        cx.set_gauge("missing_copies", (targets.len() - copies) as f64);
        Ok(desired.status(&Status { wanted: targets.len(), copies }))
    }
}

pintle_sdk::export!(SecretSyncs);

fn copy(name: &str, namespace: &str, mut body: Value) -> Child {
    body["metadata"]["namespace"] = namespace.into();
    // A Secret's type is immutable.
    Child::of::<Secret>(name, body).update(Update::Replace)
}
