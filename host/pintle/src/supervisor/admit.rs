//! Checks that a loaded plugin can run in this cluster, and installs its CRD.

use pintle_cluster::{Api, access, crd};
use pintle_model::{
    crd::{Schema, check_compatible, prepare},
    keys,
    manifest::{Manifest, Role},
    reply::Problem,
    rights,
};
use serde_json::Value;

use crate::program::Program;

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

pub async fn check_rights(api: &Api, program: &Program) -> Result<(), Problem> {
    let registration = &program.registration;
    let needed = rights::needed(program.manifest(), &registration.namespaces, registration.install_crd);
    let who = registration
        .service_account
        .as_ref()
        .map_or("the host".into(), |account| format!("the ServiceAccount {account}"));
    match access::missing(api, &needed).await {
        Ok(missing) if missing.is_empty() => Ok(()),
        Ok(missing) => {
            let fix = format!(
                "`pintle manifest {}` prints the RBAC, and the plugin starts by itself once that is applied",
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

/// The plugin's own CRD goes in first, so that two plugins that each make the other's kind do not wait for ever.
pub async fn settle_kinds(api: &Api, program: &Program) -> Result<Definition, Problem> {
    let manifest = program.manifest();
    let (live, installed) = match prepare(manifest)? {
        Some(wanted) if program.registration.install_crd => {
            (Some(crd::install(api, &manifest.parent, &keys::manager(&manifest.name), &wanted).await?), true)
        }
        wanted => {
            let live = crd::get(api, &manifest.parent).await?;
            live.as_ref().zip(wanted.as_ref()).map(|(live, wanted)| check_compatible(live, wanted)).transpose()?;
            (live, false)
        }
    };
    // Discovery lags a moment behind a CRD that was just established.
    let others: Vec<_> = manifest.kinds().filter(|kind| !installed || **kind != manifest.parent).collect();
    crd::check_served(api, &others).await?;
    Ok(live.map(|live| define(&live, manifest)).unwrap_or_default())
}

fn define(crd: &Value, manifest: &Manifest) -> Definition {
    let revision = format!("{} {}", crd["metadata"]["uid"], crd["metadata"]["generation"]);
    Definition { schema: Schema::of(crd, manifest.parent.version()), revision }
}

/// For a plugin that only finishes off, and so must change no CRD.
pub async fn look_up_definition(api: &Api, manifest: &Manifest) -> Result<Definition, Problem> {
    Ok(crd::get(api, &manifest.parent).await?.map(|live| define(&live, manifest)).unwrap_or_default())
}
