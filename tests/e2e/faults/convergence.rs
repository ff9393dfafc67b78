//! A child reaches what the plugin asked for, whoever else has a hand in it, or its parent says why not.

use pintle_harness::Options;

use super::support::*;

fn children(bodies: impl IntoIterator<Item = Value>) -> Value {
    json!({"children": bodies.into_iter().collect::<Value>()})
}

fn web(image: &str) -> Value {
    let mut web = deployment("web", image, 1);
    let container = &mut web["spec"]["template"]["spec"]["containers"][0];
    container["env"] = json!([{"name": "PGHOST", "valueFrom": {"secretKeyRef": {"name": "db", "key": "host"}}}]);
    container["readinessProbe"] = json!({"httpGet": {"port": 80}});
    web
}

fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn fields_that_displaced_ours_go_and_those_added_beside_them_stay() {
    let mut named = service("web", Value::Null);
    named["spec"]["ports"][0]["name"] = "http".into();
    let (t, host, parent) = start(children([web("app:1"), named.clone()]));
    let (deployment, service) = (t.object("Deployment", "web"), t.object("Service", "web"));
    let main = "/spec/template/spec/containers/0";

    t.kubectl(&["set", "env", "deployment/web", "PGHOST=x", "DEBUG=1"]).ok();
    deployment.wait("PGHOST is ours again", |live| container(live)["env"][0]["value"].is_null());
    deployment
        .patch(json!([{"op": "add", "path": format!("{main}/readinessProbe"), "value": {"tcpSocket": {"port": 80}}}]));
    service.patch(json!({"spec": {"ports": [{"name": "http", "port": 8080}, {"name": "metrics", "port": 9090}]}}));
    service.wait_for(json!({"spec": {"ports": [{"port": 80}, {"port": 9090}]}}));
    assert_says(parent.wait_event(json!({"reason": "FieldsRemoved"}))["message"].as_str().unwrap(), &["(set by "]);

    reconcile(&parent, children([web("app:2"), named]));
    let expected = json!({
        "image": "app:2",
        "env": [{"name": "PGHOST", "value": null}, {"name": "DEBUG"}],
        "readinessProbe": {"httpGet": {"port": 80}, "tcpSocket": null},
    });
    assert_contains(container(&deployment.get()), expected);
    assert_quiet_after_restart(&host, &[&parent]);
}

#[test]
fn a_field_that_was_only_added_is_never_removed_to_make_room() {
    let with_ports = |ports| {
        let mut service = service("web", Value::Null);
        service["spec"]["ports"] = ports;
        children([service])
    };
    let (t, _host, parent) = start(with_ports(json!([{"name": "http", "port": 80}])));
    let service = t.object("Service", "web");
    service.patch(json!([{"op": "add", "path": "/spec/ports/-", "value": {"name": "metrics", "port": 9090}}]));
    set_spec(&parent, with_ports(json!([{"name": "http", "port": 80}, {"name": "metrics", "port": 9100}])));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["Duplicate value", "metrics"]);
    assert_eq!(service.get()["spec"]["ports"][1]["port"], 9090);
}

