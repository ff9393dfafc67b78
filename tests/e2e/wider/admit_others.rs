//! A decorator that admits Pods, called by the real API server.

use pintle_harness::{Object, Puppet, Run, Test, Value, assert_contains, eventually, json, kind, wait_until};

use crate::webhooks::serving_webhooks;

fn pods(selection: Value) -> Value {
    json!({
        "role": "decorator", "parent": kind("v1", "Pod", "pods", true), "crd": null, "children": [], "reads": [],
        "hooks": ["admit"], "admitOnly": true, "writesMetadata": false, "selection": selection,
    })
}

/// The puppet takes its orders for a Pod from an annotation.
fn pod(namespace: &str, admit: Value) -> Value {
    let annotations = json!({"puppet.example.com/spec": json!({"admit": admit}).to_string(), "mode": "say \"yes\""});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": namespace, "generateName": "web-", "annotations": annotations},
        "spec": {"containers": [{"name": "app", "image": "a"}]},
    })
}

fn deny() -> Value {
    json!({"deny": {"reason": "No", "message": "not here"}})
}

fn create(t: &Test, pod: &Value, flags: &[&str]) -> Run {
    let namespace = pod["metadata"]["namespace"].as_str().unwrap();
    t.kubectl_with_input(&[&["create", "-f", "-", "-o", "json", "-n", namespace], flags].concat(), &pod.to_string())
}

fn dry_run(t: &Test, pod: &Value) -> Run {
    create(t, pod, &["--dry-run=server"])
}

/// Waits until the API server has picked up the configuration that refuses this Pod, with this cause.
fn wait_refused(t: &Test, pod: &Value, cause: &str) {
    eventually("the Pod is refused", || {
        let run = dry_run(t, pod);
        if run.stderr.contains(cause) && run.code != Some(0) { Ok(()) } else { Err(run.stdout + &run.stderr) }
    });
}

/// Labels a namespace, and gives it the account without which it takes no Pod.
fn prepare(t: &Test, namespace: &str, labels: Value) {
    t.object("Namespace", namespace).patch(json!({"metadata": {"labels": labels}}));
    t.apply(
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": namespace}}),
    );
}

fn configuration(t: &Test, plugin: &str) -> Object {
    t.object_in("", "admissionregistration.k8s.io/v1/MutatingWebhookConfiguration", &format!("{plugin}.pintle.dev"))
}

