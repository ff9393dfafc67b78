//! Claims about plans.

mod check;
mod properties;
mod world;

use serde_json::json;

use self::world::{World, config_map, returning};
use super::{Action, digest};
use crate::reply::{Child, Desired, UpdatePolicy};

/// If this fails, a new host would rewrite every child of the one before. Mend the code, never the digests.
#[test]
fn the_applied_digest_never_changes() {
    let body = r#"{"z": [1, -2, 1.5, 1e21, 18446744073709551615], "a": {"é": null, "b": true}, "": "text"}"#;
    assert_eq!(digest::of(&serde_json::from_str(body).unwrap()), "7350effbde4c171614e75bf8");
    let plan = World::default().plan(&returning([config_map("a", json!({"key": "value"}))])).unwrap();
    let annotations = &plan.steps()[0].body.as_ref().unwrap()["metadata"]["annotations"];
    assert_eq!(annotations["pintle.dev/applied"], "a71e4e8b1478124cd3d7bf24");
}

#[test]
fn the_order_and_spacing_of_a_replys_json_are_no_change() {
    let mut world = World::default();
    world.pass(&returning([config_map("a", json!({"x": "1", "y": "2"}))]));
    let object =
        r#"{ "metadata": {"name": "a"}, "data": {"y": "2", "x": "1"}, "kind": "ConfigMap", "apiVersion": "v1" }"#;
    let reordered =
        Desired { children: vec![Child { object: object.into(), ..Child::default() }], ..Desired::default() };
    assert_eq!(world.pass(&reordered), 0);
}

#[test]
fn drift_names_the_field_and_the_rival_unless_the_field_is_yielded_or_the_child_create_only() {
    let mut world = World::default();
    let desired = returning([config_map("a", json!({"size": "1", "other": "2"}))]);
    world.pass(&desired);
    world.edit("ConfigMap", "a", "rival", "size");
    let action = |edit: fn(&mut Child)| {
        let mut desired = desired.clone();
        edit(&mut desired.children[0]);
        world.plan(&desired).unwrap().steps()[0].action.clone()
    };
    assert_eq!(action(|_| ()), Action::Repair { field: "/data/size".into(), rival: Some("rival".into()) });
    assert_eq!(action(|child| child.yielded_fields = vec!["/data/size".into()]), Action::None);
    assert_eq!(action(|child| child.update = UpdatePolicy::CreateOnly), Action::None);
}
