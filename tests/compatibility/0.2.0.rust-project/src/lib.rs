//! The operator of KeptRust.

use pintle_sdk::{k8s::core::v1::ConfigMap, prelude::*};

/// A message, kept in a ConfigMap.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The text to keep.
    #[schemars(length(min = 1))]
    message: String,
}

/// What the operator last did.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    /// The text that is kept.
    message: String,
}

type KeptRust = Object<Spec, Status>;

struct Plugin;

impl Operator for Plugin {
    type Parent = KeptRust;

    fn manifest() -> Manifest<KeptRust> {
        let crd = Crd::new("example.com/v1", "KeptRust", "keptrusts");
        let message = Column::text("Message", ".status.message");
        Manifest::owner(crd.column(message)).child::<ConfigMap>()
    }

    /// Says all that the parent should have. The host creates, updates and deletes to match.
    fn reconcile(parent: &KeptRust, _cx: &Context) -> Result<Desired> {
        let message = parent.spec.message.clone();
        let body = json!({ "data": { "message": message } });
        let config = Child::of::<ConfigMap>(parent.name(), body);
        Ok(Desired::new().child(config).status(&Status { message }))
    }
}

pintle_sdk::export!(Plugin);

#[cfg(test)]
mod tests {
    use pintle_sdk::testing::Simulation;

    use super::*;

    #[test]
    fn the_config_map_follows_the_message() -> Result<()> {
        let mut sim = Simulation::<Plugin>::new(include_str!("../sample.yaml"));
        sim.settle()?;

        sim.patch_parent(json!({ "spec": { "message": "Goodbye" } }));
        sim.settle()?;

        let config = sim.child::<ConfigMap>("sample");
        assert_eq!(config["data"]["message"], "Goodbye");
        sim.assert_stable();
        Ok(())
    }
}
