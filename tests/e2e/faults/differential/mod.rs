//! A child that goes from a body A to a body B, and is damaged on the way, must end as a fresh B does.
//!
//! A round takes one child of each kind through that. `PINTLE_TEST_ROUNDS` says how many are run, and
//! `PINTLE_TEST_SEED` is the seed of the first.

mod bodies;
mod damage;
mod rare;

use std::{
    collections::BTreeMap,
    env,
    panic::{AssertUnwindSafe, catch_unwind},
};

use pintle_harness::Options;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use self::{
    bodies::{KINDS, declared_kinds, gadget_crd, immutable_part, two_bodies},
    damage::{Damage, damage, is_theirs},
};
use super::support::*;

/// The lists in which an item that somebody adds is theirs to keep.
const KEYED_LISTS: [&str; 7] = ["containers", "env", "ports", "volumes", "volumeMounts", "endpoints", "tags"];

struct Case {
    parent: Object,
    child: Object,
    a: Value,
    b: Value,
    update: &'static str,
    damage: Option<(Damage, Value)>,
    is_damaged_before_b: bool,
}

impl Case {
    fn spec(&self, body: &Value) -> Value {
        json!({"children": [with(body.clone(), json!({"update": self.update}))]})
    }

    /// Whether the way from A to B is closed, so that the parent must say so.
    fn may_be_refused(&self) -> bool {
        self.update == "apply" && immutable_part(&self.a) != immutable_part(&self.b)
    }

    /// Whether an edit that displaced a field of A stands in B's way. With A gone, it counts as an addition, and stays.
    fn is_blocked_by_the_edit(&self, t: &Test, cause: &str) -> bool {
        if !self.is_damaged_before_b || !matches!(self.damage, Some((Damage::Renumber | Damage::SwapUnion, _))) {
            return false;
        }
        let file = t.write("b.json", self.b.to_string());
        let apply = t.kubectl(&["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", &file]);
        let causes = ["Duplicate value", "Required value", "may not", "cannot", "must"];
        apply.code != Some(0) && causes.iter().any(|words| cause.contains(words) && apply.stderr.contains(words))
    }

    /// Waits for the end that B demands, and returns whether that is a refusal.
    fn wait_until_right(&self, t: &Test, round: &str) -> bool {
        let mut fresh = self.b.clone();
        fresh["metadata"]["name"] = "fresh".into();
        let collection = self.child.path().rsplit_once('/').unwrap().0.to_owned();
        let mut fresh = t.cluster.api().post(&format!("{collection}?dryRun=All"), &fresh).unwrap().success().unwrap();
        fresh["metadata"]["name"] = self.b["metadata"]["name"].clone();

        eventually(&format!("{} is right in {round}", self.child), || {
            let parent = self.parent.get();
            let reconciled = condition(&parent, "Reconciled");
            let cause = message(&parent, "Reconciled");
            let names_immutable = ["immutable", "Forbidden", "cannot change"].iter().any(|word| cause.contains(word));
            let mut live = self.child.find().unwrap_or_default();
            // A DaemonSet accepts this default beside `OnDelete`. So it stays as part of an edit, and the parent says so.
            if cause.contains("spec.updateStrategy.rollingUpdate (set by kubectl-edit)") {
                live["spec"]["updateStrategy"]["rollingUpdate"].take();
            }
            let fault = if reconciled["observedGeneration"] != parent["metadata"]["generation"] {
                Some("the parent is not reconciled".into())
            } else if reconciled["reason"] == "WriteRefused"
                && (names_immutable && self.may_be_refused() || self.is_blocked_by_the_edit(t, cause))
            {
                return Ok(true);
            } else if reconciled["status"] != "True" {
                Some(cause.into())
            } else {
                difference("", &live, &fresh, &[&self.a, &self.b])
            };
            let Some(fault) = fault else { return Ok(false) };
            Err(format!(
                "{fault}\nA: {}\nB: {}\n{}, after {:?}\nlive: {live}",
                self.a, self.b, self.update, self.damage
            ))
        })
    }
}

