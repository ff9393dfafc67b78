//! What goes wrong with the host, its plugin and the API server.

use std::time::Duration;

use pintle_harness::{Fault, Host, Image, Injected, Puppet, Request, Test, json};
use rand::{Rng, RngExt};

use crate::STEPS_PER_SECOND;

pub struct Chaos<'a> {
    t: &'a Test,
    host: &'a Host,
    /// Two versions with the same watches, one that needs others, and one that traps.
    images: [Image; 4],
    /// With the step at which each is lifted.
    faults: Vec<(u32, Injected)>,
    /// The step at which a host that waits to be killed at a write is killed anyway.
    doomed_at: Option<u32>,
}

impl<'a> Chaos<'a> {
    pub fn install(t: &'a Test, host: &'a Host) -> Self {
        let kinds = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Job", "Service"];
        let version = |version| Puppet::new().version(version).hooks(&["finalize"]).children(&kinds[..4]);
        let broken = version("4").overriding(json!({"trap": "a bad release"}));
        let versions = [version("1"), version("2"), version("3").children(&kinds), broken];
        let images = versions.map(|puppet| t.push(&puppet.build(), puppet.described()["version"].as_str().unwrap()));
        let mut chaos = Self { t, host, images, faults: Vec::new(), doomed_at: None };
        chaos.end();
        chaos
    }

    /// Stages one fault, and names it.
    pub fn strike(&mut self, random: &mut impl Rng, step: u32, may_kill: bool) -> &'static str {
        let (proxy, until) = (self.host.proxy(), step + random.random_range(1..=5) * STEPS_PER_SECOND);
        let resource = ["puppets", "secrets", "configmaps", "persistentvolumeclaims", ""][random.random_range(0..5)];
        let any = move |request: &Request| request.resource.starts_with(resource);
        let watch = move |request: &Request| any(request) && request.is_watch();
        match random.random_range(0..100) {
            0..20 if may_kill => {
                self.host.kill_after_writes(random.random_range(1..=10), |_| true);
                self.doomed_at = Some(until);
                return "kills";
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

    /// Lifts the faults whose time is up, and restarts a host that we have killed.
    pub fn tend(&mut self, step: u32) {
        self.faults.retain(|(until, _)| step < *until);
        match (self.doomed_at, self.host.is_running()) {
            (None, running) => assert!(running, "the host has crashed"),
            (Some(doomed_at), true) if step < doomed_at => {}
            (Some(_), _) => {
                self.host.restart();
                self.doomed_at = None;
            }
        }
    }

    /// Lifts every fault, and waits until a good version runs.
    pub fn end(&mut self) {
        self.tend(u32::MAX);
        self.register(0);
        self.t.wait_running("puppet", &self.images[0]);
    }

    fn register(&self, image: usize) {
        self.t.register("puppet", json!({"image": self.images[image].reference}));
    }
}
