//! The version that the plugin is called with.

use pintle_sdk::prelude::*;

/// A container image, served at an address.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    /// The container image. It must listen on port 8080.
    #[schemars(length(min = 1))]
    pub image: String,
    /// Where it is served.
    pub route: Route,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// The host name, such as example.com.
    #[schemars(pattern(r"^[-.a-z0-9]+$"))]
    pub host: String,
    /// The path, such as /shop. The whole host if left out.
    #[schemars(pattern(r"^/[-./_A-Za-z0-9]*$"))]
    pub path: Option<String>,
}

/// Where the site is.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Its URL.
    pub url: String,
}
