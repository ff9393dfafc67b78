//! One parent with very many children, and one plugin in very many namespaces.

use std::{thread::sleep, time::Duration};

use pintle_harness::fixture;
use serde_json::json;

use super::{GROUP, cron_tab};
use crate::{
    Options, component,
    contestant::Contestant::Pintle,
    results::{Results, Target::AtMost, grouped},
    stage::{Bench, is_ready, wait_until},
};

const CHILDREN: usize = 3000;
const CHANGES: usize = 100;
/// Longer than a pass, so that the queue alone would give each change a pass of its own.
const PAUSE: Duration = Duration::from_millis(100);
const NAMESPACES: usize = 200;
/// The host closes a connection that it has not used for 15 s.
const IDLE: Duration = Duration::from_secs(16);

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    many_children(bench, options, results);
    many_namespaces(bench, results);
}

fn many_children(bench: &Bench, options: &Options, results: &mut Results) {
    let stage = bench.empty_stage();
    stage.create_all(&component::installation(&component::push(bench, fixture("rogue").path().as_ref())));
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(1, |_| true);
    let (metadata, spec) =
        (json!({"name": "big", "namespace": "default"}), json!({"mode": "children", "count": CHILDREN}));
    stage.create(&json!({"apiVersion": "test.pintle.dev/v1", "kind": "Rogue", "metadata": metadata, "spec": spec}));
    wait_until("the parent is ready", || {
        is_ready(&stage.get("/apis/test.pintle.dev/v1/namespaces/default/rogues/big"))
    });
    host.wait_quiet();
    for round in 0..options.rounds {
        let (cpu, passes) = (host.cpu(), host.metric("pintle_reconciles_total"));
        for child in 0..CHANGES {
            let change = json!({"metadata": {"annotations": {"example.com/round": round.to_string()}}});
            stage.patch(&format!("/api/v1/namespaces/default/configmaps/big-{child}"), change);
            sleep(PAUSE);
        }
        host.wait_quiet();
        let (cpu, passes) = ((host.cpu() - cpu).as_secs_f64(), host.metric("pintle_reconciles_total") - passes);
        let title = format!("CPU for {CHANGES} changes among one parent's {} children", grouped(CHILDREN));
        results.row(&title, "s").target(AtMost(2.0)).add(Pintle, cpu);
        results.row("passes for those changes", "").add(Pintle, passes);
        results.row("CPU for one such pass", "ms").add(Pintle, 1000.0 * cpu / passes);
    }
}

fn many_namespaces(bench: &Bench, results: &mut Results) {
    let stage = bench.empty_stage();
    let namespaces: Vec<_> = (0..NAMESPACES).map(|index| format!("team-{index}")).collect();
    let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    stage.create_all(&namespaces.iter().map(namespace).collect::<Vec<_>>());
    stage.create_all(&component::installation(&component::push(bench, &component::built("crontab"))));
    stage.patch_registration("crontab", json!({"data": {"namespaces": namespaces.join(",")}}));
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(1, |_| true);
    for namespace in &namespaces {
        let mut parent = cron_tab(GROUP, "tab");
        parent["metadata"]["namespace"] = namespace.as_str().into();
        stage.create(&parent);
    }
    stage.wait_plugins(1, |status| status["objects"]["ready"] == NAMESPACES);
    sleep(IDLE);
    let title = format!("connections at rest, {NAMESPACES} namespaces");
    results.row(&title, "").target(AtMost(20.0)).add(Pintle, host.connections_to(stage.plane.port()) as f64);
}
