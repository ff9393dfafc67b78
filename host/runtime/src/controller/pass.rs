//! Runs the engine's pass on the live cluster, and then logs, counts and records what it did.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use pintle_cluster::{
    Api, ApiError, events,
    live::LiveCluster,
    pluginstatus,
    reads::{Interests, ReadMode},
};
use pintle_engine::{
    Reply,
    pass::{self, CallReport, Options, ParentState, Pass, Report},
    patch::PatchAction,
    recording::RecordedCall,
};
use pintle_model::{
    call::{Event, EventType, Fault},
    id::Name,
    manifest::{Manifest, Role},
    object::Object,
    status::{READY, Verdict},
    text,
};
use tracing::Instrument;

use super::{Assignment, MAX_BACKOFF, Next, Shared, allowance::Allowance};
use crate::{backoff, imports::LiveImports, program::Program, recording, telemetry::log_for_plugin};

/// How many status fields that the CRD cannot hold are named on the PluginStatus.
const MAX_UNFIT_FIELDS: usize = 20;
/// From this many children on, a pass that changes nothing is followed by a pause.
const VERY_MANY_CHILDREN: usize = 500;
const PAUSE_PER_CHILD: Duration = Duration::from_micros(100);
const MAX_PAUSE: Duration = Duration::from_millis(500);

/// What the queue keeps for a parent between its passes.
#[derive(Default)]
pub struct Memory {
    state: ParentState,
    allowance: Allowance,
    /// What the last call read. A change to any of it wakes the parent.
    interests: Option<Arc<Interests>>,
    /// Whether the last pass was shown something outdated.
    was_outdated: bool,
    /// When the requeue that the last pass asked for falls due.
    requeue_at: Option<Instant>,
    /// How many times in a row the parent itself could not be read.
    read_failures: u32,
}

/// Returns when to come back, and the parent's resource version if all that led up to it has been seen.
pub(super) async fn run(shared: &Shared, name: &Name, memory: &mut Memory) -> (Next, Option<u64>) {
    let assignment = shared.assignment();
    let manifest = assignment.program.manifest();
    let kind = &manifest.parent.kind;
    let span =
        tracing::info_span!(parent: None, "pass", plugin = manifest.name, object = %format_args!("{kind} {name}"));
    let logged = async {
        let ended = run_if_due(shared, &assignment, name, memory).await;
        tracing::debug!("pass finished");
        ended
    };
    logged.instrument(span).await
}

async fn run_if_due(shared: &Shared, assignment: &Assignment, name: &Name, memory: &mut Memory) -> (Next, Option<u64>) {
    if assignment.program.registration.paused || !shared.fence.is_open() {
        return (Next::Never, None);
    }
    let parent = match find(shared, assignment.program.manifest(), name).await {
        Ok(parent) => parent,
        Err(error) => {
            tracing::warn!(%error, "cannot read the parent");
            memory.read_failures += 1;
            return (Next::After(backoff::after(memory.read_failures, MAX_BACKOFF)), None);
        }
    };
    memory.read_failures = 0;
    shared.recorder.tidy(name, parent.as_deref()).await;
    let Some(parent) = parent else { return (Next::Forget, None) };
    if assignment.withheld.as_ref().is_some_and(|cohort| cohort.contains(&parent)) {
        shared.last_passes.lock().record(name, None);
        return (Next::Never, None);
    }
    let Some(metered) = memory.allowance.begin_pass(shared, &parent) else { return (Next::Never, None) };

    let candidate = assignment.candidate_for(&parent);
    let program = candidate.map_or(&assignment.program, |candidate| &candidate.program);
    let report = run_engine(shared, &metered.api, assignment, program, parent, memory).await;
    publish(shared, &metered.api, program, &report).await;
    if let Some(candidate) = candidate
        && report.next != pass::Next::AtOnce
    {
        let ready = report.parent.outline().condition(READY).filter(|_| program.manifest().role == Role::Owner);
        let is_ready = !memory.state.is_failing() && ready.is_none_or(|ready| ready == "True");
        candidate.readiness.lock().insert(report.parent.uid().into(), is_ready);
    }
    let next = schedule(&report);
    memory.allowance.end_pass(shared, &metered, &report, next);
    match next {
        Next::Forget => (Next::Forget, None),
        next => (next, report.parent.version().parse().ok()),
    }
}

