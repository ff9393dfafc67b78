//! Installs and upgrades a release: the hooks before, the chart's objects, and the hooks after.
//!
//! A reply holds all that is still to come, in order, so that a preview shows all of it.

use helm_chart::HookEvent;
use pintle_sdk::prelude::*;

use crate::{
    children::{self, Children},
    hooks::{self, Run},
    inherit,
    memory::Memory,
    objects::{Key, Object, Rendered, annotation},
    release::{self, Parent, Release},
    state::{self, Phase, Progress, State, Stored},
};

pub fn reconcile(parent: &Parent, cx: &Context) -> Result<Desired> {
    let release = Release::new(parent, cx)?;
    let stored = Stored::read(&release)?;
    let mut state = stored.state.clone();
    let entropy = || release::entropy(cx);
    let mut memory = remembered(&state, &entropy, cx);
    match render(&release, &mut state, &mut memory, cx) {
        Ok(rendered) => deploy(&release, &rendered, &stored, state, cx),
        Err(_) if memory.is_exhausted => Ok(store_keys(&release, &stored, memory)),
        Err(error) => Err(error),
    }
}

pub fn remembered<'a>(state: &State, entropy: &'a dyn Fn() -> go_template::Entropy, cx: &Context) -> Memory<'a> {
    let mut memory = Memory::new(state.memory.clone(), entropy);
    memory.fresh.clone_from(&state.progress.unused_yet);
    if cx.dry_run() {
        memory.make_all_keys_at_once();
    }
    memory
}

/// Changes nothing but the memory. That write brings another call, which goes on.
pub fn store_keys(release: &Release, stored: &Stored, memory: Memory) -> Desired {
    let mut state = State { memory: memory.values, ..stored.state.clone() };
    state.progress.unused_yet = memory.fresh;
    let others = release.live.iter().filter(|(key, _)| **key != state::key(release));
    let reply = Desired::new().child(stored.child(release, &state));
    let reply = others.fold(reply, |reply, (_, child)| reply.keep(child.id()));
    // After the loss of the state, only the status says that the release has been installed.
    let mut status = release.status(&state.progress);
    if state.progress.revision == 0 && release.parent.status["revision"].is_u64() {
        for field in ["revision", "phase"] {
            status[field] = release.parent.status[field].clone();
        }
    }
    reply.status(&status).condition(Condition::not_ready("MakingKeys", "the chart asks for more keys"))
}

/// Renders the revision that the parent now asks for, and brings `state` up to it.
fn render(release: &Release, state: &mut State, memory: &mut Memory, cx: &Context) -> Result<Rendered> {
    if state.progress.revision == 0 {
        inherit::take_over(release, state, memory, cx)?;
    }
    let inputs = release.inputs(&release.values);
    let is_new_revision = state.progress.inputs != inputs;
    if is_new_revision {
        let before = &state.progress;
        // An install that never finished is tried again as an install.
        let is_upgrade = before.is_upgrade || before.phase >= Phase::Deployed;
        state.progress = Progress { revision: before.revision + 1, inputs, is_upgrade, ..Progress::default() };
    }
    let mut rendered = release.render(&release.values, &state.progress, memory)?;
    if (is_new_revision || !memory.fresh.is_empty()) && inherit::from_children(release, &rendered, memory)? {
        rendered = release.render(&release.values, &state.progress, memory)?;
    }
    inherit::apply_pins(&mut rendered, &mut state.pins, memory);

    state.memory.clone_from(&memory.values);
    state.make_room(|key| memory.used.contains(key));
    state.notes.clone_from(&rendered.notes);
    state.progress.not_found = release.cluster.not_found.take();
    state.progress.unused_yet.clear();
    Ok(rendered)
}

