//! Shards, `pintle status`, and taking Pintle out of a cluster.

use std::fs;

use pintle_harness::{Host, Puppet, Test, Value, config_map, json, root, wait_until};

use super::identity::{apply_manifest, host_as_deployed};

#[test]
fn each_shard_serves_its_own_registrations_under_its_own_lease_and_one_can_be_moved() {
    let t = Test::new();
    let start = |shard: Option<&str>| -> Host {
        let builder = t.host_with().switch("--leader-elect");
        shard.into_iter().fold(builder, |builder, shard| builder.flag("--shard", shard)).start()
    };
    let (main, east) = (start(None), start(Some("east")));
    let (puppet, other) = (Puppet::new().hooks(&["finalize"]), Puppet::new().named("other").parent_kind("Other"));
    t.install(&puppet.build());
    let image = t.push(&other.build(), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns, "--shard", "east"]);
    t.wait_running("other", &image);
    let spec = |child: &str| json!({"children": [config_map(child, json!({}))]});
    let (first, second) = (t.apply(puppet.parent("first", spec("one"))), t.apply(other.parent("second", spec("two"))));
    let finalizers = first.reconciled()["metadata"]["finalizers"].clone();
    second.reconciled();
    assert_eq!((main.passes(&second), east.passes(&first)), (0, 0));
    let holder = |lease| t.object_in(&t.host_ns, "Lease", lease).get()["spec"]["holderIdentity"].clone();
    assert_ne!(holder("pintle"), holder("pintle-east"));

    let child = t.object("ConfigMap", "one").uid();
    t.registration("puppet").patch(json!({"metadata": {"labels": {"pintle.dev/shard": "east"}}}));
    wait_until("the other shard takes it", || east.passes(&first) > 0);
    wait_until("the first lets go", || !main.metrics().contains("plugin=\"puppet\""));
    let before = main.passes(&first);
    east.assert_quiet(&[&first, &second]);
    assert_eq!(main.passes(&first), before);
    assert_eq!((t.object("ConfigMap", "one").uid(), &first.get()["metadata"]["finalizers"]), (child, &finalizers));
    assert!(main.proxy().writes().iter().all(|write| write.method != "DELETE"), "a move is no unregistration");
    t.plugin_status("puppet").wait_condition("Ready", "True");
}

#[test]
fn status_lists_every_plugin_and_says_why_one_is_not_ready() {
    let t = Test::new();
    let _host = t.host();
    Puppet::new().start(&t, json!({})).reconciled();
    let absent = format!("{}/absent:1", t.cluster.registry.address());
    t.register("broken", json!({"image": absent}));
    t.plugin_status("broken").wait_reason("Ready", "ImageNotFound");
    t.plugin_status("puppet").wait_for(json!({"status": {"objects": {"parents": 1}}}));

    let table = t.pintle(&["status", "--namespace", &t.host_ns]).stdout;
    let row = |name: &str| -> Vec<&str> {
        let line = table.lines().find(|line| line.starts_with(name));
        line.unwrap_or_else(|| panic!("{name} is not in:\n{table}")).split_whitespace().collect()
    };
    assert!(row("puppet").contains(&"1.0.0") && row("puppet").contains(&"Puppet"), "{table}");
    assert!(row("broken").contains(&"ImageNotFound") && table.contains(&absent), "{table}");
}

/// The commands under "Uninstall" in the manual, so that what it says is what is tested.
fn documented_uninstall() -> Vec<String> {
    let manual = fs::read_to_string(root().join("docs/install.md")).unwrap();
    let section = manual.split_once("\n## Uninstall\n").unwrap().1;
    let block = section.split("```").nth(1).unwrap();
    block.lines().filter_map(|line| line.strip_prefix("kubectl ")).map(str::to_owned).collect()
}

#[test]
fn the_documented_uninstall_keeps_every_parent_and_child_and_a_reinstall_resumes() {
    let mut t = Test::private();
    t.host_ns = "pintle-system".into();
    let puppet = Puppet::new().hooks(&["finalize", "admit"]).children(&["ConfigMap", "PersistentVolumeClaim"]);
    let image = t.push(&puppet.build(), "1");
    let install = || {
        t.kubectl(&["apply", "-k", "deploy/base"]).ok();
        apply_manifest(&t, &image, &[]);
        host_as_deployed(&t)
    };
    let host = install();
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let password = config_map("password", json!({"value": "${/children/ConfigMap/password/data/value|/random}"}));
    let parent = t.apply(puppet.parent("parent", json!({"children": [claim, password]})));
    assert_eq!(parent.reconciled()["metadata"]["finalizers"], json!(["pintle.dev/puppet"]));
    let kept = [parent.clone(), t.object("PersistentVolumeClaim", "data"), t.object("ConfigMap", "password")];
    let essence =
        |object: Value| json!([object["metadata"]["uid"], object["metadata"]["deletionTimestamp"], object["data"]]);
    let state = || kept.each_ref().map(|object| essence(object.get()));
    let before = state();

    t.object("MutatingWebhookConfiguration", "puppet.pintle.dev").wait_exists();
    t.cluster.wake_garbage_collector();
    for command in documented_uninstall() {
        t.kubectl(&command.split_whitespace().collect::<Vec<_>>()).ok();
    }
    drop(host);
    assert!(!t.object("Namespace", "pintle-system").exists());
    assert!(
        !t.kubectl(&["get", "clusterroles,clusterrolebindings,mutatingwebhookconfigurations", "-o", "name"])
            .ok()
            .contains("pintle")
    );
    assert_eq!(parent.get()["metadata"]["finalizers"], Value::Null);
    assert_eq!(state(), before);

    let host = install();
    parent.wait_for(json!({"metadata": {"finalizers": ["pintle.dev/puppet"]}}));
    host.assert_quiet(&[&parent]);
    assert_eq!(state(), before);
}
