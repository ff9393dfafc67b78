//! The whole plugin, on the SDK's simulated host.

use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        batch::v1::{CronJob, Job},
        core::v1::{ConfigMap, PersistentVolumeClaim, Secret, Service},
    },
    prelude::*,
    testing::Write,
};

use super::cluster::{Sim, database, record, run, running, set_pod};
use crate::{
    names::REVISION,
    record::{Record, Stage},
};

fn member_served(sim: &Sim) -> Value {
    sim.child::<Service>("db-rw")["spec"]["selector"]["sampledb.example.com/member"].take()
}

fn fail_primary(sim: &mut Sim) {
    set_pod(sim, "db-0", false);
    sim.settle().unwrap();
    sim.advance(sim.requeue().unwrap());
}

#[track_caller]
fn assert_only_status_changes(sim: &mut Sim) {
    assert_eq!(sim.settle().unwrap(), [Write::Status]);
}

#[test]
fn without_pods_it_stays_pending_closed_and_quiet() {
    let mut sim = database(json!({ "size": 3 }));
    sim.assert_stable();
    assert_eq!(sim.names::<PersistentVolumeClaim>(), ["db-0", "db-1", "db-2"]);
    assert_eq!(
        (sim.status()["phase"].take(), member_served(&sim), sim.requeue()),
        (json!("Pending"), json!("none"), None)
    );
    assert!(sim.names::<Job>().is_empty());
}

#[test]
fn a_running_database_is_quiet_and_names_its_primary() {
    let mut sim = running(json!({ "size": 3, "backup": { "schedule": "@daily" } }));
    sim.assert_stable();
    let status = sim.status();
    assert_eq!([&status["phase"], &status["primary"], &status["partner"]], ["Running", "db-0-0", "db-1-0"]);
    assert_eq!(status["readyMembers"], 3);
}

#[test]
fn nothing_acts_on_a_failover_until_it_is_stored() {
    let mut sim = running(json!({ "size": 3 }));
    fail_primary(&mut sim);
    sim.refuse::<ConfigMap>("db-record", true);
    sim.reconcile().unwrap_err();
    assert_eq!((member_served(&sim), sim.names::<Job>().len()), (json!("0"), 0));

    sim.refuse::<ConfigMap>("db-record", false);
    sim.settle().unwrap();
    assert_eq!((member_served(&sim), sim.names::<Job>().len()), (json!("1"), 1));
}

#[test]
fn a_refused_change_touches_nothing_and_does_not_stop_a_failover() {
    for (change, reason) in [
        (json!({ "storage": "1Gi" }), "StorageCannotShrink"),
        (json!({ "storage": "lots" }), "InvalidSpec"),
        (json!({ "image": "postgres:16" }), "MajorVersionCannotChange"),
        (json!({ "parameters": { "fsync": "off" } }), "InvalidSpec"),
    ] {
        let mut sim = running(json!({ "size": 3, "storage": "2Gi", "backup": { "schedule": "@daily" } }));
        assert_eq!(sim.admit_patch(json!({ "spec": change })).unwrap_err().reason(), reason);

        sim.patch_parent(json!({ "spec": change }));
        sim.patch_parent(json!({ "spec": { "size": 1 } }));
        assert_only_status_changes(&mut sim);
        assert_eq!(sim.condition("Ready")["reason"], reason);

        fail_primary(&mut sim);
        sim.settle().unwrap();
        assert_eq!((record(&sim).primary, sim.names::<CronJob>().len()), (1, 1));
    }
}

#[test]
fn a_spec_that_is_invalid_from_the_start_fails_with_no_children() {
    let long_name = Sim::new(json!({ "metadata": { "name": "x".repeat(41) }, "spec": {} }));
    for (mut sim, cause) in [(database(json!({ "storage": "10GB" })), "spec.storage"), (long_name, "at most 40")] {
        assert!(sim.admit().unwrap_err().message().contains(cause));
        assert_only_status_changes(&mut sim);
        assert_eq!(sim.status()["phase"], "Failed");
        assert!(sim.reconcile().unwrap_err().message().contains(cause));
    }
}

#[test]
fn scaling_down_spares_the_primary_and_every_claim() {
    let mut sim = running(json!({ "size": 3 }));
    fail_primary(&mut sim);
    sim.patch_parent(json!({ "spec": { "size": 1 } }));
    run(&mut sim);
    assert_eq!(sim.names::<StatefulSet>(), ["db-1"]);
    assert_eq!(sim.names::<PersistentVolumeClaim>(), ["db-0", "db-1", "db-2"]);
    assert!(sim.is_ready());
}

