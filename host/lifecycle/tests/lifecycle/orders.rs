//! Seeded orders of everything that can happen to a registration.

use std::{ops::Range, time::Duration};

use pintle_model::{pluginstatus::Build, rollout::Phase};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};

use crate::{
    images::{self, HARMFUL, MISSING},
    world::{Fault, NAMES, World},
};

const EVENTS: usize = 16;
/// The dwell is longer than the deadline, so that parents also come and go after the deadline.
const ROLLOUT: &str = "{steps: [50%], deadline: 10s, dwell: 30s}";

fn pick<T: Copy>(rng: &mut ChaCha8Rng, items: &[T]) -> T {
    *items.choose(rng).unwrap()
}

fn random_event(world: &mut World, rng: &mut ChaCha8Rng) {
    let (name, replica) = (pick(rng, &["a", "a", "a", "a", "a", "a", "b", "c"]), rng.random_range(0..3));
    match rng.random_range(0..22) {
        0..5 => world.edit(name, "image", pick(rng, &images::ALL)),
        5 => world.edit(name, "rollout", pick(rng, &[ROLLOUT, ROLLOUT, ""])),
        6 | 7 => world.edit(name, "paused", pick(rng, &["true", "true", "false", ""])),
        8 | 9 => world.edit(name, "namespaces", pick(rng, &["x", "y", "x,y", ""])),
        10 => world.edit(name, "selector", pick(rng, &["odd=true", "odd=false", ""])),
        11 => world.edit(name, "timeout", pick(rng, &["5s", "no duration", ""])),
        12 => {
            world.history.push(format!("{name} is deleted"));
            world.config_maps.remove(name);
        }
        13 => {
            if let Some(config_map) = world.config_maps.get_mut(name) {
                config_map.shard = pick(rng, &["", "east"]);
                world.history.push(format!("{name} moves to {:?}", config_map.shard));
            }
        }
        14 => {
            for config_map in world.config_maps.values_mut() {
                config_map.approved = config_map.data.get("image").cloned();
            }
        }
        15 => world.crash(replica),
        16 | 17 => world.elect(replica),
        18 => {
            let fault = pick(rng, &[Fault::Load, Fault::Check, Fault::Install, Fault::Release, Fault::Store]);
            world.history.push(format!("{fault:?} fails"));
            world.faults.insert(fault);
        }
        19 => world.faults.clear(),
        20 => {
            let kind = if rng.random_bool(0.7) { images::parent_kind() } else { images::second_kind() };
            world.create(kind, pick(rng, &["x", "y"]), rng.random_bool(0.5));
        }
        _ => {
            let index = rng.random_range(0..world.things.len());
            world.things[index].is_terminating = true;
        }
    }
}

/// Lets some of what is due happen, in any order, and leaves the rest hanging.
fn run_a_little(world: &mut World, rng: &mut ChaCha8Rng) {
    if rng.random_bool(0.25) {
        world.wait(1, pick(rng, &[1, 11, 31]));
    }
    for _ in 0..rng.random_range(0..150) {
        let (index, name) = (rng.random_range(0..3), pick(rng, &["a", "a", "b", "c"]));
        match rng.random_range(0..20) {
            0..11 => drop(world.step(index, name)),
            11..15 => drop(world.finish_job(index, name, rng.random_range(0..4))),
            15 | 16 => drop(world.reconcile(index, name, || rng.random_bool(0.7))),
            17 | 18 => world.deliver(index, rng.random_bool(0.7), rng.random_bool(0.7)),
            _ if rng.random_bool(0.2) => world.now += Duration::from_secs(pick(rng, &[1, 1, 11])),
            _ => {}
        }
    }
}

