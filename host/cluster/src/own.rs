//! Finds the address of one of a parent's own Services or Pods. [`pintle_model::hosts::own`] has the rules.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use pintle_engine::reads::ReadRules;
use pintle_model::{
    call::HttpError,
    hosts::own::{self, Target},
    id::{Kind, Name},
    keys,
    object::Object,
};
use rand::seq::IndexedRandom;

use crate::{Api, ApiError, api::Request};

/// Reads live, as the plugin, and only the kinds that its manifest declares, so that its rights suffice.
pub struct OwnAddresses<'a> {
    pub api: &'a Api,
    pub rules: ReadRules<'a>,
}

impl OwnAddresses<'_> {
    /// The error is `Denied` for what is not the parent's own, and `Failed` for what is but cannot be reached now.
    pub async fn find(&self, target: &Target, port: u16) -> Result<SocketAddr, HttpError> {
        match target {
            Target::Service(name) => {
                let (service, pods) = self.service_with_pods(name).await?;
                let endpoints = own::endpoints(&service, &pods, port).map_err(HttpError::Failed)?;
                let chosen = endpoints.choose(&mut rand::rng()).copied();
                chosen.ok_or_else(|| HttpError::Failed(format!("Service {name} has no ready Pod on the Pod network")))
            }
            Target::Member { service: name, hostname } => {
                let (service, pods) = self.service_with_pods(name).await?;
                let absent = || HttpError::Failed(format!("Service {name} has no running Pod named {hostname}"));
                Ok(SocketAddr::new(own::member(&service, &pods, hostname).ok_or_else(absent)?, port))
            }
            Target::Address(address) => self.check_address(*address).await.map(|()| SocketAddr::new(*address, port)),
        }
    }

    async fn service_with_pods(&self, name: &Name) -> Result<(Arc<Object>, Vec<Arc<Object>>), HttpError> {
        let pods = self.pod_kind()?;
        let services = self.service_kind().ok_or_else(|| undeclared("Service among its children"))?;
        let home = self.rules.parent.namespace();
        if !home.is_empty() && name.namespace() != home {
            return Err(HttpError::Denied(format!("Service {name} is not in the parent's namespace")));
        }
        if let Some(cause) = self.rules.scope.excludes(&services, name.namespace(), name.name()) {
            return Err(HttpError::Denied(cause));
        }
        let service = self.api.get(&services, name).await.map_err(failed)?;
        let Some(service) = service.filter(|service| self.is_child(service)) else {
            return Err(HttpError::Denied(format!("the parent has no child Service {name}")));
        };
        let Some(selector) = own::selector(&service) else {
            return Err(HttpError::Denied(format!("Service {name} is an ExternalName, or has no selector")));
        };
        let labels: Vec<_> = selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let request = Request::list(&pods, name.namespace()).with("labelSelector", &labels.join(","));
        let selected = self.api.list(&pods, &request, |_| true).await.map_err(failed)?;
        Ok((service, selected))
    }

    async fn check_address(&self, address: IpAddr) -> Result<(), HttpError> {
        let pods = self.pod_kind()?;
        let home = self.rules.parent.namespace();
        let namespaces = if home.is_empty() { self.rules.scope.scopes(&pods) } else { vec![home.to_owned()] };
        let holds_it = |pod: &Object| {
            self.rules.scope.excludes(&pods, pod.name().namespace(), pod.name().name()).is_none()
                && own::address(&pod.value()) == Some(address)
        };
        for namespace in &namespaces {
            let request = Request::list(&pods, namespace).with("fieldSelector", &format!("status.podIP={address}"));
            for pod in self.api.list(&pods, &request, holds_it).await.map_err(failed)? {
                if self.is_child(&pod) || self.is_selected_by_a_child(&pod).await? {
                    return Ok(());
                }
            }
        }
        Err(HttpError::Denied(format!("no running Pod at {address} is a child, or is selected by a child Service")))
    }

    async fn is_selected_by_a_child(&self, pod: &Object) -> Result<bool, HttpError> {
        let Some(services) = self.service_kind() else { return Ok(false) };
        let labels = format!("{}={}", keys::MANAGED_BY, self.rules.manifest.name);
        let request = Request::list(&services, pod.name().namespace()).with("labelSelector", &labels);
        let selects_it = |service: &Object| self.is_child(service) && own::selects(service, pod);
        Ok(!self.api.list(&services, &request, selects_it).await.map_err(failed)?.is_empty())
    }

    fn is_child(&self, object: &Object) -> bool {
        own::is_child(object, self.rules.manifest, self.rules.parent)
    }

    fn service_kind(&self) -> Option<Arc<Kind>> {
        self.rules.manifest.child_kind("v1", "Service").cloned().map(Arc::new)
    }

    fn pod_kind(&self) -> Result<Arc<Kind>, HttpError> {
        let kind = self.rules.manifest.kinds().find(|kind| kind.is("v1", "Pod"));
        kind.cloned().map(Arc::new).ok_or_else(|| undeclared("Pod among its reads or children"))
    }
}

fn undeclared(what: &str) -> HttpError {
    HttpError::Denied(format!("the manifest does not list {what}"))
}

fn failed(error: ApiError) -> HttpError {
    HttpError::Failed(format!("cannot look up the parent's Services and Pods: {error}"))
}
