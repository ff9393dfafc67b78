//! Checks that a loaded plugin can run in this cluster, and installs its CRD and its webhooks.

use std::sync::Arc;

use pintle_cluster::{Api, access, admission, crd, pluginstatus::Running};
use pintle_model::{
    crd::{Schema, check_compatible, prepare, upgrade},
    keys,
    manifest::{Hook, Manifest, Role},
    reply::Problem,
    rights,
};
use serde_json::{Value, json};

use crate::{host::Host, program::Program};

/// The parent's CRD as installed.
#[derive(Clone, Default)]
pub struct Definition {
    pub schema: Option<Schema>,
    /// Its UID and generation.
    pub revision: String,
}

/// An upgrade that changed either would orphan every child and finalizer of the version before.
pub fn check_same_plugin(running: &Manifest, candidate: &Manifest) -> Result<(), Problem> {
    let identity = |manifest: &Manifest| {
        let role = if manifest.role == Role::Owner { "owns" } else { "decorates" };
        format!("{}, which {role} {}", manifest.name, manifest.parent.resource())
    };
    if identity(running) == identity(candidate) && running.parent.kind == candidate.parent.kind {
        return Ok(());
    }
    let message = format!(
        "this registration runs the plugin {}, but the new image is {}; give that a registration of its own",
        identity(running),
        identity(candidate)
    );
    Err(Problem::new("PluginChanged", message))
}

/// `before` is what ran last, whose finalizers the program must be able to take off.
pub async fn check_rights(host: &Host, api: &Api, program: &Program, before: Option<&Running>) -> Result<(), Problem> {
    let (registration, mut manifest) = (&program.registration, program.manifest().clone());
    manifest.hooks.retain(|hook| *hook == Hook::Finalize || host.webhooks.is_some());
    let inherited = before.filter(|before| before.manifest.has(Hook::Finalize) && !manifest.has(Hook::Finalize));
    manifest.hooks.extend(inherited.map(|_| Hook::Finalize));
    let also =
        inherited.and_then(|before| before.registration.get("image")).map(|image| format!(" --also {}", image.trim()));
    let needed = rights::needed(&manifest, &registration.namespaces, registration.install_crd);
    let who = registration
        .service_account
        .as_ref()
        .map_or("the host".into(), |account| format!("the ServiceAccount {account}"));
    match access::missing(api, &needed).await {
        Ok(missing) if missing.is_empty() => Ok(()),
        Ok(missing) => {
            let fix = format!(
                "`pintle manifest {}{}` prints the RBAC, and the plugin starts by itself once that is applied",
                registration.image,
                also.unwrap_or_default()
            );
            Err(Problem::new("MissingRights", format!("{who} may not: {}. {fix}", missing.join("; "))))
        }
        Err(error) if error.code == 403 => {
            Err(Problem::new("MissingRights", format!("the host may not act as {who}: {error}")))
        }
        Err(error) => Err(Problem::new("ClusterUnreachable", error)),
    }
}

/// The parent's CRD as it is, and as the plugin would have it.
pub struct Definitions {
    live: Option<Value>,
    wanted: Option<Value>,
}

/// Finds out, without writing, what stands between the plugin and the kinds that it needs.
pub async fn check_kinds(host: &Host, api: &Api, program: &Program) -> Result<Definitions, Problem> {
    let manifest = program.manifest();
    let (live, mut wanted) = (crd::get(api, &manifest.parent).await?, prepare(manifest)?);
    if let Some(wanted) = &mut wanted {
        set_conversion(host, manifest, live.as_ref(), wanted)?;
    }
    match (&live, &wanted) {
        // A new CRD goes in first, so that two plugins that each make the other's kind do not wait for ever.
        (None, Some(_)) if installs_crd(program) => return Ok(Definitions { live, wanted }),
        (Some(live), Some(wanted)) if installs_crd(program) => drop(upgrade(live, wanted)?),
        (Some(live), Some(wanted)) => check_compatible(live, wanted)?,
        _ => {}
    }
    check_served(api, program).await?;
    Ok(Definitions { live, wanted })
}

fn installs_crd(program: &Program) -> bool {
    program.registration.install_crd && program.manifest().crd.is_some()
}

/// Discovery lags a moment behind a CRD that was just established, so one that we install is not looked for there.
async fn check_served(api: &Api, program: &Program) -> Result<(), Problem> {
    let manifest = program.manifest();
    let kinds: Vec<_> = manifest.kinds().filter(|kind| !installs_crd(program) || **kind != manifest.parent).collect();
    crd::check_served(api, &kinds).await
}

