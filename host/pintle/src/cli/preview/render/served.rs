//! The flags that say what the cluster of `pintle render` serves.

use pintle_engine::memory::Discovery;
use pintle_model::call::ServerVersion;

#[derive(clap::Args)]
#[group(skip)]
pub struct Served {
    /// Serve these besides the kinds in the manifest and the files: apps/v1, monitoring.coreos.com/v1/ServiceMonitor
    #[arg(long, value_name = "KINDS", help_heading = "Cluster", value_delimiter = ',', value_parser = Discovery::parse_kind)]
    served: Vec<(String, String)>,
    /// Do not serve these, to see what the plugin does without an optional kind
    #[arg(long, value_name = "KINDS", help_heading = "Cluster", value_delimiter = ',', value_parser = Discovery::parse_kind)]
    not_served: Vec<(String, String)>,
    /// The version of Kubernetes [default: v1.34.0]
    #[arg(long, value_name = "VERSION", help_heading = "Cluster", value_parser = ServerVersion::parse)]
    kube_version: Option<ServerVersion>,
}

impl Served {
    pub fn discovery(&self) -> Discovery {
        let mut discovery = Discovery::default();
        for (kinds, served) in [(&self.served, true), (&self.not_served, false)] {
            kinds.iter().for_each(|(api_version, kind)| discovery.set_served(api_version, kind, served));
        }
        if let Some(version) = &self.kube_version {
            discovery.version = version.clone();
        }
        discovery
    }
}