/// The first field that one of `bodies` names, and in which `live` differs from `fresh`.
fn difference(path: &str, live: &Value, fresh: &Value, bodies: &[&Value]) -> Option<String> {
    let differs = || Some(format!("{path} is {live}, and in a fresh B {fresh}"));
    if bodies.iter().any(|body| body.is_object()) {
        let keys = bodies.iter().filter_map(|body| body.as_object()).flat_map(|members| members.keys());
        let is_left_over = fresh.is_null() && live.as_object().is_some_and(|members| !members.is_empty());
        let is_shared = is_theirs(live) || [".metadata.labels", ".metadata.annotations"].contains(&path);
        if is_left_over && !is_shared || live.is_null() && fresh.as_object().is_some_and(|it| !it.is_empty()) {
            return differs();
        }
        // A block that stays for something of theirs gets the server's defaults, where A had numbers of its own.
        let is_default =
            |key| is_left_over && live[key].is_number() && bodies.iter().all(|body| body[key] != live[key]);
        return keys.filter(|key| !is_default(*key)).find_map(|key| {
            let inner: Vec<_> = bodies.iter().filter_map(|body| body.get(key)).collect();
            difference(&format!("{path}.{key}"), &live[key], &fresh[key], &inner)
        });
    }
    if !bodies.iter().any(|body| body.is_array()) {
        return if live == fresh { None } else { differs() };
    }
    let is_keyed = KEYED_LISTS.iter().any(|list| path.ends_with(list)) && !path.contains("gress[");
    let is_added = |item: &Value| match item {
        Value::Object(_) => {
            ["name", "mountPath", "port", "containerPort", "mode"].iter().any(|key| is_theirs(&item[key]))
        }
        scalar => is_theirs(scalar),
    };
    // The server gives each Pod a volume for its token, under a random name.
    let is_token = |item: &Value| item["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access"));
    let [live_items, fresh_items] = [live, fresh].map(|list| {
        let items = list.as_array().into_iter().flatten();
        items.filter(|item| !(is_keyed && is_added(item) || is_token(item))).collect::<Vec<_>>()
    });
    if live_items.len() != fresh_items.len() {
        return differs();
    }
    let named: Vec<_> = bodies.iter().filter_map(|body| body.as_array()).flatten().collect();
    let mut pairs = live_items.into_iter().zip(fresh_items).enumerate();
    pairs.find_map(|(index, (live, fresh))| difference(&format!("{path}[{index}]"), live, fresh, &named))
}

#[derive(Debug, Default)]
struct Counts {
    cases: usize,
    refused: usize,
    damages: BTreeMap<Damage, usize>,
}

