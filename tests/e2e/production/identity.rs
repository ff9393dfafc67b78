//! Each plugin works as its own ServiceAccount, under the rights that `pintle manifest` prints.

use std::fs;

use pintle_harness::{
    Component, Host, HostBuilder, Image, Options, Puppet, Test, Value, config_map, free_port, json, plugin, wait_until,
};

use super::deploy;

/// A host with no more than the install gives it, as it runs in a cluster.
pub fn installed_host(t: &Test) -> Host {
    deploy::install(t);
    host_as_deployed(t)
}

/// With the account and the flags of the install, but for webhooks on loopback in place of a Service.
pub fn host_as_deployed(t: &Test) -> Host {
    as_deployed(t).switch("--leader-elect").start()
}

/// Like [`installed_host`], but with no Lease for a restart to wait out.
pub fn sole_installed_host(t: &Test) -> Host {
    deploy::install(t);
    as_deployed(t).start()
}

fn as_deployed(t: &Test) -> HostBuilder {
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let builder = t.host_with().service_account(&t.host_ns, "pintle").flag("--allow-host-identity", "false");
    builder.flag("--webhook-url", format!("https://{address}")).flag("--webhook-addr", address)
}

/// `pintle manifest IMAGE | kubectl apply -f -`
#[track_caller]
pub fn apply_manifest(t: &Test, image: &Image, flags: &[&str]) {
    let yaml = t.pintle(&[&["manifest", &image.reference, "--host-namespace", &t.host_ns], flags].concat()).ok();
    t.kubectl_with_input(&["apply", "-f", "-"], &yaml).ok();
}

fn account(t: &Test, name: &str) -> String {
    format!("system:serviceaccount:{}:{name}", t.host_ns)
}

/// What the API server recorded of the host's requests.
fn audited(t: &Test) -> Vec<Value> {
    let (log, host) = (fs::read_to_string(t.cluster.audit_log()).unwrap(), account(t, "pintle"));
    let events =
        log.lines().filter(|line| line.contains(&host)).filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["user"]["username"] == *host).collect()
}

/// A cluster that demands rights on an owner from whoever names it, as OpenShift does. That check takes up to 30 seconds
/// to hear of a new kind, so the API server starts afresh with the plugins' CRDs in place.
fn enforcing_owner_rights(plugins: &[Component]) -> Test {
    let t = Test::private_with(&Options { audit_log: true, enforce_owner_references: true, ..Options::default() });
    for plugin in plugins {
        let crd = t.pintle(&["manifest", plugin.path(), "--crd", "-o", "json"]).json()["items"][0].take();
        t.apply(crd).wait_condition("Established", "True");
    }
    t.cluster.restart_api_server().unwrap();
    t
}

fn is_denied(event: &Value) -> bool {
    event["responseStatus"]["code"] == 403
}

#[test]
fn the_hosts_own_account_can_touch_no_workload_and_no_secret_elsewhere() {
    let t = Test::new();
    deploy::install(&t);
    let host = format!("--as={}", account(&t, "pintle"));
    let can = |what: &str, namespace: &str| {
        let args: Vec<_> = ["auth", "can-i", &host, "-n", namespace].into_iter().chain(what.split(' ')).collect();
        t.kubectl(&args).stdout.starts_with("yes")
    };
    wait_until("the host's Role is in force", || can("impersonate serviceaccounts", &t.host_ns));
    for what in ["get secrets", "list configmaps", "create pods", "impersonate serviceaccounts", "impersonate groups"] {
        assert!(!can(what, &t.ns), "the host may {what} elsewhere");
    }
    for what in
        ["create pods", "patch deployments", "create configmaps", "create rolebindings", "patch crd/a.example.com"]
    {
        assert!(!can(what, &t.host_ns), "the host may {what}");
    }
}

