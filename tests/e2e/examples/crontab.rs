use pintle_harness::{Test, Value, condition, json, plugin};
use rand::{SeedableRng, rngs::ChaCha20Rng, seq::IndexedRandom};

#[rustfmt::skip]
const SCHEDULES: &[&str] = &[
    "* * * * *", "* * * * */5", "? ? ? ? ?", "59 23 31 12 6", "60 * * * *", "* 24 * * *", "* * 0 * *", "* * 32 * *",
    "* * * 0 *", "* * * 13 *", "* * * * 7", "* * * *", "* * * * * *", " * * * * * ", "*\t*\n*\u{a0}*\u{2003}*", " ",
    "*\u{200b}* * * *", "0 0 30 2 *", "* * * JAN-dec Mon-FRI", "* * * january *", "* * * * FR\u{130}", "* * * * sat-sun",
    "mon * * * *", "* * L * *", "* * 1W * *", "* * * * 1#2", "H * * * *", ", * * * *", "1,,2, * * * *", "+5 * * * *",
    "++5 * * * *", "-0 * * * *", "005 * * * *", "0x5 * * * *", "1_0 * * * *", "\u{665} * * * *", "5- * * * *",
    "1-2-3 * * * *", "*-x-y * * * *", "5-* * * * *", "** * * * *", "*/0 * * * *", "*/-0 * * * *", "*/+2 * * * *",
    "*/ * * * *", "/2 * * * *", "*/2/2 * * * *", "5/2 * * * *", "60/2 * * * *", "* * * */feb *",
    "*/9223372036854775807 * * * *", "*/9223372036854775808 * * * *",
    "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly", "@reboot", "@Daily", "@daily ",
    " @daily", "@every", "@every ", "@every 1h", "@every  1h", "@every 1h ", "@every 1h30m10s", "@every 1d", "@every 1",
    "@every 0", "@every -0", "@every 00", "@every -1h", "@every +1h", "@every .5h", "@every 5.h", "@every .h",
    "@every 1.2.3h", "@every 1h-1m", "@every 1H", "@every 1\u{b5}s1\u{3bc}s1us1ns1ms9h", "@every 2562047h",
    "@every 2562048h", "@every 9223372036854775807ns", "@every 9223372036854775808ns", "@every -9223372036854775808ns",
    "@every 1.00000000000000000000000000001h", "TZ=UTC * * * * *", "CRON_TZ=UTC @daily", "*-TZ * * * *",
];

#[rustfmt::skip]
const ZONES: &[&str] = &[
    "UTC", "Etc/UTC", "Europe/Oslo", "America/Argentina/Buenos_Aires", "Etc/GMT+5", "US/Pacific", "EST5EDT", "", "Local",
    "Mars/Olympus", "Europe", "Europe//Oslo", "../UTC", "+01:00", "Europe/Oslo ",
];

/// Schedules with one field put together from pieces, many of them wrong.
fn scrambled(count: usize) -> impl Iterator<Item = String> {
    const VALUES: &[&str] = &["*", "?", "0", "1", "6", "7", "12", "23", "31", "59", "+3", "Mar", "tue", ""];
    const JOINTS: &[&str] = &[",", "-", "/"];
    let mut random = ChaCha20Rng::seed_from_u64(1);
    (0..count).map(move |n| {
        let pieces = [VALUES, JOINTS, VALUES, JOINTS, VALUES].map(|from| *from.choose(&mut random).unwrap());
        let (field, mut fields) = (pieces[..3 + n % 2 * 2].concat(), ["*"; 5]);
        fields[n % 5] = &field;
        fields.join(" ")
    })
}

fn kubernetes_accepts(t: &Test, schedule: &str, zone: Option<&str>) -> bool {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]});
    let spec = json!({"schedule": schedule, "timeZone": zone, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let cron_job = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "probe"}, "spec": spec});
    let path = format!("/apis/batch/v1/namespaces/{}/cronjobs?dryRun=All", t.ns);
    let answer = t.cluster.api().post(&path, &cron_job).unwrap();
    assert!(matches!(answer.status, 201 | 422), "{schedule:?}: {}", answer.body);
    answer.status == 201
}

#[test]
fn crontab_accepts_exactly_the_schedules_and_zones_that_kubernetes_does() {
    let t = Test::new();
    let _host = t.host();
    t.install(&plugin("crontab"));
    let schedules = SCHEDULES.iter().map(ToString::to_string).chain(scrambled(80)).map(|schedule| (schedule, None));
    let cases: Vec<_> = schedules.chain(ZONES.iter().map(|&zone| ("@daily".into(), Some(zone)))).collect();
    let create = |(n, (schedule, zone)): (usize, &(String, Option<&str>))| {
        let mut spec = json!({"cronSpec": schedule, "image": "busybox", "suspend": true});
        if let Some(zone) = zone {
            spec["timeZone"] = json!(zone);
        }
        let metadata = json!({"name": format!("case-{n}")});
        t.apply(json!({"apiVersion": "stable.example.com/v1", "kind": "CronTab", "metadata": metadata, "spec": spec}))
    };
    let tabs: Vec<_> = cases.iter().enumerate().map(create).collect();

    let mut disagreements = Vec::new();
    for (tab, (schedule, zone)) in tabs.iter().zip(&cases) {
        let tab = tab.wait("has been judged", |tab| *condition(tab, "Reconciled") != Value::Null);
        let expected = if kubernetes_accepts(&t, schedule, *zone) { "Succeeded" } else { "InvalidSpec" };
        let verdict = condition(&tab, "Reconciled");
        if verdict["reason"] != expected {
            disagreements.push(format!("{schedule:?} in {zone:?} should be {expected}: {verdict}"));
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}
