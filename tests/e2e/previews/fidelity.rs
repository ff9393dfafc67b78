//! What Pintle does in place of kubectl and the API server, held against the real ones.

use std::process::Command;

use pintle_harness::{Puppet, Test, Value, json, run_with_input, tool, wait_until};
use pintle_model::{
    crd::{self, Schema, Validator},
    input,
    manifest::Manifest,
};

fn as_kubectl_reads(spec: &str) -> Value {
    let indented: String = spec.split_inclusive('\n').flat_map(|line| ["  ", line]).collect();
    let yaml = format!("apiVersion: example.com/v1\nkind: Any\nmetadata: {{name: a}}\nspec:\n{indented}");
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.env("KUBECONFIG", "/dev/null").args(["label", "--local", "-f", "-", "-o", "json", "a=b"]);
    run_with_input(&mut kubectl, yaml).json()["spec"].take()
}

#[test]
fn scalars_read_and_are_written_as_kubectl_reads_them() {
    let words = "y Y yes yEs n No on OFF True tRUE ~ null Null nULL 010 0o10 0X1f 0b11 -0b11 1_000 +5 08 09.5 -0 1_ _1 0x 1:30 \
        9007199254740993 -0x10 1.0 1e3 .5 5. +.5 1.10 1e . ._5 .5_0 1e400 1.5e-7 12e03 2001-12-14 2001-12-14T21:59:43Z = 10Gi";
    let mut yaml: String = words.split(' ').map(|word| format!("- {word}\n")).collect();
    yaml += "- {a: 1, <<: [{a: 2, b: 2}, {b: 4}], 0x10: c, on: d}\n- &x !!str 5\n- *x\n- >\n  folded\n  text";
    assert_eq!(input::value(&yaml, "test").unwrap().unwrap(), as_kubectl_reads(&yaml));

    let odd = [
        "",
        " a",
        "a: b",
        "a #b",
        "- a",
        "<<",
        "a\n",
        "a\n\n",
        "\na",
        "a\n---\nb",
        "a\r\n\tb",
        "\u{85}\u{2028}\u{7f}é😀",
        "{a}",
        "0777",
        "12:30",
        "0_7",
        "1e+3",
        "a\n\tb",
        "a\n b \n",
        "a\u{202e}\nb",
        "\u{a0}",
    ];
    let texts = words.split(' ').chain(odd);
    let value: Value =
        texts.map(|text| (text, json!([text, {"k": text}]))).chain([("k".repeat(1500).as_str(), json!(0.1))]).collect();
    assert_eq!(as_kubectl_reads(&input::to_yaml(&value)), value);
}

fn wanted(puppet: &Puppet, fields: Value) -> Value {
    let mut manifest = puppet.described();
    let spec = json!({"type": "object", "required": [], "properties": fields});
    manifest["crd"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = spec;
    crd::prepare(&Manifest::parse(&manifest.to_string()).unwrap()).unwrap().unwrap()
}

#[test]
fn a_schema_defaults_prunes_and_refuses_as_the_api_server_does_and_its_crd_needs_no_second_write() {
    let t = Test::new();
    let puppet = Puppet::new().own_group(&t);
    let port = json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string"}, "port": {"type": "integer", "default": 80},
    }});
    let wanted = wanted(
        &puppet,
        json!({
            "size": {"type": "integer", "format": "int32", "minimum": 1.0, "default": 1, "nullable": false, "description": ""},
            "mode": {"type": "string", "enum": ["a", "b"], "examples": ["a"]},
            "note": {"type": "string", "nullable": true, "maxLength": 2, "pattern": "^[^x]*$"},
            "when": {"type": "string", "format": "date-time"},
            "ratio": {"type": "number", "maximum": 1, "exclusiveMaximum": true},
            "surge": {"x-kubernetes-int-or-string": true},
            "ports": {"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
            "tags": {"type": "object", "additionalProperties": {"type": "string", "default": "x"}},
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"port": port}},
        }),
    );
    let live = t.apply(wanted.clone()).wait_condition("Established", "True");
    assert_eq!(crd::upgrade(&live, &wanted).unwrap(), None);
    t.apply(puppet.parent("served", json!({})));

    let schema = Schema::of(&wanted, "v1").unwrap();
    let specs = json!([
        {}, {"size": null}, {"size": 0}, {"size": "1"}, {"size": 3_000_000_000_u64}, {"size": 1.5}, {"unknown": 1},
        {"mode": "c"}, {"mode": null}, {"note": null}, {"note": "éé"}, {"note": "abc"}, {"note": "x"},
        {"when": "2020-01-01T00:00:00+01:00"}, {"when": "2020-01-01"}, {"ratio": 1}, {"ratio": 0.5},
        {"surge": "5%"}, {"surge": true}, {"ports": [{"name": "a", "odd": 1}]}, {"ports": [{}]}, {"ports": [null]},
        {"ports": [{"name": "a"}, {"name": "a"}]}, {"tags": {"a": null}}, {"tags": {"a": 1}},
        {"free": {"a": {"b": null}, "port": {"name": "a", "odd": 1}}},
    ]);
    for spec in specs.as_array().unwrap() {
        let mut ours = puppet.parent("tried", spec.clone());
        let server = t.kubectl_with_input(
            &["create", "--dry-run=server", "--validate=false", "-o", "json", "-f", "-"],
            &ours.to_string(),
        );
        schema.prune(&mut ours);
        schema.apply_defaults(&mut ours);
        let violations = schema.validate(&ours);
        assert_eq!(violations.is_empty(), server.code == Some(0), "{spec}: {violations:?}, and {}", server.stderr);
        if violations.is_empty() {
            assert_eq!(ours["spec"], server.json()["spec"], "{spec}");
        }
    }
}

