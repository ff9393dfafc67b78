//! Many distinct plugins in one host, each with its own CRD, account and parents.

use std::{path::PathBuf, thread::sleep, time::Instant};

use serde_json::Value;

use super::{GROUP, REST, cron_tab, footprint};
use crate::{
    Options, component,
    contestant::Contestant::{Native, Pintle},
    results::{
        Results,
        Target::{AtMost, Times},
        grouped,
    },
    stage::{Bench, wait_until},
};

const PARENTS: usize = 10;
/// So many plugins are registered at a time, since each wait has its limit.
const BATCH: usize = 100;

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let mut first = None;
    for count in options.plugins.iter().copied().map(usize::from) {
        measure(bench, options, count, results);
        let Some(memory) = results.median(&memory_title(count), Pintle) else { continue };
        let (few, their_memory) = *first.get_or_insert((count, memory));
        if count > few {
            let row = results.row(&format!("memory, {} plugins over {few}", grouped(count)), "×");
            row.target(AtMost(count as f64 / few as f64)).add(Pintle, memory / their_memory);
        }
    }
}

fn memory_title(count: usize) -> String {
    format!("memory, {} plugins with {PARENTS} parents each", grouped(count))
}

fn measure(bench: &Bench, options: &Options, count: usize, results: &mut Results) {
    let saved = prepare(bench, count);
    for _ in 0..options.rounds {
        let stage = bench.restore(&saved);
        let host = Pintle.start(bench, &stage);
        stage.wait_plugins(count, |status| status["objects"]["ready"] == PARENTS);
        // A parent is ready before its last pass, and a large fleet has many of those still to come.
        host.wait_quiet();
        sleep(REST);
        let target = AtMost(if count <= 100 { 100.0 } else { 500.0 });
        results.row(&memory_title(count), "MiB").target(target).add(Pintle, host.resident());
        if let Some(one) = results.median(footprint::IDLE, Native) {
            let row = results.row(&format!("the same, against {count} × an idle native process"), "MiB");
            row.target(Times(0.1, Native)).add(Pintle, host.resident());
            row.add(Native, one * count as f64);
        }
        results.row(&format!("peak memory, {} plugins", grouped(count)), "MiB").add(Pintle, host.peak());

        drop(host);
        let began = Instant::now();
        let host = Pintle.start(bench, &stage);
        host.wait_ready();
        wait_until("every plugin is ready", || host.metric("pintle_registration_ready") == count as f64);
        results
            .row(&format!("restart until {} plugins are ready", grouped(count)), "s")
            .add(Pintle, began.elapsed().as_secs_f64());
        host.wait_quiet();
        results
            .row(&format!("CPU for that restart, {} plugins", grouped(count)), "s")
            .add(Pintle, host.cpu().as_secs_f64());
        let compiles = host.log().matches("compiling").count();
        results.row("compiles in that restart", "").target(AtMost(0.0)).add(Pintle, compiles as f64);
    }
}

/// Leaves the plugins compiled, their CRDs installed, and their parents unseen.
fn prepare(bench: &Bench, count: usize) -> PathBuf {
    let original = component::built("crontab");
    let installation = Value::from(component::installation(&original.to_string_lossy())).to_string();
    let (mut installations, mut parents) = (Vec::new(), Vec::new());
    for index in 0..count {
        let (name, kind) = (format!("cron{index:03}"), format!("Cron{index:03}"));
        let group = format!("grp{index:03}.example.com");
        component::variant(bench, &name, &[("crontab", &name), ("CronTab", &kind), (GROUP, &group)]);
        let renamed = installation.replace("crontab", &name).replace(GROUP, &group);
        installations.push(serde_json::from_str::<Vec<Value>>(&renamed).expect("it is still a list"));
        parents.extend((0..PARENTS).map(|number| {
            let mut parent = cron_tab(&group, &format!("{name}-{number}"));
            parent["kind"] = kind.as_str().into();
            parent
        }));
    }
    let stage = bench.empty_stage();
    let (host, mut registered) = (Pintle.start(bench, &stage), 0);
    for batch in installations.chunks(BATCH) {
        stage.create_all(&batch.concat());
        registered += batch.len();
        stage.wait_plugins(registered, |_| true);
    }
    drop(host);
    stage.create_all(&parents);
    stage.save(bench.folder(&format!("fleet-{count}")))
}
