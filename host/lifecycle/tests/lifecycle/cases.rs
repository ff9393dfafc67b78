//! Single orders of events, each with the outcome that it must have.

use pintle_lifecycle::{Failure, Stage};
use pintle_model::{id::Name, rollout::Phase};

use crate::{
    images::{BAD, NO_FINALIZER, RIVAL, WIDER},
    world::{Fault, World},
};

const ROLLOUT: &str = "{steps: [50%], deadline: 10s, dwell: 30s}";

fn running() -> World {
    let mut world = World::new();
    world.edit("a", "image", "v1");
    world.settle();
    assert_eq!(world.reason("a"), "Running");
    world
}

fn rolling_out(image: &str) -> World {
    let mut world = running();
    world.edit("a", "rollout", ROLLOUT);
    world.edit("a", "image", image);
    world.settle();
    world
}

fn step(world: &World) -> Option<(Phase, usize)> {
    world.status("a").rollout.as_ref().map(|rollout| (rollout.phase, rollout.step))
}

fn converters(world: &World) -> [&str; 2] {
    [0, 1].map(|index| world.replicas[index].tasks["a"].observed.serving.converter.as_ref().unwrap().digest.as_str())
}

/// Runs one task until it waits. No other task decides, and no watch catches up.
fn run_alone(world: &mut World, index: usize, name: &'static str) {
    while world.step(index, name) || world.finish_job(index, name, 0) {}
}

fn has_finalizer(world: &World) -> Vec<bool> {
    world.things.iter().map(|thing| !thing.finalizers.is_empty()).collect()
}

#[test]
fn a_step_lasts_its_dwell_however_many_parents_are_created() {
    let mut world = rolling_out("v2");
    for _ in 0..29 {
        world.create_thing("x", true);
        world.step(0, "a");
        world.settle();
    }
    assert_eq!(step(&world), Some((Phase::Progressing, 1)));
    world.wait(1, 1);
    assert_eq!(step(&world), Some((Phase::Progressing, 2)));
    world.wait(1, 30);
    assert_eq!((world.status("a").digest.as_str(), step(&world)), ("v2", None));
}

#[test]
fn a_rollback_says_why_the_parents_were_not_ready() {
    let mut world = rolling_out(BAD);
    world.wait(1, 9);
    assert_eq!(step(&world), Some((Phase::Progressing, 1)));
    world.wait(1, 1);
    let message = &world.status("a").rollout.as_ref().unwrap().message;
    assert!(message.contains("2 parents") && message.contains("(Probe: as it answered)"), "{message}");
    assert!(world.things.iter().all(|thing| thing.served_by.as_deref() == Some("v1")));
}

#[test]
fn a_candidate_that_has_added_a_field_converts_on_every_replica_even_after_it_is_called_off() {
    let mut world = rolling_out(WIDER);
    assert_eq!(converters(&world), [WIDER; 2]);
    world.edit("a", "image", "v1");
    world.crash(1);
    world.settle();
    assert_eq!((converters(&world), step(&world)), ([WIDER; 2], None));
    assert!(world.status("a").warnings[0].contains("conversions go to wider"));

    let mut world = rolling_out(BAD);
    world.wait(1, 10);
    assert_eq!(converters(&world), ["v1"; 2]);
}

#[test]
fn the_crd_is_written_once_while_a_later_step_keeps_failing_and_never_while_a_check_does() {
    for (fault, writes) in [(Fault::Check, 0), (Fault::Install, 1)] {
        let mut world = running();
        let before = world.crd_writes;
        world.faults.insert(fault);
        world.edit("a", "image", WIDER);
        world.wait(5, 61);
        world.elect(1);
        world.wait(5, 61);
        assert_eq!((world.crd_writes - before, world.reconcilers()[0].2.digest.as_str()), (writes, "v1"));
    }
}

