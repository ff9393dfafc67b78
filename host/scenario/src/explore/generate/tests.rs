use pintle_model::{id::Kind, input};
use rand::SeedableRng;

use super::*;

const SPEC: &str = r#"
type: object
required: [min, max, id]
oneOf: [{required: [byName]}, {required: [byAddress]}]
x-kubernetes-validations:
- rule: self.min <= self.max
- rule: "!has(self.mode) || self.mode != 'Tls' || has(self.secretName)"
properties:
  min: {type: integer, minimum: 0, maximum: 100}
  max: {type: integer, minimum: 3, maximum: 200, exclusiveMaximum: true}
  id: {type: string, pattern: '^[A-Z]{2}-\d{4,6}$'}
  mode: {type: string, enum: [Plain, Tls]}
  secretName: {type: string, minLength: 2, maxLength: 10}
  byName: {type: string}
  byAddress: {type: string, format: ipv6}
  ratio: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 1}
  size: {x-kubernetes-int-or-string: true}
  ports:
    type: array
    maxItems: 8
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [port]
    items:
      type: object
      required: [port]
      properties: {port: {type: integer, minimum: 10, maximum: 65535, multipleOf: 5}, since: {type: string, format: date-time}}
  labels: {type: object, additionalProperties: {type: string, maxLength: 5}}
"#;

fn generator_of(crd: Option<Value>, samples: &[Value]) -> Generator {
    let parent = Kind::new("example.com/v1", "Thing", "things", true);
    let validator = crd.as_ref().and_then(|crd| Validator::of(crd, "v1")).map(Arc::new);
    let manifest = serde_json::from_value(json!({"name": "a", "version": "1", "parent": parent, "crd": crd})).unwrap();
    Generator::new(&manifest, validator, samples).unwrap()
}

fn generator(spec: &str) -> Generator {
    let schema = json!({"type": "object", "properties": {"spec": input::value(spec, "spec").unwrap()}});
    generator_of(Some(json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]}})), &[])
}

/// The values that the field has in the valid parents made from its edges.
fn reached(keys: &[&str]) -> Vec<Value> {
    let (generator, field, random) = (generator(SPEC), FieldPath::of(keys), &mut Random::seed_from_u64(1));
    let base = generator.fresh(&json!({}), false, random).unwrap();
    let edges = generator.edges(&field, random);
    let parents = edges.into_iter().filter_map(|edge| generator.with(&base, &field, edge, random));
    parents.map(|parent| value_at(&parent, &field).cloned().unwrap_or_default()).collect()
}

#[test]
fn bounds_are_reached_also_where_a_rule_ties_one_field_to_another() {
    assert_eq!(reached(&["spec", "max"]), [3, 199]);
    assert_eq!(reached(&["spec", "min"])[..2], [0, 100]);
    assert_eq!(reached(&["spec", "mode"]), [json!("Plain"), json!("Tls"), Value::Null]);
    assert_eq!(reached(&["spec", "secretName"])[..2], ["aa", "aaaaaaaaaa"]);
    assert_eq!(reached(&["spec", "ratio"])[..2], [json!(1.0 / 1024.0), json!(1)]);
    let lengths: Vec<_> = reached(&["spec", "id"]).iter().map(|id| id.as_str().unwrap().len()).collect();
    assert_eq!(lengths[..2], [7, 9]);
    assert_eq!(reached(&["spec", "ports"])[1].as_array().unwrap().len(), 8);
}

#[test]
fn random_parents_are_valid_and_between_them_set_every_field() {
    let (generator, random) = (generator(SPEC), &mut Random::seed_from_u64(2));
    let mut unset = generator.fields.clone();
    for _ in 0..60 {
        let fresh = generator.fresh(&json!({}), true, random).expect("it can be mended");
        for parent in generator.edited(&fresh, random).into_iter().chain([fresh]) {
            assert_eq!(generator.violations(&parent), [], "{parent}");
            unset.retain(|field| value_at(&parent, field).is_none());
        }
    }
    assert_eq!(unset, []);
}

#[test]
fn a_schema_that_nothing_fits_gives_nothing() {
    let impossible =
        generator("{type: object, required: [a], properties: {a: {type: string, pattern: '^b$', minLength: 2}}}");
    assert_eq!(impossible.fresh(&json!({}), true, &mut Random::seed_from_u64(3)), None);
}

#[test]
fn without_a_crd_only_the_numbers_and_booleans_of_the_sample_vary() {
    let sample = json!({"metadata": {"name": "a"}, "spec": {"replicas": 2, "image": "b", "ports": [{"port": 80}]}});
    let (generator, random) = (generator_of(None, std::slice::from_ref(&sample)), &mut Random::seed_from_u64(4));
    let mut counts = std::collections::BTreeSet::new();
    for _ in 0..50 {
        let mut edited = generator.edited(&sample, random).unwrap();
        counts.insert(edited["spec"]["replicas"].as_i64());
        edited["spec"]["replicas"] = 2.into();
        assert_eq!(edited, sample);
    }
    assert_eq!(Vec::from_iter(counts), [Some(2), Some(3), Some(4)]);
}
