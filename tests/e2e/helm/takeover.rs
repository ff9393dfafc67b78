//! Releases that the real Helm installed, taken over by the steps in docs/helm.md.

use std::{fs, process::Command};

use pintle_harness::{Test, Value, assert_contains, json, run, tool};

use super::{Project, group, helm, parent, secret_text, shop, wait_deployed, with_helm};

/// All that a takeover must not change.
fn precious(t: &Test) -> Value {
    let deployment = t.object("Deployment", "one").get();
    let secrets = t.list("Secret").into_iter().filter(|secret| secret["type"] == "Opaque");
    json!({
        "secrets": secrets.map(|secret| secret["data"].clone()).collect::<Vec<_>>(),
        "deployment": deployment["metadata"]["uid"],
        "pods": deployment["spec"]["template"],
    })
}

#[test]
fn a_release_from_helm_install_keeps_its_passwords_its_certificates_and_its_pods() {
    let t = Test::new();
    let host = t.host();
    helm(&t, &["install", "one", &shop(), "--set", "tls=true"]);
    helm(&t, &["upgrade", "one", &shop(), "--set", "tls=true,users={bob},hooks=true", "--no-hooks"]);
    let before = precious(&t);
    t.install_with(&Project::of_shop(&t).build(), json!({"timeout": "2m"}));

    let invitation = format!("pintle.dev/adopt=Shop/{}/one", t.ns);
    t.kubectl_with_input(&["annotate", "-f", "-", &invitation], &helm(&t, &["get", "manifest", "one"])).ok();
    let values = serde_json::from_str(&helm(&t, &["get", "values", "one", "-o", "json"])).unwrap();
    let shop = t.apply(parent(&t, "one", values));
    wait_deployed(&shop, 2);
    host.settle();
    t.kubectl(&["delete", "secrets", "-l", "owner=helm,name=one"]).ok();
    host.restart();
    host.assert_quiet(&[&shop]);
    assert_eq!(precious(&t), before);
    assert_eq!(t.object("Deployment", "one").get()["metadata"]["annotations"]["pintle.dev/parent-uid"], *shop.uid());
    assert!(t.list("Job").is_empty(), "a takeover is no change, and runs no hook");

    // The password itself was recovered, so it also goes into a text that changes.
    shop.patch(json!({"spec": {"message": "Bye", "hooks": false}}));
    wait_deployed(&shop, 3);
    let mut secrets = before["secrets"].clone();
    secrets[0].as_object_mut().unwrap().remove("uri");
    assert_contains(&precious(&t)["secrets"], secrets);
    assert_eq!(secret_text(&t, "one", "uri"), format!("db://shop:{}@db/Bye", secret_text(&t, "one", "password")));
    assert_ne!(precious(&t)["pods"], before["pods"], "the checksum follows the Secret again");
}

#[test]
fn passwords_are_kept_after_a_failed_upgrade_and_with_no_record_of_helms() {
    let t = Test::new();
    let host = t.host();
    t.install(&Project::of_shop(&t).build());
    for name in ["stuck", "forgotten"] {
        helm(&t, &["install", name, &shop()]);
        let secret = t.object("Secret", name);
        let before = secret.get()["data"].take();
        let invitation = format!("pintle.dev/adopt=Shop/{}/{name}", t.ns);
        t.kubectl_with_input(&["annotate", "-f", "-", &invitation], &helm(&t, &["get", "manifest", name])).ok();
        if name == "stuck" {
            // No Pod runs here, so the hook before the upgrade times out.
            let mut upgrade = Command::new(tool("helm"));
            upgrade.args(["upgrade", name, &shop(), "--set", "hooks=true", "--timeout", "1s"]);
            let failed = run(with_helm(&mut upgrade, &t).env("KUBECONFIG", t.kubeconfig())).exits(1);
            assert!(failed.stderr.contains("pre-upgrade"), "{}", failed.stderr);
        } else {
            t.kubectl(&["delete", "secrets", "-l", &format!("owner=helm,name={name}")]).ok();
        }
        let release = t.apply(parent(&t, name, json!({})));
        release.wait_for(json!({"status": {"phase": "Deployed"}}));
        host.assert_quiet(&[&release]);
        assert_eq!(secret.get()["metadata"]["annotations"]["pintle.dev/parent-uid"], *release.uid());
        assert_eq!(secret.get()["data"], before, "{name}");
    }
}

/// The Operator SDK installs with Helm's library, and gives each object an owner reference to its custom resource.
#[test]
fn an_operator_sdk_project_becomes_a_plugin_that_takes_over_its_releases() {
    let t = Test::new();
    let host = t.host();
    let group = group(&t);
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": open, "status": open}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("shoppes.{group}")},
        "spec": {"group": group, "names": {"kind": "Shop", "plural": "shoppes"}, "scope": "Namespaced", "versions": [version]},
    });
    t.write("old/config/crd/bases/shops.yaml", crd.to_string());
    let container = json!({"env": [{"name": "GREETING", "value": "Welcome"}]});
    t.write(
        "old/config/manager/manager.yaml",
        json!({"spec": {"template": {"spec": {"containers": [container]}}}}).to_string(),
    );
    let watches = json!([
        {"group": group, "version": "v1", "kind": "Shop", "chart": "helm-charts/shop", "watchDependentResources": false,
         "overrideValues": {"message": "${GREETING}", "users[0]": "bob", "image": "$UNKNOWN"},
         "selector": {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["manual"]}]}},
        {"group": group, "version": "v1", "kind": "Stall", "chart": "/opt/helm/helm-charts/shop"},
    ]);
    t.write("old/watches.yaml", watches.to_string());
    fs::create_dir(t.dir().join("old/helm-charts")).unwrap();
    std::os::unix::fs::symlink(shop(), t.dir().join("old/helm-charts/shop")).unwrap();

    t.apply(crd).wait_condition("Established", "True");
    let old = t.apply_as("helm-operator", parent(&t, "one", json!({"replicas": 2})));
    old.patch_status(
        json!({"conditions": [{"type": "Deployed", "status": "True"}], "deployedRelease": {"name": "one"}}),
    );
    helm(&t, &["install", "one", &shop(), "--set", "replicas=2,message=Welcome,users={bob}", "--server-side=false"]);
    let owner = json!({"apiVersion": format!("{group}/v1"), "kind": "Shop", "name": "one", "uid": old.uid(), "controller": true});
    let patch = json!({"metadata": {"ownerReferences": [owner]}}).to_string();
    t.kubectl_with_input(&["patch", "-f", "-", "--type=merge", "-p", &patch], &helm(&t, &["get", "manifest", "one"]))
        .ok();
    let before = precious(&t);

    let (project, made) = Project::try_new(&t, &["--helm", &t.dir().join("old").display().to_string()]);
    assert!(made.exits(0).stderr.contains("image is left out"));
    t.install(&project.build());
    wait_deployed(&old, 1);
    host.settle();
    host.assert_quiet(&[&old]);
    assert_eq!(precious(&t), before);

    let mut manual = parent(&t, "manual", json!({}));
    manual["metadata"]["labels"] = json!({"tier": "manual"});
    t.apply(manual);
    let mut stall = parent(&t, "stall", json!({}));
    stall["kind"] = "Stall".into();
    wait_deployed(&t.apply(stall), 1);
    assert_eq!(t.object("ConfigMap", "stall").get()["data"]["index.html"], "Hello");
    assert!(!t.object("ConfigMap", "manual").exists());
}
