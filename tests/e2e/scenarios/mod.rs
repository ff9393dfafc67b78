//! `pintle test`.

mod command;
mod explore;
mod generated;

use std::fs;

use pintle_harness::{Component, Puppet, json, kind, pintle, plugin, root};

const PUPPET_SCENARIOS: &str = "tests/e2e/scenarios/puppet";

/// It may use every part of the contract that one controller can.
fn puppet() -> Component {
    let mut accounts = kind("v1", "ServiceAccount", "serviceaccounts", true);
    accounts["scope"] = "cluster".into();
    Puppet::new()
        .children(&["ConfigMap", "Secret", "Deployment", "Job", "Pod"])
        .child(accounts)
        .reads(&["ConfigMap", "Pod"], "parent-namespace")
        .hooks(&["finalize", "admit"])
        .manifest(json!({
            "patches": [kind("v1", "ConfigMap", "configmaps", true)],
            "tokens": [{"serviceAccount": "vault", "audiences": ["vault"]}],
            "rules": [{"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]}],
        }))
        .build()
}

fn shipped_plugins() -> Vec<String> {
    let folders = fs::read_dir(root().join("plugins")).unwrap().map(Result::unwrap);
    // `plugins/helm` is no plugin until it has a chart.
    folders
        .filter(|it| it.path().is_dir() && it.file_name() != "helm")
        .map(|it| it.file_name().into_string().unwrap())
        .collect()
}

#[test]
fn every_shipped_plugin_has_scenarios_and_passes_them() {
    for name in shipped_plugins() {
        pintle(&["test", &format!("plugins/{name}"), "--plugin", plugin(&name).path()]).ok();
    }
}

#[test]
fn every_step_does_the_same_in_memory_and_on_a_real_server() {
    let puppet = puppet();
    let arguments = ["test", "--plugin", puppet.path(), "--scenarios", PUPPET_SCENARIOS];
    pintle(&arguments).ok();
    pintle(&[&arguments[..], &["--cluster"]].concat()).ok();
}
