//! The second half of `make check-charts`. Each chart gets a cluster of its own, since the webhooks and API services
//! of one, which no Pod serves here, would fail the next.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use parking_lot::Mutex;
use pintle_harness::{Object, Test, condition, eventually, json, run, tool, wait_until};

use super::{Project, group, parent, with_helm};

#[test]
#[ignore = "needs a folder of charts: make check-charts CHARTS=DIR"]
fn a_folder_of_charts_settles_and_stays_quiet() {
    let folder = PathBuf::from(std::env::var_os("CHARTS").expect("CHARTS must name a folder of charts"));
    let mut charts: Vec<PathBuf> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    charts.retain(|path| path.join("Chart.yaml").exists() || path.extension() == Some("tgz".as_ref()));
    charts.sort();
    assert!(!charts.is_empty(), "{} holds no chart's folder and no .tgz", folder.display());

    let (waiting, verdicts) = (Mutex::new(charts.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().next();
    thread::scope(|scope| {
        // A check waits for about a third of its time.
        for _ in 0..=thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(chart) = next() {
                    let verdict = check(chart);
                    verdicts.lock().extend(verdict.map(|is_quiet| (chart, is_quiet)));
                }
            });
        }
    });
    let verdicts = verdicts.into_inner();
    let failed: Vec<_> = verdicts.iter().filter(|(_, is_quiet)| !is_quiet).map(|(chart, _)| chart).collect();
    let (quiet, installable) = (verdicts.len() - failed.len(), verdicts.len());
    println!("{quiet} of the {installable} charts that Helm can install settle and stay quiet.");
    assert!(failed.is_empty(), "these do not: {failed:#?}");
}

/// Whether the chart settles and stays quiet. `None` if Helm cannot install it either.
fn check(chart: &Path) -> Option<bool> {
    let name = chart.file_name().unwrap().display();
    let check = || assert_settles_and_stays_quiet(chart);
    // A panic's message begins with the name of its thread.
    let thread = thread::Builder::new().name(name.to_string());
    if thread::scope(|scope| thread.spawn_scoped(scope, check).unwrap().join().is_ok()) {
        println!("quiet {name}");
        Some(true)
    } else if let Some(reason) = why_helm_cannot_install(chart) {
        println!("Helm cannot install {name} either: {reason}");
        None
    } else {
        println!("FAILED {name}");
        Some(false)
    }
}

fn assert_settles_and_stays_quiet(chart: &Path) {
    let t = Test::private();
    let (project, made) =
        Project::try_new(&t, &["--helm", chart.to_str().unwrap(), "--group", &group(&t), "--kind", "Shop"]);
    made.ok();
    let host = t.host();
    let image = t.push(&project.build(), "1");
    register(&t, &image.reference);
    t.wait_running("shop", &image);

    let release = t.apply(parent(&t, "demo", json!({})));
    wait_deployed_with_hooks_finished(&t, &release);
    // The API server establishes a chart's CRDs in its own time, and the parent's status follows each.
    wait_until("no CRD is still to be established", || {
        !release.get()["status"].to_string().contains("not established")
    });
    host.assert_quiet(&[&release]);

    let before = host.proxy().writes().len();
    host.restart();
    host.assert_quiet(&[&release]);
    let mut writes = host.proxy().writes().split_off(before);
    writes.retain(|write| write.resource != "pluginstatuses");
    assert!(writes.is_empty(), "the host wrote after its restart: {writes:#?}");
}

/// Does what an admin would: applies what `pintle manifest` prints, and follows its warnings.
fn register(t: &Test, image: &str) {
    let config = format!("config={}", json!({"otherNamespaces": ["*"]}));
    let flags = ["--host-namespace", &t.host_ns, "--outside-children", "--set", &config];
    let printed = t.pintle(&[&["manifest", image][..], &flags[..]].concat()).exits(0);
    t.kubectl_with_input(&["apply", "-f", "-"], &printed.stdout).ok();
    if printed.stderr.contains("add --set timeout=2m") {
        t.registration("shop").patch(json!({"data": {"timeout": "2m"}}));
    }
    if printed.stderr.contains("the chart's roles may grant") {
        let accounts = format!("--group=system:serviceaccounts:{}", t.host_ns);
        t.kubectl(&["create", "clusterrolebinding", "wildcards", "--clusterrole=cluster-admin", &accounts]).ok();
    }
}

/// No Pod runs here, so this stands in for the Jobs and Pods that are hooks.
fn wait_deployed_with_hooks_finished(t: &Test, release: &Object) {
    eventually("the release is deployed", || {
        for kind in ["Job", "Pod"] {
            for hook in t.list(kind).iter().filter(|it| it["metadata"]["annotations"]["helm.sh/hook"].is_string()) {
                let object = t.object(kind, hook["metadata"]["name"].as_str().unwrap());
                if kind == "Job" && hook["status"]["completionTime"].is_null() {
                    object.complete_job();
                } else if kind == "Pod" && hook["status"]["phase"] != "Succeeded" {
                    object.patch_status(json!({"phase": "Succeeded"}));
                }
            }
        }
        let release = release.get();
        let reconciled = condition(&release, "Reconciled");
        // Waiting would not help, and many charts need a value that has no default.
        let is_refused = ["TemplateFailed", "InvalidSpec"].iter().any(|reason| reconciled["reason"] == *reason);
        assert!(!is_refused, "{}", reconciled["message"]);
        let is_deployed = release["status"]["phase"] == "Deployed" && reconciled["status"] == "True";
        if is_deployed { Ok(()) } else { Err(release["status"].to_string()) }
    });
}

/// Helm runs no hooks here, since it would wait for their Pods.
fn why_helm_cannot_install(chart: &Path) -> Option<String> {
    let t = Test::private();
    let mut helm = Command::new(tool("helm"));
    with_helm(&mut helm, &t).env("KUBECONFIG", t.kubeconfig()).args(["install", "demo", "--no-hooks"]).arg(chart);
    let installed = run(&mut helm);
    let error = installed.stderr.lines().find(|line| line.starts_with("Error:"))?;
    Some(error.to_owned())
}
