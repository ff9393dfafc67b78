//! The in-memory cluster, which `render` and the test kit run on, held against a real API server.

use std::{collections::BTreeMap, io::Write, sync::Arc};

use pintle_engine::{
    memory::{MemoryCluster, Surroundings},
    pass::{Next, Options, ParentState},
};
use pintle_model::{
    crd::{self, Schema},
    id::{Kind, Name, ObjectKey},
};
use pintle_sandbox::{Plugin, Sandbox, precompile};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};

use super::support::*;

const SEEDS: u64 = 6;
const EVENTS: usize = 14;
const CHILDREN: [(&str, &str); 4] = [("ConfigMap", "a"), ("ConfigMap", "b"), ("Secret", "c"), ("Job", "d")];

/// One parent, under a real host and in memory.
struct Twins<'a> {
    t: &'a Test,
    host: &'a Host,
    plugin: &'a Plugin,
    parent: Object,
    key: ObjectKey,
    memory: MemoryCluster,
    state: ParentState,
    random: ChaCha8Rng,
    /// The child whose writes are refused, with the fault that does so.
    refused: Option<pintle_harness::Injected>,
    history: Vec<String>,
}

impl Twins<'_> {
    fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.key.name)
    }

    fn kind(&self, kind: &str) -> &Kind {
        self.plugin.manifest().child_kinds().find(|known| known.kind == kind).unwrap()
    }

    fn child_key(&self, kind: &str, suffix: &str) -> ObjectKey {
        ObjectKey::new(self.kind(kind), &Name::new(&self.t.ns, &self.name(suffix)))
    }

    fn body(&mut self, kind: &str, suffix: &str) -> Value {
        let keys = ["one", "two"].into_iter().filter(|_| self.random.random_bool(0.7)).collect::<Vec<_>>();
        let data: Value = keys.iter().map(|key| (*key, *["x", "y"].choose(&mut self.random).unwrap())).collect();
        match kind {
            "ConfigMap" => config_map(&self.name(suffix), data),
            "Secret" => secret(&self.name(suffix), data),
            _ => job(&self.name(suffix), "busybox"),
        }
    }

    fn reply(&mut self) -> Value {
        let mut reply = json!({"children": [], "keep": [], "remove": [], "status": {"seen": "${/observed}"}});
        let mut earlier = Vec::new();
        // The Job comes first, so that the others can wait for it.
        for (kind, suffix) in CHILDREN.into_iter().rev() {
            let id = format!("{}/{kind}/{}", self.kind(kind).api_version, self.name(suffix));
            let (list, item) = match self.random.random_range(0..10) {
                0 | 1 => continue,
                2 => ("keep", json!(id)),
                3 => ("remove", json!(id)),
                _ => {
                    let update = ["apply", "apply", "create-only"].choose(&mut self.random);
                    let removal =
                        ["prune", "prune", "with-parent", "retain", "after-finalize"].choose(&mut self.random);
                    let after: Vec<_> = earlier.iter().filter(|_| self.random.random_bool(0.3)).collect();
                    let options = json!({"update": update, "removal": removal, "after": after});
                    ("children", with(self.body(kind, suffix), options))
                }
            };
            reply[list].as_array_mut().unwrap().push(item);
            earlier.extend((list != "remove").then_some(id));
        }
        match self.random.random_range(0..12) {
            0 => reply["invalid"] = json!({"reason": "BadSpec", "message": "no"}),
            1 => reply["keep"] = json!(["Pod/undeclared"]),
            _ => {}
        }
        reply
    }

    /// Does one random thing on both sides.
    fn disturb(&mut self) {
        let (kind, suffix) = *CHILDREN.choose(&mut self.random).unwrap();
        let (real, key) = (self.t.object(kind, &self.name(suffix)), self.child_key(kind, suffix));
        let patch = match (self.random.random_range(0..10), self.memory.find(&key)) {
            (0..4, _) => return self.set_reply(),
            (4, _) => return self.toggle_refusal(key),
            (5, Some(_)) => {
                self.history.push(format!("delete {key}"));
                real.delete_with("Background");
                return self.memory.delete_gracefully(&key);
            }
            (_, None) => {
                let mut body = self.body(kind, suffix);
                body.as_object_mut().unwrap().remove("stringData");
                body["metadata"]["namespace"] = self.t.ns.as_str().into();
                if self.random.random_bool(0.5) {
                    body["metadata"]["annotations"] = json!({"pintle.dev/adopt": format!("Puppet/{}", self.key.name)});
                }
                self.history.push(format!("create {body}"));
                create(self.t, &body);
                return drop(self.memory.put(self.kind(kind), body).unwrap());
            }
            (_, Some(_)) if kind == "Job" => {
                self.history.push(format!("complete {key}"));
                real.complete_job();
                let done = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
                return drop(self.memory.patch(&key, "controller", &done));
            }
            (6, Some(_)) => json!({"data": {"one": null}}),
            (7, Some(_)) => json!({"data": {"theirs": "eg=="}}),
            (_, Some(_)) => json!({"data": {"one": "eg=="}}),
        };
        self.history.push(format!("patch {key} with {patch}"));
        real.patch(patch.clone());
        self.memory.patch(&key, "user", &patch);
    }

    fn set_reply(&mut self) {
        let reply = self.reply();
        self.history.push(format!("reply {reply}"));
        set_spec(&self.parent, reply.clone());
        self.memory.patch(&self.key, "user", &json!({"spec": null}));
        self.memory.patch(&self.key, "user", &json!({"spec": reply}));
    }

    fn toggle_refusal(&mut self, key: ObjectKey) {
        self.memory.refused.clear();
        if self.refused.take().is_some() {
            return self.history.push("refuse nothing".into());
        }
        self.history.push(format!("refuse {key}"));
        self.memory.refused.insert(key.clone());
        let is_refused = move |request: &Request| request.method == "PATCH" && request.name == key.name;
        self.refused = Some(self.host.proxy().inject(Fault::Status(403), is_refused));
    }

    async fn settle_in_memory(&mut self) {
        for _ in 0..20 {
            let call = self.memory.call(&self.key, &Surroundings::default(), [0; 32]);
            match self.memory.pass(self.plugin, &self.key, call, &mut self.state, Options::default()).await {
                Some(report) if !report.changes.is_empty() || report.next == Next::AtOnce => {}
                _ => return,
            }
        }
        panic!("it does not settle in memory after {:#?}", self.history);
    }

    /// What must be the same on both sides.
    fn summary(&self, parent: Option<Value>, child: impl Fn(&str, &str) -> Option<Value>) -> Value {
        let describe = |child: Value| {
            json!({
                "data": child.get("data").filter(|data| **data != json!({})),
                "removal": child["metadata"]["annotations"]["pintle.dev/removal"],
                "owners": child["metadata"]["ownerReferences"].as_array().map_or(0, Vec::len),
            })
        };
        let children: BTreeMap<_, _> =
            CHILDREN.iter().map(|(kind, suffix)| (suffix, child(kind, suffix).map(describe))).collect();
        let parent = parent.map(|parent| {
            let verdict = |r#type| json!([condition(&parent, r#type)["status"], condition(&parent, r#type)["reason"]]);
            json!([verdict("Reconciled"), verdict("Ready"), verdict("Stalled"), parent["status"]["seen"]])
        });
        json!({"children": children, "parent": parent})
    }

    async fn assert_same(&mut self) {
        self.settle_in_memory().await;
        let find = |key: &ObjectKey| self.memory.find(key).map(|object| object.value());
        let expected = self.summary(find(&self.key), |kind, suffix| find(&self.child_key(kind, suffix)));
        eventually("the real cluster is as the one in memory", || {
            // The first pass may have begun before the event. The host does not watch other people's objects at all.
            if !expected["parent"].is_null() {
                self.host.force_pass(&[&self.parent]);
                self.host.force_pass(&[&self.parent]);
            }
            let real = self.summary(self.parent.find(), |kind, suffix| self.t.object(kind, &self.name(suffix)).find());
            if real == expected {
                Ok(())
            } else {
                Err(format!("{real}\nis not\n{expected}\nafter {:#?}", self.history))
            }
        });
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_same_replies_and_events_end_the_same_in_memory_and_on_a_real_server() {
    let puppet = finalizing();
    let (t, host) = install(&puppet);
    collect_garbage(&t);
    let mut code = tempfile::tempfile().unwrap();
    code.write_all(&precompile(puppet.build().bytes()).unwrap()).unwrap();
    let plugin = Sandbox::new(1).unwrap().load(code).await.unwrap();
    let manifest = Arc::new(plugin.manifest().clone());
    let schema = Schema::of(&crd::prepare(&manifest).unwrap().unwrap(), "v1");

    for seed in 0..SEEDS {
        let mut body = puppet.parent(&format!("seed{seed}"), json!({}));
        body["metadata"]["namespace"] = t.ns.as_str().into();
        let memory = MemoryCluster::new(manifest.clone(), schema.clone(), jiff::Timestamp::UNIX_EPOCH);
        let mut twins = Twins {
            t: &t,
            host: &host,
            plugin: &plugin,
            key: memory.put(&manifest.parent, body.clone()).unwrap().key(),
            parent: t.apply(body),
            memory,
            state: ParentState::default(),
            random: ChaCha8Rng::seed_from_u64(seed),
            refused: None,
            history: Vec::new(),
        };
        twins.set_reply();
        twins.assert_same().await;
        for _ in 0..EVENTS {
            twins.disturb();
            twins.assert_same().await;
        }
        twins.history.push("delete the parent".into());
        twins.parent.delete();
        twins.memory.delete_gracefully(&twins.key);
        twins.assert_same().await;
    }
}
