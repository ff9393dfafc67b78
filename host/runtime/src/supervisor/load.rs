//! From a registration to a program, changing nothing in the cluster. Standbys do this too.

use std::{collections::BTreeMap, sync::Arc};

use pintle_artifact::{Access, Artifact, Source};
use pintle_cluster::pluginstatus::Running;
use pintle_model::{id::Name, keys, manifest::Manifest, object::Object, registration::Registration, reply::Problem};
use pintle_sandbox::Plugin;

use crate::{
    host::Host,
    program::{Program, Secrets, secret_kind},
};

const PAUSED: &str = "paused";

/// What a registration asks for.
#[derive(Clone, Default, PartialEq)]
pub struct Asked {
    pub data: BTreeMap<String, String>,
    pub reload: String,
}

impl Asked {
    pub fn of(config_map: &Object) -> Self {
        Self {
            data: serde_json::from_value(config_map.value()["data"].take()).unwrap_or_default(),
            reload: config_map.meta().annotation(keys::RELOAD).unwrap_or_default().into(),
        }
    }

    pub fn remembered(running: &Running) -> Self {
        Self { data: running.registration.clone(), reload: running.reload.clone() }
    }

    /// This, but paused or not as `other` is. Pausing is an emergency brake: it works whatever else is broken,
    /// and never moves a tag.
    pub fn paused_like(&self, other: &Self) -> Self {
        let mut copy = self.clone();
        match other.data.get(PAUSED) {
            Some(paused) => copy.data.insert(PAUSED.into(), paused.clone()),
            None => copy.data.remove(PAUSED),
        };
        if Registration::parse(&copy.data).is_ok() { copy } else { self.clone() }
    }
}

/// Which digest to load.
#[derive(Clone, Copy)]
pub enum Digest<'a> {
    /// The one that the image names now.
    Latest,
    /// This one, unless the image is a file: a new host image may have brought a new one.
    Settled(&'a str),
    Exactly(&'a str),
}

/// The component last loaded or refused, so that waiting for something else costs no compile.
#[derive(Default)]
pub struct LastLoad(Option<(Artifact, Result<Arc<Plugin>, Problem>)>);

impl LastLoad {
    pub fn of(program: &Program) -> Self {
        Self(Some((program.artifact.clone(), Ok(program.plugin.clone()))))
    }

    pub fn is_of(&self, digest: &str) -> bool {
        self.0.as_ref().is_some_and(|(artifact, _)| artifact.digest == digest)
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.0.as_ref()?.1.as_ref().ok().map(|plugin| plugin.manifest())
    }
}

pub async fn load(host: &Host, asked: &Asked, digest: Digest<'_>, last: &mut LastLoad) -> Result<Program, Problem> {
    let registration = Registration::parse(&asked.data)?;
    host.api_for(&registration)?;
    let artifact = fetch(host, &registration, digest).await?;
    let plugin = match &last.0 {
        Some((known, loaded)) if known.content_digest == artifact.content_digest => loaded.clone(),
        _ => host.loader.load(&artifact).await.map(Arc::new),
    };
    let is_passing =
        |problem: &Problem| ["CompilerFailed", "CacheFailed", "CorruptCache"].contains(&problem.reason.as_str());
    last.0 = (!plugin.as_ref().is_err_and(is_passing)).then(|| (artifact.clone(), plugin.clone()));
    let plugin =
        plugin.map_err(|problem| Problem::new(&problem.reason, format!("{}: {problem}", registration.image)))?;
    let secrets = match &registration.config_secret {
        Some(name) => secret(host, "configSecret", name).await?,
        None => Secrets::default(),
    };
    Ok(Program { plugin, artifact, registration, secrets })
}

async fn fetch(host: &Host, registration: &Registration, digest: Digest<'_>) -> Result<Artifact, Problem> {
    let (source, policy, store) = (Source::parse(&registration.image)?, &host.policy, &host.loader.store);
    if !source.is_within(&policy.allowed_registries) {
        let message =
            format!("{source} is outside this host's --allowed-registries, {}", policy.allowed_registries.join(", "));
        return Err(Problem::new("RegistryNotAllowed", message));
    }
    if policy.require_signatures && registration.public_key.is_none() {
        let message = format!("{source}: this host runs only signed plugins, so the registration needs a publicKey");
        return Err(Problem::new("SignatureRequired", message));
    }
    let mut access = Access {
        plain_http: registration.plain_http,
        ca_pem: policy.registry_ca.clone(),
        public_key: registration.public_key.clone(),
        ..Access::default()
    };
    let settled = match digest {
        Digest::Settled(_) if matches!(source, Source::File(_)) => None,
        Digest::Settled(digest) | Digest::Exactly(digest) => Some(digest.to_owned()),
        Digest::Latest => None,
    };
    // What ran before is likely to be cached, and then a login that has since gone must not stop it.
    let login = pull_secret(host, registration).await;
    access.docker_config = if settled.is_some() { login.clone().unwrap_or_default() } else { login.clone()? };
    let digest = match settled {
        Some(digest) => digest,
        None => store.resolve(&source, &access).await?,
    };
    store.fetch(&source, &digest, &access).await.map_err(|problem| login.err().unwrap_or(problem))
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