#[test]
fn what_an_edit_adds_while_it_changes_our_field_is_named_with_its_manager() {
    let (t, host, parent) = start(children([note("a")]));
    let child = t.object("ConfigMap", "a");
    t.kubectl(&["label", "configmap/a", "unrelated=1"]).ok();
    t.kubectl(&["patch", "configmap/a", "-p", r#"{"data": {"key": "edited", "extra": "1"}}"#]).ok();
    child.wait_for(json!({"data": {"key": "value", "extra": "1"}}));
    let said = parent.wait_message("Reconciled", "data.extra (set by kubectl-patch)");
    assert!(!message(&said, "Reconciled").contains("unrelated"), "{said}");
    assert_quiet_after_restart(&host, &[&parent]);

    child.patch(json!({"data": {"extra": null}}));
    parent.wait("the note is gone", |parent| message(parent, "Reconciled").is_empty());
}

#[test]
fn an_empty_list_that_is_filled_while_no_host_runs_is_emptied_again() {
    let policy = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"},
        "spec": {"podSelector": {}, "ingress": []},
    });
    let puppet = Puppet::new().child(kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", true));
    let (t, host, parent) = start_with(&puppet, children([policy]));
    let policy = t.object("networking.k8s.io/v1/NetworkPolicy", "deny");
    host.kill();
    policy.patch(json!({"spec": {"ingress": [{}]}}));
    host.restart();
    policy.wait_for(json!({"spec": {"ingress": null}}));
    host.assert_quiet(&[&parent]);
}

#[test]
fn a_defaulted_block_gives_way_in_place_and_the_preview_knows_it() {
    let (t, _host, parent) = start(children([deployment("web", "app:1", 1), stateful_set("db", "1Gi")]));
    let (mut recreated, mut on_delete) = (deployment("web", "app:1", 1), stateful_set("db", "1Gi"));
    recreated["spec"]["strategy"] = json!({"type": "Recreate"});
    on_delete["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    let spec = children([recreated, on_delete]);

    let candidate = puppet().overriding(spec.clone()).build();
    let report = t.pintle(&["diff", "puppet", candidate.path(), "-n", &t.host_ns, "-o", "json"]).exits(1).stdout;
    assert_contains(&serde_json::from_str(&report).unwrap(), json!({"summary": {"updates": 2, "failures": 0}}));

    let uid = t.object("Deployment", "web").uid();
    reconcile(&parent, spec);
    assert_contains(
        &t.object("Deployment", "web").get(),
        json!({"metadata": {"uid": uid}, "spec": {"strategy": {"rollingUpdate": null}}}),
    );
    assert_eq!(t.object("StatefulSet", "db").get()["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
}

#[test]
fn a_dropped_key_goes_after_a_loss_of_managed_fields_and_after_a_takeover() {
    let both = |name| config_map(name, json!({"stays": "1", "goes": "2"}));
    let (t, host) = install(&puppet());
    let mut former = both("taken");
    former["metadata"]["annotations"] = json!({"pintle.dev/adopt": "Puppet/parent"});
    former["data"]["never-ours"] = "3".into();
    t.apply_as("former-operator", former);
    let parent = t.apply(puppet().parent("parent", children(["cleared", "taken", "shared"].map(both))));
    parent.reconciled();
    t.apply_as("sharer", config_map("shared", json!({"goes": "2"})));

    host.kill();
    t.object("ConfigMap", "cleared").patch(json!({"metadata": {"managedFields": [{}]}, "data": {"theirs": "3"}}));
    set_spec(&parent, children(["cleared", "taken", "shared"].map(|name| config_map(name, json!({"stays": "1"})))));
    host.restart();
    parent.reconciled();
    let data = |name| t.object("ConfigMap", name).get()["data"].take();
    assert_eq!(data("cleared"), json!({"stays": "1", "theirs": "3"}));
    assert_eq!(data("taken"), json!({"stays": "1", "never-ours": "3"}));
    assert_eq!(data("shared"), json!({"stays": "1", "goes": "2"}), "someone still applies it");
    assert_quiet_after_restart(&host, &[&parent]);
}

#[test]
fn a_pod_that_an_injector_changed_is_relabelled_in_place() {
    let pod = |label: &str, probe: Value| {
        let spec = json!({"containers": [{"name": "main", "image": "app:1", "readinessProbe": probe}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "labels": {"role": label}}, "spec": spec})
    };
    let spec = |label| children([with(pod(label, json!({"tcpSocket": {"port": 80}})), json!({"update": "replace"}))]);
    let (t, host) = install(&Puppet::new().children(&["Pod"]));
    t.object("ServiceAccount", "default").wait_exists();
    let create = host.proxy().hold(|request| request.is_write() && request.resource == "pods");
    let parent = t.apply(puppet().parent("parent", spec("replica")));

    // A mutating webhook changes the object after its fields are recorded, so they still count as the host's.
    let mut injected = create.wait().body;
    json_patch::merge(&mut injected, &json!({"metadata": {"resourceVersion": null}}));
    injected["spec"]["containers"][0]["readinessProbe"]["tcpSocket"]["port"] = 15021.into();
    let child = t.apply_as("pintle/puppet", injected);
    create.release();
    parent.reconciled();

    let uid = child.uid();
    for label in ["primary", "replica"] {
        reconcile(&parent, spec(label));
        assert_contains(&child.get()["metadata"], json!({"uid": uid, "labels": {"role": label}}));
    }
    assert_quiet_after_restart(&host, &[&parent]);
}

#[test]
fn an_aggregated_cluster_role_is_left_to_its_controller() {
    let t = Test::new();
    let (host, puppet) = (t.host(), Puppet::new().cluster_scoped(&t).children(&["ClusterRole"]));
    let role = |name: String, mut rest: Value| {
        json_patch::merge(
            &mut rest,
            &json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}}),
        );
        rest
    };
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    t.apply(role(format!("{}-part", t.ns), json!({"metadata": {"labels": {"part-of": t.ns}}, "rules": rules})));
    let aggregation = json!({"clusterRoleSelectors": [{"matchLabels": {"part-of": t.ns}}]});
    let parent = puppet.start(&t, children([role(t.ns.clone(), json!({"aggregationRule": aggregation, "rules": []}))]));
    t.object("ClusterRole", &t.ns).wait_for(json!({"rules": rules}));
    parent.reconciled();
    host.assert_quiet(&[&parent]);
    assert_eq!(child_writes(&host).iter().filter(|write| write.contains("clusterroles")).count(), 1);
}

#[test]
fn a_replaced_stateful_set_leaves_its_pods_to_its_successor_and_the_parent_says_that_claims_stay() {
    let t = Test::private_with(&Options::default().with_workloads());
    let host = t.host();
    let spec = |storage| children([with(stateful_set("db", storage), json!({"update": "replace"}))]);
    let parent = puppet().start(&t, spec("1Gi"));
    let (set, pod) = (t.object("StatefulSet", "db"), t.object("Pod", "db-0"));
    let pod_uid = pod.wait_exists()["metadata"]["uid"].take();
    let first = set.uid();

    set_spec(&parent, spec("2Gi"));
    let successor = set.wait("it is replaced", |set| set["metadata"]["uid"] != first)["metadata"]["uid"].take();
    pod.wait_for(
        json!({"metadata": {"uid": pod_uid, "deletionTimestamp": null, "ownerReferences": [{"uid": successor}]}}),
    );
    host.force_pass(&[&parent]);
    assert_says(
        message(&parent.reconciled(), "Reconciled"),
        &["db was replaced", "PersistentVolumeClaims are as they were"],
    );
}

#[test]
fn a_stateful_set_is_not_replaced_where_that_would_delete_its_claims() {
    let spec = |service: &str| {
        let mut set = stateful_set("db", "1Gi");
        set["spec"]["serviceName"] = service.into();
        set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
        children([with(set, json!({"update": "replace"}))])
    };
    let (t, _host, parent) = start(spec("old"));
    let set = t.object("StatefulSet", "db");
    let uid = set.uid();
    set_spec(&parent, spec("new"));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["would delete its claims", "Forbidden"]);
    assert_contains(&set.get()["metadata"], json!({"uid": uid, "deletionTimestamp": null}));
}

