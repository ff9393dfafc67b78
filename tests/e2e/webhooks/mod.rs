//! Admission and conversion, called by the real API server.

mod admission;
mod server;
mod versions;

use pintle_harness::{HostBuilder, Test, free_port};

/// A host that the API server reaches at a loopback URL.
pub fn serving_webhooks(t: &Test) -> HostBuilder {
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    t.host_with().flag("--webhook-url", format!("https://{address}")).flag("--webhook-addr", address)
}