#[test]
fn a_release_outlasts_a_failure_another_edit_and_a_crash() {
    let mut world = running();
    world.faults.insert(Fault::Release);
    world.edit("a", "namespaces", "x");
    world.settle();
    assert!(world.status("a").warnings[0].contains("pintle release things"));
    world.edit("a", "image", "v2");
    world.settle();
    world.crash(0);
    world.faults.clear();
    world.elect(1);
    world.settle();
    assert_eq!((has_finalizer(&world), world.status("a").warnings.len()), (vec![true, false, true, false], 0));
}

#[test]
fn a_successor_inherits_only_the_finalizers_that_it_will_remove() {
    for (key, value, kept) in
        [("namespaces", "x", vec![true, false, true, false]), ("image", NO_FINALIZER, vec![false; 4])]
    {
        let mut world = running();
        world.edit("b", key, value);
        world.edit("b", "paused", "true");
        world.settle();
        world.config_maps.remove("a");
        world.settle();
        assert_eq!((has_finalizer(&world), world.statuses.len()), (kept, 1));
    }
}

#[test]
fn of_three_rivals_the_oldest_that_is_fit_runs() {
    let mut world = World::new();
    for (name, image) in [("a", "missing"), ("b", "v1"), ("c", "v2")] {
        world.edit(name, "image", image);
        world.wait(1, 1);
    }
    assert_eq!(world.reconcilers()[0].1, "b");
    world.edit("a", "image", RIVAL);
    world.wait(1, 10);
    assert_eq!(
        ["a", "b", "c"].map(|name| world.reason(name)),
        ["Running", "RegistrationConflict", "RegistrationConflict"]
    );
    assert!(world.things.iter().all(|thing| thing.finalizers.iter().eq(&["rival"])));
}

#[test]
fn a_shard_with_no_leader_loses_its_registration_without_a_hand_over() {
    let mut world = running();
    world.crash(0);
    world.config_maps.get_mut("a").unwrap().shard = "east";
    world.settle();
    assert_eq!((world.reconcilers()[0].0, has_finalizer(&world)), (2, vec![true; 4]));
}

#[test]
fn a_successor_does_not_start_before_a_slow_predecessor_has_stopped() {
    let mut world = running();
    world.edit("b", "image", "v2");
    world.settle();
    world.config_maps.remove("a");
    world.deliver(0, true, true);
    run_alone(&mut world, 0, "b");
    let peers = &world.replicas[0].tasks["b"].observed.peers;
    let stage = peers.0[&Name::new("host", "b")].bid.as_ref().map(|bid| bid.stage);
    assert_eq!(stage, Some(Stage::Checked), "only its predecessor is in its way");
    let names = |world: &World| world.reconcilers().iter().map(|(_, name, _)| *name).collect::<Vec<_>>();
    assert_eq!(names(&world), ["a"]);
    world.settle();
    assert_eq!(names(&world), ["b"]);
}

#[test]
fn a_shard_that_waits_for_a_lagging_one_says_so_and_is_not_overwritten() {
    let mut world = running();
    world.config_maps.get_mut("a").unwrap().shard = "east";
    world.deliver(2, true, true);
    run_alone(&mut world, 2, "a");
    world.deliver(0, false, true);
    run_alone(&mut world, 0, "a");
    assert_eq!((world.reason("a").as_str(), world.reconcilers()[0].0), ("HandOverPending", 0));

    // The move is called off, and now it is the new shard that lags.
    world.config_maps.get_mut("a").unwrap().shard = "";
    world.now += Failure::RETRY_AFTER;
    run_alone(&mut world, 0, "a");
    world.deliver(2, false, true);
    run_alone(&mut world, 2, "a");
    assert_eq!(world.reason("a"), "Running");
}

#[test]
fn a_plugin_that_moves_to_a_shard_with_no_host_is_not_ready() {
    let mut world = running();
    world.crash(2);
    world.config_maps.get_mut("a").unwrap().shard = "east";
    world.settle();
    assert_eq!((world.reason("a").as_str(), world.reconcilers().len()), ("HandOverPending", 0));
    world.elect(2);
    world.settle();
    assert_eq!(world.reason("a"), "Running");
}
