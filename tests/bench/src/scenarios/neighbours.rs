//! A CronTab's edit and its admission, alone and beside plugins that take all they can.

use std::{
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use pintle_harness::{Response, fixture, free_port};
use serde_json::{Value, json};

use super::{CRON_TABS, GROUP, REST, cron_tab, edits::is_settled, milliseconds, parent_name};
use crate::{
    Options, component,
    contestant::{Contestant::Pintle, Running},
    feed::Feed,
    results::{Results, Target::AtMost, percentile},
    stage::{Bench, Stage, wait_until},
};

const BUDGET_MIB: u32 = 1024;
/// Twice the default concurrency, so that each neighbour always has work.
const PARENTS: usize = 32;
/// Edits go round this many CronTabs, so that none is changed often enough to be throttled.
const TABS: usize = 50;
const PAUSE: Duration = Duration::from_millis(20);

/// The specs that each neighbour's parents have in turn. A failing parent backs off, so most of them do not fail.
fn neighbours() -> [Vec<Value>; 5] {
    let hoard = |hold_ms| json!({"mode": "leak", "count": 120, "holdMs": hold_ms, "requeueMs": 0});
    let bulk = json!({"mode": "bulk", "requeueMs": 0});
    [
        vec![json!({"mode": "leak"}), hoard(0)],
        vec![json!({"mode": "leak"}), hoard(5000)],
        vec![json!({"mode": "spin"})],
        vec![json!({"mode": "chatter", "requeueMs": 0}), json!({"mode": "log", "text": "again"})],
        vec![bulk.clone(), bulk, json!({"mode": "dense"})],
    ]
}

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    for round in 0..options.rounds {
        let stage = bench.empty_stage();
        let (address, budget) =
            (format!("127.0.0.1:{}", free_port().expect("a port is free")), format!("{BUDGET_MIB}Mi"));
        let url = format!("https://{address}");
        let flags = ["--memory-budget", &budget, "--webhook-addr", &address, "--webhook-url", &url];
        let host = Pintle.start_with(bench, &stage, &flags);
        let window = Duration::from_secs(options.seconds);
        let (alone, beside) = measure(bench, &stage, &host, window);
        let peak = peak_during_a_compile(bench, &stage, &host, round).max(host.peak());

        let title = format!("peak memory beside five bad neighbours, with a budget of {BUDGET_MIB} MiB");
        results.row(&title, "MiB").target(AtMost(BUDGET_MIB.into())).add(Pintle, peak);
        report(results, "edit to status", &alone.edits, &beside.edits);
        report(results, "admission", &alone.admissions, &beside.admissions);
    }
}

fn report(results: &mut Results, what: &str, alone: &[f64], beside: &[f64]) {
    for (figure, percent) in [("median", 50), ("p99", 99)] {
        let (alone, beside) = (percentile(alone, percent), percentile(beside, percent));
        results.row(&format!("{what} alone, {figure}"), "ms").add(Pintle, alone);
        results.row(&format!("{what} beside them, {figure}"), "ms").add(Pintle, beside);
        let ratio = results.row(&format!("{what} beside them over alone, {figure}"), "×");
        if percent == 50 {
            ratio.target(AtMost(3.0));
        }
        ratio.add(Pintle, beside / alone);
    }
}

/// In milliseconds.
#[derive(Default)]
struct Times {
    edits: Vec<f64>,
    admissions: Vec<f64>,
}

fn measure(bench: &Bench, stage: &Stage, host: &Running, window: Duration) -> (Times, Times) {
    install(stage, &component::variant(bench, "crontab", &[]));
    for index in 0..neighbours().len() {
        install(stage, &rogue(bench, &format!("r{index}")));
    }
    stage.wait_plugins(1 + neighbours().len(), |_| true);
    let feed = Feed::open(stage, CRON_TABS);
    stage.create_all(&Vec::from_iter((0..TABS).map(|index| cron_tab(GROUP, &parent_name(index)))));
    feed.until(TABS, |event| is_settled(&event.object));
    wait_until("the hook refuses a bad schedule", || {
        dry_run(stage, "61 1 * * *").body["message"].as_str().is_some_and(|message| message.contains("webhook"))
    });
    sleep(REST);
    let alone = time_edits(stage, &feed, "alone", window);

    for (index, specs) in neighbours().iter().enumerate() {
        let parents = specs.iter().cycle().take(PARENTS).enumerate().map(|(number, spec)| {
            let metadata = json!({"name": format!("r{index}-{number}"), "namespace": "default"});
            json!({"apiVersion": "test.pintle.dev/v1", "kind": format!("Rogr{index}"), "metadata": metadata, "spec": spec})
        });
        stage.create_all(&parents.collect::<Vec<_>>());
    }
    sleep(REST);
    let beside = time_edits(stage, &feed, "beside", window);
    assert!(host.metric("pintle_memory_wait_seconds_total") > 0.0, "the neighbours never filled the budget");
    (alone, beside)
}

/// The kernel keeps the host's own peak, but the sum with its compiler must be sampled.
fn peak_during_a_compile(bench: &Bench, stage: &Stage, host: &Running, round: usize) -> f64 {
    // This copy is in no cache.
    install(stage, &rogue(bench, &format!("{:02}", round % 100)));
    let mut peak = 0.0_f64;
    wait_until("one more plugin is compiled and ready", || {
        peak = peak.max(host.resident_with_children());
        host.metric("pintle_registration_ready") as usize == 2 + neighbours().len()
    });
    peak
}

/// A copy of the fixture whose name and kind end in the two letters of `suffix`.
fn rogue(bench: &Bench, suffix: &str) -> PathBuf {
    let (name, kind) = (format!("rog{suffix}"), format!("Rog{suffix}"));
    component::variant_of(bench, Path::new(fixture("rogue").path()), &name, &[("rogue", &name), ("Rogue", &kind)])
}

fn install(stage: &Stage, file: &Path) {
    stage.create_all(&component::installation(&file.to_string_lossy()));
}

/// Takes turns at an edit, timed until its status, and a dry run of one, which goes no further than admission.
fn time_edits(stage: &Stage, feed: &Feed, tag: &str, window: Duration) -> Times {
    let (began, mut times) = (Instant::now(), Times::default());
    while began.elapsed() < window {
        let number = times.edits.len();
        let image = format!("busybox:{tag}-{number}");
        sleep(PAUSE);
        let sent = Instant::now();
        stage.patch(&format!("{CRON_TABS}/{}", parent_name(number % TABS)), json!({"spec": {"image": image}}));
        let answered = feed.until(1, |event| is_settled(&event.object) && event.object["spec"]["image"] == image);
        times.edits.push(milliseconds(sent, answered));

        sleep(PAUSE);
        let sent = Instant::now();
        dry_run(stage, "1 1 * * *").success().expect("the hook admits a good schedule");
        times.admissions.push(milliseconds(sent, Instant::now()));
    }
    times
}

fn dry_run(stage: &Stage, schedule: &str) -> Response {
    let path = format!("{CRON_TABS}/{}?dryRun=All", parent_name(0));
    stage.api().patch(&path, &json!({"spec": {"cronSpec": schedule}})).expect("the API server is up")
}
