//! The three examples, installed and applied as the README says.

use pintle_harness::{Options, Test, assert_contains, condition, json, plugin};

use super::names;

fn install(t: &Test, plugins: &[&str]) {
    for name in plugins {
        t.install(&plugin(name));
    }
}

#[test]
fn the_three_samples_reconcile_from_a_registry_and_go_with_their_parents() {
    let t = Test::private_with(&Options::default().with_workloads());
    let host = t.host_with().private_cache().start();
    for name in ["myapp", "sampledb", "crontab"] {
        // MyApp comes before the kind of its database, and must start by itself once that is there.
        let image = t.push(&plugin(name), "1.0.0");
        let manifests = t.pintle(&["manifest", &image.reference, "--host-namespace", &t.host_ns]).ok();
        t.kubectl_with_input(&["apply", "-f", "-"], &manifests).ok();
    }
    for name in ["myapp", "sampledb", "crontab"] {
        t.plugin_status(name).wait_condition("Ready", "True");
    }
    t.kubectl(&["apply", "-f", "examples/crontab.yaml", "-f", "examples/sampledb.yaml", "-f", "examples/myapp.yaml"])
        .ok();

    let tab = t.object("CronTab", "my-new-cron-object");
    assert!(tab.wait_condition("Ready", "True")["status"]["nextScheduleTime"].is_string());
    let pod = json!({"spec": {"containers": [{"image": "my-awesome-cron-image"}]}});
    let expected = json!({
        "metadata": {
            "labels": {"pintle.dev/managed-by": "crontab"},
            "annotations": {"pintle.dev/parent": format!("stable.example.com/CronTab/{}/{}", t.ns, tab.name)},
            "ownerReferences": [{"uid": tab.uid(), "controller": true}],
        },
        "spec": {"schedule": "* * * * */5", "jobTemplate": {"spec": {"template": pod}}},
    });
    assert_contains(&t.object("CronJob", &tab.name).get(), expected);

    let database = t.object("SampleDB", "example-db");
    for member in ["example-db-0", "example-db-1", "example-db-2"] {
        t.object("StatefulSet", member).wait_exists();
        t.object("PersistentVolumeClaim", member)
            .wait_for(json!({"metadata": {"ownerReferences": [{"uid": database.uid()}]}}));
    }
    t.object("Service", "example-db-rw").wait_exists();
    let pending = database.reconciled();
    assert_eq!(
        (&pending["status"]["phase"], &condition(&pending, "Ready")["status"]),
        (&json!("Pending"), &json!("False"))
    );

    let app = t.object("MyApp", "myapp-instance");
    let deployment = t.object("Deployment", "myapp-instance").wait_for(json!({"spec": {"replicas": 3}}));
    t.object("Service", "myapp-instance").wait_exists();
    t.object("PersistentVolumeClaim", "myapp-db-0")
        .wait_for(json!({"spec": {"resources": {"requests": {"storage": "10Gi"}}}}));
    let secret = t.object("Secret", "myapp-db-credentials").wait_exists();
    let variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().unwrap();
    assert!(!variables.is_empty());
    for source in variables.iter().map(|variable| &variable["valueFrom"]["secretKeyRef"]) {
        assert_eq!(source["name"], secret["metadata"]["name"]);
        assert!(secret["data"][source["key"].as_str().unwrap()].is_string(), "the Secret lacks {source}");
    }
    let counted =
        app.wait("has three Pods", |app| app["status"]["replicas"] == 3 && app["status"]["nodes"][2].is_string());
    let pods = t.kubectl(&["get", "pods", "-l", "app.kubernetes.io/name=myapp", "-o", "json"]).json();
    assert_eq!(counted["status"]["nodes"], json!(names(pods["items"].as_array().unwrap())));

    let table = t.kubectl(&["get", "ct,sdb,myapp"]).ok();
    for cell in ["* * * * */5", "Pending", "myapp-db"] {
        assert!(table.contains(cell), "{table}");
    }

    // The sample's status changes every minute on two days of the week.
    tab.patch(json!({"spec": {"suspend": true}}));
    host.assert_quiet(&[&tab, &database, &app, &t.object("SampleDB", "myapp-db")]);

    t.cluster.wake_garbage_collector();
    t.kubectl(&["delete", "--wait=false", "ct,myapp,sdb", "--selector=!pintle.dev/managed-by"]).ok();
    pintle_harness::eventually("every child is gone", || {
        let kinds = ["SampleDB", "CronJob", "Deployment", "StatefulSet", "Service", "Secret", "PersistentVolumeClaim"];
        let left: Vec<_> = kinds.iter().flat_map(|kind| t.list(kind)).collect();
        if left.is_empty() { Ok(()) } else { Err(format!("{:?} are left", names(&left))) }
    });
}

