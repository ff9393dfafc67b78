//! Builds that add a kind, or drop one.

use pintle_model::rollout::Phase;

use crate::{
    images::{self, BAD_TWO_KINDS, NEIGHBOUR, TWO_KINDS},
    things::Thing,
    world::{Fault, World},
};

const ROLLOUT: &str = "{steps: [50%], deadline: 10s, dwell: 30s}";

/// With two parents of the second kind.
fn running(image: &str) -> World {
    let mut world = World::new();
    for namespace in ["x", "y"] {
        world.create(images::second_kind(), namespace, false);
    }
    world.edit("a", "image", image);
    world.settle();
    assert_eq!(world.reason("a"), "Running");
    world
}

fn gadgets(world: &World) -> &[Thing] {
    &world.things[4..]
}

fn held_gadgets(world: &World) -> usize {
    gadgets(world).iter().filter(|gadget| !gadget.finalizers.is_empty()).count()
}

#[test]
fn a_candidate_has_all_of_a_kind_that_it_adds_from_the_first_step() {
    let mut world = running("v1");
    world.edit("a", "rollout", ROLLOUT);
    world.edit("a", "image", TWO_KINDS);
    world.settle();
    let rollout = world.status("a").rollout.as_ref().unwrap();
    assert_eq!((rollout.step, rollout.moved, held_gadgets(&world)), (1, 4, 2));
    world.wait(2, 30);
    assert_eq!((world.status("a").digest.as_str(), held_gadgets(&world)), (TWO_KINDS, 2));
}

#[test]
fn a_rollback_releases_an_added_kind_and_finalizes_what_is_being_deleted_even_after_a_crash() {
    let mut world = running("v1");
    world.edit("a", "rollout", ROLLOUT);
    world.edit("a", "image", BAD_TWO_KINDS);
    world.settle();
    world.faults.insert(Fault::Release);
    world.wait(1, 10);
    assert_eq!((world.status("a").rollout.as_ref().unwrap().phase, held_gadgets(&world)), (Phase::RolledBack, 2));

    world.crash(0);
    world.things[4].is_terminating = true;
    world.faults.clear();
    world.elect(1);
    world.wait(1, 10);
    let running = world.status("a").running.as_ref().unwrap();
    assert_eq!((held_gadgets(&world), running.pending_releases.len(), running.former_controllers.len()), (0, 0, 0));
}

#[test]
fn a_build_that_drops_a_kind_is_held_and_releases_that_kind_once_it_is_approved() {
    let mut world = running(TWO_KINDS);
    world.edit("a", "rollout", ROLLOUT);
    world.edit("a", "image", "v2");
    world.settle();
    let message = &world.status("a").rollout.as_ref().unwrap().message;
    assert!(message.contains("no longer serves gadgets.example.com"), "{message}");

    world.config_maps.get_mut("a").unwrap().approved = Some("v2".into());
    world.settle();
    assert_eq!((world.reason("a").as_str(), held_gadgets(&world)), ("Running", 0));
    assert!(world.things[..4].iter().all(|thing| !thing.finalizers.is_empty()));
}

#[test]
fn an_upgrade_takes_no_kind_from_a_younger_plugin_and_starts_once_that_has_gone() {
    let mut world = running("v1");
    world.wait(1, 1);
    world.edit("b", "image", NEIGHBOUR);
    world.settle();
    world.edit("a", "image", TWO_KINDS);
    world.settle();
    assert_eq!(["a", "b"].map(|name| world.reason(name)), ["RegistrationConflict", "Running"]);
    assert_eq!((world.status("a").digest.as_str(), world.reconcilers().len()), ("v1", 2));

    world.config_maps.remove("b");
    world.wait(1, 10);
    assert_eq!(world.status("a").digest, TWO_KINDS);
    assert!(gadgets(&world).iter().all(|gadget| gadget.finalizers.iter().eq(&["things"])));
}
