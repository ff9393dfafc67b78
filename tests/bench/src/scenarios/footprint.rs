//! A host with the three main plugins and their samples: its memory, and what a reload costs.

use std::{fs, thread::sleep, time::Instant};

use pintle_harness::root;
use serde_json::{Value, json};

use super::{CRON_JOBS, REST, milliseconds};
use crate::{
    Options, component,
    contestant::{
        Contestant::{self, Kopf, Native, Pintle},
        Running,
    },
    feed::Feed,
    results::{Results, Target::AtMost},
    stage::{Bench, Stage},
};

pub const IDLE: &str = "idle memory (Pintle with three plugins, the others with one)";
const PLUGINS: [&str; 3] = ["crontab", "sampledb", "myapp"];
const SECRETS: usize = 300;
const SECRET_BYTES: usize = 500_000;

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let stage = bench.empty_stage();
    let images = PLUGINS.map(|name| component::push(bench, &component::built(name)));
    images.iter().for_each(|image| stage.create_all(&component::installation(image)));
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(PLUGINS.len(), |_| true);
    stage.create_all(&PLUGINS.map(sample));
    stage.wait_plugins(PLUGINS.len(), |status| status["objects"]["children"].as_u64() > Some(0));
    host.wait_quiet();
    drop(host);

    let mut peaks = Vec::new();
    for round in 0..options.rounds {
        let host = start_and_rest(Pintle, bench, &stage);
        results.row(IDLE, "MiB").target(AtMost(40.0)).add(Pintle, host.resident());
        peaks.push(host.peak());
        reload(bench, &stage, &host, &images[0], round, results);
    }

    // The first of these hosts sees the Secrets arrive, and the others find them there.
    for (round, before) in peaks.into_iter().enumerate() {
        let host = start_and_rest(Pintle, bench, &stage);
        if round == 0 {
            stage.create_all(&(0..SECRETS).map(unrelated_secret).collect::<Vec<_>>());
            host.wait_quiet();
        }
        let title = format!("more memory for {} MB of unrelated Secrets", SECRETS * SECRET_BYTES / 1_000_000);
        results.row(&title, "MiB").target(AtMost(10.0)).add(Pintle, host.peak() - before);
    }

    // Last, since they rewrite the sample's CronJob and status in their own way.
    for round in 0..options.rounds {
        for who in options.order(round).into_iter().filter(|who| [Native, Kopf].contains(who)) {
            results.row(IDLE, "MiB").add(who, start_and_rest(who, bench, &stage).resident());
        }
    }
}

fn start_and_rest(who: Contestant, bench: &Bench, stage: &Stage) -> Running {
    let running = who.start(bench, stage);
    if who == Pintle {
        running.wait_ready();
        sleep(REST);
    }
    running.wait_quiet();
    running
}

/// Swaps in code that the host has never seen, and then goes back. Each names the CronJob's container differently.
fn reload(bench: &Bench, stage: &Stage, host: &Running, original: &str, round: usize, results: &mut Results) {
    let container = format!("r{round:03}");
    let fresh = component::push(bench, &component::variant(bench, &container, &[("main", &container)]));
    let feed = Feed::open(stage, CRON_JOBS);
    let swap = |image: &str, container: &str| {
        let began = Instant::now();
        stage.patch_registration("crontab", json!({"data": {"image": image}}));
        let name = "/spec/jobTemplate/spec/template/spec/containers/0/name";
        milliseconds(began, feed.until(1, |event| event.object.pointer(name).is_some_and(|name| name == container)))
    };
    host.reset_peak();
    let before = host.resident();
    results.row("reload, cold", "ms").target(AtMost(2000.0)).add(Pintle, swap(&fresh, &container));
    host.wait_quiet();
    results.row("reload, cached", "ms").target(AtMost(200.0)).add(Pintle, swap(original, "main"));
    host.wait_quiet();
    results.row("more memory at the peak of both reloads", "MiB").add(Pintle, host.peak() - before);
}

fn sample(plugin: &str) -> Value {
    let text = fs::read_to_string(root().join(format!("examples/{plugin}.yaml"))).expect("it has a sample");
    let mut sample: Value = serde_saphyr::from_str(&text).expect("the sample is YAML");
    sample["metadata"]["namespace"] = "default".into();
    sample
}

/// Of a kind that sampledb watches, in the namespace of its parents.
fn unrelated_secret(index: usize) -> Value {
    let metadata = json!({"name": format!("unrelated-{index}"), "namespace": "default"});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"blob": "x".repeat(SECRET_BYTES)}})
}
