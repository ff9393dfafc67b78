//! Where a plugin's finalizer may be, and which controller answers for it there.

use pintle_model::{
    id::Kind,
    manifest::Manifest,
    pluginstatus::{Build, FinalizerScope, FormerController, PluginStatus, Running},
    registration::Registration,
};

/// Where passes may add the plugin's finalizer under this status, and so will also remove it. There is one for a kind.
pub(crate) fn finalizer_scopes(status: &PluginStatus) -> Vec<FinalizerScope> {
    let Some(running) = status.running.as_ref().filter(|running| running.leaving_since.is_none()) else {
        return Vec::new();
    };
    let mut controllers = running.manifest.controllers();
    let candidate_finalizes = status.rollout.as_ref().is_some_and(|rollout| rollout.finalizes);
    controllers.retain(|controller| controller.uses_finalizer() || (candidate_finalizes && !controller.admit_only));
    let added = status.rollout.iter().flat_map(|rollout| &rollout.added_controllers);
    let finalizing = controllers.iter().chain(added.filter(|added| added.uses_finalizer()));
    finalizing.filter_map(|controller| scope_of(running, &controller.parent)).collect()
}

/// Where a registration serves parents of a kind, and as which account.
fn scope_of(running: &Running, parent: &Kind) -> Option<FinalizerScope> {
    // Only these keys are parsed, since `config` may be large and this is asked at many decisions.
    let mut data = running.registration.clone();
    data.retain(|key, _| ["image", "serviceAccount", "namespaces"].contains(&key.as_str()));
    let registration = Registration::parse(&data).ok()?;
    let namespaces = if parent.namespaced { registration.namespaces } else { Vec::new() };
    Some(FinalizerScope { resource: parent.resource(), service_account: registration.service_account, namespaces })
}

/// Any write that ends the plugin's duty to remove its finalizer somewhere also stores that as a pending release.
pub(crate) fn schedule_releases(stored: &PluginStatus, next: &mut PluginStatus) {
    let after = finalizer_scopes(next);
    let Some(running) = &mut next.running else { return };
    let known = known_controllers(stored);
    let controller_of =
        |scope: &FinalizerScope| known.iter().find(|it| it.manifest.parent.resource() == scope.resource);

    for mut before in finalizer_scopes(stored) {
        if after.iter().any(|after| after.covers(&before)) {
            continue;
        }
        // An earlier account is used only where the present one has no business, since it may be deleted soon.
        if let Some(present) = controller_of(&before).and_then(|it| scope_of(running, &it.manifest.parent))
            && present.covers(&before)
        {
            before.service_account = present.service_account;
        }
        if !running.pending_releases.contains(&before) {
            running.pending_releases.push(before);
        }
    }

    running.former_controllers.clear();
    for former in running.pending_releases.iter().filter_map(controller_of) {
        if !running.manifest.serves(&former.manifest.parent) && !running.former_controllers.contains(former) {
            running.former_controllers.push(former.clone());
        }
    }
}

/// Every controller that a status names, with its build. Those that run come first.
fn known_controllers(status: &PluginStatus) -> Vec<FormerController> {
    let Some(running) = &status.running else { return Vec::new() };
    let of = |manifest: Manifest, build: &Build| FormerController { manifest, build: build.clone() };
    let stable = Build { digest: status.digest.clone(), settings: running.settings() };
    let mut known: Vec<_> = running.manifest.controllers().into_iter().map(|manifest| of(manifest, &stable)).collect();
    if let Some(rollout) = &status.rollout {
        known.extend(rollout.added_controllers.iter().map(|added| of(added.clone(), &rollout.candidate())));
    }
    known.extend(running.former_controllers.iter().cloned());
    known
}