fn deploy(release: &Release, rendered: &Rendered, stored: &Stored, mut state: State, cx: &Context) -> Result<Desired> {
    check_delete_hooks(release, rendered)?;
    let (live, progress) = (&release.live, &mut state.progress);
    let events = match progress.is_upgrade {
        true => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
        false => [HookEvent::PreInstall, HookEvent::PostInstall],
    };
    let [pre, post] = events.map(|event| Run::new(rendered, event, progress.revision, live));
    let has_hooks = |event| rendered.hooks_of(event).next().is_some();
    progress.has_delete_hooks = has_hooks(HookEvent::PreDelete) || has_hooks(HookEvent::PostDelete);
    let children = Children {
        objects: due_objects(release, rendered, progress),
        are_awaited: has_hooks(HookEvent::PostInstall) || has_hooks(HookEvent::PostUpgrade),
        outlast_hooks: progress.has_delete_hooks,
        revision: progress.revision,
        rendered,
    };
    if progress.phase == Phase::PreHooks && pre.has_succeeded() {
        progress.phase = Phase::Applying;
    }
    let are_written = progress.phase >= Phase::Applying && children.are_written(live);
    if progress.phase == Phase::Applying && are_written && post.has_succeeded() {
        progress.phase = Phase::Deployed;
    }
    let phase = progress.phase;

    // A Job that is in the way is deleted first, and meanwhile the state counts as not ready, which holds all else up.
    let current = [(Phase::PreHooks, &pre), (Phase::Applying, &post)].into_iter().find(|(at, _)| *at == phase);
    let is_blocked = current.is_some_and(|(_, run)| run.hooks.iter().any(|hook| run.is_blocked(hook)));
    let mut secret = stored.child(release, &state);
    if is_blocked && phase == Phase::PreHooks {
        secret = secret.ready_when("false");
    }
    let mut after = vec![secret.id()];
    let mut returned = vec![secret];
    if phase == Phase::PreHooks {
        returned.extend(pre.children(after.clone(), |hook| !pre.is_blocked(hook)));
        after.extend(returned[1..].last().map(Child::id));
    }
    returned.extend(children.all(&after));
    if phase < Phase::Deployed && !(is_blocked && phase == Phase::Applying) {
        if !are_written {
            after.extend(children.objects.iter().map(|object| object.id()));
        }
        let is_next = |key: &Key| phase == Phase::Applying || !pre.has(key);
        // Before their turn they are returned only to be seen, and so only up to one that cannot be.
        let count = post.hooks.iter().take_while(|hook| is_next(&hook.object.key) && !post.is_blocked(hook)).count();
        let shown = &post.hooks[..count];
        returned.extend(post.children(after, |hook| shown.iter().any(|it| it.object.key == hook.object.key)));
    }

    let mut reply = settle_the_rest(release, rendered, [&pre, &post], &returned, stored, &state.progress, cx);
    // A child that is not written yet is the better reason, and the host names it.
    if let Some(condition) =
        current.filter(|_| phase == Phase::PreHooks || are_written).and_then(|(_, run)| run.condition())
    {
        reply = reply.condition(condition);
    }
    Ok(reply.children(returned).status(&release.status(&state.progress)))
}

/// The chart's objects, but for the Jobs that have run in this revision and were deleted by their own time to live.
fn due_objects<'a>(release: &Release, rendered: &'a Rendered, progress: &mut Progress) -> Vec<&'a Object> {
    let mut due = Vec::new();
    for object in &rendered.objects {
        let job = release.live.get(&object.key).filter(|_| object.expires());
        if job.and_then(|job| annotation(job, children::REVISION)) == Some(progress.revision.to_string()) {
            progress.started_jobs.insert(object.key.to_string());
        }
        if !object.expires() || job.is_some() || !progress.started_jobs.contains(&object.key.to_string()) {
            due.push(object);
        }
    }
    due
}

/// Decides on the children that are not returned: hooks that have had their turn, and objects that the chart has
/// dropped and that the host would not prune.
///
/// Nothing is deleted until the progress that allows it is stored, or a crash could have a hook run twice.
fn settle_the_rest(
    release: &Release,
    rendered: &Rendered,
    [pre, post]: [&Run; 2],
    returned: &[Child],
    stored: &Stored,
    progress: &Progress,
    cx: &Context,
) -> Desired {
    let returned: Vec<Key> = returned.iter().map(|child| Key::of(&child.id())).collect();
    let before = &stored.state.progress;
    let is_stored = (before.revision, before.phase) == (progress.revision, progress.phase);
    let mut reply = Desired::new();
    for (key, child) in release.live.iter().filter(|(key, _)| !returned.contains(key)) {
        let hook = rendered.hooks.iter().find(|hook| hook.object.key == *key);
        let Some(revision) = hooks::revision_of(child).or(hook.map(|_| 0)) else {
            let is_dropped = annotation(child, "pintle.dev/removal").is_some_and(|it| it == "after-finalize");
            // As with pruning, it goes once all else is written, and a preview shows that at once.
            if is_dropped && !key.holds_data() && (cx.dry_run() || (is_stored && progress.phase == Phase::Deployed)) {
                reply = reply.remove(child.id());
            }
            continue;
        };
        let is_awaited = progress.phase < Phase::Deployed && post.has(key);
        let is_in_the_way = hooks::runs_to_an_end(key)
            && (revision != progress.revision
                || (progress.phase == Phase::Applying && is_awaited && !post.made(child)));
        let is_spent = hook.is_some_and(|hook| hook.is_temporary && !hook.object.key.is_foundation())
            && !is_awaited
            && ((pre.made(child) && progress.phase > Phase::PreHooks) || post.made(child));
        reply = match is_stored && (is_in_the_way || is_spent) {
            true => reply.remove(child.id()),
            false => reply.keep(child.id()),
        };
    }
    reply
}

/// `pintle build` gives the plugin `finalize` only if the chart's own files have a delete hook.
fn check_delete_hooks(release: &Release, rendered: &Rendered) -> Result<()> {
    let mut hooks = rendered.hooks_of(HookEvent::PreDelete).chain(rendered.hooks_of(HookEvent::PostDelete));
    match hooks.next().filter(|_| !release.settings.finalizes) {
        Some(hook) => Err(Error::invalid(
            "UndeclaredHook",
            format_args!("{} is a delete hook, and the plugin was built of a chart with none", hook.object.key),
        )),
        None => Ok(()),
    }
}