#[test]
fn cel_rules_refuse_what_the_api_server_refuses_on_create_and_on_update() {
    let t = Test::new();
    let puppet = Puppet::new().own_group(&t);
    let ruled = |mut schema: Value, rule: Value| {
        schema["x-kubernetes-validations"] = json!([rule]);
        schema
    };
    let (number, text) = (json!({"type": "integer"}), json!({"type": "string", "maxLength": 20}));
    let string = |rule: &str| ruled(text.clone(), json!({"rule": rule}));
    let growing = ruled(number.clone(), json!({"rule": "self >= oldSelf", "message": "cannot shrink"}));
    let range = json!({"type": "object", "properties": {"min": number, "max": number}});
    let volume = json!({"type": "object", "required": ["name"], "properties": {"name": text, "size": growing}});
    let fields = json!({
        "size": growing,
        "range": ruled(range.clone(), json!({"rule": "self.min <= self.max", "message": "is upside down", "fieldPath": ".min"})),
        "either": ruled(range, json!({"rule": "self.min > 0 || has(self.max)"})),
        "name": ruled(text.clone(), json!({"rule": "self.startsWith('a')", "messageExpression": "'must start with a'"})),
        "note": ruled(json!({"type": "string", "nullable": true}), json!({"rule": "size(self) > 1"})),
        "memory": string("isQuantity(self) && quantity(self).isLessThan(quantity('1Gi'))"),
        "host": string("self.matches('^[a-z.]+$') && self.split('.').size() == 2"),
        "ratio": ruled(json!({"type": "number"}), json!({"rule": "self < 1.5"})),
        "when": ruled(json!({"type": "string", "format": "date-time"}), json!({"rule": "self > timestamp('2020-01-01T00:00:00Z')"})),
        "tags": ruled(
            json!({"type": "object", "maxProperties": 5, "additionalProperties": string("self != 'x'")}),
            json!({"rule": "self.all(key, key != 'a-b')"}),
        ),
        "volumes": {
            "type": "array", "maxItems": 5, "items": volume,
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
        },
        "short": {"type": "string", "maxLength": 1},
    });

    // The stored object is older than the rules, and breaks one of them and one bound.
    let stored = json!({"size": 2, "name": "old", "short": "long", "volumes": [{"name": "a", "size": 1}, {"name": "b", "size": 5}]});
    let mut lax = wanted(&puppet, fields.clone());
    let lax_fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    lax.pointer_mut(lax_fields).unwrap()["name"] = text.clone();
    lax.pointer_mut(lax_fields).unwrap()["short"] = text.clone();
    t.apply(lax).wait_condition("Established", "True");
    let old = t.apply(puppet.parent("stored", stored)).get();
    let wanted = wanted(&puppet, fields);
    t.apply(wanted.clone());
    let create = |object: &Value| t.kubectl_with_input(&["create", "--dry-run=server", "-f", "-"], &object.to_string());
    wait_until("the new rules hold", || create(&puppet.parent("tried", json!({"name": "b"}))).code != Some(0));

    let validator = Validator::of(&wanted, "v1").unwrap();
    let specs = json!([
        {}, {"size": 1}, {"size": 3}, {"range": {"min": 1, "max": 2}}, {"range": {"min": 2, "max": 1}}, {"range": {"min": 1}},
        {"either": {"max": 1}}, {"either": {"min": 0}}, {"name": "ab"}, {"name": "b"}, {"name": "old"}, {"short": "longer"},
        {"note": null}, {"note": "a"}, {"memory": "512Mi"}, {"memory": "2Gi"}, {"memory": "lots"}, {"host": "a.b"}, {"host": "a"},
        {"ratio": 1}, {"ratio": 2}, {"when": "2021-01-01T00:00:00Z"}, {"when": "2019-01-01T00:00:00Z"},
        {"tags": {"a": "y"}}, {"tags": {"a": "x"}}, {"tags": {"a-b": "y"}},
        {"volumes": [{"name": "b", "size": 5}, {"name": "a", "size": 1}]}, {"volumes": [{"name": "b", "size": 4}]},
    ]);
    for spec in specs.as_array().unwrap() {
        let (new, patch) = (puppet.parent("tried", spec.clone()), json!({"spec": spec}));
        let mut updated = old.clone();
        json_patch::merge(&mut updated, &patch);
        let resource = wanted["metadata"]["name"].as_str().unwrap();
        let update =
            t.kubectl(&["patch", resource, "stored", "--dry-run=server", "--type=merge", "-p", &patch.to_string()]);
        for (ours, server) in
            [(validator.validate(&new, None), create(&new)), (validator.validate(&updated, Some(&old)), update)]
        {
            let seen = format!("{spec}: {ours:?}, and {}", server.stderr);
            assert!(ours.notes.is_empty(), "{seen}");
            assert_eq!(ours.violations.is_empty(), server.code == Some(0), "{seen}");
            assert!(ours.violations.iter().all(|violation| server.stderr.contains(&violation.field.to_string()) || spec.get("tags").is_some()), "{seen}");
        }
    }
}
