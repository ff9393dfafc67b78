use std::time::{Duration, Instant};

use super::support::*;

#[test]
fn a_users_secret_with_a_childs_name_is_untouched_even_when_the_parent_goes() {
    let (t, host) = install(&puppet());
    let theirs = t.apply(secret("login", json!({"password": "the user's own"})));
    let before = theirs.get();
    let parent = t.apply(puppet().parent("parent", json!({"children": [password("login"), note("sibling")]})));
    assert_says(&parent.wait_reason("Reconciled", "NameCollision"), &["Secret", "login", "pintle.dev/adopt"]);
    host.assert_quiet(&[&parent]);

    collect_garbage(&t);
    t.object("ConfigMap", "sibling").wait_exists();
    parent.delete();
    t.object("ConfigMap", "sibling").wait_gone();
    assert_eq!(theirs.get(), before);
}

#[test]
fn a_users_secret_that_appears_just_before_the_write_is_untouched() {
    let (t, host) = install(&puppet());
    let write = host.proxy().hold(|request| request.is_write() && request.name == "login");
    let parent = t.apply(puppet().parent("parent", json!({"children": [password("login")]})));
    write.wait();
    let theirs = t.apply(secret("login", json!({"password": "the user's own"})));
    let before = theirs.get();
    write.release();
    parent.wait_reason("Reconciled", "NameCollision");
    assert_eq!(theirs.get(), before);
}

/// Kubernetes does not document this, and every create of the host rests on it.
#[test]
fn an_apply_at_resource_version_1_creates_what_is_absent_and_fails_on_what_exists() {
    let t = Test::new();
    define_widget(&t);
    for mut object in [note("a"), widget(&t, "a", json!({}))] {
        object["metadata"]["resourceVersion"] = "1".into();
        assert_eq!(t.try_apply(object.clone()).status, 201);
        assert_eq!(t.try_apply(object).status, 409);
    }
}

#[test]
fn of_two_parents_that_want_one_object_the_first_keeps_it() {
    let wants = |who: &str| json!({"children": [config_map("shared", json!({"for": who}))]});
    let (t, host, first) = start(wants("first"));
    let before = t.object("ConfigMap", "shared").get();
    let second = t.apply(puppet().parent("second", wants("second")));
    assert_says(&second.wait_reason("Reconciled", "NameCollision"), &["belongs to Puppet parent"]);
    host.assert_quiet(&[&first, &second]);
    assert_quiet_after_restart(&host, &[&first, &second]);
    assert_eq!(t.object("ConfigMap", "shared").get(), before);

    reconcile(&first, json!({}));
    second.touch();
    t.object("ConfigMap", "shared").wait_for(json!({"data": {"for": "second"}}));
}

#[test]
fn an_autoscalers_replicas_outlast_a_new_image_and_a_restart() {
    let spec = |image, replicas| json!({"children": [with(deployment("web", image, replicas), json!({"yieldedFields": ["/spec/replicas"]}))]});
    let (t, host, parent) = start(spec("app:1", 1));
    let web = t.object("Deployment", "web");
    reconcile(&parent, spec("app:1", 2));
    assert_eq!(web.get()["spec"]["replicas"], 2, "until another manager takes it, the field is the plugin's");

    t.kubectl(&["scale", "deployment/web", "--replicas=7"]).ok();
    reconcile(&parent, spec("app:2", 2));
    assert_quiet_after_restart(&host, &[&parent]);
    reconcile(&parent, spec("app:3", 3));
    let template = json!({"spec": {"containers": [{"image": "app:3"}]}});
    assert_contains(&web.get()["spec"], json!({"replicas": 7, "template": template}));
}

#[test]
fn a_rival_is_named_and_throttled_and_the_child_converges_afterwards() {
    let (t, host, parent) = start(json!({"children": [note("disputed")]}));
    let (child, began) = (t.object("ConfigMap", "disputed"), Instant::now());
    host.proxy().clear();
    let mut reverts = 0;
    let named = eventually("the parent names the rival", || {
        t.apply_as("rival", config_map("disputed", json!({"key": "the rival's"})));
        reverts += 1;
        let reconciled = condition(&parent.get(), "Reconciled").clone();
        if reconciled["reason"] == "Throttled" { Ok(reconciled) } else { Err(reconciled) }
    });
    assert_says(named["message"].as_str().unwrap(), &["disputed", "rival", "/data/key"]);
    for round in 0..20 {
        t.apply_as("rival", config_map("disputed", json!({"key": format!("the rival's {round}")})));
        host.force_pass(&[&parent]);
    }
    let repairs =
        host.proxy().matching(|request| request.is_write() && is_child(request) && request.status == Some(200));
    let allowed = 5 + began.elapsed().div_duration_f64(Duration::from_secs(10)).ceil() as usize;
    assert!(repairs.len() <= allowed, "{} repairs for {} reverts", repairs.len(), reverts + 20);

    child.wait_for(json!({"data": {"key": "value"}}));
    parent.reconciled();
}

#[test]
fn drift_while_no_host_runs_is_repaired_and_other_peoples_fields_stay() {
    let t = Test::new();
    let (host, puppet) = (t.host(), puppet().child(define_widget(&t)));
    let children = [deployment("web", "app:1", 1), note("note"), widget(&t, "w", json!({"limits": {"cpu": 1}}))];
    puppet.start(&t, json!({"children": children})).reconciled();
    let widget = t.object(&format!("{}/Widget", widget_kind(&t)["apiVersion"].as_str().unwrap()), "w");
    host.kill();
    t.kubectl(&["set", "image", "deployment/web", "main=other:1"]).ok();
    t.object("ConfigMap", "note").patch(json!({"data": {"key": null, "theirs": "stays"}}));
    widget.patch(json!({"spec": {"limits": {"cpu": 2}}}));
    host.restart();
    t.object("Deployment", "web")
        .wait_for(json!({"spec": {"template": {"spec": {"containers": [{"image": "app:1"}]}}}}));
    t.object("ConfigMap", "note").wait_for(json!({"data": {"key": "value", "theirs": "stays"}}));
    widget.wait_for(json!({"spec": {"limits": {"cpu": 1}}}));
}
