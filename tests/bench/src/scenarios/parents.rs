//! The race. Each contestant starts on fresh servers with the same saved cluster, whose CronTabs nobody has seen.

use std::{
    path::PathBuf,
    thread::sleep,
    time::{Duration, Instant},
};

use pintle_harness::pintle_command;
use serde_json::{Value, json};

use super::{CRON_JOBS, CRON_TABS, GROUP, REST, cron_tab, edits, parent_name, seconds};
use crate::{
    Options, component,
    contestant::{
        Contestant::{self, Bare, ControllerRuntime, Kopf, Native, Pintle},
        Running,
    },
    feed::Feed,
    requests::Requests,
    results::{
        Results, Row,
        Target::{AtMost, Times},
        grouped, percentile,
    },
    stage::{Bench, Stage, wait_until},
};

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let installation = component::installation(&component::push(bench, &component::built("crontab")));
    let [few, many] =
        [options.few, options.many].map(|count| (count > 0).then(|| prepare(bench, &installation, count)));
    for round in 0..options.rounds {
        let mut paces = Vec::new();
        if let Some(saved) = &few {
            for who in options.order(round) {
                let trial = Trial::settle(bench, bench.restore(saved), who, options.few, results);
                paces.push((who, trial.pace));
                trial.go_on_with_few(round, results);
            }
        }
        let Some(saved) = &many else { continue };
        // Kopf would take a quarter of the run's time.
        for who in options.order(round).into_iter().filter(|&who| who != Kopf) {
            let trial = Trial::settle(bench, bench.restore(saved), who, options.many, results);
            if let Some((_, pace)) = paces.iter().find(|(other, _)| *other == who) {
                let title = format!("time for each parent, {} over {}", grouped(options.many), grouped(options.few));
                results.row(&title, "×").target(AtMost(1.15)).add(who, trial.pace / pace);
            }
            trial.go_on_with_many(results);
        }
    }
}

/// The host installs the CRD that all contestants use, and compiles the plugin.
fn prepare(bench: &Bench, installation: &[Value], parents: usize) -> PathBuf {
    let stage = bench.empty_stage();
    stage.create_all(installation);
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(1, |_| true);
    drop(host);
    stage.create_all(&(0..parents).map(|index| cron_tab(GROUP, &parent_name(index))).collect::<Vec<_>>());
    stage.save(bench.folder(&format!("parents-{parents}")))
}

/// A contestant that has settled its parents.
struct Trial<'a> {
    bench: &'a Bench,
    who: Contestant,
    parents: usize,
    /// Seconds for each parent.
    pace: f64,
    running: Running,
    feed: Feed,
    stage: Stage,
}

impl<'a> Trial<'a> {
    fn settle(bench: &'a Bench, stage: Stage, who: Contestant, parents: usize, results: &mut Results) -> Self {
        let feed = Feed::open(&stage, CRON_TABS);
        stage.server().wait_calm();
        let (began, server) = (Instant::now(), stage.server().cpu());
        let running = who.start(bench, &stage);
        let time = seconds(began, feed.until(parents, |event| edits::is_settled(&event.object)));
        running.wait_quiet();

        let page = stage.get(&format!("{CRON_JOBS}?limit=1"));
        assert_eq!(page["metadata"]["remainingItemCount"].as_u64().unwrap_or(0) + 1, parents as u64, "CronJobs");
        let count = grouped(parents);
        results.row(&format!("settle {count} parents"), "s").target(Times(1.1, Bare)).charted().add(who, time);
        let cpu = running.cpu().as_secs_f64();
        let of_native = if parents < 10_000 { 1.0 } else { 0.85 };
        let row = results.row(&format!("CPU for {count} parents"), "s").charted();
        row.target(Times(of_native, Native)).target(Times(0.6, ControllerRuntime)).add(who, cpu);
        let server = (stage.server().cpu() - server).as_secs_f64();
        results.row(&format!("API server's CPU for {count} parents"), "s").add(who, server);
        Self { bench, who, parents, pace: time / parents as f64, running, feed, stage }
    }

    fn go_on_with_few(self, round: usize, results: &mut Results) {
        let Self { bench, who, parents, running, feed, stage, .. } = self;
        let writes = || Requests::so_far(&stage).writes();
        let settled = writes();
        results.row("writes for a new parent", "").target(AtMost(2.0)).add(who, settled / parents as f64);
        if who == Bare {
            return;
        }
        sleep(REST);
        results.row("writes at rest", "").target(AtMost(0.0)).add(who, writes() - settled);
        record_times(results, "edit to status", who, &edits::at_rest(&stage, &feed, parents)).charted();

        running.wait_quiet();
        drop(running);
        let before = writes();
        let running = who.start(bench, &stage);
        if who == Pintle {
            wait_until("every parent has had a pass", || running.metric("pintle_reconciles_total") >= parents as f64);
        }
        running.wait_quiet();
        let title = format!("writes and dry runs after a restart, {} parents", grouped(parents));
        results.row(&title, "").target(AtMost(0.0)).add(who, writes() - before);
        if who == Pintle {
            let title = format!("`pintle diff`, {} parents that all change", grouped(parents));
            results.row(&title, "s").target(AtMost(10.0)).add(who, diff(bench, &stage, parents, round));
        }
    }

    fn go_on_with_many(self, results: &mut Results) {
        let Self { who, parents, mut running, feed, stage, .. } = self;
        if who == Bare {
            return;
        }
        let title = format!("peak memory, {} parents", grouped(parents));
        results.row(&title, "MiB").target(Times(0.55, Native)).charted().add(who, running.peak());
        // It cannot be told to queue every parent again.
        if who == ControllerRuntime {
            return;
        }
        let times = edits::behind_backlog(&stage, &feed, parents, who, &mut running);
        record_times(results, &format!("edit to status behind {} resyncs", grouped(parents)), who, &times);
        drop(feed);
        force_relist(&stage);
        let title = format!("{title}, through a relist");
        results.row(&title, "MiB").target(Times(0.7, Native)).add(who, running.peak());
    }
}

/// Returns the median's row.
fn record_times<'a>(results: &'a mut Results, title: &str, who: Contestant, times: &[f64]) -> &'a mut Row {
    for (name, percent) in [("median", 50), ("p99", 99)] {
        let row = results.row(&format!("{title}, {name}"), "ms");
        row.target(Times(1.1, Native)).add(who, percentile(times, percent));
    }
    results.row(&format!("{title}, median"), "ms")
}

/// A restarted API server knows no version from before the last write, so no watch can resume.
fn force_relist(stage: &Stage) {
    stage.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "later"}}));
    stage.plane.restart_api_server().expect("the API server restarts");
    wait_until("both kinds have been listed again", || {
        sleep(Duration::from_millis(500));
        let requests = Requests::so_far(stage);
        requests.listed_and_watches("crontabs") && requests.listed_and_watches("cronjobs")
    });
}

/// The candidate names the container differently, and has to be compiled.
fn diff(bench: &Bench, stage: &Stage, parents: usize, round: usize) -> f64 {
    let candidate = component::variant(bench, "candidate", &[("main", &format!("d{round:03}"))]);
    let mut command = pintle_command();
    command.args(["diff", "-o", "json", "crontab"]).arg(candidate).env("KUBECONFIG", &stage.kubeconfig);
    let began = Instant::now();
    let report = pintle_harness::run(&mut command).exits(1).stdout;
    let time = began.elapsed().as_secs_f64();
    let report: Value = serde_json::from_str(&report).expect("the report is JSON");
    assert_eq!(report["summary"]["updates"], parents, "{}", report["summary"]);
    time
}
