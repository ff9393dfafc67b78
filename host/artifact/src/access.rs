//! How to reach a registry, and whose signature to require.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use pintle_model::reply::Problem;

use crate::failure::Reason;

/// Is called with how many bytes of a component have been transferred, and their total.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Each operation makes its own client from one of these, so no login or token outlives it.
/// It has no `Debug`, so that a login cannot reach a log.
#[derive(Clone, Default)]
pub struct Access {
    /// Docker's `config.json`, or the `.dockerconfigjson` or `.dockercfg` of a pull Secret.
    pub docker_config: Option<Vec<u8>>,
    /// Whether to run the credential helpers that `docker_config` names. Never for a Secret, whose author would then
    /// choose a program for the host to run.
    pub credential_helpers: bool,
    /// Permits HTTP without TLS, as is always the case on loopback.
    pub plain_http: bool,
    /// Certificates to trust besides the system's.
    pub ca_pem: Option<Vec<u8>>,
    /// One or more PEM public keys. A cosign signature by any one of them is required.
    pub public_key: Option<String>,
    /// Replaces [`limits::STALL`](crate::limits::STALL).
    pub stall_timeout: Option<Duration>,
    pub progress: Option<Progress>,
    /// See [`Access::with_backoff`].
    pub backoff_key: Option<u64>,
}

impl Access {
    /// The logins of the user at the command line: `config.json` in `$DOCKER_CONFIG` or `~/.docker`, with its helpers.
    pub fn of_user() -> Result<Self, Problem> {
        let folder = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let Some(folder) = folder.or_else(|| Some(env::home_dir()?.join(".docker"))) else {
            return Ok(Self::default());
        };
        let path = folder.join("config.json");
        match fs::read(&path) {
            Ok(config) => Ok(Self { docker_config: Some(config), credential_helpers: true, ..Self::default() }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => {
                Err(Reason::InvalidPullSecret.because(format_args!("cannot read {}: {error}", path.display())).into())
            }
        }
    }

    /// For a caller that keeps asking until a pull succeeds. After a registry's refusal the same pull gives the same
    /// problem, with no request, for minutes or for as long as the registry asked. One with other `settings` or another
    /// login is tried at once.
    pub fn with_backoff(self, settings: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        settings.hash(&mut hasher);
        Self { backoff_key: Some(hasher.finish()), ..self }
    }

    pub(crate) fn report(&self, done: u64, total: u64) {
        if let Some(progress) = &self.progress {
            progress(done, total);
        }
    }
}
