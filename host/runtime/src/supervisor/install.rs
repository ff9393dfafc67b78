//! Checks that a loaded plugin can run in this cluster, and installs its CRDs and its webhooks.

use pintle_cluster::{Api, access, admission};
use pintle_lifecycle::Definitions;
use pintle_model::{manifest::Hook, pluginstatus::Running, reply::Problem, rights};

use super::{
    crds::{self, Crds},
    further_crds,
};
use crate::{host::Host, program::Program};

/// Finds out, without writing, what stands between the plugin and running.
pub async fn check(host: &Host, api: &Api, program: &Program, before: Option<&Running>) -> Result<(), Problem> {
    check_rights(host, api, program, before).await?;
    if let Some(before) = before {
        crds::check_none_is_left_unconverted(api, &before.manifest, program.manifest()).await?;
    }
    further_crds::dry_run(api, program).await?;
    Crds::examine(host, api, program).await?.dry_run(api).await
}

/// Installs the CRDs of one program and the admission webhooks of another, which differ in a rollout.
pub async fn install(
    host: &Host,
    api: &Api,
    crd_of: &Program,
    admission_of: &Program,
    had_admission: bool,
) -> Result<Definitions, Problem> {
    let crds = Crds::examine(host, api, crd_of).await?;
    // The CRDs come after the webhooks, since a change to them is the one that cannot be taken back.
    let has_admission = register_admission(host, api, admission_of).await?;
    further_crds::install(api, crd_of).await?;
    let definitions = crds.install(api).await?;
    if had_admission && !has_admission {
        remove_admission(api, &admission_of.manifest().name).await?;
    }
    Ok(definitions)
}

/// `before` is what ran last, whose finalizers the program must be able to take off.
async fn check_rights(host: &Host, api: &Api, program: &Program, before: Option<&Running>) -> Result<(), Problem> {
    let (registration, manifest) = (&program.registration, program.manifest());
    let mut needed = Vec::new();
    for mut controller in manifest.controllers() {
        controller.hooks.retain(|hook| *hook == Hook::Finalize || host.webhooks.is_some());
        needed.extend(rights::needed(&controller, &registration.namespaces, registration.install_crd));
    }
    let mut also = String::new();
    if let Some(before) = before {
        for earlier in before.manifest.controllers().iter().filter(|earlier| earlier.uses_finalizer()) {
            if !manifest.controller_of(&earlier.parent).is_some_and(|controller| controller.uses_finalizer()) {
                needed.extend(rights::to_release(earlier, &registration.namespaces));
                also = format!(" --also {}", before.settings().image());
            }
        }
    }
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

/// Tells whether the plugin has an admission webhook.
async fn register_admission(host: &Host, api: &Api, program: &Program) -> Result<bool, Problem> {
    let manifest = program.manifest();
    let webhooks = match &host.webhooks {
        Some(webhooks) if manifest.has(Hook::Admit) => webhooks,
        _ => return Ok(false),
    };
    let client_config = webhooks.client_config(Hook::Admit, &manifest.name);
    let registered = admission::register(api, manifest, &program.registration, &host.namespace, client_config).await;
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
