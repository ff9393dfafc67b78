//! Uninstalls a release whose chart has delete hooks: the hooks before, the chart's objects, and the hooks after.

use helm_chart::HookEvent;
use pintle_sdk::prelude::*;

use crate::{
    hooks::{self, Run},
    inherit,
    objects::{Key, annotation},
    reconcile::{remembered, store_keys},
    release::{self, Parent, Release},
    state::{Phase, Stored},
};

pub fn finalize(parent: &Parent, cx: &Context) -> Result<Progress> {
    let release = Release::new(parent, cx)?;
    let stored = Stored::read(&release)?;
    let mut state = stored.state.clone();
    let was_installed = state.progress.is_upgrade || state.progress.phase > Phase::PreHooks;
    // With `--cascade=orphan` the release is to go on running.
    let is_orphaned = parent.metadata.annotations.contains_key("pintle.dev/orphan");
    if !was_installed || !state.progress.has_delete_hooks || is_orphaned {
        return Ok(Progress::Done);
    }
    let entropy = || release::entropy(cx);
    let mut memory = remembered(&state, &entropy, cx);
    let mut rendered = match release.render(&release.values, &state.progress, &mut memory) {
        Err(_) if memory.is_exhausted => return Ok(Progress::Pending(store_keys(&release, &stored, memory))),
        rendered => rendered?,
    };
    inherit::apply_pins(&mut rendered, &mut state.pins, &memory);
    state.memory = memory.values;

    let (live, progress) = (&release.live, &mut state.progress);
    let [pre, post] =
        [HookEvent::PreDelete, HookEvent::PostDelete].map(|event| Run::new(&rendered, event, progress.revision, live));
    let state_key = crate::state::key(&release);
    let is_uninstalled = |key: &Key, child: &Observed| {
        let is_retained = annotation(child, "pintle.dev/removal").is_some_and(|removal| removal == "retain");
        // A Namespace may hold the hooks that are still to come, and many a chart fails to render without its Secrets.
        let goes_last = key.is("", "Namespace") || key.is("", "Secret");
        !goes_last && !is_retained && hooks::revision_of(child).is_none()
    };
    progress.phase = progress.phase.max(Phase::PreDeleteHooks);
    if progress.phase == Phase::PreDeleteHooks && pre.has_succeeded() {
        progress.phase = Phase::Deleting;
    }
    if progress.phase == Phase::Deleting && !live.iter().any(|(key, child)| is_uninstalled(key, child)) {
        progress.phase = Phase::PostDeleteHooks;
    }
    let phase = progress.phase;
    if phase > Phase::PreDeleteHooks && post.has_succeeded() {
        return Ok(Progress::Done);
    }

    let secret = stored.child(&release, &state);
    let run = if phase == Phase::PreDeleteHooks { &pre } else { &post };
    let blocked: Vec<_> = run.hooks.iter().filter(|hook| run.is_blocked(hook)).map(|hook| &hook.object.key).collect();
    let is_running = phase != Phase::Deleting && blocked.is_empty();
    let mut reply = Desired::new().status(&release.status(&state.progress));
    if is_running {
        reply = reply.children(run.children(vec![secret.id()], |_| true));
    }
    let is_stored = stored.state.progress.phase == phase;
    for (key, child) in live.iter().filter(|(key, _)| **key != state_key && !(is_running && run.has(key))) {
        let goes = if phase == Phase::Deleting { is_uninstalled(key, child) } else { blocked.contains(&key) };
        reply = if goes && is_stored { reply.remove(child.id()) } else { reply.keep(child.id()) };
    }
    let condition = match run.condition() {
        Some(condition) if phase != Phase::Deleting => condition,
        _ => Condition::not_ready("Deleting", "the release's objects are being deleted"),
    };
    Ok(Progress::Pending(reply.child(secret).condition(condition)))
}
