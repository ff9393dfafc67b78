//! Runs an operator natively, under plain `cargo test`, through the host's own pass and on a cluster in memory.
//!
//! So policies, ordering, pruning, adoption, conditional writes and the limits of the manifest are as in a cluster,
//! and errors have the same reasons. The cluster is no API server: it defaults only the parent, validates that only
//! in `admit` and `admit_patch`, and runs no controller.
//! None of this module is in a Wasm build.
//!
//! ```
//! # use pintle_sdk::{k8s::apps::v1::Deployment, prelude::*};
//! # #[derive(Deserialize, JsonSchema)] struct Spec { size: u32 }
//! # struct Shops;
//! # impl Operator for Shops {
//! #     type Parent = Object<Spec>;
//! #     fn manifest() -> Manifest<Self::Parent> {
//! #         Manifest::owner(Crd::new("example.com/v1", "Shop", "shops")).child::<Deployment>()
//! #     }
//! #     fn reconcile(shop: &Self::Parent, _: &Context) -> Result<Desired> {
//! #         let body = json!({ "spec": { "replicas": shop.spec.size } });
//! #         Ok(Desired::new().child(Child::of::<Deployment>(shop.name(), body)))
//! #     }
//! # }
//! use pintle_sdk::testing::Simulation;
//!
//! let mut sim = Simulation::<Shops>::new("{ metadata: { name: corner }, spec: { size: 2 } }");
//! sim.settle()?;
//! assert_eq!(sim.child::<Deployment>("corner")["spec"]["replicas"], 2);
//! assert!(!sim.is_ready());
//!
//! sim.set_health::<Deployment>("corner", Health::Ready);
//! sim.assert_stable();
//! assert!(sim.is_ready());
//! # Ok::<(), Error>(())
//! ```

mod admit;
mod checks;
mod circumstances;
mod document;
mod further;
mod native;
mod recording;
mod results;
mod run;
mod simulation;
mod translate;

pub use checks::assert_round_trip;
pub use document::Document;
pub(crate) use native::NativeReads;
pub use recording::Recording;
pub use results::{Event, Write};
use serde_json::Value;
pub use simulation::Simulation;

use crate::{
    error::Result,
    json,
    operator::{self, Operator},
};

/// The operator's manifest as the host reads it, with the CRD under `crd`. Only `export!` knows the crate's name and
/// version, so those are stand-ins.
pub fn manifest<O: Operator>() -> Value {
    json::tree(&crate::manifest::describe::<O>("plugin", "0.0.0", ""))
}

/// Converts an object to another version that the operator serves, such as `example.com/v2`.
#[track_caller]
pub fn convert<O: Operator>(object: impl Document, api_version: &str) -> Result<Value> {
    operator::convert::<O>(&object.into_value().to_string(), api_version).map(|converted| json::tree(&converted))
}
