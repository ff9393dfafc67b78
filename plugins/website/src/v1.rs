//! The first version, whose `address` is the `route` of v2 in one string.

use pintle_sdk::prelude::*;

use crate::v2;

/// A container image, served at an address.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    /// The container image. It must listen on port 8080.
    #[schemars(length(min = 1))]
    image: String,
    /// Where it is served, such as example.com or example.com/shop.
    #[schemars(pattern(r"^[-.a-z0-9]+(/[-./_A-Za-z0-9]*)?$"))]
    address: String,
}

impl From<Spec> for v2::Spec {
    fn from(Spec { image, address: mut host }: Spec) -> Self {
        let path = host.find('/').map(|slash| host.split_off(slash));
        Self { image, route: v2::Route { host, path } }
    }
}

impl From<v2::Spec> for Spec {
    fn from(v2::Spec { image, route }: v2::Spec) -> Self {
        Self { image, address: route.host + route.path.as_deref().unwrap_or_default() }
    }
}
