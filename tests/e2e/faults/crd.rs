use super::support::*;

/// A puppet in the test's own group, whose spec and status have these fields.
fn typed(t: &Test, spec: Value, status: Value) -> Puppet {
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": spec});
    let schema =
        json!({"type": "object", "properties": {"spec": spec, "status": {"type": "object", "properties": status}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    Puppet::new().own_group(t).crd(json!({"spec": {"versions": [version]}}))
}

fn crd(t: &Test) -> Object {
    t.object("CustomResourceDefinition", &format!("puppets.{}.puppet.example.com", t.ns))
}

fn fields(crd: &Value, part: &str) -> Value {
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]["properties"].clone()
}

#[test]
fn an_older_plugin_runs_on_the_newer_crd_and_an_incompatible_one_is_refused() {
    let t = Test::new();
    let host = t.host();
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let old = typed(&t, json!({"size": integer}), json!({"version": text}));
    let new =
        typed(&t, json!({"size": integer, "zone": text}), json!({"version": text, "since": text})).version("2.0.0");
    let parent = old.start(&t, json!({"status": {"version": "${/version}"}}));
    assert_contains(&crd(&t).get()["spec"], json!({"versions": [{"subresources": {"status": {}}}]}));
    t.install(&new.build());
    parent.wait_for(json!({"status": {"version": "2.0.0"}}));
    let upgraded = crd(&t).get();
    assert_eq!([&fields(&upgraded, "spec")["zone"], &fields(&upgraded, "status")["since"]], [&text; 2]);

    t.install(&old.build());
    parent.wait_for(json!({"status": {"version": "1.0.0"}}));
    let incompatible = typed(&t, json!({"size": text}), json!({"version": text})).version("3.0.0");
    t.register("puppet", json!({"image": t.push(&incompatible.build(), "3").reference}));
    let difference = t.plugin_status("puppet").wait_reason("Loaded", "IncompatibleCRD");
    assert_says(&difference, &["spec.size", "integer", "string"]);
    assert_quiet_after_restart(&host, &[&parent]);
    assert_eq!(crd(&t).get()["spec"], upgraded["spec"]);
    assert_eq!(parent.get()["status"]["version"], "1.0.0");
}

#[test]
fn on_a_crd_that_it_may_not_change_the_host_writes_what_fits_and_says_what_does_not() {
    let t = Test::new();
    let host = t.host();
    let text = json!({"type": "string"});
    // Written before there was a host: it has no conditions, and no status subresource.
    let theirs = t.apply(typed(&t, json!({}), json!({"phase": text})).described()["crd"].take());
    let before = theirs.wait_condition("Established", "True");
    let puppet = typed(&t, json!({}), json!({"phase": text, "extra": text}));
    t.install_with(&puppet.build(), json!({"installCRD": false}));
    let parent =
        t.apply(puppet.parent("parent", json!({"children": [note("a")], "status": {"phase": "Up", "extra": "x"}})));
    assert_eq!(parent.wait_for(json!({"status": {"phase": "Up"}}))["status"], json!({"phase": "Up"}));
    let complaint = t.plugin_status("puppet").wait_message("Ready", "cannot hold");
    assert_says(complaint["message"].as_str().unwrap(), &["status.extra", "status.conditions"]);
    host.assert_quiet(&[&parent]);
    assert_eq!(theirs.get(), before);

    t.kubectl_with_input(&["apply", "--server-side", "--force-conflicts", "-f", "-"], &crd_of(&t, &puppet)).ok();
    parent.wait_for(json!({"status": {"extra": "x"}}));
    parent.reconciled();
}

/// The CRD among what `pintle manifest --crd` prints.
fn crd_of(t: &Test, puppet: &Puppet) -> String {
    let printed = t.pintle(&["manifest", &t.push(&puppet.build(), "printed").reference, "--crd"]).ok();
    printed.split("\n---\n").find(|document| document.contains("kind: CustomResourceDefinition")).unwrap().to_owned()
}

#[test]
fn a_status_that_the_schema_refuses_is_shown_and_one_that_it_defaults_is_quiet() {
    let t = Test::new();
    let host = t.host();
    let member = json!({"type": "object", "properties": {"name": {"type": "string"}, "role": {"type": "string", "default": "replica"}}});
    let status = json!({
        "phase": {"type": "string", "enum": ["Up"]},
        "members": {"type": "array", "items": member},
        "lag": {"type": "object", "additionalProperties": {"type": "integer"}},
    });
    let parent = typed(&t, json!({}), status).start(&t, json!({"status": {"phase": "Sideways"}}));
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["status.phase"]);
    reconcile(&parent, json!({"status": {"phase": "Up", "members": [{"name": "a"}], "lag": {"a": 1}}}));
    reconcile(&parent, json!({"status": {"phase": "Up", "members": [{"name": "a"}], "lag": {}}}));
    host.assert_quiet(&[&parent]);
    assert_quiet_after_restart(&host, &[&parent]);
}
