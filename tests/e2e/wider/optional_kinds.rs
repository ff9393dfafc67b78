//! Kinds that come and go while a plugin runs, and outages that must not look like that.

use pintle_harness::{Fault, Host, Object, Puppet, Request, Test, Value, config_map, json, kind, wait_until};

/// Widgets are in a group of the test's own.
fn api_version(t: &Test) -> String {
    format!("{}.widgets.example.com/v1", t.ns)
}

fn optional(api_version: &str) -> Value {
    let mut widgets = kind(api_version, "Widget", "widgets", true);
    widgets["optional"] = true.into();
    widgets
}

fn widget(t: &Test, name: &str) -> Value {
    json!({"apiVersion": api_version(t), "kind": "Widget", "metadata": {"name": name}})
}

/// The CRD's status has conditions, so a Widget with none is not ready.
fn install_widgets(t: &Test, subresources: Value) -> Object {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let status = json!({
        "type": "object", "x-kubernetes-preserve-unknown-fields": true,
        "properties": {"conditions": {"type": "array", "items": open}},
    });
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": status}}});
    let column =
        json!({"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"});
    let group = format!("{}.widgets.example.com", t.ns);
    t.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": subresources,
                "additionalPrinterColumns": [column],
            }],
        },
    }))
}

fn using_widgets(api_version: &str) -> Puppet {
    Puppet::new().child(optional(api_version)).manifest(json!({"reads": [optional(api_version)]}))
}

fn asking(api_version: &str, kind: &str) -> Value {
    json!({"served": [{"apiVersion": api_version, "kind": kind}], "status": {"served": "${/served/0/served}"}})
}

fn reading(api_version: &str) -> Value {
    json!({
        "get": [{"apiVersion": api_version, "kind": "Widget", "name": "theirs"}],
        "list": [{"apiVersion": api_version, "kind": "Widget", "labels": "role=input"}],
        "status": {"found": "${/get/0/found}", "listed": "${/list/0/names}"},
    })
}

fn warnings(host: &Host) -> Vec<String> {
    let lines = host.log_lines().into_iter().filter(|line| line.field("plugin") == "puppet");
    lines.filter(|line| line.field("level") == "WARN").map(|line| line.0.to_string()).collect()
}

fn is_discovery(request: &Request) -> bool {
    request.resource.is_empty()
}

#[test]
fn a_kind_that_comes_and_goes_wakes_those_who_asked_read_or_wait_and_nobody_else() {
    let t = Test::new();
    let host = t.host();
    let widgets = api_version(&t);
    let puppet = using_widgets(&widgets);
    t.install(&puppet.build());
    let asker = t.apply(puppet.parent("asker", asking(&widgets, "Widget")));
    let reader = t.apply(puppet.parent("reader", reading(&widgets)));
    let writer =
        t.apply(puppet.parent("writer", json!({"children": [widget(&t, "ours"), config_map("plain", json!({}))]})));
    let bystander = t.apply(puppet.parent(
        "bystander",
        json!({
            "served": [{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}, {"apiVersion": "apps/v1", "kind": ""},
                {"apiVersion": "apps/v1", "kind": "Scale"}, {"apiVersion": "../healthz", "kind": ""}],
            "serverVersion": true,
            "status": {"served": ["${/served/0/served}", "${/served/1/served}", "${/served/2/served}", "${/served/3/served}"],
                "major": "${/serverVersion/major}"},
        }),
    ));

    let assert_absent = || {
        asker.wait_for(json!({"status": {"served": false}}));
        reader.wait_for(json!({"status": {"found": false, "listed": []}}));
        assert_eq!(writer.wait_message("Reconciled", "waits for the cluster to serve Widget")["status"], "True");
        writer.wait_condition("Ready", "False");
    };
    assert_absent();
    bystander.wait_for(json!({"status": {"served": [true, true, false, false], "major": 1}}));
    assert!(t.object("ConfigMap", "plain").exists());

    // However many passes there are, an absent kind's own path is left alone, and discovery is read only by the clock.
    host.settle();
    host.proxy().clear();
    for _ in 0..5 {
        host.force_pass(&[&asker, &reader, &writer, &bystander]);
    }
    assert!(host.proxy().matching(|request| request.resource == "widgets").is_empty());
    let reads = host.proxy().matching(|request| request.path == "/apis");
    assert!(reads.windows(2).all(|pair| (pair[1].received - pair[0].received).as_secs() >= 9), "{reads:?}");
    assert_eq!(warnings(&host), [""; 0]);

    let passes = host.passes(&bystander);
    let crd = install_widgets(&t, json!({"status": {}}));
    let mut theirs = widget(&t, "theirs");
    theirs["metadata"]["labels"] = json!({"role": "input"});
    t.apply(theirs);
    asker.wait_for(json!({"status": {"served": true}}));
    reader.wait_for(json!({"status": {"found": true, "listed": ["theirs"]}}));
    let ours = t.object("Widget", "ours");
    ours.wait_exists();
    writer.wait("has stopped waiting", |writer| !writer["status"].to_string().contains("waits for the cluster"));
    writer.wait_condition("Ready", "False");
    ours.patch_status(json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    writer.wait_condition("Ready", "True");

    crd.delete();
    assert_absent();
    assert_eq!(host.passes(&bystander), passes);
    t.plugin_status("puppet").wait_condition("Ready", "True");
    assert!(!host.log().contains("watch failed"));
}

#[test]
fn an_outage_prunes_no_child_and_an_aggregated_api_that_is_down_is_not_absent() {
    let t = Test::private();
    let host = t.host();
    let widgets = api_version(&t);
    install_widgets(&t, json!({"status": {}})).wait_condition("Established", "True");
    t.apply(json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.down.example.com"},
        "spec": {"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": t.ns, "name": "missing"}, "insecureSkipTLSVerify": true},
    }))
    .wait_reason("Available", "ServiceNotFound");
    let down = "down.example.com/v1";
    let puppet = Puppet::new().child(optional(&widgets)).manifest(json!({"reads": [optional(down)]}));
    t.install(&puppet.build());

    for (name, spec) in [("asker", asking(down, "Widget")), ("reader", reading(down))] {
        let message = t.apply(puppet.parent(name, spec)).wait_reason("Reconciled", "ReadFailed");
        assert!(message.contains("cannot tell whether the cluster serves down.example.com/v1"), "{message}");
    }

    let mut spec = asking(&widgets, "Widget");
    spec["children"] = json!([{"if": {"/served/0/served": true}, "object": widget(&t, "ours")}]);
    let parent = t.apply(puppet.parent("parent", spec));
    let ours = t.object("Widget", "ours");
    let uid = ours.wait_exists()["metadata"]["uid"].take();

    // An API server that is starting knows no custom kind yet, and is not ready.
    let group = format!("/apis/{widgets}");
    let unready = host.proxy().inject(Fault::Status(500), |request| request.path == "/readyz");
    let unknown = host.proxy().inject(Fault::Status(404), move |request| request.path.starts_with(&group));
    host.proxy().cut_watches(|request| request.resource == "widgets");
    wait_until("discovery has been doubted twice", || {
        unready.hits().len() >= 2 && unknown.hits().iter().filter(|hit| is_discovery(hit)).count() >= 2
    });
    host.force_pass(&[&parent]);
    assert_eq!(parent.get()["status"]["served"], true);
    drop((unknown, unready));
    host.assert_quiet(&[&parent]);
    assert_eq!(ours.get()["metadata"]["uid"], uid);
}

