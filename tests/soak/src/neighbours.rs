//! Two more operators on the same host: one that breaks its limits, and one that never stops sending requests.

use pintle_harness::{Object, Puppet, RegistryRelay, Test, Value, fixture, json};
use rand::{Rng, RngExt};

/// What the rogue does in each is in `tests/fixtures/rogue`.
const MODES: [&str; 8] = ["spin", "grow", "flood", "sleep", "recurse", "panic", "get", "children"];
const FLOODERS: usize = 10;
/// Their Events hold the flooders to a pass a second, or 60 requests. A slow machine must exceed this too.
const RATE: usize = 10;

pub struct Neighbours {
    /// Their objects stay apart from those that are audited.
    pub namespace: String,
    /// A parent of each that behaves well.
    pub witnesses: [(&'static str, Object); 2],
    rogues: Vec<Object>,
    flooders: Vec<Object>,
}

impl Neighbours {
    pub fn install(t: &Test, registry: &RegistryRelay) -> Self {
        let namespace = t.namespace("neighbours");
        let flooder = Puppet::new().named("flooder").parent_kind("Flooder");
        for component in [fixture("rogue"), flooder.build()] {
            let image = registry.push(t, &component, "1");
            let registration =
                json!({"image": image.reference, "namespaces": namespace, "timeout": "3s", "requestsPerSecond": RATE});
            t.register(component.name(), registration);
            t.wait_running(component.name(), &image);
        }
        let apply = |mut parent: Value| {
            parent["metadata"]["namespace"] = namespace.as_str().into();
            t.apply(parent)
        };
        let rogue = |name: &str, mode: &str| {
            let spec = json!({"mode": mode, "text": "absent"});
            apply(
                json!({"apiVersion": "test.pintle.dev/v1", "kind": "Rogue", "metadata": {"name": name}, "spec": spec}),
            )
        };
        let events = json!([{"type": "Warning", "reason": "Noise", "message": "${/random}"}]);
        // The server refuses these lists, so each is a request in every pass.
        let lists = vec![json!({"kind": "ConfigMap", "fields": "unknown=field"}); 5];
        let flood = json!({"list": lists, "events": events, "requeueAfterMs": 0});
        Self {
            witnesses: [("rogue", rogue("witness", "fine")), ("flooder", apply(flooder.parent("witness", json!({}))))],
            rogues: MODES.iter().map(|mode| rogue(mode, mode)).collect(),
            flooders: (0..FLOODERS).map(|index| apply(flooder.parent(&format!("f{index}"), flood.clone()))).collect(),
            namespace,
        }
    }

    /// Edits one of the rogue's parents, which ends its backoff.
    pub fn provoke(&self, random: &mut impl Rng) -> &'static str {
        let rogue = &self.rogues[random.random_range(0..self.rogues.len())];
        rogue.try_patch(json!({"spec": {"edit": random.random::<u32>()}}));
        "provoked neighbours"
    }

    /// Waits until each of the rogue's parents has said why it fails.
    pub fn wait_failing(&self) {
        self.rogues.iter().for_each(|rogue| drop(rogue.wait_condition("Reconciled", "False")));
    }

    pub fn remove(&self) {
        self.rogues.iter().chain(&self.flooders).for_each(Object::delete);
    }
}
