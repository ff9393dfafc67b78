//! A release's life: what it remembers, and how it fails.

use pintle_harness::{Test, assert_contains, json};

use super::{Project, assert_holds, parent, secret_text, wait_deployed};

#[test]
fn random_values_keys_and_the_time_are_made_once_and_a_restart_writes_nothing() {
    let t = Test::new();
    let host = t.host();
    t.install_with(&Project::of_shop(&t).build(), json!({"timeout": "2m"}));
    let shop = t.apply(parent(&t, "one", json!({"tls": true, "users": ["bob", "eve"]})));
    let other = t.apply(parent(&t, "two", json!({})));
    wait_deployed(&shop, 1);
    wait_deployed(&other, 1);
    assert_contains(&shop.get(), json!({"status": {"chart": "shop-1.0.0", "appVersion": "7"}}));
    assert_eq!(secret_text(&t, "pintle.helm.shop.one", "NOTES.txt").trim(), "Visit http://one:8080");
    assert_ne!(secret_text(&t, "one", "password"), secret_text(&t, "two", "password"));
    assert!(!t.object("Pod", "one-test").exists());
    let data = |name| t.object("Secret", name).get()["data"].take();
    let (secret, tls) = (data("one"), data("one-tls"));

    host.restart();
    host.assert_quiet(&[&shop, &other]);
    assert_eq!(t.object("Deployment", "one").get()["metadata"]["generation"], 1);

    // What is deleted comes back as it was, also the token that the chart looks up.
    t.object("Secret", "one").delete();
    t.object("Secret", "one").wait_for(json!({"data": secret}));

    shop.patch(json!({"spec": {"tls": false, "users": ["ann", "bob", "eve"]}}));
    t.object("Secret", "one-tls").wait_gone();
    shop.patch(json!({"spec": {"tls": true}}));
    wait_deployed(&shop, 3);
    t.object("ConfigMap", "one-ledger").wait_for(json!({"data": {"revision": "3", "upgraded": "true"}}));
    assert_contains(&data("one"), secret.clone());
    assert_eq!(data("one-tls"), tls);
    assert!(secret.as_object().unwrap().values().all(|taken| *taken != data("one")["user-ann"]));

    // The last place in the loop is left empty, and then taken by someone new.
    shop.patch(json!({"spec": {"users": ["bob", "eve"]}}));
    wait_deployed(&shop, 4);
    shop.patch(json!({"spec": {"users": ["bob", "eve", "joe"]}}));
    wait_deployed(&shop, 5);
    assert_contains(&data("one"), secret.clone());
    assert!(secret.as_object().unwrap().values().all(|taken| *taken != data("one")["user-joe"]));
}

#[test]
fn a_release_whose_state_is_deleted_keeps_its_passwords_and_its_pods() {
    let t = Test::new();
    let host = t.host();
    t.install_with(&Project::of_shop(&t).build(), json!({"timeout": "2m"}));
    // With these, the chart has more keys than one call makes.
    let shop = t.apply(parent(&t, "one", json!({"tls": true})));
    wait_deployed(&shop, 1);
    shop.patch(json!({"spec": {"replicas": 1}}));
    wait_deployed(&shop, 2);
    let secrets = || ["one", "one-tls"].map(|name| t.object("Secret", name).get()["data"].take());
    let before = secrets();

    let state = t.object("Secret", "pintle.helm.shop.one");
    state.delete();
    state.wait("has the chart's notes again", |state| state["data"]["NOTES.txt"].is_string());
    host.assert_quiet(&[&shop]);
    assert_eq!(shop.get()["status"]["revision"], 2);
    assert_eq!(secrets(), before);
    assert_eq!(t.object("Deployment", "one").get()["metadata"]["generation"], 1);
}

#[test]
fn bad_values_are_refused_by_field_and_a_failing_template_by_file_and_line() {
    let t = Test::new();
    let _host = t.host();
    t.install(&Project::of_shop(&t).build());
    let refusal = t.try_apply(parent(&t, "one", json!({"replicas": -1})));
    assert_holds(&refusal.body.to_string(), &["spec.replicas"]);

    // No CRD can say that items differ.
    let shop = t.apply(parent(&t, "one", json!({"users": ["bob", "bob"]})));
    assert!(shop.wait_reason("Reconciled", "InvalidSpec").starts_with("spec.users[1]: "));
    shop.patch(json!({"spec": {"users": null, "message": "closed"}}));
    let message = shop.wait_reason("Reconciled", "TemplateFailed");
    assert_eq!(message, "shop/templates/server.yaml:7: a shop that is closed needs no server");
    assert!(t.list("Secret").is_empty());

    shop.patch(json!({"spec": {"message": "open"}}));
    wait_deployed(&shop, 1);

    // A null takes the chart's default away, so the server must have kept it.
    t.apply(parent(&t, "two", json!({"message": null, "image": null}))).wait_message("Reconciled", "message");
}

#[test]
fn a_job_that_kubernetes_deletes_when_it_ends_runs_once_for_each_revision() {
    let t = Test::new();
    let host = t.host();
    t.install(&Project::of_shop(&t).build());
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}});
    let spec = json!({"ttlSecondsAfterFinished": 5, "template": pod});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": spec});
    let shop = t.apply(parent(&t, "one", json!({"extraObjects": [job.to_string()]})));
    wait_deployed(&shop, 1);

    let job = t.object("Job", "once");
    job.delete_with("Background");
    host.assert_quiet(&[&shop]);
    assert!(!job.exists());
    shop.patch(json!({"spec": {"replicas": 2}}));
    job.wait_exists();
}