#[test]
fn a_plugin_waits_for_an_optional_parent_kind_and_then_fits_its_status_to_the_crd() {
    let t = Test::new();
    let host = t.host();
    let spec = json!({"children": [config_map("child", json!({}))], "status": {"seen": true}});
    let puppet = Puppet::new().manifest(json!({"parent": optional(&api_version(&t)), "crd": null})).overriding(spec);
    t.install(&puppet.build());
    assert_eq!(warnings(&host), [""; 0]);

    // With no status subresource, a status can be written only by a host that has read the CRD.
    let crd = install_widgets(&t, json!({}));
    t.apply(widget(&t, "first")).wait_for(json!({"status": {"seen": true}}));
    assert!(t.object("ConfigMap", "child").exists());

    crd.delete();
    crd.wait_gone();
    t.plugin_status("puppet").wait_for(json!({"status": {"objects": {"parents": 0}}}));
    t.plugin_status("puppet").wait_condition("Ready", "True");
    t.registration("puppet").delete();
    t.plugin_status("puppet").wait_gone();
}

#[test]
fn previews_and_replays_leave_out_a_child_of_an_absent_kind_as_the_host_does() {
    let t = Test::new();
    let _host = t.host();
    let puppet = using_widgets(&api_version(&t));
    let (component, widgets) = (puppet.build(), format!("{}/Widget", api_version(&t)));
    let image = t.install(&component);
    let mut parent = puppet.parent("parent", reading(&api_version(&t)));
    parent["spec"]["children"] = json!([widget(&t, "ours")]);
    parent["metadata"]["annotations"] = json!({"pintle.dev/record": "true"});
    t.apply(parent.clone()).wait_message("Reconciled", "waits for the cluster");

    let recording = t.dir().join("recording.json").display().to_string();
    let explain = ["explain", "puppet/parent", "--host-namespace", &t.host_ns, "--save-recording", &recording];
    wait_until("a call is recorded", || t.pintle(&explain).code == Some(0));
    assert!(t.pintle(&explain[..4]).ok().contains("waits for the cluster"));
    t.pintle(&["replay", &recording, component.path()]).ok();
    let diff = t.pintle(&["diff", "puppet", &image.reference, "--host-namespace", &t.host_ns]);
    assert_eq!(diff.code, Some(0), "{}{}", diff.stdout, diff.stderr);

    let mut theirs = widget(&t, "theirs");
    theirs["metadata"]["labels"] = json!({"role": "input"});
    let files = [t.write("parent.json", parent.to_string()), t.write("theirs.json", theirs.to_string())];
    let render = ["render", component.path(), "-f", &files[0], "-f", &files[1]];
    assert!(t.pintle(&render).ok().contains("found: true"));
    let without = t.pintle(&[&render[..], &["--not-served", &widgets]].concat());
    assert!(without.stdout.contains("found: false"), "{}", without.stdout);
    assert!(without.stderr.contains("waits for the cluster"), "{}", without.stderr);
}