#[test]
fn kubectl_scale_resizes_a_myapp_however_its_size_was_given() {
    let t = Test::new();
    let _host = t.host();
    install(&t, &["sampledb", "myapp"]);
    let (app, deployment) = (t.apply_example("myapp"), t.object("Deployment", "myapp-instance"));
    deployment.wait_for(json!({"spec": {"replicas": 3}}));
    let scale = |count: u32| t.kubectl(&["scale", "myapp", "myapp-instance", &format!("--replicas={count}")]);

    scale(5).ok();
    deployment.wait_for(json!({"spec": {"replicas": 5}}));

    app.patch(json!({"spec": {"replicas": null, "size": 2}}));
    deployment.wait_for(json!({"spec": {"replicas": 2}}));
    scale(0).ok();
    deployment.wait_for(json!({"spec": {"replicas": 0}}));

    assert!(scale(101).err().contains("100"));
}

#[test]
fn renaming_the_database_keeps_the_old_one_with_its_volume_and_password() {
    let t = Test::new();
    let host = t.host();
    install(&t, &["sampledb", "myapp"]);
    let app = t.apply_example("myapp");
    let old = [("SampleDB", "myapp-db"), ("PersistentVolumeClaim", "myapp-db-0"), ("Secret", "myapp-db-credentials")];
    let identities = || {
        old.map(|(kind, name)| t.object(kind, name).wait_exists())
            .map(|object| json!([object["metadata"]["uid"], object["metadata"]["deletionTimestamp"], object["data"]]))
    };
    let before = identities();

    app.patch(json!({"spec": {"database": {"name": "renamed"}}}));
    t.object("Secret", "renamed-credentials").wait_exists();
    t.object("Deployment", "myapp-instance")
        .wait("uses it", |live| live["spec"].to_string().contains("renamed-credentials"));
    assert_eq!(app.wait_message("Reconciled", "myapp-db")["status"], "True");
    host.assert_quiet(&[&app]);
    assert_eq!(identities(), before);
}

#[test]
fn an_invalid_quantity_is_refused_or_shown_with_its_field_and_spares_other_databases() {
    let t = Test::new();
    let _host = t.host();
    install(&t, &["sampledb", "myapp"]);
    let database = |name: &str, storage: &str| {
        let spec = json!({"size": 1, "storage": storage});
        t.apply(json!({"apiVersion": "example.com/v1", "kind": "SampleDB", "metadata": {"name": name}, "spec": spec}))
    };
    let (bad, good) = (database("bad", "10 gigs"), database("good", "1Gi"));

    let stalled = bad.wait_message("Stalled", "spec.storage");
    assert!(stalled["message"].as_str().unwrap().contains("10 gigs"), "{stalled}");
    t.object("PersistentVolumeClaim", "good-0").wait_exists();
    good.reconciled();
    assert_eq!(names(&t.list("PersistentVolumeClaim")), ["good-0"]);

    let refusal = t.apply_example("myapp").try_patch(json!({"spec": {"database": {"storage": "10 gigs"}}}));
    assert_eq!(refusal.status, 422);
    assert!(refusal.body["message"].as_str().unwrap().contains("spec.database.storage"), "{refusal:?}");
}