/// Mends what is broken, ends every pause, and lets every rollout run out.
fn assert_comes_to_rest(world: &mut World) {
    world.history.push("all is mended".into());
    world.faults.clear();
    if !world.replicas[0].leads && !world.replicas[1].leads {
        world.elect(0);
    }
    if !world.replicas[2].leads {
        world.elect(2);
    }
    for config_map in world.config_maps.values_mut() {
        config_map.data.remove("paused");
    }
    world.wait(4, 31);
    // A parent that was deleted out of every plugin's reach is the admin's to release, as the PluginStatus says.
    let says_so = world.statuses.values().any(|stored| {
        let status = &stored.status;
        format!("{:?} {:?}", status.conditions, status.warnings).contains("wait for finalize")
    });
    if says_so {
        world.things.iter_mut().filter(|thing| thing.is_terminating).for_each(|thing| thing.finalizers.clear());
        world.wait(4, 31);
    }
    let before = (world.history.len(), world.crd_writes);
    world.wait(1, 61);
    assert_eq!((world.history.len(), world.crd_writes), before, "it does not come to rest");
}

fn assert_the_right_build_runs(world: &World) {
    let can_run = |name: &&str| {
        let spec = world.config_maps.get(name).map(|config_map| config_map.spec());
        spec.is_some_and(|spec| spec.registration.is_ok() && spec.settings.image() != MISSING)
    };
    let reconcilers = world.reconcilers();
    assert!(!reconcilers.is_empty() || !NAMES.iter().any(can_run), "no registration runs");
    assert!(world.statuses.keys().eq(world.config_maps.keys()), "a PluginStatus is missing or left over");

    for thing in &world.things {
        let mut owners =
            reconcilers.iter().filter(|(index, name, _)| world.kinds_served_by(*index, name).contains(thing.kind()));
        let owner = owners.next().map(|(.., build)| build);
        assert!(owners.next().is_none(), "two builds serve the same parents");
        let is_served = |plugin: &&str| {
            owner.is_some_and(|it| {
                thing.is_in(&it.settings.parse().unwrap()) && images::plugin_of(&it.digest) == *plugin
            })
        };
        assert!(thing.finalizers.iter().all(is_served), "a finalizer is stranded on {}", thing.objects[0]);
    }
    for (_, name, build) in reconcilers.iter().filter(|(_, name, _)| can_run(name)) {
        assert_rests_for_a_reason(world, name, build);
    }
}

fn assert_rests_for_a_reason(world: &World, name: &str, build: &Build) {
    let (spec, status) = (world.config_maps[name].spec(), world.status(name));
    match world.reason(name).as_str() {
        "Running" => assert_eq!((&build.settings, &status.rollout), (&spec.settings, &None)),
        "RolledBack" => assert!(images::is_bad(spec.settings.image())),
        "RegistrationConflict" => {
            let wanted = images::kinds_of(spec.settings.image());
            let mut others = world.reconcilers().into_iter().filter(|(_, other, _)| *other != name);
            assert!(
                others
                    .any(|(index, other, _)| world.kinds_served_by(index, other).iter().any(|it| wanted.contains(it)))
            );
        }
        "PluginChanged" => assert_ne!(images::plugin_of(spec.settings.image()), status.plugin),
        "RolloutHeld" => {
            let rollout = status.rollout.as_ref().unwrap();
            assert!(rollout.phase == Phase::Held && (rollout.digest == HARMFUL || rollout.message.contains("at once")));
        }
        other => panic!("it rests with the reason {other}"),
    }
}

fn run(seeds: Range<u64>) {
    for seed in seeds {
        let (mut rng, mut world) = (ChaCha8Rng::seed_from_u64(seed), World::new());
        eprintln!("seed {seed}");
        for namespace in ["x", "y"] {
            world.create(images::second_kind(), namespace, false);
        }
        world.edit("a", "rollout", pick(&mut rng, &[ROLLOUT, ROLLOUT, ""]));
        world.settle();
        for _ in 0..rng.random_range(1..=EVENTS) {
            random_event(&mut world, &mut rng);
            run_a_little(&mut world, &mut rng);
        }
        // Every other order ends with an unregistration in the middle of whatever was going on.
        if seed % 2 == 0 {
            world.config_maps.clear();
        }
        assert_comes_to_rest(&mut world);
        assert_the_right_build_runs(&world);
    }
}

#[test]
fn every_order_of_events_is_safe_and_comes_to_rest() {
    run(0..2000);
}
