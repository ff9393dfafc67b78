//! The second race, on a job that reads: three children, a list of Pods and a ConfigMap that all parents share.

use std::{path::PathBuf, thread::sleep, time::Instant};

use pintle_harness::{condition, pintle_command, run as run_program};
use serde_json::{Value, json};

use super::{REST, seconds};
use crate::{
    Options, component,
    contestant::{
        Contestant::{self, ControllerRuntime, Native, Pintle},
        Job, Running,
    },
    feed::Feed,
    requests::Requests,
    results::{
        Results,
        Target::{AtMost, BetterPeer},
        grouped,
    },
    stage::{Bench, Stage, wait_until},
};

const MY_APPS: &str = "/apis/app.example.com/v1/namespaces/default/myapps";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const PODS_EACH: usize = 3;
/// The small trial has this many times fewer parents.
const SCALE: usize = 10;

/// What a trial has cost: each figure's title, unit and value.
type Costs = Vec<(&'static str, &'static str, f64)>;

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let (small, large) = (options.few / SCALE, options.few);
    let (saved_small, saved_large) = (prepare(bench, small), prepare(bench, large));
    for round in 0..options.rounds {
        let (of_small, _) = trial(bench, &bench.restore(&saved_small), Pintle, small);
        for who in options.order(round).into_iter().filter(|who| [Native, ControllerRuntime, Pintle].contains(who)) {
            let stage = bench.restore(&saved_large);
            let (costs, running) = trial(bench, &stage, who, large);
            for (title, unit, cost) in &costs {
                let row = results.row(&format!("{} MyApps: {title}", grouped(large)), unit);
                row.add(who, *cost);
                if ["settle", "CPU to settle", "peak memory"].contains(title) || title.starts_with("API server") {
                    row.target(BetterPeer);
                }
            }
            if who == Pintle {
                let growth = costs.iter().zip(&of_small).map(|(large, small)| large.2 / small.2);
                let title = format!("{} MyApps over {small}, in the cost that grows most", grouped(large));
                results.row(&title, "×").target(AtMost(12.0)).add(who, growth.fold(0.0, f64::max));
                let title = format!("reads for a change to the ConfigMap of {} MyApps", grouped(large));
                results.row(&title, "").target(AtMost(2.0)).add(who, change_config(&stage, &running, large));
            }
        }
    }
}

/// No plugin serves the SampleDBs, so only their CRD is installed.
fn prepare(bench: &Bench, parents: usize) -> PathBuf {
    let stage = bench.empty_stage();
    let inspected = run_program(pintle_command().args(["inspect", "-o", "json"]).arg(component::built("sampledb")));
    stage.create(&inspected.json()["manifest"]["crd"]);
    stage.create_all(&component::installation(&component::push(bench, &component::built("myapp"))));
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(1, |_| true);
    drop(host);

    let named = |name: &str| json!({"name": name, "namespace": "default"});
    stage.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": named("default")}));
    stage.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": named("shared"), "data": {"MODE": "a"}}));
    let mut objects = Vec::new();
    for name in (0..parents).map(app_name) {
        let spec = json!({"replicas": PODS_EACH, "configMap": "shared", "database": {"name": name, "storage": "1Gi"}});
        objects
            .push(json!({"apiVersion": "app.example.com/v1", "kind": "MyApp", "metadata": named(&name), "spec": spec}));
        for number in 0..PODS_EACH {
            let mut metadata = named(&format!("{name}-{number}"));
            metadata["labels"] = json!({"app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": name});
            let spec = json!({"containers": [{"name": "app", "image": "nginx:1"}]});
            objects.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        }
    }
    stage.create_all(&objects);
    stage.save(bench.folder(&format!("myapps-{parents}")))
}

fn app_name(index: usize) -> String {
    format!("app-{index:05}")
}

/// No Pod runs, so no MyApp is ever Ready.
fn is_settled(app: &Value) -> bool {
    let has_pods = app["status"]["nodes"].as_array().is_some_and(|nodes| nodes.len() == PODS_EACH);
    has_pods && condition(app, "Reconciled")["status"] == "True"
}

fn trial(bench: &Bench, stage: &Stage, who: Contestant, parents: usize) -> (Costs, Running) {
    let mut requests = Requests::so_far(stage);
    let mut show_requests = |phase| {
        let before = std::mem::replace(&mut requests, Requests::so_far(stage));
        eprintln!("{:>18}  requests {phase}: {}", who.name(), requests.frequent_since(&before));
    };
    let feed = Feed::open(stage, MY_APPS);
    stage.server().wait_calm();
    let (began, server) = (Instant::now(), stage.server().cpu());
    let running = who.start_job(Job::MyApp, bench, stage, &[]);
    let time = seconds(began, feed.until(parents, |event| is_settled(&event.object)));
    running.wait_quiet();
    drop(feed);
    let mut costs = vec![
        ("settle", "s", time),
        ("CPU to settle", "s", running.cpu().as_secs_f64()),
        ("API server's CPU to settle", "s", (stage.server().cpu() - server).as_secs_f64()),
    ];
    show_requests("to settle");
    for children in [DEPLOYMENTS, "/api/v1/namespaces/default/services", "/apis/example.com/v1/sampledbs"] {
        let list = stage.get(children);
        let is_owned = |child: &&Value| child["metadata"]["ownerReferences"][0]["kind"] == "MyApp";
        assert_eq!(list["items"].as_array().into_iter().flatten().filter(is_owned).count(), parents, "{children}");
    }

    stage.server().wait_calm();
    let (own, server) = (running.cpu(), stage.server().cpu());
    for name in (0..parents).map(app_name) {
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        stage.patch(&format!("/api/v1/namespaces/default/pods/{name}-0/status"), json!({"status": status}));
    }
    running.wait_quiet();
    costs.extend([
        ("CPU for a change to one Pod's status each", "s", (running.cpu() - own).as_secs_f64()),
        ("API server's CPU for those changes", "s", (stage.server().cpu() - server).as_secs_f64()),
        ("peak memory", "MiB", running.peak()),
    ]);

    show_requests("for the Pods' changes");

    drop(running);
    stage.server().wait_calm();
    let server = stage.server().cpu();
    let running = who.start_job(Job::MyApp, bench, stage, &[]);
    // A peer does not say when it has been through its parents. All wait alike, since an idle server computes too.
    sleep(REST);
    if who == Pintle {
        wait_until("every parent has had a pass", || running.metric("pintle_reconciles_total") >= parents as f64);
    }
    running.wait_quiet();
    costs.extend([
        ("CPU for a restart", "s", running.cpu().as_secs_f64()),
        ("API server's CPU for a restart", "s", (stage.server().cpu() - server).as_secs_f64()),
    ]);
    show_requests("for the restart");
    (costs, running)
}

/// Returns how many reads the change has caused, of any kind that the plugin reads.
fn change_config(stage: &Stage, running: &Running, parents: usize) -> f64 {
    let feed = Feed::open(stage, DEPLOYMENTS);
    let reads = || Requests::so_far(stage).reads(&["configmaps", "pods", "sampledbs"]);
    let before = reads();
    stage.patch("/api/v1/namespaces/default/configmaps/shared", json!({"data": {"MODE": "b"}}));
    feed.until(parents, |event| event.object["metadata"]["generation"] == 2);
    running.wait_quiet();
    reads() - before
}
