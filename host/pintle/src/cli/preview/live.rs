//! What the previews need to know of a cluster. They use the user's own identity, and no running host.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use pintle_artifact::Artifact;
use pintle_cluster::{
    Api,
    api::Request,
    pluginstatus::{self, PluginStatus},
    readiness::Readiness,
};
use pintle_model::{
    id::{Kind, Name},
    manifest::Manifest,
    object::Object,
    registration::Registration,
    scope::NamespaceScope,
};
use pintle_runtime::{
    preview::{self, Shadow},
    program::{Program, Secrets},
};
use pintle_sandbox::Plugin;

use crate::cli::cluster::{ClusterOptions, find_host};

pub struct Session {
    pub api: Api,
    pub host_namespace: String,
    /// That of the kubeconfig's context.
    pub default_namespace: String,
}

impl Session {
    pub async fn open(cluster: &ClusterOptions, host_namespace: Option<&str>) -> anyhow::Result<Self> {
        let (server, api) = cluster.connect().await?;
        Ok(Self {
            host_namespace: find_host(&api, host_namespace).await,
            api,
            default_namespace: server.default_namespace().to_owned(),
        })
    }

    /// By registration. There are none where no host has ever run.
    pub async fn plugins(&self) -> anyhow::Result<BTreeMap<String, PluginStatus>> {
        let kind = pluginstatus::kind();
        let statuses = match self.api.list(&kind, &Request::list(&kind, &self.host_namespace), |_| true).await {
            Err(error) if error.code == 404 => Vec::new(),
            listed => listed.with_context(|| format!("cannot list the plugins in {}", self.host_namespace))?,
        };
        Ok(statuses.iter().map(|status| (status.name().name().to_owned(), PluginStatus::of(status))).collect())
    }

    /// A registration's data as it is now, which may not have loaded.
    pub async fn registration(&self, name: &str) -> anyhow::Result<Option<BTreeMap<String, String>>> {
        let found = self.in_host_namespace("ConfigMap", "configmaps", name).await?;
        Ok(found.map(|object| serde_json::from_value(object.value()["data"].take()).unwrap_or_default()))
    }

    pub async fn in_host_namespace(&self, kind: &str, plural: &str, name: &str) -> anyhow::Result<Option<Arc<Object>>> {
        let name = Name::new(&self.host_namespace, name);
        let found = self.api.get(&Arc::new(Kind::new("v1", kind, plural, true)), &name).await;
        found.with_context(|| format!("cannot read the {kind} {name}"))
    }

    pub fn scope(&self, registration: &Registration) -> NamespaceScope {
        NamespaceScope::of(registration, &self.host_namespace)
    }

    pub async fn readiness(&self, manifest: &Manifest) -> anyhow::Result<Readiness> {
        preview::readiness(&self.api, manifest).await.context("cannot read the CRDs of the children")
    }

    pub async fn shadow(
        &self,
        plugin: Arc<Plugin>,
        artifact: Artifact,
        registration: Registration,
    ) -> anyhow::Result<Shadow> {
        let mut secrets = Secrets::default();
        if let Some(name) = &registration.config_secret {
            let secret = self.in_host_namespace("Secret", "secrets", name).await?;
            secrets = Secrets::of(
                &*secret.with_context(|| format!("the configSecret {name} is not in {}", self.host_namespace))?,
            );
        }
        Ok(Shadow {
            api: self.api.clone(),
            readiness: self.readiness(plugin.manifest()).await?,
            scope: Arc::new(self.scope(&registration)),
            program: Arc::new(Program { plugin, artifact, registration, secrets, caches: Arc::default() }),
            schema: None,
            show_secrets: false,
        })
    }
}
