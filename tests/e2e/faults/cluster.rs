use pintle_harness::{Options, plugin};

use super::support::*;

/// Reads the ConfigMap `input`, and has the child `output` only while that exists.
fn following_input() -> Value {
    let output = config_map("output", json!({"key": "${/get/0/object/data/key}"}));
    json!({"get": ["ConfigMap/input"], "children": [{"if": {"/get/0/found": true}, "object": output}, password("login")]})
}

#[test]
fn a_plugin_names_the_crd_that_it_lacks_and_starts_by_itself_when_it_arrives() {
    let (t, host, other) = start_with(&bystander(), json!({"children": [note("other")]}));
    let needy = puppet().child(widget_kind(&t));
    let image = t.push(&needy.build(), "1");
    t.register("puppet", json!({"image": image.reference}));
    let lack = t.plugin_status("puppet").wait_reason("Ready", "MissingKind");
    assert_says(&lack, &[&format!("widgets.{}.widgets.example.com", t.ns)]);
    host.assert_quiet(&[&other]);

    define_widget(&t);
    t.wait_running("puppet", &image);
    t.apply(needy.parent("needy", json!({"children": [widget(&t, "w", json!({}))]}))).reconciled();
    assert!(other.events().is_empty());
}

#[test]
fn a_plugin_names_the_right_that_it_lacks_and_starts_by_itself_when_it_arrives() {
    let (t, _host, other) = start_with(&bystander(), json!({}));
    let image = t.push(&puppet().build(), "1");
    let manifests =
        t.pintle(&["manifest", &image.reference, "--host-namespace", &t.host_ns, "--namespaces", &t.ns]).ok();
    let apply = |yaml: &str| t.kubectl_with_input(&["apply", "-f", "-"], yaml).ok();
    apply(&manifests.replace("statefulsets", "daemonsets"));
    let lack = t.plugin_status("puppet").wait_reason("Ready", "MissingRights");
    assert_says(&lack, &["statefulsets.apps", &t.ns]);
    assert!(!lack.contains("deployments"), "{lack}");
    reconcile(&other, json!({"children": [note("other")]}));

    apply(&manifests);
    t.wait_running("puppet", &image);
    t.apply(puppet().parent("parent", json!({"children": [stateful_set("db", "1Gi")]}))).reconciled();
}

#[test]
fn only_the_parent_that_does_not_fit_the_plugins_types_fails_and_names_the_field() {
    let t = Test::private_with(&Options { controllers: Vec::new(), ..Options::default() });
    let _host = t.host();
    t.install(&plugin("crontab"));
    // As an object stored under a laxer schema would be.
    let schema = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/replicas";
    let lax = json!([{"op": "replace", "path": schema, "value": {"x-kubernetes-int-or-string": true}}]);
    t.object("CustomResourceDefinition", "crontabs.stable.example.com").patch(lax);
    let crontab = |name: &str, replicas: Value| {
        let spec = json!({"cronSpec": "@daily", "image": "app:1", "replicas": replicas});
        json!({"apiVersion": "stable.example.com/v1", "kind": "CronTab", "metadata": {"name": name}, "spec": spec})
    };
    eventually("the laxer schema holds", || t.try_apply(crontab("misfit", "three".into())).success());
    t.object("CronTab", "misfit").wait_message("Stalled", "spec.replicas");
    t.apply(crontab("fine", 3.into())).reconciled();
}

#[test]
fn everything_converges_after_a_spell_of_429_and_nothing_is_taken_for_absent() {
    let (t, host) = install(&puppet());
    let input = t.apply(note("input"));
    let parent = t.apply(puppet().parent("parent", following_input()));
    parent.reconciled();
    let (uid, login) = (t.object("ConfigMap", "output").uid(), t.object("Secret", "login").get());

    let busy = host.proxy().inject(Fault::Status(429), |_| true);
    input.patch(json!({"data": {"key": "changed"}}));
    let late = t.apply(puppet().parent("late", json!({"children": [note("late")]})));
    // Whole passes fail, with every retry of theirs, and then the watches do.
    host.wait_log("pass failed");
    host.proxy().cut_watches(|_| true);
    host.wait_log("watch failed");
    input.patch(json!({"data": {"key": "changed again"}}));
    drop(busy);

    t.object("ConfigMap", "output").wait_for(json!({"metadata": {"uid": uid}, "data": {"key": "changed again"}}));
    late.reconciled();
    parent.reconciled();
    assert_eq!(t.object("Secret", "login").get(), login);
}

#[test]
fn a_read_that_fails_aborts_the_call() {
    let (t, host) = install(&puppet());
    t.apply(note("input"));
    let parent = t.apply(puppet().parent("parent", following_input()));
    parent.reconciled();
    host.proxy().clear();
    // The 404 is that of a proxy, or of a kind that is not served: it names no object.
    for fault in [Fault::Status(500), Fault::Status(404), Fault::Cut] {
        let outage = host.proxy().inject(fault, |request| request.name == "input");
        parent.touch();
        parent.wait_reason("Reconciled", "ReadFailed");
        drop(outage);
        parent.reconciled();
    }
    assert_no_child_writes(&host);
}

#[test]
fn a_watch_that_stays_open_and_silent_is_replaced() {
    let t = Test::new();
    let host = t.host_with().flag("--watch-idle-timeout", "2s").start();
    let parent = puppet().start(&t, json!({"children": [note("a")]}));
    parent.reconciled();
    host.proxy().silence_watches(|_| true);
    t.object("ConfigMap", "a").delete();
    t.apply(puppet().parent("late", json!({}))).reconciled();
    t.object("ConfigMap", "a").wait_exists();
}

#[test]
fn everything_converges_after_a_restart_of_the_api_server() {
    let t = Test::private_with(&Options { controllers: Vec::new(), ..Options::default() });
    let host = t.host();
    let input = t.apply(note("input"));
    let parent = puppet().start(&t, following_input());
    parent.reconciled();
    let (uid, login) = (t.object("ConfigMap", "output").uid(), t.object("Secret", "login").get());

    t.cluster.stop_api_server();
    host.wait_log("watch failed");
    t.cluster.restart_api_server().unwrap();
    eventually("the server takes writes", || input.try_patch(json!({"data": {"key": "changed"}})).success());
    t.object("ConfigMap", "output").wait_for(json!({"metadata": {"uid": uid}, "data": {"key": "changed"}}));
    t.apply(puppet().parent("late", json!({}))).reconciled();
    host.assert_quiet(&[&parent]);
    assert_eq!(t.object("Secret", "login").get(), login);
}