#[test]
fn a_lost_or_damaged_record_is_never_made_anew_over_data() {
    let damage: [fn(&mut Sim); 2] = [
        |sim| sim.delete::<ConfigMap>("db-record"),
        |sim| sim.patch_child::<ConfigMap>("db-record", json!({ "data": { "record": "primary=2" } })),
    ];
    for damage in damage {
        let mut sim = running(json!({ "size": 3 }));
        damage(&mut sim);
        assert_only_status_changes(&mut sim);
        assert_eq!([&sim.status()["phase"], &sim.condition("Ready")["reason"]], ["Failed", "RecordLost"]);
    }
}

#[test]
fn the_password_survives_every_change() {
    let mut sim = running(json!({ "size": 2 }));
    let before = sim.child::<Secret>("db-credentials")["data"].take();
    sim.patch_parent(json!({ "spec": { "size": 3, "storage": "5Gi", "image": "postgres:15.9" } }));
    run(&mut sim);
    assert_eq!([&sim.status()["image"], &sim.status()["storage"]], ["postgres:15.9", "5Gi"]);
    assert_eq!(sim.child::<Secret>("db-credentials")["data"], before);
}

#[test]
fn a_parameter_stays_text_for_the_kubelet_and_for_postgresql() {
    let mut sim = database(json!({ "parameters": { "app.motto": r"it's $(DB) \" } }));
    sim.settle().unwrap();
    let env = sim.child::<StatefulSet>("db-0")["spec"]["template"]["spec"]["containers"][0]["env"].take();
    assert!(
        env.as_array()
            .unwrap()
            .contains(&json!({ "name": "PARAMETERS", "value": "app.motto = 'it''s $$(DB) \\\\'\n" }))
    );
}

#[test]
fn upgrading_from_the_first_release_restarts_no_member() {
    let mut sim = database(json!({}));
    sim.settle().unwrap();
    let known_id = Record { id: 0xbeef, ..record(&sim) };
    sim.patch_child::<ConfigMap>("db-record", json!({ "data": { "record": known_id.to_string() } }));
    run(&mut sim);
    // This is the hash of the Pod that release 0.1.0 makes. README.md promises that it stays.
    let template = sim.child::<StatefulSet>("db-0")["spec"]["template"].take();
    assert_eq!(template["metadata"]["annotations"][REVISION], "2b4c9e3564531a98236cdd81e438ae81");
}

#[test]
fn members_and_jobs_run_as_the_spec_says_or_leave_their_ids_to_the_cluster() {
    for (asked, expected) in [
        (Value::Null, json!([999, 999, 999])),
        (json!({}), json!([null, null, null])),
        (json!({ "runAsUser": 2000, "fsGroup": 3000 }), json!([2000, null, 3000])),
    ] {
        let sim = running(json!({ "securityContext": asked, "backup": { "onDemand": "first" } }));
        for workload in [sim.child::<StatefulSet>("db-0"), sim.child::<Job>(&sim.names::<Job>()[0])] {
            let context = &workload["spec"]["template"]["spec"]["securityContext"];
            assert_eq!(json!([context["runAsUser"], context["runAsGroup"], context["fsGroup"]]), expected);
            assert_eq!(context["runAsNonRoot"], true);
        }
    }
}

#[test]
fn clients_are_kept_out_until_the_backup_is_loaded() {
    let mut sim = database(json!({ "restore": { "from": "old", "backup": "monday" } }));
    run(&mut sim);
    let [job] = &sim.names::<Job>()[..] else { panic!("{:?}", sim.names::<Job>()) };
    sim.set_health::<Job>(job, Health::Failed("BackoffLimitExceeded".into()));
    sim.settle().unwrap();
    assert_eq!((sim.status()["phase"].take(), member_served(&sim)), (json!("Failed"), json!("none")));

    sim.patch_parent(json!({ "spec": { "restore": { "backup": "tuesday" } } }));
    sim.settle().unwrap();
    sim.set_health::<Job>(&sim.names::<Job>()[0], Health::Ready);
    run(&mut sim);
    assert_eq!((record(&sim).stage, member_served(&sim)), (Stage::Serving, json!("0")));
}

#[test]
fn deletion_waits_for_the_last_backup_and_leaves_its_claim() {
    let mut sim = running(json!({ "backup": { "onDelete": true } }));
    sim.delete_parent();
    sim.settle().unwrap();
    assert!(!sim.parent_is_gone());
    assert_eq!(sim.names::<StatefulSet>(), ["db-0"]);

    let job = sim.names::<Job>().remove(0);
    sim.set_health::<Job>(&job, Health::Failed("BackoffLimitExceeded".into()));
    assert!(sim.settle().unwrap().iter().any(|write| matches!(write, Write::Created(id) if id.name == job)));

    sim.set_health::<Job>(&job, Health::Ready);
    sim.settle().unwrap();
    sim.delete::<ConfigMap>("db-record");
    sim.settle().unwrap();
    assert!(sim.parent_is_gone());
    assert_eq!(sim.names::<PersistentVolumeClaim>(), ["db-backups"]);
}
