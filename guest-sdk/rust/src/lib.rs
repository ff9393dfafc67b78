//! Write Kubernetes operators as Pintle plugins.
//!
//! An operator is one function: the parent and its observed children go in, and the desired state
//! comes out. The host watches, applies, prunes and retries.
//!
//! ```
//! use pintle_sdk::{k8s::core::v1::ConfigMap, prelude::*};
//!
//! /// A greeting, kept in a ConfigMap.
//! #[derive(Deserialize, JsonSchema)]
//! struct Spec {
//!     /// Whom to greet.
//!     name: String,
//! }
//!
//! struct Greetings;
//!
//! impl Operator for Greetings {
//!     type Parent = Object<Spec>;
//!
//!     fn manifest() -> Manifest<Self::Parent> {
//!         Manifest::owner(Crd::new("example.com/v1", "Greeting", "greetings")).child::<ConfigMap>()
//!     }
//!
//!     fn reconcile(parent: &Self::Parent, _: &Context) -> Result<Desired> {
//!         let data = json!({ "data": { "text": format!("Hello, {}", parent.spec.name) } });
//!         Ok(Desired::new().child(Child::of::<ConfigMap>(parent.name(), data)))
//!     }
//! }
//!
//! pintle_sdk::export!(Greetings);
//! ```
//!
//! A plugin is a `cdylib` that depends on this crate and on `serde`, whose derive macros need their
//! own crate in sight.
#![warn(missing_docs)]

mod admission;
mod child;
mod context;
mod crd;
mod desired;
mod dynamic;
mod error;
mod feature;
#[cfg(feature = "http")]
pub mod http;
mod json;
mod manifest;
mod names;
mod object;
mod observed;
mod on_demand;
mod operator;
mod patch;
pub mod patterns;
#[cfg(all(feature = "random", target_arch = "wasm32", target_os = "unknown"))]
mod random;
mod resource;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod types;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use admission::Admitted;
pub use child::{Child, Removal, Update};
pub use context::{Context, Level, Query};
pub use crd::{Column, Crd, Version};
pub use desired::{Desired, Progress};
pub use dynamic::{DynamicReads, attachment};
pub use error::{Error, Result};
pub use feature::Feature;
pub use jiff;
pub use k8s_openapi::{self, api as k8s};
pub use manifest::Manifest;
pub use names::{label_value, safe_name};
pub use object::{Meta, NoStatus, Object};
pub use observed::{Health, Observed};
pub use on_demand::{ServerVersion, User};
pub use operator::Operator;
pub use patch::{OnRelease, Patch, Subresource};
pub use resource::{Kind, ObjectId, Resource};
pub use schemars;
pub use serde_json;
pub use types::{Condition, Quantity, Time};

/// What nearly every plugin needs.
///
/// It never grows: a new name would clash with a plugin's own, where that too comes in by `*`.
pub mod prelude {
    pub use std::time::Duration;

    #[doc(no_inline)]
    pub use schemars::{self, JsonSchema};
    #[doc(no_inline)]
    pub use serde::{Deserialize, Serialize};
    #[doc(no_inline)]
    pub use serde_json::{Value, json};

    pub use crate::{
        Admitted, Child, Column, Condition, Context, Crd, Desired, Error, Health, Kind, Level, Manifest, Meta, Object,
        ObjectId, Observed, Operator, Progress, Quantity, Query, Removal, Resource, Result, Time, Update, Version,
        label_value, safe_name,
    };
}

/// Makes an [`Operator`] the plugin that this crate builds.
///
/// Further ones join it by [`Manifest::controller`]. The plugin takes its name,
/// version and description from the crate's `Cargo.toml`.
#[macro_export]
macro_rules! export {
    ($operator:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            struct Exported;

            impl $crate::wasm::Plugin for Exported {
                type Operator = $operator;
                const NAME: &'static str = env!("CARGO_PKG_NAME");
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
                const DESCRIPTION: &'static str = env!("CARGO_PKG_DESCRIPTION");
            }

    $crate::wasm::bindings::export_bindings!(Exported with_types_in $crate::wasm::bindings);
        };

        // A native build exports nothing, and would otherwise call the whole operator dead code.
        #[cfg(not(target_arch = "wasm32"))]
        const _: () = {
            let _ = (<$operator as $crate::Operator>::manifest, <$operator as $crate::Operator>::reconcile);
        };
    };
}
