//! Plugins that bring a CRD from another project, as `pintle new --from-crd` makes them.

use pintle_harness::{Puppet, Test, Value, condition, json};

use super::with_schema;

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// Its conditions allow any status, and require a time that the host does not know.
fn schema(observed_generation: Value) -> Value {
    let (text, time) = (json!({"type": "string"}), json!({"type": "string", "format": "date-time"}));
    let condition = json!({
        "type": "object",
        "required": ["type", "status", "reason", "lastUpdateTime"],
        "properties": {
            "type": text, "status": text, "reason": text, "message": text,
            "lastUpdateTime": time, "lastTransitionTime": time,
        },
    });
    let status = json!({"type": "object", "properties": {
        "phase": text, "observedGeneration": observed_generation, "conditions": {"type": "array", "items": condition},
    }});
    json!({"type": "object", "properties": {"spec": {"type": "object", PRESERVE: true}, "status": status}})
}

/// `generation` is 1 in the form that the schema gives `observedGeneration`.
fn takes_over(schema: Value, generation: Value, install_crd: &str) {
    let t = Test::new();
    let host = t.host();
    let puppet = with_schema(Puppet::new().own_group(&t), schema);
    let mut theirs = puppet.described()["crd"].take();
    theirs["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    let crd = t.apply_as("other", theirs);
    crd.wait_condition("Established", "True");
    let parent = t.apply(puppet.parent("parent", json!({"status": {"phase": "Up"}})));
    let degraded =
        json!({"type": "Health", "status": "Degraded", "reason": "Old", "lastUpdateTime": "2020-01-01T00:00:00Z"});
    parent.patch_status(json!({"conditions": [degraded]}));

    t.install_with(&puppet.build(), json!({"installCRD": install_crd}));
    let stored = parent.wait_for(json!({"status": {"phase": "Up", "observedGeneration": generation}}));
    assert_eq!(condition(&stored, "Ready")["status"], "True");

    let installed = crd.get()["metadata"]["generation"].take();
    host.stop();
    host.restart();
    host.assert_quiet(&[&parent]);
    assert_eq!(crd.get()["metadata"]["generation"], installed);
    host.stop();
    parent.patch_status(json!({"conditions": [degraded]}));
}

#[test]
fn a_crd_with_the_generation_as_a_string_is_taken_over_and_still_allows_any_condition() {
    takes_over(schema(json!({"type": "string"})), json!("1"), "true");
}

#[test]
fn the_status_is_fitted_to_such_a_crd_where_the_host_may_not_change_it() {
    takes_over(schema(json!({"type": "string"})), json!("1"), "false");
}

#[test]
fn a_crd_with_the_generation_as_an_integer_or_a_string_is_taken_over() {
    let either = json!({"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]});
    takes_over(schema(either), json!(1), "true");
}

#[test]
fn a_crd_that_only_preserves_unknown_fields_is_taken_over() {
    takes_over(json!({PRESERVE: true}), json!(1), "true");
}