#[test]
fn a_yielded_field_outlasts_a_rollback() {
    let spec = |image| {
        let mut web = deployment("web", image, 1);
        web["spec"]["template"]["spec"]["priorityClassName"] = "ours".into();
        children([with(web, json!({"yieldedFields": ["/spec/template/spec/priorityClassName"]}))])
    };
    let (t, _host, parent) = start(spec("app:1"));
    // `kubectl rollout undo` writes under this manager's name.
    let patch = r#"{"spec": {"template": {"spec": {"priorityClassName": "theirs"}}}}"#;
    t.kubectl(&["patch", "deployment/web", "--field-manager=kubectl", "-p", patch]).ok();
    reconcile(&parent, spec("app:2"));
    let pod = json!({"priorityClassName": "theirs", "containers": [{"image": "app:2"}]});
    assert_contains(&t.object("Deployment", "web").get()["spec"]["template"]["spec"], pod);
}

#[test]
fn a_child_whose_update_admission_refuses_is_replaced_if_the_new_body_would_be_accepted() {
    let spec = |value| children([with(config_map("frozen", json!({"key": value})), json!({"update": "replace"}))]);
    let (t, _host, parent) = start(spec("old"));
    let resource = |kind: &str, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": t.ns}, "spec": spec});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"], "resourceNames": ["frozen"]});
    let expression = "object.data.key != 'bad' && (oldObject == null || oldObject.data == object.data)";
    let validations = json!([{"expression": expression, "reason": "Forbidden"}]);
    t.apply(resource(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations}),
    ));
    t.apply(resource("ValidatingAdmissionPolicyBinding", json!({"policyName": t.ns, "validationActions": ["Deny"]})));
    let child = t.object("ConfigMap", "frozen");
    let probe = format!("{}?dryRun=All", child.path());
    wait_until("the policy holds", || {
        t.cluster.api().patch(&probe, &json!({"data": {"key": "x"}})).unwrap().status == 403
    });
    let uid = child.uid();

    set_spec(&parent, spec("bad"));
    parent.wait_reason("Reconciled", "WriteRefused");
    assert_eq!(child.uid(), uid);
    set_spec(&parent, spec("new"));
    assert_ne!(child.wait_for(json!({"data": {"key": "new"}}))["metadata"]["uid"], uid);
}

