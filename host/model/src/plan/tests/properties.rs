//! What holds of every plan, tried on seeded replies and surroundings.

use std::collections::BTreeMap;

use proptest::{collection::btree_map, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::world::{World, merge, slot};
use crate::{
    id::ObjectId,
    plan::{Action, Plan},
    reply::{Child, Desired, RemovalPolicy, UpdatePolicy},
};

type Slot = (String, String);

#[derive(Clone, Debug)]
enum Wish {
    Return { data: BTreeMap<&'static str, u8>, update: UpdatePolicy, removal: RemovalPolicy },
    Keep,
    Remove,
}

/// What has become of a child since it was made.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Untouched,
    Drifted,
    Terminating,
    Restored,
    Copied,
    UnknownPolicy,
    Unmarked,
    OfAnEarlierNamesake,
    OfAnotherParent,
    OfAnotherPlugin,
    InAnotherNamespace,
}

use Fate::*;

const OURS: [Fate; 6] = [Untouched, Drifted, Terminating, Restored, Copied, UnknownPolicy];
const FOREIGN: [Fate; 5] = [Unmarked, OfAnEarlierNamesake, OfAnotherParent, OfAnotherPlugin, InAnotherNamespace];

fn slots() -> impl Strategy<Value = Slot> {
    (select(&["ConfigMap", "PersistentVolumeClaim"][..]), select(&["a", "b", "c"][..]))
        .prop_map(|(kind, name)| (kind.into(), name.into()))
}

fn returned(updates: &'static [UpdatePolicy]) -> impl Strategy<Value = Wish> {
    use RemovalPolicy::*;
    // Drift is an edit of `x`, so all have that.
    let data = (0..2u8, btree_map(select(&["y", "z"][..]), 0..2u8, 0..3)).prop_map(|(x, mut data)| {
        data.insert("x", x);
        data
    });
    (data, select(updates), select(&[Standard, Prune, WithParent, AfterFinalize, Retain][..]))
        .prop_map(|(data, update, removal)| Wish::Return { data, update, removal })
}

fn any_returned() -> impl Strategy<Value = Wish> {
    returned(&[UpdatePolicy::Apply, UpdatePolicy::Replace, UpdatePolicy::CreateOnly])
}

fn wishes() -> impl Strategy<Value = BTreeMap<Slot, Wish>> {
    btree_map(slots(), prop_oneof![4 => any_returned(), 1 => Just(Wish::Keep), 1 => Just(Wish::Remove)], 0..5)
}

fn pasts(fates: Vec<Fate>) -> impl Strategy<Value = BTreeMap<Slot, (Wish, Fate)>> {
    btree_map(slots(), (any_returned(), select(fates)), 0..6)
}

fn reply<'a>(wishes: impl IntoIterator<Item = (&'a Slot, &'a Wish)>) -> Desired {
    let mut desired = Desired::default();
    for ((kind, name), wish) in wishes {
        let id = ObjectId { api_version: "v1".into(), kind: kind.clone(), namespace: None, name: name.clone() };
        match wish {
            Wish::Return { data, update, removal } => {
                let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": data});
                let child = Child { object: object.to_string(), ..Child::default() };
                desired.children.push(Child { update: *update, removal: *removal, ..child });
            }
            Wish::Keep => desired.keep.push(id),
            Wish::Remove => desired.remove.push(id),
        }
    }
    desired
}

fn world_after(past: &BTreeMap<Slot, (Wish, Fate)>) -> World {
    let mut world = World::default();
    world.pass(&reply(past.iter().map(|(slot, (wish, _))| (slot, wish))));
    let controller = |name, uid| json!([{"kind": "App", "name": name, "uid": uid, "controller": true}]);
    let by_hand = json!([{"manager": "kubectl", "operation": "Update"}]);
    for (slot, (_, fate)) in past {
        let metadata = match fate {
            Untouched => json!({}),
            Drifted => {
                world.edit(&slot.0, &slot.1, "rival", "x");
                json!({})
            }
            Terminating => json!({"deletionTimestamp": "2030-01-01T00:00:00Z"}),
            Restored => {
                json!({"ownerReferences": null, "managedFields": by_hand, "annotations": {"pintle.dev/parent-uid": "old"}})
            }
            Copied => json!({"managedFields": by_hand}),
            UnknownPolicy => json!({"annotations": {"pintle.dev/removal": "from-a-later-release"}}),
            Unmarked => json!({"ownerReferences": null, "labels": null, "annotations": null}),
            OfAnEarlierNamesake => json!({"ownerReferences": controller("app", "old")}),
            OfAnotherParent => {
                json!({"ownerReferences": null, "annotations": {"pintle.dev/parent": "example.com/App/home/other"}})
            }
            OfAnotherPlugin => json!({"labels": {"pintle.dev/managed-by": "other"}}),
            InAnotherNamespace => json!({"namespace": "elsewhere"}),
        };
        merge(&mut world.objects.get_mut(slot).unwrap()["metadata"], &metadata);
    }
    world
}