fn round(t: &Test, host: &Host, puppet: &Puppet, seed: u64, counts: &mut Counts) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let host_is_down = seed % 2 == 1;
    let is_damaged_before_b = seed % 4 == 3;
    let mut cases = Vec::new();
    for (api_version, kind, _) in KINDS {
        let name = format!("{}-{seed}", kind.to_lowercase());
        let [a, b] = two_bodies(random, api_version, kind, &name);
        let update = if random.random_bool(0.5) { "replace" } else { "apply" };
        let parent = t.apply(puppet.parent(&name, json!({"children": [with(a.clone(), json!({"update": update}))]})));
        let child = t.object(&format!("{api_version}/{kind}"), &name);
        cases.push(Case { parent, child, a, b, update, damage: None, is_damaged_before_b });
    }
    for case in &cases {
        case.parent.reconciled();
        case.child.patch(json!({"metadata": {"labels": {"added": "theirs"}}}));
    }
    let uids: Vec<_> = cases.iter().map(|case| case.child.uid()).collect();
    counts.cases += cases.len();

    // A refused child is tried again and again, so it is left out of what follows.
    let mut check = |cases: &mut Vec<Case>| {
        cases.retain(|case| {
            let is_refused = case.wait_until_right(t, &format!("round {seed}"));
            if is_refused {
                counts.refused += 1;
                case.parent.delete();
            }
            !is_refused
        });
    };
    if !is_damaged_before_b {
        cases.iter().for_each(|case| set_spec(&case.parent, case.spec(&case.b)));
        check(&mut cases);
    }
    if host_is_down {
        host.kill();
    }
    let mut damages = Vec::new();
    for case in &mut cases {
        let body = if is_damaged_before_b { &case.a } else { &case.b };
        case.damage = damage(t, &case.child, body, host_is_down, random);
        damages.extend(case.damage.as_ref().map(|(damage, _)| *damage));
        set_spec(&case.parent, case.spec(&case.b));
    }
    if host_is_down {
        host.restart();
    }
    host.force_pass(&cases.iter().map(|case| &case.parent).collect::<Vec<_>>());
    check(&mut cases);
    damages.into_iter().for_each(|damage| *counts.damages.entry(damage).or_default() += 1);

    for case in &cases {
        let live = case.child.get();
        let was_replaced = case.update == "replace" && !uids.iter().any(|uid| live["metadata"]["uid"] == **uid);
        assert!(
            was_replaced || live["metadata"]["labels"]["added"] == "theirs",
            "{} lost a label of theirs",
            case.child
        );
    }
    assert_children_rest(host, &cases, seed);
    cases.iter().for_each(|case| case.parent.delete());
}

/// The parents' statuses go on following what the workload controllers report, so only the children count here.
fn assert_children_rest(host: &Host, cases: &[Case], seed: u64) {
    let parents: Vec<_> = cases.iter().map(|case| &case.parent).collect();
    host.force_pass(&parents);
    host.force_pass(&parents);
    host.proxy().clear();
    host.force_pass(&parents);
    host.kill();
    host.restart();
    host.force_pass(&parents);
    let is_ours = |name: &str| cases.iter().any(|case| case.b["metadata"]["name"] == name);
    let writes = host.proxy().matching(|request| request.is_write() && is_child(request) && is_ours(&request.name));
    let stories = cases.iter().filter(|case| writes.iter().any(|write| case.b["metadata"]["name"] == write.name));
    let stories: Vec<_> =
        stories.map(|case| format!("B: {}\nafter {:?}\nlive: {}", case.b, case.damage, case.child.get())).collect();
    assert!(writes.is_empty(), "round {seed} is not quiet: {writes:#?}\n{}", stories.join("\n"));
}

#[test]
fn every_child_ends_as_a_fresh_one_would_or_its_parent_says_why_not() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse::<u64>().expect("a number"));
    let mut options = Options::default().with_workloads();
    options.controllers.push("daemonset".into());
    let t = Test::private_with(&options);
    let host = t.host();
    t.apply(gadget_crd());
    let puppet = Puppet::new().manifest(json!({"children": declared_kinds()}));
    t.install(&puppet.build());
    t.object("ServiceAccount", "default").wait_exists();

    let mut counts = Counts::default();
    let first = setting("PINTLE_TEST_SEED", 0);
    let mut failed_seeds = Vec::new();
    for seed in first..first + setting("PINTLE_TEST_ROUNDS", 4) {
        // A long run goes on after a round that fails, so that it finds all that it can.
        if catch_unwind(AssertUnwindSafe(|| round(&t, &host, &puppet, seed, &mut counts))).is_err() {
            failed_seeds.push(seed);
            t.kubectl(&["delete", "puppets", "--all"]).ok();
            host.restart();
        }
    }
    println!("{counts:?}");
    assert!(failed_seeds.is_empty(), "the rounds with the seeds {failed_seeds:?} failed");
    assert!(counts.damages.values().sum::<usize>() * 2 > counts.cases, "too few children were damaged: {counts:?}");
}
