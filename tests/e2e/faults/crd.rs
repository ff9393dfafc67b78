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
    assert_says(&parent.wait_reason("Reconciled", "WriteRefused"), &["phase: Unsupported value"]);
    reconcile(&parent, json!({"status": {"phase": "Up", "members": [{"name": "a"}], "lag": {"a": 1}}}));
    reconcile(&parent, json!({"status": {"phase": "Up", "members": [{"name": "a"}], "lag": {}}}));
    host.assert_quiet(&[&parent]);
    assert_quiet_after_restart(&host, &[&parent]);
}

/// A puppet whose spec holds nothing but its script and these fields, and whose status tells the zone that it saw.
fn zoned(t: &Test, mut fields: Value) -> Puppet {
    let text = json!({"type": "string"});
    fields["status"] = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut crd = typed(t, fields, json!({"zone": text, "version": text})).described()["crd"].take();
    let spec = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec.as_object_mut().unwrap().remove("x-kubernetes-preserve-unknown-fields");
    Puppet::new().own_group(t).crd(crd)
}

fn zone_script() -> Value {
    json!({"status": {"zone": "${/parent/spec/zone|none}", "version": "${/version}"}})
}

fn set_zone_once_it_is_stored(parent: &Object) {
    wait_until("the zone is stored", || parent.patch(json!({"spec": {"zone": "north"}}))["spec"]["zone"] == "north");
}

#[test]
fn a_field_that_is_set_just_after_someone_adds_it_to_the_crd_reaches_the_plugin() {
    let t = Test::new();
    let host = t.host();
    let parent = zoned(&t, json!({})).start(&t, zone_script());
    parent.wait_for(json!({"status": {"zone": "none"}}));
    wait_until("the parents are watched", || host.proxy().watches().iter().any(is_parent_watch));

    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/zone";
    crd(&t).patch(json!([{"op": "add", "path": path, "value": {"type": "string"}}]));
    set_zone_once_it_is_stored(&parent);
    parent.wait_for(json!({"status": {"zone": "north"}}));
}

#[test]
fn a_plugin_that_extends_its_crd_is_shown_nothing_from_a_watch_of_the_old_schema() {
    let t = Test::new();
    let host = t.host();
    let parent = zoned(&t, json!({})).start(&t, zone_script());
    parent.reconciled();
    wait_until("the parents are watched", || host.proxy().watches().iter().any(is_parent_watch));
    // So the host does not learn of the change by the end of that watch.
    host.proxy().silence_watches(is_parent_watch);
    host.proxy().clear();

    t.install(&zoned(&t, json!({"zone": {"type": "string"}})).version("2.0.0").build());
    parent.wait_for(json!({"status": {"version": "2.0.0"}}));
    let lists = host.proxy().matching(|request| request.resource == "puppets" && request.query.contains_key("limit"));
    assert!(!lists.is_empty(), "the new version was called on the old view");
    set_zone_once_it_is_stored(&parent);
    parent.wait_for(json!({"status": {"zone": "north"}}));
}

#[test]
fn a_misspelt_field_of_a_child_is_refused_and_not_dropped() {
    let mut child = deployment("web", "nginx", 1);
    child["spec"]["replcas"] = 2.into();
    let (t, _host) = install(&puppet());
    let parent = t.apply(puppet().parent("parent", json!({"children": [child]})));
    assert_says(&parent.wait_message("Reconciled", "replcas")["message"].to_string(), &["Deployment"]);
    assert!(!t.object("Deployment", "web").exists());
}