#[test]
fn a_child_whose_crd_shows_that_it_reports_ready_is_waited_for() {
    let t = Test::new();
    let (host, puppet) = (t.host(), puppet().child(define_widget(&t)));
    let column =
        json!({"name": "Ready", "type": "string", "jsonPath": r#".status.conditions[?(@.type=="Ready")].status"#});
    t.object("CustomResourceDefinition", &format!("widgets.{}.widgets.example.com", t.ns)).patch(json!([
        {"op": "add", "path": "/spec/versions/0/additionalPrinterColumns", "value": [column]},
        {"op": "add", "path": "/spec/versions/0/subresources", "value": {"status": {}}},
    ]));
    let kind = format!("{}/Widget", widget_kind(&t)["apiVersion"].as_str().unwrap());
    let spec = |size: u8| {
        let follower =
            with(config_map("follower", json!({"size": size.to_string()})), json!({"after": [format!("{kind}/w")]}));
        children([widget(&t, "w", json!({"size": size})), follower])
    };
    let (widget, follower) = (t.object(&kind, "w"), t.object("ConfigMap", "follower"));
    let report_ready = |generation: u8| {
        widget.patch_status(
            json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": generation}]}),
        )
    };

    let parent = puppet.start(&t, spec(1));
    parent.wait_message("Ready", "has not reported Ready yet");
    assert!(!follower.exists());
    report_ready(1);
    follower.wait_exists();

    reconcile(&parent, spec(2));
    host.force_pass(&[&parent]);
    assert_eq!(follower.get()["data"]["size"], "1", "the Ready is of the old generation");
    report_ready(2);
    follower.wait_for(json!({"data": {"size": "2"}}));
}

#[test]
fn a_status_that_etcd_cannot_hold_is_reported_in_the_conditions() {
    let (t, _host, parent) = start(json!({"status": {"small": true}}));
    t.apply(config_map("big", json!({"text": "x".repeat(900_000)})));
    let text = "${/get/0/object/data/text}";
    set_spec(&parent, json!({"get": ["ConfigMap/big"], "status": {"one": text, "two": text}}));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["status cannot be written", "too large"]);
    assert_eq!(
        [&parent.get()["status"]["small"], &condition(&parent.get(), "Ready")["status"]],
        [&json!(true), &json!("False")]
    );
}

#[test]
fn a_plugin_can_ask_to_see_the_status_that_it_returned() {
    let follower = with(note("second"), json!({"if": {"/parent/status/step": 1}}));
    let spec = json!({"children": [follower], "status": {"step": 1}, "extensions": {"requeueOnStatusChange": true}});
    let (t, host, parent) = start(spec);
    t.object("ConfigMap", "second").wait_exists();
    host.assert_quiet(&[&parent]);
}

#[test]
fn finalize_can_end_with_a_status() {
    let last = json!({"until": false, "status": {"backup": "kept"}, "extensions": {"done": true}});
    let (_t, _host, parent) = start_with(&finalizing(), json!({"finalize": last}));
    parent.patch(json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/audit"}]));
    parent.delete();
    parent.wait_for(json!({"metadata": {"finalizers": ["example.com/audit"]}, "status": {"backup": "kept"}}));
    parent.patch(json!({"metadata": {"finalizers": null}}));
}

#[test]
fn the_parent_names_what_should_be_deleted_and_is_not() {
    let (t, host, parent) = start(children([note("old")]));
    t.apply(note("theirs"));
    let reconciled =
        reconcile(&parent, json!({"children": [note("old")], "remove": ["ConfigMap/theirs", "ConfigMap/absent"]}));
    assert_says(message(&reconciled, "Reconciled"), &["theirs is in `remove` but stays", "someone else"]);
    host.assert_quiet(&[&parent]);
    assert_eq!(host.proxy().matching(|request| request.name == "absent").len(), 1, "it is looked for once");

    set_spec(&parent, children([config_map("refused", json!({"not a key": ""}))]));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["old will be pruned only once"]);
}

#[test]
fn a_child_with_no_record_of_its_fields_gets_no_write_until_its_body_changes() {
    let (t, host, parent) = start(children([web("app:1")]));
    let mut applied =
        host.proxy().wait_request("the create", |request| request.is_write() && request.name == "web").body;
    host.kill();
    // This is what the first release applied.
    json_patch::merge(
        &mut applied["metadata"],
        &json!({"resourceVersion": null, "annotations": {"pintle.dev/fields": null}}),
    );
    let child = t.apply_as("pintle/puppet", applied);
    assert!(child.get()["metadata"]["annotations"]["pintle.dev/fields"].is_null());
    host.restart();
    assert_quiet_after_restart(&host, &[&parent]);
    assert!(child.get()["metadata"]["annotations"]["pintle.dev/fields"].is_null());

    // That release left a child stuck after such an edit.
    host.kill();
    t.kubectl(&["set", "env", "deployment/web", "PGHOST=x"]).ok();
    set_spec(&parent, children([web("app:2")]));
    host.restart();
    parent.reconciled();
    assert_contains(container(&child.get()), json!({"image": "app:2", "env": [{"value": null}]}));
}