#[test]
fn the_printed_rights_carry_a_parent_through_its_life_and_the_audit_log_names_the_plugin() {
    let puppet = Puppet::new().hooks(&["finalize"]);
    let t = enforcing_owner_rights(&[puppet.build()]);
    let _host = installed_host(&t);
    let image = t.push(&puppet.build(), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns]);
    t.wait_running("puppet", &image);

    t.apply(config_map("input", json!({"key": "read"})));
    let parent = t.apply(puppet.parent(
        "parent",
        json!({
            "get": ["ConfigMap/input"],
            "children": [config_map("first", json!({"key": "${/get/0/object/data/key}"})), config_map("second", json!({}))],
            "metadata": {"labels": {"seen": "yes"}},
            "events": [{"type": "Normal", "reason": "Greeted", "message": "hello"}],
        }),
    ));
    parent.reconciled();
    parent.wait_event(json!({"reason": "Greeted"}));
    let owner = json!({"controller": true, "blockOwnerDeletion": true});
    t.object("ConfigMap", "first").wait_for(json!({"data": {"key": "read"}, "metadata": {"ownerReferences": [owner]}}));
    parent.patch(json!({"spec": {"children": [config_map("first", json!({"key": "changed"}))]}}));
    t.object("ConfigMap", "first").wait_for(json!({"data": {"key": "changed"}}));
    t.object("ConfigMap", "second").wait_gone();
    parent.delete();
    parent.wait_gone();

    let events = audited(&t);
    assert!(events.iter().any(|event| event["verb"] == "delete" && event["objectRef"]["name"] == "second"));
    for event in events {
        let (target, line) = (&event["objectRef"], format!("{} {}", event["verb"], event["requestURI"]));
        assert!(!is_denied(&event), "{event}");
        let is_the_hosts =
            target.is_null() || target["namespace"] == *t.host_ns || target["name"] == "pluginstatuses.pintle.dev";
        if !is_the_hosts {
            assert_eq!(event["impersonatedUser"]["username"], account(&t, "plugin-puppet"), "{line}");
        }
    }
}

#[test]
fn the_shipped_plugins_need_nothing_beyond_their_printed_rights() {
    let plugins = ["crontab", "sampledb", "myapp"].map(plugin);
    let t = enforcing_owner_rights(&plugins);
    let _host = installed_host(&t);
    for plugin in &plugins {
        let image = t.push(plugin, "1");
        apply_manifest(&t, &image, &["--namespaces", &t.ns]);
        t.wait_running(plugin.name(), &image);
    }
    for parent in plugins.map(|plugin| t.apply_example(plugin.name())) {
        parent.reconciled();
    }
    t.object("MutatingWebhookConfiguration", "crontab.pintle.dev").wait_exists();
    let refused: Vec<_> = audited(&t).into_iter().filter(is_denied).collect();
    assert_eq!(refused, Vec::<Value>::new());
}

#[test]
fn missing_rights_are_listed_and_picked_up_once_granted() {
    let t = Test::new();
    let host = installed_host(&t);
    let puppet = Puppet::new().own_group(&t);
    let image = t.push(&puppet.build(), "1");
    let registration = t.register("puppet", json!({"image": image.reference, "serviceAccount": "plugin-puppet"}));
    let message = t.plugin_status("puppet").wait_reason("Ready", "MissingRights");
    for expected in ["plugin-puppet", "configmaps", "customresourcedefinitions", "/status", &t.ns] {
        assert!(message.contains(expected), "{expected} is not in: {message}");
    }
    wait_until("the host is ready all the same", || host.admin("/readyz").status == 200);

    let before = registration.get();
    let printed = t
        .pintle(&["manifest", &image.reference, "--host-namespace", &t.host_ns, "--namespaces", &t.ns, "-o", "json"])
        .json();
    for object in printed["items"].as_array().unwrap().iter().filter(|object| object["kind"] != "ConfigMap") {
        t.apply(object.clone());
    }
    t.wait_running("puppet", &image);
    assert_eq!(registration.get(), before);
}

