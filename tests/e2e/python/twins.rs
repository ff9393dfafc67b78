//! The CronTab examples in Python and Go against plugins/crontab.

use pintle_harness::{Component, Test, Value, json, pintle, plugin, root, run_with_input};
use pintle_model::{manifest::Manifest, reply::Failure};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};

use super::{build, contract::call_at, load, python};

const EXAMPLE: &str = "guest-sdk/python/examples/crontab";

#[test]
fn the_rust_crontab_keeps_a_cron_job() {
    keeps_a_cron_job(&plugin("crontab"));
}

#[test]
fn the_python_crontab_keeps_a_cron_job() {
    let component = build(EXAMPLE, "crontab");
    pintle(&["test", "plugins/crontab", "--plugin", component.path()]).ok();
    keeps_a_cron_job(&component);
}

#[test]
fn the_go_crontab_keeps_a_cron_job() {
    keeps_a_cron_job(&pintle_harness::go_plugin("guest-sdk/go/examples/crontab"));
}

fn keeps_a_cron_job(component: &Component) {
    let t = Test::new();
    let host = t.host();
    t.install(component);

    let (tab, job) = (t.apply_example("crontab"), t.object("CronJob", "my-new-cron-object"));
    let pod = json!({"spec": {"containers": [{"image": "my-awesome-cron-image"}]}});
    job.wait_for(json!({"spec": {"schedule": "* * * * */5", "jobTemplate": {"spec": {"template": pod}}}}));

    tab.patch(json!({"spec": {"cronSpec": "30 9 1 jul *", "timeZone": "Asia/Kolkata", "replicas": 2}}));
    let next = tab.reconciled()["status"]["nextScheduleTime"].take();
    assert!(next.as_str().is_some_and(|time| time.ends_with("-07-01T04:00:00Z")), "{next}");
    job.wait_for(json!({"spec": {"timeZone": "Asia/Kolkata", "jobTemplate": {"spec": {"parallelism": 2}}}}));

    job.patch_status(json!({"lastScheduleTime": "2020-07-01T04:00:00Z"}));
    tab.patch(json!({"spec": {"suspend": true}}));
    tab.wait_for(json!({"status": {"lastScheduleTime": "2020-07-01T04:00:00Z", "nextScheduleTime": null}}));
    job.patch(json!({"spec": {"schedule": "@daily"}}));
    job.wait_for(json!({"spec": {"schedule": "30 9 1 jul *", "suspend": true}}));
    host.assert_quiet(&[&tab]);

    tab.patch(json!({"spec": {"cronSpec": "* * * * 7"}}));
    let message = tab.wait_reason("Reconciled", "InvalidSpec");
    assert!(message.contains("spec.cronSpec") && message.contains("day of the week"), "{message}");
    assert_eq!(job.get()["spec"]["schedule"], "30 9 1 jul *");
    assert_eq!(job.get()["metadata"]["ownerReferences"][0]["uid"], tab.uid());
}

/// The Python twin runs natively here, which spares a compile.
#[tokio::test]
async fn the_twins_have_one_manifest_and_give_the_same_answers() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let cases: Vec<Value> = (0..1500).map(|_| case(&mut random)).collect();
    let script = root().join("tests/e2e/python/answer.py");
    let theirs = run_with_input(python(EXAMPLE).arg(script), json!(cases).to_string()).json();

    let rust = load(&plugin("crontab")).await;
    let manifest = Manifest::parse(&theirs["manifest"].to_string()).unwrap();
    assert_eq!(Manifest { version: rust.manifest().version.clone(), ..manifest }, *rust.manifest());

    let (parse, mut accepted) = (|text: &str| serde_json::from_str::<Value>(text).unwrap(), 0);
    for (index, case) in cases.iter().enumerate() {
        let called = rust.reconcile(call_at(case["now"].as_u64().unwrap()), &case["parent"].to_string(), &[]).await;
        let ours = match called.result.unwrap() {
            Ok(desired) => {
                accepted += 1;
                json!({"child": parse(&desired.children[0].object), "status": parse(&desired.status.unwrap())})
            }
            Err(Failure::Invalid(problem) | Failure::Retry { problem, .. }) => json!(problem),
        };
        assert_eq!(theirs["answers"][index], ours, "{case}");
    }
    assert!((500..1400).contains(&accepted), "{accepted} cases are valid, so one side goes untested");
}

fn case(random: &mut ChaCha8Rng) -> Value {
    const FIELDS: [&str; 5] = [
        "* * 0 30 45,50 */15 5/20 10-20/3 +7 *-3 60 1-",
        "* * * 0 2 2,3 1-3 */6 23 ? 5-2",
        "* * * * ? 1 31 29 */10 8-14 , 0",
        "* * * * * 2 mar OCT-dec 4/3 13",
        "* * * * ? 0 sun Mon-fri */5 7 1/0",
    ];
    const WORDS: &str = "@daily|@hourly|@weekly|@yearly|@often|@every 90s|@every 1h30m|@every .5m|@every 1.5|@every 0\
        |@every -3h|@every 1ns|@every 2562048h|@every 1d|@every |* * * *|TZ=UTC * * * * *";
    const ZONES: &str = "UTC Europe/Oslo America/New_York Australia/Lord_Howe Pacific/Chatham Asia/Kolkata europe/oslo";
    // The hours before these zones changed their clocks in 2024, so that no later edit of the database matters.
    const MOMENTS: [u64; 6] = [1711839600, 1729983600, 1710046800, 1730606400, 1712404800, 1728136800];

    let mut pick = |choices: &'static str, by| *choices.split(by).collect::<Vec<_>>().choose(random).unwrap();
    let (fields, word) = (FIELDS.map(|choices| pick(choices, ' ')).join(" "), pick(WORDS, '|'));
    let (zone, name) = (pick(ZONES, ' '), pick("plain a.b 1", ' ').repeat(random.random_range(1..20)));
    let spec = json!({
        "cronSpec": if random.random_bool(0.8) { &fields } else { word },
        "image": "busybox",
        "timeZone": random.random_bool(0.8).then_some(zone),
        "replicas": random.random_bool(0.5).then_some(0),
        "command": random.random_bool(0.5).then_some(["date"]),
        "suspend": random.random_bool(0.1),
    });
    let metadata = json!({"name": name, "creationTimestamp": "2024-01-01T00:00:07Z"});
    let now = MOMENTS.choose(random).unwrap() + random.random_range(0..4 * 3600);
    json!({"now": now, "parent": {"metadata": metadata, "spec": spec}})
}
