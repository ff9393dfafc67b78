//! From a registration to a program, changing nothing in the cluster. Standbys do this too.

use std::sync::Arc;

use pintle_artifact::{Access, Source};
use pintle_model::{
    id::Name,
    pluginstatus::{Build, Settings},
    registration::Registration,
    reply::Problem,
};
use pintle_sandbox::Plugin;
use tokio::sync::OnceCell;

use crate::{
    host::Host,
    program::{Program, Secrets, secret_kind},
};

/// The failures to compile that another attempt may mend.
const TRANSIENT: [&str; 3] = ["CompilerFailed", "CacheFailed", "CorruptCache"];

/// One digest, compiled or refused. Its loads share it, so that neither an edit nor a retry compiles it again.
pub type Compiled = OnceCell<Result<Arc<Plugin>, Problem>>;

/// The digest that the image names now.
pub async fn resolve(host: &Host, settings: &Settings) -> Result<String, Problem> {
    let registration = settings.parse()?;
    let (source, mut access) = allowed_source(host, settings, &registration)?;
    access.docker_config = pull_secret(host, &registration).await?;
    host.loader.store.resolve(&source, &access).await
}

pub async fn load(host: &Host, build: &Build, compiled: &Compiled) -> Result<Program, Problem> {
    let registration = build.settings.parse()?;
    host.loader.check_fits(&registration.limits)?;
    let (source, mut access) = allowed_source(host, &build.settings, &registration)?;
    // What ran before is likely to be cached, and then a login that has since gone must not stop it.
    let login = pull_secret(host, &registration).await;
    access.docker_config = login.clone().unwrap_or_default();
    let fetched = host.loader.store.fetch(&source, &build.digest, &access).await;
    let artifact = fetched.map_err(|problem| login.err().unwrap_or(problem))?;

    let compile = async || match host.loader.load(&artifact).await {
        Err(problem) if TRANSIENT.contains(&problem.reason.as_str()) => Err(problem),
        lasting => Ok(lasting.map(Arc::new)),
    };
    let plugin = compiled.get_or_try_init(compile).await.and_then(Clone::clone);
    let plugin =
        plugin.map_err(|problem| Problem::new(&problem.reason, format!("{}: {problem}", registration.image)))?;
    let secrets = match &registration.config_secret {
        Some(name) => secret(host, "configSecret", name).await?,
        None => Secrets::default(),
    };
    Ok(Program { plugin, artifact, registration, secrets, caches: Default::default() })
}

/// Where to pull from, and how, if the host's policy allows the registration at all.
fn allowed_source(host: &Host, settings: &Settings, registration: &Registration) -> Result<(Source, Access), Problem> {
    host.api_for(registration)?;
    let (source, policy) = (Source::parse(&registration.image)?, &host.policy);
    if !source.is_within(&policy.allowed_registries) {
        let message =
            format!("{source} is outside this host's --allowed-registries, {}", policy.allowed_registries.join(", "));
        return Err(Problem::new("RegistryNotAllowed", message));
    }
    if policy.require_signatures && registration.public_key.is_none() {
        let message = format!("{source}: this host runs only signed plugins, so the registration needs a publicKey");
        return Err(Problem::new("SignatureRequired", message));
    }
    let access = Access {
        plain_http: registration.plain_http,
        ca_pem: policy.registry_ca.clone(),
        public_key: registration.public_key.clone(),
        ..Access::default()
    };
    Ok((source, access.with_backoff(settings)))
}

/// Read for each pull, so that a rotated login is used at once.
async fn pull_secret(host: &Host, registration: &Registration) -> Result<Option<Vec<u8>>, Problem> {
    let Some(name) = &registration.pull_secret else { return Ok(None) };
    let Secrets(mut values) = secret(host, "pullSecret", name).await?;
    values.remove(".dockerconfigjson").or_else(|| values.remove(".dockercfg")).map(Some).ok_or_else(|| {
        let message =
            format!("pullSecret {name} has no .dockerconfigjson; make it with `kubectl create secret docker-registry`");
        Problem::new("InvalidPullSecret", message)
    })
}

async fn secret(host: &Host, key: &str, name: &str) -> Result<Secrets, Problem> {
    match host.api.get(&secret_kind(), &Name::new(&host.namespace, name)).await {
        Ok(Some(secret)) => Ok(Secrets::of(&secret)),
        Ok(None) => Err(Problem::new(
            "SecretMissing",
            format!("{key}: there is no Secret {name} in the namespace {}", host.namespace),
        )),
        Err(error) => {
            Err(Problem::new("SecretUnreadable", format!("{key}: the Secret {name} cannot be read: {error}")))
        }
    }
}