/// Makes the cluster serve the plugin's kinds. `converter` is left holding the program that conversions go to.
pub async fn settle_kinds(
    host: &Host,
    api: &Api,
    program: &Arc<Program>,
    converter: &mut Option<Arc<Program>>,
) -> Result<Definition, Problem> {
    let Definitions { live, wanted } = check_kinds(host, api, program).await?;
    let (manifest, is_new) = (program.manifest(), live.is_none());
    let (parent, manager) = (&manifest.parent, keys::manager(&manifest.name));
    // The API server may call the moment that the CRD says so.
    let converts = host.webhooks.as_ref().filter(|_| manifest.has(Hook::Convert));
    converts.inspect(|webhooks| webhooks.offer(Hook::Convert, converter.insert(program.clone())));
    let live = match (live, wanted) {
        (live, Some(wanted)) if installs_crd(program) => {
            Some(crd::install(api, parent, &manager, live, &wanted).await?)
        }
        (Some(live), Some(wanted)) if converts.is_some() => {
            Some(crd::set_conversion(api, parent, &manager, &live, &wanted["spec"]["conversion"]).await?)
        }
        (live, _) => live,
    };
    converter.take_if(|_| converts.is_none());
    if is_new && installs_crd(program) {
        check_served(api, program).await?;
    }
    Ok(live.map(|live| define(&live, manifest)).unwrap_or_default())
}

/// Points `wanted` at this host's converter, or makes it do without one.
fn set_conversion(host: &Host, manifest: &Manifest, live: Option<&Value>, wanted: &mut Value) -> Result<(), Problem> {
    let own = manifest.parent.version();
    match (manifest.has(Hook::Convert), &host.webhooks) {
        (true, Some(webhooks)) => wanted["spec"]["conversion"] = webhooks.conversion(&manifest.name),
        (true, None) => {
            // Read unconverted, such an object would lose every field that has moved.
            let mut stored = live.and_then(|live| live["status"]["storedVersions"].as_array()).into_iter().flatten();
            if let Some(other) = stored.find(|stored| *stored != own) {
                let message = format!(
                    "objects may be stored as {other}, and converting them to {own} needs a host with --webhook-addr"
                );
                return Err(Problem::new("WebhookRequired", message));
            }
            for version in wanted["spec"]["versions"].as_array_mut().into_iter().flatten() {
                let is_own = version["name"] == own;
                (version["served"], version["storage"]) = (is_own.into(), is_own.into());
            }
            wanted["spec"]["conversion"] = json!({"strategy": "None"});
        }
        (false, _) if live.is_some_and(|live| converts_through(live, &manifest.name)) => {
            wanted["spec"]["conversion"] = json!({"strategy": "None"});
        }
        (false, _) => {}
    }
    Ok(())
}

/// Whether a CRD sends its conversions to a Pintle host's plugin of that name.
pub fn converts_through(crd: &Value, plugin: &str) -> bool {
    let client = &crd["spec"]["conversion"]["webhook"]["clientConfig"];
    client["url"]
        .as_str()
        .or(client["service"]["path"].as_str())
        .is_some_and(|path| path.ends_with(&format!("/convert/{plugin}")))
}

/// Registers the plugin's admission webhook, or removes the one that it `had`. Tells whether it has one now.
pub async fn settle_admission(host: &Host, api: &Api, program: &Program, had: bool) -> Result<bool, Problem> {
    let manifest = program.manifest();
    let Some(webhooks) = host.webhooks.as_ref().filter(|_| manifest.has(Hook::Admit)) else {
        if had {
            withdraw_admission(api, &manifest.name).await?;
        }
        return Ok(false);
    };
    let client_config = webhooks.client_config(Hook::Admit, &manifest.name);
    let registered = admission::register(api, manifest, &host.territory(&program.registration), client_config).await;
    registered
        .map(|()| true)
        .map_err(|error| Problem::new("WebhookFailed", format!("its admission webhook cannot be registered: {error}")))
}

/// With its rights gone the configuration has to stay, and a host that serves webhooks then admits everything.
pub async fn withdraw_admission(api: &Api, plugin: &str) -> Result<(), Problem> {
    match admission::unregister(api, plugin).await {
        Err(error) if error.code == 403 => {
            let name = rights::admission_configuration(plugin);
            tracing::warn!(%error, "the MutatingWebhookConfiguration {name} is left behind; delete it");
            Ok(())
        }
        removed => removed.map_err(|error| {
            Problem::new("WebhookFailed", format!("its admission webhook cannot be removed: {error}"))
        }),
    }
}

fn define(crd: &Value, manifest: &Manifest) -> Definition {
    let revision = format!("{} {}", crd["metadata"]["uid"], crd["metadata"]["generation"]);
    Definition { schema: Schema::of(crd, manifest.parent.version()), revision }
}

/// For a plugin that only finishes off, and so must change no CRD.
pub async fn look_up_definition(api: &Api, manifest: &Manifest) -> Result<Definition, Problem> {
    Ok(crd::get(api, &manifest.parent).await?.map(|live| define(&live, manifest)).unwrap_or_default())
}
