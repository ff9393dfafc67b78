//! The operator of PluginKind.

pub mod types;

use pintle_sdk::{k8s::core::v1::ConfigMap, prelude::*};

use types::PluginType;

struct Plugin;

impl Operator for Plugin {
    type Parent = PluginType;

    fn manifest() -> Manifest<PluginType> {
        Manifest::existing::<PluginType>()
            .crd(include_str!("../crd.json"))
            .child::<ConfigMap>()
    }

    /// Says all that the parent should have. For a start, that is a ConfigMap of what it asks for.
    fn reconcile(parent: &PluginType, _cx: &Context) -> Result<Desired> {
        let name = parent.metadata.name.as_deref().unwrap_or_default();
        let namespace = parent.metadata.namespace.as_deref().unwrap_or("default");
        let body = json!({
            "metadata": { "namespace": namespace },
            "data": { "spec": json!(PLUGIN_SPEC).to_string() },
        });
        Ok(Desired::new().child(Child::of::<ConfigMap>(name, body)))
    }
}

pintle_sdk::export!(Plugin);

#[cfg(test)]
mod tests {
    use pintle_sdk::testing::Simulation;

    use super::*;

    #[test]
    fn the_sample_gets_a_config_map() -> Result<()> {
        let mut sim = Simulation::<Plugin>::new(include_str!("../sample.yaml"));
        sim.settle()?;
        assert_eq!(sim.names::<ConfigMap>(), ["sample"]);
        sim.assert_stable();
        Ok(())
    }
}
