use pintle_sdk::{k8s::batch::v1::CronJob, prelude::*, testing::Simulation};

use crate::CronTabs;

fn crontab(spec: Value) -> Simulation<CronTabs> {
    let mut sim = Simulation::new(json!({ "spec": { "cronSpec": "@daily", "image": "busybox" } }));
    sim.patch_parent(json!({ "spec": spec }));
    sim
}

fn next_run(schedule: &str, zone: Option<&str>, now: &str) -> Value {
    let mut sim = crontab(json!({ "cronSpec": schedule, "timeZone": zone }));
    sim.set_time(now);
    sim.settle().unwrap();
    sim.status()["nextScheduleTime"].take()
}

#[test]
fn a_new_crontab_takes_two_writes_and_then_none() {
    for schedule in ["*/5 * * * *", "@every 90s"] {
        let mut sim = crontab(json!({ "cronSpec": schedule }));
        let writes: Vec<_> = sim.settle().unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(writes, ["created CronJob default/test", "wrote the status"]);
        sim.assert_stable();
    }
}

#[test]
fn every_field_reaches_the_cron_job() {
    let mut sim = crontab(json!({ "command": ["echo", "$(date); 'x'"], "replicas": 2, "timeZone": "Asia/Tokyo" }));
    sim.settle().unwrap();
    sim.assert_snapshot("snapshots/full.yaml");
}

#[test]
fn fields_that_are_unset_again_leave_no_trace() {
    crontab(json!({ "command": ["true"], "replicas": 2, "timeZone": "Asia/Tokyo", "suspend": true }))
        .assert_history_free("spec: { command: null, replicas: null, timeZone: null, suspend: null }");
}

#[test]
fn a_name_too_long_for_a_cron_job_is_shortened() {
    let mut sim = crontab(json!({}));
    sim.patch_parent(json!({ "metadata": { "name": "x".repeat(53) } }));
    sim.settle().unwrap();
    assert_eq!(sim.names::<CronJob>()[0].len(), 52);
}

#[test]
fn the_status_follows_the_runs() {
    let mut sim = crontab(json!({ "cronSpec": "@every 1h" }));
    sim.set_time("2030-01-01T01:30:00Z");
    sim.settle().unwrap();
    assert_eq!(sim.status(), json!({ "nextScheduleTime": "2030-01-01T02:00:00Z" }));
    assert_eq!(sim.requeue(), Some(Duration::from_secs(1800)));

    sim.patch_child::<CronJob>("test", json!({ "status": { "lastScheduleTime": "2030-01-01T01:00:07Z" } }));
    sim.settle().unwrap();
    let expected = json!({ "lastScheduleTime": "2030-01-01T01:00:07Z", "nextScheduleTime": "2030-01-01T02:00:07Z" });
    assert_eq!(sim.status(), expected);

    sim.patch_parent("spec: { suspend: true }");
    sim.settle().unwrap();
    assert_eq!((sim.status(), sim.requeue()), (json!({ "lastScheduleTime": "2030-01-01T01:00:07Z" }), None));
}

#[test]
fn the_next_run_follows_the_rules_of_cron() {
    // A Tuesday.
    let now = "2030-01-01T10:20:00Z";
    for (schedule, expected) in [
        ("* * * * *", json!("2030-01-01T10:21:00Z")),
        ("20 10 * * *", json!("2030-01-02T10:20:00Z")),
        ("5/20 * * * *", json!("2030-01-01T10:25:00Z")),
        ("* * * * */5", json!("2030-01-04T00:00:00Z")),
        ("0 0 15 * thu", json!("2030-01-03T00:00:00Z")),
        ("0 0 */1 * thu", json!("2030-01-03T00:00:00Z")),
        ("0 0 */2 * sat", json!("2030-01-03T00:00:00Z")),
        ("0 0 29 FEB ?", json!("2032-02-29T00:00:00Z")),
        ("@weekly", json!("2030-01-06T00:00:00Z")),
        ("@every 1.5h", json!("2030-01-01T10:30:00Z")),
        ("@every -1h", json!("2030-01-01T10:20:01Z")),
        ("0 0 30 2 *", Value::Null),
        (", * * * *", Value::Null),
    ] {
        assert_eq!(next_run(schedule, None, now), expected, "{schedule}");
    }
}

#[test]
fn the_next_run_follows_the_clocks_of_the_zone() {
    for (schedule, zone, now, expected) in [
        ("0 9 * * *", "Asia/Kathmandu", "2030-01-01T00:00:00Z", "2030-01-01T03:15:00Z"),
        ("0 12 1 7 *", "America/New_York", "2030-01-01T00:00:00Z", "2030-07-01T16:00:00Z"),
        // 02:30 is skipped on 31 March, and comes twice on 27 October.
        ("30 2 * * *", "Europe/Oslo", "2030-03-30T12:00:00Z", "2030-04-01T00:30:00Z"),
        ("30 2 * * *", "Europe/Oslo", "2030-10-26T12:00:00Z", "2030-10-27T00:30:00Z"),
        ("30 2 * * *", "Europe/Oslo", "2030-10-27T00:30:00Z", "2030-10-27T01:30:00Z"),
        ("0 3 * * *", "Europe/Oslo", "2030-03-31T00:59:30Z", "2030-03-31T01:00:00Z"),
    ] {
        assert_eq!(next_run(schedule, Some(zone), now), expected, "{schedule} in {zone} from {now}");
    }
}

#[test]
fn a_bad_schedule_or_zone_is_refused_by_field_in_admission_and_reconcile() {
    for (spec, expected) in [
        (json!({ "cronSpec": "* * * * 7" }), r#"spec.cronSpec: "* * * * 7" is not a schedule: in the day of the week"#),
        (json!({ "cronSpec": "* * * * * *" }), "needs 5 fields"),
        (json!({ "cronSpec": "CRON_TZ=UTC * * * * *" }), "spec.timeZone"),
        (json!({ "timeZone": "europe/oslo" }), r#"spec.timeZone: "europe/oslo" is not a time zone"#),
        (json!({ "replicas": "two" }), r#"spec.replicas: invalid type: string "two", expected i32"#),
    ] {
        let mut sim = crontab(spec);
        let error = sim.settle().unwrap_err();
        assert!(error.message().contains(expected) && !error.is_retried(), "{error}");
        assert_eq!(sim.admit(), Err(error));
        assert!(sim.names::<CronJob>().is_empty());
    }
    assert_eq!(crontab(json!({})).admit(), Ok(Vec::new()));
}
