//! The flags of every command that talks to a cluster.

use std::path::PathBuf;

use pintle_cluster::{Api, connect::Server};

const DEFAULT_NAMESPACE: &str = "pintle-system";
const NAMESPACE_VARIABLE: &str = "PINTLE_NAMESPACE";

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

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    pintle_model::id::is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("use 1 to 63 lower-case letters, digits and inner dashes")
}
