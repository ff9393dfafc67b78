use pintle_harness::json;

use super::database::Database;

#[test]
fn the_api_server_takes_every_child_and_a_restarted_host_rewrites_none() {
    let db = Database::running(json!({
        "size": 3,
        "storage": "1024Mi",
        "parameters": {"work_mem": "8MB"},
        "resources": {"requests": {"cpu": "1000m"}},
        "backup": {"schedule": "@daily", "onDemand": "first"},
    }));
    assert_eq!(db.names("PersistentVolumeClaim"), ["db-0", "db-1", "db-2", "db-backups"]);
    assert_eq!(db.names("Service"), ["db-0", "db-1", "db-2", "db-ro", "db-rw"]);
    let table = db.t.kubectl(&["get", "sdb", "--no-headers"]).ok();
    assert_eq!(table.split_whitespace().take(5).collect::<Vec<_>>(), ["db", "Running", "db-0-0", "3", "3"]);

    db.host.assert_quiet(&[&db.parent]);
    db.host.proxy().clear();
    db.host.restart();
    db.host.force_pass(&[&db.parent]);
    let writes = db
        .host
        .proxy()
        .writes()
        .into_iter()
        .filter(|write| write.namespace == db.parent.get()["metadata"]["namespace"]);
    assert_eq!(writes.map(|write| write.summary()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_invalid_quantity_shows_on_the_parent_until_it_is_mended() {
    let db = Database::create(json!({"size": 2, "storage": "10GB"}));
    assert!(db.parent.wait_reason("Stalled", "InvalidSpec").contains(r#"spec.storage: "10GB" is not a quantity"#));
    assert_eq!(db.parent.get()["status"]["phase"], "Failed");
    assert!(db.names("PersistentVolumeClaim").is_empty());

    db.parent.patch(json!({"spec": {"storage": "10Gi"}}));
    db.t.object("PersistentVolumeClaim", "db-1")
        .wait_for(json!({"spec": {"resources": {"requests": {"storage": "10Gi"}}}}));
    db.parent.wait_for(json!({"status": {"phase": "Pending"}}));
    db.t.kubectl(&["scale", "sdb/db", "--replicas", "3"]).ok();
    db.t.object("StatefulSet", "db-2").wait_exists();
    assert_eq!(db.parent.try_patch(json!({"spec": {"size": 11}})).status, 422);
}

#[test]
fn without_a_webhook_shrinking_and_a_new_major_version_are_still_refused() {
    let db = Database::running(json!({"size": 1, "storage": "2Gi"}));
    db.parent.patch(json!({"spec": {"storage": "1Gi"}}));
    assert!(db.parent.wait_reason("Ready", "StorageCannotShrink").contains("from 2Gi to 1Gi"));
    db.parent.patch(json!({"spec": {"storage": "2Gi", "image": "postgres:16"}}));
    db.parent.wait_reason("Ready", "MajorVersionCannotChange");
    db.parent.patch(json!({"spec": {"image": null}}));
    db.parent.wait_condition("Ready", "True");

    assert_eq!(db.t.object("StatefulSet", "db-0").get()["metadata"]["generation"], 1);
    assert_eq!(db.t.object("PersistentVolumeClaim", "db-0").get()["spec"]["resources"]["requests"]["storage"], "2Gi");
}

#[test]
fn the_database_outlasts_a_foreground_deletion_until_its_last_backup_is_made() {
    let db = Database::running(json!({"size": 1, "backup": {"onDelete": true}}));
    let member = db.t.object("StatefulSet", "db-0");
    let uid = member.uid();
    db.parent.delete_with("Foreground");
    db.parent
        .wait("the collector is done", |parent| parent["metadata"]["finalizers"] == json!(["pintle.dev/sampledb"]));
    assert_eq!(member.uid(), uid);

    db.complete_job("db-backup-");
    db.parent.wait_gone();
    member.wait_gone();
    assert!(db.t.object("PersistentVolumeClaim", "db-backups").get()["metadata"]["deletionTimestamp"].is_null());
}
