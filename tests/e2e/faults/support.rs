//! Plugins, children and checks that the fault tests share.

use std::sync::Once;

pub use pintle_harness::{
    Fault, Host, Object, Puppet, Request, Test, Value, assert_contains, condition, config_map, eventually, json, kind,
    wait_until,
};

pub const FINALIZER: &str = "pintle.dev/puppet";

/// Most tests use this variant or the next, since each other one costs a compile.
pub fn puppet() -> Puppet {
    let kinds = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Service", "Deployment", "StatefulSet", "Job"];
    Puppet::new().children(&kinds)
}

pub fn finalizing() -> Puppet {
    puppet().hooks(&["finalize"])
}

/// A second plugin, with a kind of its own.
pub fn bystander() -> Puppet {
    Puppet::new().named("bystander").parent_kind("Bystander")
}

/// A host that runs [`puppet`], and a reconciled parent named `parent`.
pub fn start(spec: Value) -> (Test, Host, Object) {
    start_with(&puppet(), spec)
}

pub fn start_with(puppet: &Puppet, spec: Value) -> (Test, Host, Object) {
    let (t, host) = install(puppet);
    let parent = t.apply(puppet.parent("parent", spec));
    parent.reconciled();
    (t, host, parent)
}

pub fn install(puppet: &Puppet) -> (Test, Host) {
    let t = Test::new();
    let host = t.host();
    t.install(&puppet.build());
    (t, host)
}

/// Makes the garbage collector follow the puppet's own kind, which must be installed.
pub fn collect_garbage(t: &Test) {
    static WOKEN: Once = Once::new();
    WOKEN.call_once_force(|_| t.cluster.wake_garbage_collector());
}

/// Replaces the whole spec.
pub fn set_spec(parent: &Object, spec: Value) {
    parent.patch(json!([{"op": "add", "path": "/spec", "value": spec}]));
}

/// Replaces the whole spec, and returns the parent once that has been reconciled.
#[track_caller]
pub fn reconcile(parent: &Object, spec: Value) -> Value {
    set_spec(parent, spec);
    parent.reconciled()
}

pub fn message<'a>(object: &'a Value, r#type: &str) -> &'a str {
    condition(object, r#type)["message"].as_str().unwrap_or_default()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in {text:?}"));
}

pub fn is_child(request: &Request) -> bool {
    !["puppets", "bystanders", "events", "pluginstatuses", "customresourcedefinitions"].contains(&&*request.resource)
}

pub fn is_parent_watch(request: &Request) -> bool {
    request.is_watch() && request.resource == "puppets"
}

pub fn is_child_watch(request: &Request) -> bool {
    request.is_watch() && request.query.get("labelSelector").is_some_and(|labels| labels.contains("managed-by"))
}

/// The writes to children since the proxy was cleared, refused ones included.
pub fn child_writes(host: &Host) -> Vec<String> {
    host.proxy().matching(|request| request.is_write() && is_child(request)).iter().map(Request::summary).collect()
}

#[track_caller]
pub fn assert_no_child_writes(host: &Host) {
    assert_eq!(child_writes(host), [""; 0]);
}

/// Restarts the host, and demands that it writes nothing at all, then or in a forced pass.
#[track_caller]
pub fn assert_quiet_after_restart(host: &Host, parents: &[&Object]) {
    host.kill();
    host.proxy().clear();
    host.restart();
    parents.iter().for_each(|parent| wait_until("the first pass ends", || host.passes(parent) > 0));
    host.force_pass(parents);
    let writes = host.proxy().matching(|request| request.is_write() && request.resource != "pluginstatuses");
    assert!(writes.is_empty(), "the restarted host is not quiet: {writes:#?}");
}

pub fn with(object: Value, mut options: Value) -> Value {
    options["object"] = object;
    options
}

pub fn note(name: &str) -> Value {
    config_map(name, json!({"key": "value"}))
}

pub fn secret(name: &str, string_data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": string_data})
}

/// A Secret whose password is kept if the call sees it, and made anew otherwise.
pub fn password(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"password": password_of(name)}})
}

pub fn password_of(name: &str) -> String {
    format!("${{/children/Secret/{name}/data/password|/random}}")
}

pub fn claim(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim_spec("1Gi")})
}

fn claim_spec(storage: &str) -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}})
}

fn pod_template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "main", "image": image}]}})
}

pub fn job(name: &str, image: &str) -> Value {
    let mut template = pod_template(image);
    template["spec"]["restartPolicy"] = "Never".into();
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}})
}

pub fn deployment(name: &str, image: &str, replicas: u32) -> Value {
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": "a"}}, "template": pod_template(image)});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

pub fn stateful_set(name: &str, storage: &str) -> Value {
    let mut set = deployment(name, "postgres:16", 1);
    set["kind"] = "StatefulSet".into();
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim_spec(storage)}]);
    set
}

pub fn service(name: &str, cluster_ip: Value) -> Value {
    let spec = json!({"ports": [{"port": 80}], "selector": {"app": "a"}, "clusterIP": cluster_ip});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
}

/// Installs a CRD that holds anything, in a group of the test's own, and returns its kind as a manifest names it.
pub fn define_widget(t: &Test) -> Value {
    let group = format!("{}.widgets.example.com", t.ns);
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    t.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }));
    widget_kind(t)
}

pub fn widget_kind(t: &Test) -> Value {
    kind(&format!("{}.widgets.example.com/v1", t.ns), "Widget", "widgets", true)
}

pub fn widget(t: &Test, name: &str, spec: Value) -> Value {
    json!({"apiVersion": widget_kind(t)["apiVersion"], "kind": "Widget", "metadata": {"name": name}, "spec": spec})
}

/// Creates an object as `kubectl create` would, with no field applied.
pub fn create(t: &Test, object: &Value) {
    t.kubectl_with_input(&["create", "-f", "-"], &object.to_string()).ok();
}

#[track_caller]
pub fn assert_alive(object: &Object) {
    assert!(object.get()["metadata"]["deletionTimestamp"].is_null(), "{object} is being deleted");
}
