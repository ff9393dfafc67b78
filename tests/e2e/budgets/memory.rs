//! The memory budget, the largest replies and lists, and the room that hooks have.

use pintle_harness::{Component, Host, Object, Test, Value, fixture, json, wait_until};

use crate::webhooks::serving_webhooks;

/// A copy of the fixture with a name and a kind of its own, since other tests share the cluster.
struct Rogue {
    name: &'static str,
    kind: String,
}

impl Rogue {
    /// `name` has five letters, as the fixture's has.
    fn named(name: &'static str) -> Self {
        Self { name, kind: name[..1].to_uppercase() + &name[1..] }
    }

    fn build(&self, further_replacements: &[(&str, &str)]) -> Component {
        let mut bytes = fixture("rogue").bytes().to_vec();
        for (old, new) in [("rogue", self.name), ("Rogue", self.kind.as_str())].iter().chain(further_replacements) {
            let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old.as_bytes())).collect();
            places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
        }
        Component::from_bytes(self.name, &bytes)
    }

    fn parent(&self, name: &str, spec: Value) -> Value {
        let metadata = json!({"name": format!("{}-{name}", self.name)});
        json!({"apiVersion": "test.pintle.dev/v1", "kind": self.kind, "metadata": metadata, "spec": spec})
    }

    fn apply_many(&self, t: &Test, count: usize, spec: Value) -> Vec<Object> {
        (0..count).map(|number| t.apply(self.parent(&number.to_string(), spec.clone()))).collect()
    }
}

fn peak_mib(host: &Host) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() / 1024
}

/// The sum of the series whose lines begin with `prefix`.
fn metric(host: &Host, prefix: &str) -> f64 {
    let metrics = host.metrics();
    let series = metrics.lines().filter(|line| line.starts_with(prefix));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
fn plugins_that_leak_stay_within_the_budget_and_another_still_gets_its_share() {
    let t = Test::new();
    let host = t.host_with().flag("--memory-budget", "512Mi").start();
    let [leaky, hoard, quiet] = ["leaky", "hoard", "quiet"].map(Rogue::named);
    for rogue in [&leaky, &hoard] {
        t.install_with(&rogue.build(&[]), json!({"timeout": "5m"}));
    }

    // Sixteen calls of each would take 4 GiB.
    let leaking = leaky.apply_many(&t, 16, json!({"mode": "leak"}));
    let hoarding = hoard.apply_many(&t, 16, json!({"mode": "leak", "count": 90, "holdMs": 300_000}));
    wait_until("the budget holds calls back", || metric(&host, "pintle_memory_wait_seconds_total") > 0.0);
    leaking[0].wait_condition("Reconciled", "False");

    // Neither a compile nor a call that is large itself waits for the hoarder's five minutes.
    t.install_with(&quiet.build(&[]), json!({"timeout": "5m"}));
    t.apply(quiet.parent("small", json!({}))).reconciled();
    t.apply(quiet.parent("large", json!({"mode": "leak", "count": 60}))).reconciled();
    wait_until("a call that gave way says why", || {
        hoarding.iter().map(Object::get).any(|parent| {
            let reconciled = pintle_harness::condition(&parent, "Reconciled");
            reconciled["reason"] == "MemoryBudgetExceeded" && reconciled.to_string().contains("--memory-budget")
        })
    });

    assert!(peak_mib(&host) <= 512, "the host took {} MiB", peak_mib(&host));
    assert_eq!(metric(&host, "pintle_memory_budget_bytes"), f64::from(512 << 20));
    assert!(metric(&host, "pintle_memory_shortages_total{plugin=\"hoard\"") > 0.0);
    for rogue in [&leaky, &hoard] {
        t.registration(rogue.name).delete();
    }
    wait_until("all is given back", || metric(&host, "pintle_memory_reserved_bytes") == 0.0);
}

#[test]
fn a_registration_that_can_never_fit_says_so_and_runs_once_it_asks_for_less() {
    let t = Test::new();
    let refusal = t.pintle(&["run", "--memory-budget", "1Mi"]);
    assert!(refusal.stderr.contains("is not between 64Mi and"), "{}", refusal.stderr);

    let _host = t.host_with().flag("--memory-budget", "512Mi").start();
    let giant = Rogue::named("giant");
    let image = t.push(&giant.build(&[]), "1");
    t.register("giant", json!({"image": image.reference, "memoryLimit": "1Gi"}));
    let message = t.plugin_status("giant").wait_reason("Ready", "MemoryBudgetExceeded");
    assert!(message.contains("memoryLimit is 1024Mi") && message.contains("at most 288Mi"), "{message}");

    t.register("giant", json!({"image": image.reference, "memoryLimit": "288Mi", "timeout": "5m"}));
    t.wait_running("giant", &image);
    t.apply(giant.parent("large", json!({"mode": "leak", "count": 250}))).reconciled();
}

#[test]
fn the_largest_reply_and_the_largest_list_cost_a_small_multiple_of_their_limits() {
    let t = Test::private();
    let bulky = Rogue::named("bulky");
    let data = json!({"text": "x".repeat(1_000_000)});
    for number in 0..125 {
        let metadata = json!({"name": format!("large-{number}"), "labels": {"large": "yes"}});
        t.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
    }
    let host = t.host_with().direct().start();
    t.install_with(&bulky.build(&[]), json!({"timeout": "5m", "concurrency": 1}));
    t.apply(bulky.parent("small", json!({}))).reconciled();
    let at_rest = peak_mib(&host);
    let assert_cost_below = |mib: usize, what: &str| {
        let cost = peak_mib(&host) - at_rest;
        assert!(cost < mib, "{what} took {cost} MiB");
    };

    // Parsed, these 15 MB would take 1.4 GiB.
    let dense = t.apply(bulky.parent("dense", json!({"mode": "dense"})));
    assert_eq!(dense.wait_message("Reconciled", "outputLimit")["reason"], "LimitExceeded");
    dense.delete();
    assert_cost_below(5 * 16, "a reply of tiny values");

    let list = t.apply(bulky.parent("list", json!({"mode": "list", "text": "large"})));
    assert_eq!(list.wait_message("Reconciled", "readSizeLimit")["reason"], "LimitExceeded");
    list.delete();
    assert_cost_below(4 * 32, "a list of 125 MB");

    t.apply(bulky.parent("bulk", json!({"mode": "bulk"}))).reconciled();
    assert_cost_below(12 * 16, "a reply of 5,000 children and 15 MB");
}

#[test]
fn admission_is_answered_while_160_reconciles_of_the_same_plugin_spin() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let spins = Rogue::named("spins");
    let hooks = (r#""spare": ["finalize", "admit", "convert"]"#, r#""hooks": [            "admit"           ]"#);
    t.install_with(&spins.build(&[hooks]), json!({"timeout": "5m", "concurrency": 160}));
    let is_refused = |name: &str| {
        let response = t.try_apply(spins.parent(name, json!({"mode": "invalid", "text": "not this one"})));
        response.body.to_string().contains("not this one") && response.status == 403
    };
    wait_until("the hook is called", || is_refused("early"));

    let spinning = spins.apply_many(&t, 161, json!({"mode": "spin", "passesOnly": true}));
    wait_until("160 passes are under way", || metric(&host, "pintle_queue_depth{plugin=\"spins\"") == 1.0);
    assert!(is_refused("late"));
    // This hook computes for long itself, and so needs its part of the processors too.
    t.apply(spins.parent("slow", json!({"mode": "work", "count": 50_000_000})));
    assert_eq!(host.passes(&spinning[0]), 0);
}
