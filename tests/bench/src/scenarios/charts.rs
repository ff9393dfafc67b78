//! Many Helm charts in one host, and a call against a run of `helm template`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::Duration,
};

use pintle_harness::{pintle_command, root, run as run_program, tool};
use serde_json::json;

use super::REST;
use crate::{
    Options, component,
    contestant::Contestant::Pintle,
    results::{Results, Target::AtMost},
    stage::{Bench, Stage, wait_until},
    usage::TICK,
};

const CHARTS: usize = 50;
const RELEASES: usize = 5;

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let stage = bench.empty_stage();
    let charts = build_plugins(bench, &stage, options.charts.as_deref());
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(charts.len(), |_| true);
    let mut releases = Vec::new();
    for index in 0..charts.len() {
        for namespace in (0..RELEASES).map(|number| format!("chart{index}-{number}")) {
            stage.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
            let metadata = json!({"name": "app", "namespace": namespace});
            stage.create(
                &json!({"apiVersion": format!("chart{index}.example.com/v1"), "kind": "App", "metadata": metadata}),
            );
            releases.push(format!("/apis/chart{index}.example.com/v1/namespaces/{namespace}/apps/app"));
        }
    }
    for release in &releases {
        wait_until(&format!("{release} is rendered"), || stage.get(release)["status"]["revision"] == 1);
    }
    host.wait_quiet();
    drop(host);

    for round in 0..options.rounds {
        let host = Pintle.start(bench, &stage);
        host.wait_ready();
        host.wait_quiet();
        sleep(REST);
        let title = format!("memory, {} charts with {RELEASES} releases each", charts.len());
        results.row(&title, "MiB").target(AtMost(150.0)).add(Pintle, host.resident());
        results.row("the same, at the peak of its start", "MiB").add(Pintle, host.peak());

        let before = host.cpu();
        for release in &releases {
            stage.patch(release, json!({"metadata": {"annotations": {"round": round.to_string()}}}));
        }
        host.wait_quiet();
        let pass = (host.cpu() - before).as_secs_f64() * 1000.0 / releases.len() as f64;
        let helm = helm_template(&charts).as_secs_f64() * 1000.0 / charts.len() as f64;
        results.row("CPU for a pass over a release", "ms").add(Pintle, pass);
        results.row("CPU for `helm template` of the same charts", "ms").add(Pintle, helm);
        results.row("the pass over `helm template`", "×").target(AtMost(0.25)).add(Pintle, pass / helm);
    }
}

/// Returns the charts. It passes over those that need values or grants, since five releases must fit side by side.
fn build_plugins(bench: &Bench, stage: &Stage, folder: Option<&Path>) -> Vec<PathBuf> {
    let mut candidates = match folder {
        Some(folder) => fs::read_dir(folder).expect("--charts is a folder").flatten().map(|it| it.path()).collect(),
        None => vec![root().join("tests/e2e/helm/shop"); CHARTS],
    };
    candidates.sort();
    let mut charts = Vec::new();
    for (attempt, chart) in candidates.iter().enumerate() {
        let name = format!("chart{}", charts.len());
        let project = bench.folder(&format!("project{attempt}")).join(&name);
        let mut new = pintle_command();
        new.arg("new").arg(&project).args(["--kind", "App", "--group", &format!("{name}.example.com"), "--helm"]);
        let made = run_program(new.arg(chart));
        if made.code != Some(0) || ["needs values", "outsideChildren"].iter().any(|it| made.stderr.contains(it)) {
            continue;
        }
        // No two charts are then the same.
        fs::write(project.join("chart/bench.txt"), &name).expect("the project takes files");
        let mut build = pintle_command();
        build.env("PINTLE_HELM_ENGINE", root().join("target/helm/helm-engine.wasm"));
        let built = run_program(build.arg("build").arg(&project).arg("--out-dir").arg(bench.plugin_dir())).ok();
        stage.create_all(&component::installation(built.trim()));
        // Some charts make a large key in their first call.
        stage.patch_registration(&name, json!({"data": {"timeout": "2m"}}));
        charts.push(project.join("chart"));
        if charts.len() == CHARTS {
            break;
        }
    }
    charts
}

/// The CPU time of one run on each chart.
fn helm_template(charts: &[PathBuf]) -> Duration {
    let helm = tool("helm");
    let before = cpu_of_ended_children();
    for chart in charts {
        run_program(Command::new(&helm).env("KUBECONFIG", "/dev/null").args(["template", "app"]).arg(chart)).ok();
    }
    cpu_of_ended_children() - before
}

fn cpu_of_ended_children() -> Duration {
    let stat = fs::read_to_string("/proc/self/stat").expect("this is Linux");
    let (_, fields) = stat.rsplit_once(") ").expect("the name is in brackets");
    TICK * fields.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u32>().expect("a number")).sum::<u32>()
}