#[test]
fn an_upgrade_that_needs_more_rights_waits_while_the_old_version_runs() {
    let t = Test::new();
    let _host = installed_host(&t);
    let old = Puppet::new().own_group(&t).children(&["ConfigMap"]);
    let new = old.clone().version("2.0.0").children(&["ConfigMap", "Job"]);
    let (first, second) = (t.push(&old.build(), "1"), t.push(&new.build(), "2"));
    apply_manifest(&t, &first, &["--namespaces", &t.ns]);
    t.wait_running("puppet", &first);

    t.registration("puppet").patch(json!({"data": {"image": second.reference}}));
    let message = t.plugin_status("puppet").wait_reason("Loaded", "MissingRights");
    assert!(message.contains("jobs.batch") && !message.contains("configmaps"), "{message}");
    t.apply(old.parent("parent", json!({"children": [config_map("child", json!({"version": "${/version}"}))]})));
    t.object("ConfigMap", "child").wait_for(json!({"data": {"version": "1.0.0"}}));

    apply_manifest(&t, &second, &["--namespaces", &t.ns]);
    t.object("ConfigMap", "child").wait_for(json!({"data": {"version": "2.0.0"}}));
}

#[test]
fn a_plugin_runs_on_a_crd_that_was_printed_and_may_not_change_it() {
    let t = Test::new();
    let host = installed_host(&t);
    let puppet = Puppet::new().own_group(&t);
    let image = t.push(&puppet.build(), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns, "--crd"]);
    let status = t.wait_running("puppet", &image);
    assert_eq!(status["status"]["warnings"], Value::Null);
    t.apply(puppet.parent("parent", json!({}))).wait_condition("Ready", "True");
    assert!(host.proxy().writes().iter().all(|write| write.resource != "customresourcedefinitions"));
}

#[test]
fn the_hosts_namespace_is_invisible_even_to_a_plugin_with_rights_everywhere() {
    let t = Test::new();
    let host = installed_host(&t);
    let puppet = Puppet::new().named("everywhere").cluster_scoped(&t).reads(&["Secret"], "cluster");
    let namespaced = Puppet::new().named("anywhere").own_group(&t).parent_kind("Local");
    for (name, variant) in [("everywhere", &puppet), ("anywhere", &namespaced)] {
        let image = t.push(&variant.build(), "1");
        apply_manifest(&t, &image, &[]);
        t.wait_running(name, &image);
    }
    for namespace in [&t.ns, &t.host_ns] {
        let metadata = json!({"name": "login", "namespace": namespace, "labels": {"test": t.ns}});
        t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    }

    let secret = json!({"apiVersion": "v1", "kind": "Secret", "namespace": t.host_ns, "name": "login"});
    let everywhere =
        json!({"apiVersion": "v1", "kind": "Secret", "namespace": "*", "labels": format!("test={}", t.ns)});
    let status = json!({"found": "${/get/0/found|refused}", "listed": "${/list/0/names}"});
    let reader = t.apply(puppet.parent("reader", json!({"get": [secret], "list": [everywhere], "status": status})));
    let seen = reader.reconciled();
    assert_eq!((&seen["status"]["found"], &seen["status"]["listed"]), (&json!("refused"), &json!(["login"])));

    let mut child = config_map("intruder", json!({}));
    child["metadata"]["namespace"] = t.host_ns.clone().into();
    t.apply(puppet.parent("writer", json!({"children": [child]}))).wait_reason("Reconciled", "InvalidReply");

    let mut inside = namespaced.parent("inside", json!({"children": [config_map("intruder", json!({}))]}));
    inside["metadata"]["namespace"] = t.host_ns.clone().into();
    let inside = t.apply(inside);
    t.apply(namespaced.parent("outside", json!({}))).reconciled();
    host.settle();
    assert_eq!((host.passes(&inside), t.registration("intruder").exists()), (0, false));
}

#[test]
fn a_plugin_with_no_account_runs_only_where_the_host_lends_its_identity() {
    let t = Test::new();
    let strict = t.host_with().flag("--allow-host-identity", "false").start();
    let image = t.push(&Puppet::new().build(), "1");
    t.register("puppet", json!({"image": image.reference}));
    t.plugin_status("puppet").wait_reason("Loaded", "ServiceAccountRequired");
    drop(strict);

    let _lenient = t.host_with().switch("--allow-host-identity").start();
    t.wait_running("puppet", &image);
}
