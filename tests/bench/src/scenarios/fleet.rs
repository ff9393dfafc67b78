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
    },
    stage::{Bench, wait_until},
};

const PARENTS: usize = 10;

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let count = usize::from(options.plugins);
    let saved = prepare(bench, count);
    for _ in 0..options.rounds {
        let stage = bench.restore(&saved);
        let host = Pintle.start(bench, &stage);
        stage.wait_plugins(count, |status| status["objects"]["ready"] == PARENTS);
        sleep(REST);
        let title = format!("memory, {count} plugins with {PARENTS} parents each");
        results
            .row(&title, "MiB")
            .target(AtMost(if count <= 100 { 100.0 } else { 500.0 }))
            .add(Pintle, host.resident());
        if let Some(one) = results.median(footprint::IDLE, Native) {
            let row = results.row(&format!("the same, against {count} × an idle native process"), "MiB");
            row.target(Times(0.1, Native)).add(Pintle, host.resident());
            row.add(Native, one * count as f64);
        }
        results.row("the same, at its peak", "MiB").add(Pintle, host.peak());

        drop(host);
        let began = Instant::now();
        let host = Pintle.start(bench, &stage);
        host.wait_ready();
        wait_until("every plugin is ready", || host.metric("pintle_registration_ready") == count as f64);
        results
            .row(&format!("restart until {count} plugins are ready"), "s")
            .add(Pintle, began.elapsed().as_secs_f64());
        let compiles = host.log().matches("compiling").count();
        results.row("compiles in that restart", "").target(AtMost(0.0)).add(Pintle, compiles as f64);
    }
}

/// Leaves the plugins compiled, their CRDs installed, and their parents unseen.
fn prepare(bench: &Bench, count: usize) -> PathBuf {
    let original = component::built("crontab");
    let installation = Value::from(component::installation(&original.to_string_lossy())).to_string();
    let (mut objects, mut parents) = (Vec::new(), Vec::new());
    for index in 0..count {
        let (name, kind) = (format!("cron{index:03}"), format!("Cron{index:03}"));
        let group = format!("grp{index:03}.example.com");
        component::variant(bench, &name, &[("crontab", &name), ("CronTab", &kind), (GROUP, &group)]);
        let renamed = installation.replace("crontab", &name).replace(GROUP, &group);
        objects.extend(serde_json::from_str::<Vec<Value>>(&renamed).expect("it is still a list"));
        parents.extend((0..PARENTS).map(|number| {
            let mut parent = cron_tab(&group, &format!("{name}-{number}"));
            parent["kind"] = kind.as_str().into();
            parent
        }));
    }
    let stage = bench.empty_stage();
    stage.create_all(&objects);
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(count, |_| true);
    drop(host);
    stage.create_all(&parents);
    stage.save(bench.folder("fleet"))
}
