//! What a call finds around the objects: the clock, the registration, discovery and the world outside.

use std::time::Duration;

use pintle_model::call::{ServerVersion, User};

use super::{document::Document, simulation::Simulation};
use crate::{operator::Operator, resource::Resource};

/// Setting the circumstances.
impl<O: Operator> Simulation<O> {
    /// Sets the clock, to a time such as `2030-06-01T12:00:00Z`.
    #[track_caller]
    pub fn set_time(&mut self, time: &str) {
        self.cluster.set_time(time.parse().expect("a time such as 2030-06-01T12:00:00Z"));
    }

    /// Moves the clock on.
    pub fn advance(&mut self, by: Duration) {
        self.cluster.set_time((self.now() + by).0);
    }

    /// Sets the registration's `config`.
    #[track_caller]
    pub fn set_config(&mut self, config: impl Document) {
        self.surroundings.config = Some(config.into_value().to_string().into());
    }

    /// Sets a key of the registration's `configSecret`.
    pub fn set_secret(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.surroundings.secrets.insert(key.into(), value.into());
    }

    /// Tells the plugin that its calls are previews, and refuses the HTTP requests that a preview may not make.
    pub fn set_dry_run(&mut self, dry_run: bool) {
        self.surroundings.dry_run = dry_run;
    }

    /// Answers the plugin's HTTP requests with a function. No request leaves the process.
    #[cfg(feature = "http")]
    pub fn serve(&mut self, server: impl Fn(&crate::http::Request) -> crate::http::Response + 'static) {
        self.server = Some(std::rc::Rc::new(server));
    }

    /// Has the cluster serve a kind, or not. It begins by serving all that the manifest names, optional ones too.
    pub fn set_served<K: Resource>(&mut self, served: bool) {
        self.cluster.discovery.set_served(K::KIND.api_version, K::KIND.kind, served);
    }

    /// Sets the version of Kubernetes.
    pub fn set_server_version(&mut self, major: u32, minor: u32) {
        self.cluster.discovery.version = ServerVersion { major, minor, git_version: format!("v{major}.{minor}.0") };
    }

    /// Sets who makes the requests of [`Simulation::admit`] and [`Simulation::admit_patch`].
    pub fn set_requester(&mut self, name: &str, groups: &[&str]) {
        let groups = groups.iter().map(|&group| group.into()).collect();
        self.requester = Some(User { name: name.into(), uid: String::new(), groups });
    }
}