/// The contract's rule, stated apart from the code that carries it out.
fn may_be_pruned((kind, _): &Slot, wish: &Wish) -> bool {
    matches!(wish, Wish::Return { removal, .. } if *removal == RemovalPolicy::Prune
        || *removal == RemovalPolicy::Standard && kind != "PersistentVolumeClaim")
}

fn is_after_finalize(wish: &Wish) -> bool {
    matches!(wish, Wish::Return { removal: RemovalPolicy::AfterFinalize, .. })
}

fn without_history(mut object: Value) -> Value {
    merge(&mut object, &json!({"metadata": {"managedFields": null, "uid": null}}));
    object
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_foreign_or_protected_is_ever_deleted(
        past in pasts([&OURS[..], &FOREIGN[..], &[Untouched; 4]].concat()),
        wishes in wishes(),
        deletion in select(&[None, Some("background"), Some("orphan")][..]),
    ) {
        let mut world = world_after(&past);
        if let Some(finalizer) = deletion {
            let metadata = json!({"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": [finalizer]});
            merge(&mut world.parent["metadata"], &metadata);
        }
        let (plan, cleanup) = (world.plan(&reply(&wishes)).unwrap(), world.in_context(Plan::cleanup));
        let is_claimed = |slot: &Slot| matches!(past[slot].1, Untouched | Drifted);

        for slot in plan.prunes().iter().map(|object| slot(object)) {
            prop_assert!(is_claimed(&slot) && may_be_pruned(&slot, &past[&slot].0) && !wishes.contains_key(&slot));
        }
        for slot in plan.removals().iter().map(|object| slot(object)) {
            prop_assert!(OURS.contains(&past[&slot].1) && matches!(wishes.get(&slot), Some(Wish::Remove)));
        }
        for slot in cleanup.removals().iter().map(|object| slot(object)) {
            let wish = &past[&slot].0;
            prop_assert!(is_claimed(&slot));
            prop_assert!(is_after_finalize(wish) || deletion.is_none() && may_be_pruned(&slot, wish));
        }
        for step in plan.steps() {
            let slot = (step.key.kind.clone(), step.key.name.clone());
            if past.get(&slot).is_some_and(|(_, fate)| FOREIGN.contains(fate)) {
                // A create fails on whatever exists.
                prop_assert!(step.live.is_none() && step.claim.is_none());
                prop_assert!(matches!(step.action, Action::Create | Action::None));
            }
            if step.replaceable {
                prop_assert!(may_be_pruned(&slot, &past[&slot].0) && may_be_pruned(&slot, &wishes[&slot]));
            }
        }
        if deletion == Some("orphan") {
            prop_assert!(plan.prunes().is_empty() && plan.removals().is_empty() && cleanup.removals().is_empty());
            prop_assert!(plan.steps().iter().all(|step| !step.replaceable));
        }
    }

    #[test]
    fn going_from_a_to_b_ends_as_creating_b_does(
        a in pasts(vec![Untouched, Drifted]),
        b in btree_map(slots(), returned(&[UpdatePolicy::Apply, UpdatePolicy::Replace]), 0..5),
    ) {
        let (mut changed, mut created) = (world_after(&a), World::default());
        changed.pass(&reply(&b));
        created.pass(&reply(&b));
        for (slot, (wish, _)) in a.iter().filter(|(slot, _)| !b.contains_key(slot)) {
            prop_assert_eq!(changed.objects.remove(slot).is_none(), may_be_pruned(slot, wish));
        }
        let [changed, created] = [changed, created].map(|world| world.objects.into_values().map(without_history));
        prop_assert_eq!(changed.collect::<Vec<_>>(), created.collect::<Vec<_>>());
    }

    #[test]
    fn a_second_pass_is_empty(past in pasts(OURS.into()), wishes in wishes()) {
        let mut world = world_after(&past);
        world.pass(&reply(&wishes));
        prop_assert_eq!(world.pass(&reply(&wishes)), 0);
    }
}
