//! What goes wrong with the replicas, the plugin, the registry and the API server.

use std::time::Duration;

use pintle_harness::{Fault, Image, Injected, Puppet, RegistryRelay, Request, Test, json, wait_until};
use rand::{Rng, RngExt};

use crate::{STEPS_PER_SECOND, replicas::Replicas, witnesses::Witnesses};

/// Of the replicas that are struck.
const SHARE_OF_LEADERS: f64 = 0.8;

pub struct Chaos<'a> {
    t: &'a Test,
    replicas: &'a Replicas<'a>,
    registry: &'a RegistryRelay,
    /// Two versions with the same watches, one that needs others, and one that traps.
    images: [Image; 4],
    /// With the step at which each is lifted.
    faults: Vec<(u32, Injected)>,
    /// For each replica that waits to be killed at a write, the step at which it is killed anyway.
    doomed_at: [Option<u32>; 2],
    /// While the registry is down, the replica that has lost its cache.
    emptied: Option<usize>,
}

impl<'a> Chaos<'a> {
    pub fn install(t: &'a Test, replicas: &'a Replicas, registry: &'a RegistryRelay) -> Self {
        let kinds = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Job", "Service"];
        let version = |version| Puppet::new().version(version).hooks(&["finalize"]).children(&kinds[..4]);
        let broken = version("4").overriding(json!({"trap": "a bad release"}));
        let versions = [version("1"), version("2"), version("3").children(&kinds), broken];
        let images =
            versions.map(|puppet| registry.push(t, &puppet.build(), puppet.described()["version"].as_str().unwrap()));
        let mut chaos = Self { t, replicas, registry, images, faults: Vec::new(), doomed_at: [None; 2], emptied: None };
        chaos.end();
        chaos
    }

    /// Stages one fault, and names it.
    pub fn strike(&mut self, random: &mut impl Rng, step: u32, may_kill: bool) -> &'static str {
        let leader = self.replicas.leader();
        let victim = if random.random_bool(SHARE_OF_LEADERS) { leader } else { 1 - leader };
        let host = &self.replicas.hosts[victim];
        let may_kill = may_kill && self.emptied.is_none();
        let (proxy, until) = (host.proxy(), step + random.random_range(1..=5) * STEPS_PER_SECOND);
        let resource = ["puppets", "secrets", "configmaps", "persistentvolumeclaims", ""][random.random_range(0..5)];
        let any = move |request: &Request| request.resource.starts_with(resource);
        let watch = move |request: &Request| any(request) && request.is_watch();
        match random.random_range(0..100) {
            0..10 if may_kill => {
                host.kill_after_writes(random.random_range(1..=10), |_| true);
                self.doomed_at[victim] = Some(until);
                return "kills";
            }
            10..20 if may_kill => {
                host.stop();
                host.restart();
                return "clean restarts";
            }
            0..35 => {
                self.register([0, 0, 0, 1, 1, 1, 2, 2, 2, 3][random.random_range(0..10)]);
                return "reloads";
            }
            35..42 => proxy.expire_watches(watch),
            42..47 => proxy.silence_watches(watch),
            47..55 => self.faults.push((until, proxy.inject(Fault::Delay(Duration::from_secs(3)), watch))),
            55..63 => self.faults.push((until, proxy.inject(Fault::Stall, watch))),
            _ => {
                let late = Fault::Delay(Duration::from_secs(1));
                let faults = [Fault::Status(429), Fault::Status(500), Fault::Cut, Fault::LoseAnswer, late];
                self.faults.push((until, proxy.inject(faults[random.random_range(0..faults.len())], any)));
            }
        }
        "API faults"
    }

    pub fn restart_api_server(&self) -> &'static str {
        self.t.cluster.restart_api_server().expect("the API server starts again");
        "restart of the API server"
    }

    /// Takes the registry down, and replaces the standby with one that can pull nothing.
    pub fn begin_registry_outage(&mut self) -> &'static str {
        self.end();
        self.replicas.wait_ready();
        self.registry.close();
        let standby = 1 - self.replicas.leader();
        self.replicas.replace(standby);
        self.emptied = Some(standby);
        "outage of the registry"
    }

    /// Kills the replica that can still run the plugins. It comes back with its cache, as a container does.
    pub fn kill_able_replica(&self) -> &'static str {
        self.replicas.hosts[1 - self.emptied.expect("the registry is down")].restart();
        "kill during that outage"
    }

    /// Demands that every operator is served without the registry, by the replica that can, and brings it back.
    pub fn end_registry_outage(&mut self, witnesses: &Witnesses) -> &'static str {
        // Faults end by the count of steps, which stands still during this wait.
        self.lift_faults();
        let emptied = &self.replicas.hosts[self.emptied.take().expect("the registry is down")];
        witnesses.wait_served();
        wait_until("the replica with no cache says what it lacks", || {
            emptied.admin("/readyz").body.to_string().contains("has not loaded")
        });
        self.registry.open();
        "return of the registry"
    }

    pub fn lift_faults(&mut self) {
        self.tend(u32::MAX);
    }

    /// Lifts the faults whose time is up, and restarts a replica that we have killed.
    pub fn tend(&mut self, step: u32) {
        self.faults.retain(|(until, _)| step < *until);
        for (host, doomed_at) in self.replicas.hosts.iter().zip(&mut self.doomed_at) {
            match (*doomed_at, host.is_running()) {
                (None, running) => assert!(running, "a replica has crashed"),
                (Some(doomed_at), true) if step < doomed_at => {}
                (Some(_), _) => {
                    host.restart();
                    *doomed_at = None;
                }
            }
        }
    }

    /// Lifts every fault, and waits until a good version runs.
    pub fn end(&mut self) {
        self.lift_faults();
        self.register(0);
        self.t.wait_running("puppet", &self.images[0]);
    }

    fn register(&self, image: usize) {
        self.t.register("puppet", json!({"image": self.images[image].reference}));
    }
}
