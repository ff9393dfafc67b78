//! The flags of every command that talks to a cluster.

use std::path::PathBuf;

use pintle_cluster::{Api, api::Request, connect::Server, pluginstatus};
use pintle_devtools::dev;

const DEFAULT_NAMESPACE: &str = "pintle-system";
pub const NAMESPACE_VARIABLE: &str = "PINTLE_NAMESPACE";

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, then the Pod's own account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterOptions {
    pub async fn connect(&self) -> anyhow::Result<(Server, Api)> {
        let server = Server::find(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        let api = Api::connect(&server)?;
        Ok((server, api))
    }
}

#[derive(clap::Args)]
pub struct HostNamespace {
    /// The host's namespace, which holds the registrations
    #[arg(long, short, visible_alias = "host-namespace", value_name = "NAME", value_parser = dns_label)]
    #[arg(default_value = DEFAULT_NAMESPACE, env = NAMESPACE_VARIABLE)]
    pub namespace: String,
}

/// For a command on which `--namespace` would be taken for that of the parents.
#[derive(clap::Args)]
pub struct HostNamespaceInFull {
    /// The host's namespace, which holds the registrations
    #[arg(id = "host-namespace", long = "host-namespace", value_name = "NAME", value_parser = dns_label)]
    #[arg(default_value = DEFAULT_NAMESPACE, env = NAMESPACE_VARIABLE)]
    pub namespace: String,
}

/// The namespace that was given. With none it is the default, unless only that of `pintle dev` has plugins.
pub async fn find_host(api: &Api, given: Option<&str>) -> String {
    if let Some(given) = given {
        return given.to_owned();
    }
    let kind = pluginstatus::kind();
    let count = async |namespace: &str| {
        api.list(&kind, &Request::list(&kind, namespace), |_| true).await.ok().map(|plugins| plugins.len())
    };
    if count(DEFAULT_NAMESPACE).await == Some(0) && count(dev::NAMESPACE).await > Some(0) {
        eprintln!("note: using the host of `pintle dev`, in the namespace {}", dev::NAMESPACE);
        return dev::NAMESPACE.into();
    }
    DEFAULT_NAMESPACE.into()
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    pintle_model::id::is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("use 1 to 63 lower-case letters, digits and inner dashes")
}