#[test]
fn a_decorator_admits_only_what_it_selects_and_fails_open_until_told_otherwise() {
    let t = Test::private();
    let host = serving_webhooks(&t).start();
    let other = t.namespace("other");
    prepare(&t, &other, json!({}));
    for namespace in [&t.ns, &t.host_ns, "kube-system"] {
        prepare(&t, namespace, json!({"team": "red"}));
    }
    let selection = json!({"namespaceLabels": "team", "labels": "!exempt", "annotations": "mode=say \"yes\",!skip"});
    let component = Puppet::new().manifest(pods(selection)).build();
    t.install_with(&component, json!({"namespaces": null}));
    let denied = pod(&t.ns, deny());
    wait_refused(&t, &denied, "not here");

    // A Pod has no name yet, and the hook is told who asks and whether anything will be stored.
    let labelling = pod(&t.ns, json!({"labels": {"by": "${/requester/name}", "dry": "is-${/dryRun}"}}));
    let as_ada = ["--as", "ada", "--as-group", "system:masters"];
    let stored = create(&t, &labelling, &as_ada).json();
    assert_eq!(stored["metadata"]["labels"], json!({"by": "ada", "dry": "is-false"}));
    let tried = create(&t, &labelling, &[&as_ada[..], &["--dry-run=server"]].concat()).json();
    assert_eq!(tried["metadata"]["labels"]["dry"], "is-true");

    // An edit of the labels meets the hook too, and what no existing Pod can take does not block it.
    let name = stored["metadata"]["name"].as_str().unwrap();
    let orders = json!({"admit": {"labels": {"by": "hook"}, "defaults": {"hostname": "late"}}});
    let annotated = t.kubectl(&["annotate", "pod", name, "--overwrite", &format!("puppet.example.com/spec={orders}")]);
    assert!(annotated.stderr.contains("only the labels, annotations and images"), "{}", annotated.stderr);
    let edited = t.object("Pod", name).patch(json!({"metadata": {"labels": {"by": "me"}}}));
    assert_eq!((&edited["metadata"]["labels"]["by"], &edited["spec"]["hostname"]), (&json!("hook"), &Value::Null));
    assert!(host.proxy().matching(|request| request.resource == "pods").is_empty(), "no Pod is listed or watched");

    let trapping = pod(&t.ns, json!({"trap": "boom"}));
    let unchanged = dry_run(&t, &trapping);
    assert!(unchanged.code == Some(0) && unchanged.stderr.contains("admitted unchanged"), "{}", unchanged.stderr);
    host.kill();
    dry_run(&t, &denied).ok();

    host.restart();
    t.install_with(&component, json!({"namespaces": null, "failurePolicy": "Fail"}));
    wait_refused(&t, &trapping, "boom");
    host.kill();
    wait_refused(&t, &denied, "failed calling webhook");

    // With no host up and the policy Fail, whatever is admitted is what the API server never asks the host about.
    let mut spared = [&other, &t.host_ns, "kube-system"].map(|namespace| pod(namespace, deny())).to_vec();
    for metadata in
        [json!({"labels": {"exempt": ""}}), json!({"annotations": {"skip": ""}}), json!({"annotations": null})]
    {
        spared.push(denied.clone());
        json_patch::merge(&mut spared.last_mut().unwrap()["metadata"], &metadata);
    }
    for pod in &spared {
        dry_run(&t, pod).ok();
    }
    let running = t.object("Pod", name);
    running.patch(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    running.delete();
    running.patch(json!({"metadata": {"finalizers": null, "labels": {"by": null}}}));
    running.wait_gone();
}

#[test]
fn a_second_kind_adds_a_webhook_and_leaves_the_owners_as_it_was_released() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    prepare(&t, &t.ns, json!({}));
    let owner = Puppet::new().named(&t.ns).own_group(&t).hooks(&["admit"]);
    let both = owner.clone().manifest(json!({"controllers": [pods(json!({"annotations": "mode"}))]}));
    t.install(&both.build());
    wait_refused(&t, &pod(&t.ns, deny()), "not here");

    let configuration = configuration(&t, &t.ns);
    let mut webhooks = configuration.get()["webhooks"].take();
    assert_contains(&webhooks[1], json!({"name": format!("pods.{}.pintle.dev", t.ns), "failurePolicy": "Ignore"}));
    let by_name =
        |operator, name| json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": [name]});
    let released = json!({
        "name": format!("{}.pintle.dev", t.ns),
        "admissionReviewVersions": ["v1"], "failurePolicy": "Fail", "matchPolicy": "Equivalent", "objectSelector": {},
        "reinvocationPolicy": "IfNeeded", "sideEffects": "None", "timeoutSeconds": 30, "clientConfig": null,
        "namespaceSelector": {"matchExpressions": [by_name("NotIn", &t.host_ns), by_name("In", &t.ns)]},
        "rules": [{"apiGroups": [format!("{}.puppet.example.com", t.ns)], "apiVersions": ["v1"],
            "operations": ["CREATE", "UPDATE"], "resources": ["puppets"], "scope": "*"}],
        "matchConditions": [{"name": "content-changes", "expression": "oldObject == null || \
            object.exists(f, !(f in ['metadata', 'status']) && !(f in oldObject && object[f] == oldObject[f])) || \
            oldObject.exists(f, !(f in ['metadata', 'status']) && !(f in object))"}],
    });
    webhooks[0]["clientConfig"].take();
    assert_eq!(webhooks[0], released);

    let asking = owner.parent("parent", json!({"admit": {"labels": {"by": "${/requester/name}"}}}));
    let flags = ["create", "-f", "-", "-o", "json", "--as", "ada", "--as-group", "system:masters"];
    assert_eq!(t.kubectl_with_input(&flags, &asking.to_string()).json()["metadata"]["labels"]["by"], "ada");

    host.proxy().clear();
    host.restart();
    host.force_pass(&[&t.object_in(&t.ns, &format!("{}/Puppet", asking["apiVersion"].as_str().unwrap()), "parent")]);
    assert!(host.proxy().writes().iter().all(|write| write.resource != "mutatingwebhookconfigurations"));

    t.install(&owner.build());
    wait_until("Pods are admitted again", || dry_run(&t, &pod(&t.ns, deny())).code == Some(0));
    configuration.wait("has one webhook", |configuration| configuration["webhooks"].as_array().unwrap().len() == 1);
}

#[test]
fn render_prints_what_a_decorator_admits_for_the_given_requester() {
    let t = Test::new();
    let component = Puppet::new().manifest(pods(json!({"namespaceLabels": "team"}))).build();
    let render = |pod: Value, labels: Value| {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "labels": labels}});
        let file =
            t.write("objects.json", json!({"apiVersion": "v1", "kind": "List", "items": [pod, namespace]}).to_string());
        t.pintle(&["render", component.path(), "-f", &file, "-o", "json", "--as", "ada", "--as-group", "red"])
    };
    let labelling = json!({"labels": {"by": "${/requester/name}", "of": "${/requester/groups/0}"}});
    let admitted = render(pod("a", labelling), json!({"team": "red"})).json();
    assert_eq!(admitted["items"][0]["metadata"]["labels"], json!({"by": "ada", "of": "red"}));
    assert!(render(pod("a", deny()), json!({"team": "red"})).err().contains("not here"));
    for (namespace, cause) in [("a", "do not match team"), ("kube-system", "no decorator admits")] {
        let passed_over = render(pod(namespace, deny()), json!({}));
        assert!(passed_over.stderr.contains(cause), "{}", passed_over.stderr);
        assert_eq!(passed_over.json()["items"], json!([]));
    }
}