/// The parent from the cache or, if it has left the label selector, from the server.
async fn find(shared: &Shared, manifest: &Manifest, name: &Name) -> Result<Option<Arc<Object>>, ApiError> {
    if let Some(parent) = shared.parents.get(name) {
        return Ok(Some(parent));
    }
    let is_out_of_bounds = shared.scope.excludes(&manifest.parent, name.namespace(), name.name()).is_some();
    if is_out_of_bounds || !shared.tracks_departures(manifest) {
        return Ok(None);
    }
    // To a watch, an object that leaves its label selector looks deleted. One that matches will be delivered.
    let live = shared.api.get(shared.parents.kind(), name).await?;
    Ok(live.filter(|live| !shared.selection.labels.matches(&live.meta().labels)))
}

async fn run_engine(
    shared: &Shared,
    api: &Api,
    assignment: &Assignment,
    program: &Arc<Program>,
    parent: Arc<Object>,
    memory: &mut Memory,
) -> Report {
    let deselected = !shared.selection.includes(&parent);
    // A plugin that waits out a grace period counts on a second look, which a stalled watch would not give it.
    let is_requeue = memory.requeue_at.is_some_and(|due| Instant::now() >= due);
    // Letting a parent go cannot be undone. And a deletion must not wait for an answer that keeps changing to stand still.
    let is_live = is_requeue || deselected || parent.is_terminating() || memory.was_outdated;
    let mode = if is_live { ReadMode::Live } else { ReadMode::Cached };
    let interests = Some(Arc::new(shared.reads.interests(parent.name().clone(), mode)));
    let imports = LiveImports {
        api: api.clone(),
        program: program.clone(),
        scope: shared.scope.clone(),
        parent: parent.name().clone(),
        interests: interests.clone(),
        dry_run: false,
    };
    let readiness = shared.readiness.get_or_init(Default::default);
    let pass = Pass {
        cluster: &LiveCluster {
            api,
            parents: &shared.parents,
            children: &shared.children,
            readiness,
            interests: interests.as_deref(),
        },
        call: imports.into_call(),
        // A grant may come or go while the watches stay.
        scope: &shared.host.scope(&program.registration),
        schema: assignment.schema.as_ref(),
        options: Options {
            deselected,
            retiring: assignment.finalize_only,
            seen_orphaning: parent.is_terminating() && shared.orphaning.lock().contains(parent.uid()),
            revision: shared.revision.load(Ordering::Relaxed),
            keep_answers: recording::is_wanted(&parent),
            skip_settled: true,
            ..Options::default()
        },
    };
    let report = pass.run(&*program.plugin, parent, &mut memory.state).await;
    memory.was_outdated = report.outdated.is_some();
    memory.requeue_at = match report.next {
        pass::Next::After(delay) | pass::Next::Backoff { at_most: Some(delay), .. } => {
            Instant::now().checked_add(delay)
        }
        _ => None,
    };
    if report.call.is_some() {
        memory.interests = interests.filter(|interests| !interests.is_empty());
    }
    report
}

