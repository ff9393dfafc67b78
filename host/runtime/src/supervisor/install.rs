//! Checks that a loaded plugin can run in this cluster, and installs its CRD and its webhooks.

use std::sync::Arc;

use pintle_cluster::{Api, access, admission, crd};
use pintle_lifecycle::Definition;
use pintle_model::{
    crd::{Schema, check_compatible, prepare},
    keys,
    manifest::{Hook, Manifest},
    pluginstatus::Running,
    reply::Problem,
    rights,
};
use serde_json::{Value, json};

use crate::{host::Host, program::Program};

/// Finds out, without writing, what stands between the plugin and running.
pub async fn check(host: &Host, api: &Api, program: &Program, before: Option<&Running>) -> Result<(), Problem> {
    check_rights(host, api, program, before).await?;
    let Crds { live, wanted } = check_kinds(host, api, program).await?;
    let manifest = program.manifest();
    if let Some(wanted) = wanted
        && installs_crd(program)
    {
        crd::dry_run(api, &manifest.parent, &keys::manager(&manifest.name), live.as_ref(), &wanted).await?;
    }
    Ok(())
}

/// Installs the CRD of one program and the admission webhook of another, which differ in a rollout.
pub async fn install(
    host: &Host,
    api: &Api,
    crd_of: &Program,
    admission_of: &Program,
    had_admission: bool,
) -> Result<Definition, Problem> {
    let crds = check_kinds(host, api, crd_of).await?;
    // The CRD comes after the webhook, since a change to it is the one that cannot be taken back.
    let has_admission = register_admission(host, api, admission_of).await?;
    let definition = install_crd(host, api, crd_of, crds).await?;
    if had_admission && !has_admission {
        remove_admission(api, &admission_of.manifest().name).await?;
    }
    Ok(definition)
}

/// `before` is what ran last, whose finalizers the program must be able to take off.
async fn check_rights(host: &Host, api: &Api, program: &Program, before: Option<&Running>) -> Result<(), Problem> {
    let (registration, mut manifest) = (&program.registration, program.manifest().clone());
    manifest.hooks.retain(|hook| *hook == Hook::Finalize || host.webhooks.is_some());
    let mut also = String::new();
    if let Some(before) = before.filter(|before| before.manifest.has(Hook::Finalize) && !manifest.has(Hook::Finalize)) {
        manifest.hooks.push(Hook::Finalize);
        also = format!(" --also {}", before.settings().image());
    }
    let needed = rights::needed(&manifest, &registration.namespaces, registration.install_crd);
    let who = registration
        .service_account
        .as_ref()
        .map_or("the host".into(), |account| format!("the ServiceAccount {account}"));
    let (budget, metrics) = (host.request_budgets.of(&manifest.name), host.metrics.plugin(&manifest.name));
    let (api, meter) = api.metered();
    match budget.review(access::missing(&api, &needed), &meter, registration, &metrics).await {
        Ok(missing) if missing.is_empty() => Ok(()),
        Ok(missing) => {
            let fix = format!(
                "`pintle manifest {}{also}` prints the RBAC, and the plugin starts by itself once that is applied",
                registration.image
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
struct Crds {
    live: Option<Value>,
    wanted: Option<Value>,
}

async fn check_kinds(host: &Host, api: &Api, program: &Program) -> Result<Crds, Problem> {
    let manifest = program.manifest();
    let (live, mut wanted) = (crd::get(api, &manifest.parent).await?, prepare(manifest)?);
    if let Some(wanted) = &mut wanted {
        set_conversion(host, manifest, live.as_ref(), wanted)?;
    }
    match (&live, &wanted) {
        // A new CRD goes in first, so that two plugins that each make the other's kind do not wait for ever.
        (None, Some(_)) if installs_crd(program) => return Ok(Crds { live, wanted }),
        (Some(live), Some(wanted)) if installs_crd(program) => drop(pintle_model::crd::upgrade(live, wanted)?),
        (Some(live), Some(wanted)) => check_compatible(live, wanted)?,
        _ => {}
    }
    check_served(api, program).await?;
    Ok(Crds { live, wanted })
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

async fn install_crd(
    host: &Host,
    api: &Api,
    program: &Program,
    Crds { live, wanted }: Crds,
) -> Result<Definition, Problem> {
    let (manifest, is_new) = (program.manifest(), live.is_none());
    let (parent, manager) = (&manifest.parent, keys::manager(&manifest.name));
    let converts = host.webhooks.is_some() && manifest.has(Hook::Convert);
    let live = match (live, wanted) {
        (live, Some(wanted)) if installs_crd(program) => {
            Some(crd::install(api, parent, &manager, live, &wanted).await?)
        }
        (Some(live), Some(wanted)) if converts => {
            Some(crd::set_conversion(api, parent, &manager, &live, &wanted["spec"]["conversion"]).await?)
        }
        (live, _) => live,
    };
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
                version["served"] = is_own.into();
                version["storage"] = is_own.into();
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
fn converts_through(crd: &Value, plugin: &str) -> bool {
    let client = &crd["spec"]["conversion"]["webhook"]["clientConfig"];
    client["url"]
        .as_str()
        .or(client["service"]["path"].as_str())
        .is_some_and(|path| path.ends_with(&format!("/convert/{plugin}")))
}

/// Keeps a CRD pointed at this host for as long as it has several versions to convert. Tells whether it has.
pub async fn keep_conversion(host: &Host, api: &Api, manifest: &Manifest) -> Result<bool, Problem> {
    let (Some(webhooks), Some(live)) = (&host.webhooks, crd::get(api, &manifest.parent).await?) else {
        return Ok(false);
    };
    let has_versions = live["spec"]["versions"].as_array().is_some_and(|versions| versions.len() > 1);
    if !has_versions || !converts_through(&live, &manifest.name) {
        return Ok(false);
    }
    let (manager, conversion) = (keys::manager(&manifest.name), webhooks.conversion(&manifest.name));
    crd::set_conversion(api, &manifest.parent, &manager, &live, &conversion).await?;
    Ok(true)
}

/// Tells whether the plugin has an admission webhook.
async fn register_admission(host: &Host, api: &Api, program: &Program) -> Result<bool, Problem> {
    let manifest = program.manifest();
    let webhooks = match &host.webhooks {
        Some(webhooks) if manifest.has(Hook::Admit) => webhooks,
        _ => return Ok(false),
    };
    let client_config = webhooks.client_config(Hook::Admit, &manifest.name);
    let registered = admission::register(api, manifest, &host.scope(&program.registration), client_config).await;
    registered
        .map(|()| true)
        .map_err(|error| Problem::new("WebhookFailed", format!("its admission webhook cannot be registered: {error}")))
}

/// With its rights gone the configuration has to stay, and a host that serves webhooks then admits everything.
pub async fn remove_admission(api: &Api, plugin: &str) -> Result<(), Problem> {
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
    Definition { schema: Schema::of(crd, manifest.parent.version()).map(Arc::new), revision }
}

pub async fn read_definition(api: &Api, manifest: &Manifest) -> Result<Definition, Problem> {
    Ok(crd::get(api, &manifest.parent).await?.map(|live| define(&live, manifest)).unwrap_or_default())
}
