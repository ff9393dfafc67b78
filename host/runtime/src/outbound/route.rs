//! Decides which addresses a request may connect to.

use std::net::SocketAddr;

use pintle_model::{
    call::HttpError,
    hosts::{Destination, Lookup},
};
use url::{Host, Url};

use super::Outbound;

#[derive(Clone, PartialEq)]
pub(super) enum Route {
    /// The name is allowed wherever it leads, also through a proxy.
    ByName,
    /// Only these addresses are allowed. The name is not resolved again, so it cannot change between check and use.
    Pinned { host: String, addresses: Vec<SocketAddr> },
}

impl Route {
    pub fn port(&self) -> Option<u16> {
        match self {
            Self::ByName => None,
            Self::Pinned { addresses, .. } => addresses.first().map(SocketAddr::port),
        }
    }
}

impl Outbound<'_> {
    /// An origin is looked up once in a call, so that all its requests to a Service reach the same Pod.
    pub(super) async fn route(&self, Destination { url, lookup }: &Destination) -> Result<Route, HttpError> {
        let Some(lookup) = lookup else { return Ok(Route::ByName) };
        if let Some(route) = self.call.routes.lock().get(&url.origin()) {
            return Ok(route.clone());
        }
        let addresses = self.addresses(url, lookup).await?;
        let route = Route::Pinned { host: url.host_str().unwrap_or_default().into(), addresses };
        self.call.routes.lock().insert(url.origin(), route.clone());
        Ok(route)
    }

    async fn addresses(&self, url: &Url, lookup: &Lookup) -> Result<Vec<SocketAddr>, HttpError> {
        let port = url.port_or_known_default().unwrap_or_default();
        let mut causes = Vec::new();
        match (&lookup.own, &self.own) {
            (Some(target), Some(own)) => match own.find(target, port).await {
                Ok(address) => return Ok(vec![address]),
                Err(HttpError::Denied(cause)) => causes.push(cause),
                Err(other) => return Err(other),
            },
            (Some(_), None) => causes.push("with no cluster, a parent has no Services or Pods".into()),
            (None, _) => {}
        }
        if lookup.has_ranges() {
            let mut addresses = resolve(url, port).await?;
            addresses.retain(|address| lookup.is_in_range(address.ip()));
            if !addresses.is_empty() {
                return Ok(addresses);
            }
            causes.push("it has no address in an allowed range".into());
        }
        Err(HttpError::Denied(format!("{}: {}", Destination::refusal(url), causes.join(", and "))))
    }
}

async fn resolve(url: &Url, port: u16) -> Result<Vec<SocketAddr>, HttpError> {
    match url.host() {
        Some(Host::Domain(name)) => match tokio::net::lookup_host((name, port)).await {
            Ok(addresses) => Ok(addresses.collect()),
            Err(error) => Err(HttpError::Failed(format!("cannot resolve {name}: {error}"))),
        },
        Some(Host::Ipv4(address)) => Ok(vec![(address, port).into()]),
        Some(Host::Ipv6(address)) => Ok(vec![(address, port).into()]),
        None => Ok(Vec::new()),
    }
}