async fn publish(shared: &Shared, api: &Api, program: &Program, report: &Report) {
    if let Some(call) = &report.call {
        publish_call(shared, program, &report.parent, call).await;
    }
    if report.executed.is_some() {
        shared.metrics.plugin.apply_seconds.observe(report.execution_time.as_secs_f64());
    }
    let patched: Vec<_> = report.patches.iter().filter(|patch| patch.outcome.is_write()).collect();
    for (child, outcome) in &report.changes {
        if patched.iter().all(|patch| patch.target.id() != *child) {
            tracing::info!(%child, %outcome, "child changed");
        }
    }
    for patch in patched {
        match patch.action {
            PatchAction::Apply => tracing::info!(to = %patch.target, "patch applied"),
            PatchAction::Release => tracing::info!(from = %patch.target, "patch released"),
        }
    }
    match &report.outdated {
        Some(cause) => tracing::debug!(cause, "view outdated"),
        None => shared.last_passes.lock().record(report.parent.name(), report.problem()),
    }
    match &report.verdict {
        Some(Verdict::Succeeded { .. }) => shared.metrics.count_pass("succeeded"),
        Some(Verdict::Failed(_)) => shared.metrics.count_pass("failed"),
        Some(Verdict::Stalled(_)) => shared.metrics.count_pass("stalled"),
        Some(Verdict::Paused) | None => {}
    }
    if let Some(problem) = report.problem() {
        let reason = text::reason(&problem.reason);
        tracing::warn!(%reason, cause = text::one_line(&problem.message, 4096), "pass failed");
    }
    if !report.unfit_status.is_empty() {
        let mut known = shared.unfit_status.lock();
        let room = MAX_UNFIT_FIELDS.saturating_sub(known.len());
        known.extend(report.unfit_status.iter().take(room).cloned());
    }
    let plugin = &program.manifest().name;
    for event in &report.events {
        events::record(api, &report.parent, plugin, event).await;
    }
    if let Some(message) = &report.finalize_skipped {
        Box::pin(warn_on_plugin_status(shared, plugin, "FinalizeSkipped", message)).await;
    }
}

async fn publish_call(shared: &Shared, program: &Program, parent: &Object, call: &CallReport) {
    let metrics = &shared.metrics;
    metrics.plugin.call_seconds.observe(call.time.as_secs_f64());
    if matches!(call.reply, Reply::Fault(Fault::Trap(_) | Fault::Limit { .. })) {
        metrics.plugin.traps.inc();
    }
    // A failed call may not have come as far as its gauges, so the last good values stand.
    if matches!(call.reply, Reply::Desired(_) | Reply::Done) || !call.effects.gauges.is_empty() {
        metrics.set_gauges(parent.name(), call.effects.gauges.clone());
    }
    for (level, line) in &call.effects.logs {
        log_for_plugin(*level, line);
    }
    if call.has_all_answers {
        let Program { registration, artifact, .. } = program;
        let recorded =
            RecordedCall::new(program.manifest(), &registration.image, &artifact.digest, registration.limits, call);
        // The future is boxed, so that the many passes that record nothing do not carry room for it.
        Box::pin(shared.recorder.keep(parent, recorded)).await;
    }
}

async fn warn_on_plugin_status(shared: &Shared, plugin: &str, reason: &str, message: &str) {
    tracing::warn!("{message}");
    let api = shared.host.api.fenced(shared.fence.clone());
    if let Ok(Some(status)) = api.get(&pluginstatus::kind(), &shared.registration).await {
        let event = Event { r#type: EventType::Warning, reason: reason.into(), message: message.into() };
        events::record(&api, &status, plugin, &event).await;
    }
}

fn schedule(report: &Report) -> Next {
    let delay = match report.next {
        pass::Next::Forget => return Next::Forget,
        pass::Next::AtOnce if report.cooldown.is_none() => return Next::AtOnce,
        pass::Next::AtOnce => Some(Default::default()),
        pass::Next::Never => None,
        pass::Next::After(delay) => Some(delay),
        pass::Next::Backoff { failures, at_most } => {
            let backoff = backoff::after(failures, MAX_BACKOFF);
            Some(at_most.map_or(backoff, |at_most| at_most.min(backoff)))
        }
    };
    match report.cooldown {
        Some(pause) => {
            tracing::warn!(
                "the passes keep writing or recording Events although the parent is the same, so they are slowed"
            );
            Next::Throttled { pause, then: delay }
        }
        None => match pause_after(report) {
            Some(pause) => Next::Throttled { pause, then: delay },
            None => delay.map_or(Next::Never, Next::After),
        },
    }
}

/// Each pass goes through all of a parent's children, and any of them can bring one. So the cost of their changes would
/// grow with the square of their number, unless those that come close together share a pass.
fn pause_after(report: &Report) -> Option<Duration> {
    let children = report.call.as_ref()?.children.len();
    let is_idle_and_large = report.changes.is_empty() && children >= VERY_MANY_CHILDREN;
    is_idle_and_large.then(|| PAUSE_PER_CHILD.saturating_mul(children as u32).min(MAX_PAUSE))
}
