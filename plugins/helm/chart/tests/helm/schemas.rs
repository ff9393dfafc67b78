//! `values.schema.json`.

use std::collections::BTreeSet;

use helm_chart::Error;
use serde_json::{Value as Json, json};

use crate::compare::{assert_both_refuse, assert_same_objects, helm};
use crate::support::{chart, load, render, write, write_chart};

/// Each is tried on every value.
const SCHEMAS: &str = r##"
{"type": "integer"}
{"type": ["string", "null", "boolean"]}
{"enum": [1, "a", [1], {"a": 1}]}
{"const": 1.0}
{"minimum": 1, "maximum": 2}
{"exclusiveMinimum": 1, "exclusiveMaximum": 3}
{"multipleOf": 0.1}
{"minLength": 2, "maxLength": 2}
{"pattern": "^\\d|é"}
{"minItems": 1, "maxItems": 2, "uniqueItems": true}
{"items": {"type": "number"}}
{"prefixItems": [{"type": "string"}], "contains": {"type": "number"}, "maxContains": 1}
{"contains": {"const": 1}, "minContains": 2}
{"required": ["a"], "minProperties": 1, "maxProperties": 1}
{"properties": {"a": {"type": "number"}}, "patternProperties": {"^b": true}, "additionalProperties": false}
{"additionalProperties": {"type": "string"}}
{"not": {"propertyNames": {"maxLength": 1}}}
{"dependencies": {"a": ["b"], "b": {"required": ["a"]}}}
{"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"b": false}}
{"allOf": [{"properties": {"a": true}}], "anyOf": [{"properties": {"b": {"type": "string"}}}, true], "unevaluatedProperties": false}
{"anyOf": [{"type": "string"}, {"minimum": 2}]}
{"oneOf": [{"type": "number"}, {"type": "integer"}]}
{"not": {"type": "array"}}
{"if": {"type": "string"}, "then": {"minLength": 2}, "else": {"type": "object"}}
{"$ref": "#/definitions/a%20tree", "type": "array"}
{"$ref": "#named"}
{"$ref": "urn:example:unknown"}
{"$ref": "inner.json"}
false
"##;

const FORMATS: &str =
    "ipv4 ipv6 hostname email date time date-time duration uuid uri uri-reference json-pointer semver regex other";

fn values() -> Json {
    json!([
        null, true, 0.3, 1, 2, 2.55, 3, "", "a", "éé", "(", [], [1], [1, 1], ["a", 1], [[[]]], {}, {"a": 1}, {"b": "x"},
        {"a": 1, "b": 2}, {"cc": "x"}, "10.0.0.1", "10.0.0.01", "::1", "a.example.com", "-a.com", "a@example.com",
        "a..b@example.com", "2024-02-29", "2023-02-29", "10:00:00Z", "10:00:00", "2024-01-02T03:04:05.6+01:00", "P1DT2H", "PT",
        "123e4567-e89b-12d3-a456-426614174000", "https://example.com:80/a b", "http://a b/", "http://a:b/", "/a/~0", "/~2%",
        "1.2.3-rc.1+b", "1.02.3",
    ])
}

/// Asserts that both refuse the same pairs of a schema and a value.
fn assert_same_verdicts(draft: &str, schemas: Vec<Json>) {
    let anchor = if draft.contains("draft-0") { json!({"$id": "#named"}) } else { json!({"$anchor": "named"}) };
    let mut schema = json!({"$schema": draft, "definitions": {
        "a tree": {"items": {"$ref": "#/definitions/a%20tree"}, "not": {"type": "number"}},
        "named": anchor,
        "inner": {"$id": "inner.json", "allOf": [{"$ref": "#/definitions/x"}], "definitions": {"x": {"type": "object"}}},
    }});
    schema["definitions"]["named"]["type"] = "string".into();
    let mut given = json!({});
    for (index, inner) in schemas.iter().enumerate() {
        schema["properties"][format!("s{index}")] = json!({"items": inner});
        given[format!("s{index}")] = values();
    }
    let chart = write_chart("");
    write(chart.path(), "values.schema.json", schema.to_string());
    write(chart.path(), "values.yaml", given.to_string());

    // Both name a place by its path, which starts with the numbers of the schema and of the value.
    let pair = |path: &str| {
        let mut numbers =
            path.split(|char: char| !char.is_ascii_digit()).filter_map(|number| number.parse::<usize>().ok());
        Some(format!("{} on {}", schemas[numbers.next()?], values()[numbers.next()?]))
    };
    let Err(Error::Values(errors)) = render(&load(chart.path()).unwrap(), &json!({})) else { panic!("not refused") };
    let ours: BTreeSet<String> = errors.iter().filter_map(|error| pair(&error.path)).collect();
    let message = helm(&["template"], chart.path()).unwrap_err();
    let theirs: BTreeSet<String> =
        message.split("at '/s").skip(1).filter_map(|rest| pair(rest.split('\'').next()?)).collect();
    assert!(!theirs.is_empty(), "{message}");
    let (only_ours, only_theirs) = (&ours - &theirs, &theirs - &ours);
    assert!(ours == theirs, "{draft}\nonly we refuse {only_ours:#?}\nonly Helm refuses {only_theirs:#?}");
}

#[test]
fn each_keyword_refuses_what_it_refuses_in_helm() {
    let mut schemas: Vec<Json> = SCHEMAS.trim().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    schemas.extend(FORMATS.split(' ').map(|format| json!({"format": format})));
    assert_same_verdicts("http://json-schema.org/schema#", schemas.clone());

    schemas.push(json!({"items": [{"type": "string"}], "additionalItems": false}));
    assert_same_verdicts("https://json-schema.org/draft/2019-09/schema", schemas.clone());
    assert_same_verdicts("http://json-schema.org/draft-07/schema#", schemas.clone());
    assert_same_verdicts("http://json-schema.org/draft-06/schema#", schemas);
}

#[test]
fn errors_name_each_field_also_in_subcharts_and_never_the_value() {
    let chart = write_chart(
        r#"
-- Chart.yaml --
{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, alias: store, condition: stored}]}
-- values.yaml --
{replicas: 1, stored: false}
-- values.schema.json --
{"$schema": "http://json-schema.org/draft-04/schema#", "required": ["replicas"], "properties": {
  "replicas": {"minimum": 0, "exclusiveMinimum": true},
  "ports": {"items": {"properties": {"port": {"type": "integer"}}, "additionalProperties": false}}}}
-- charts/db/values.schema.json --
{"required": ["password"], "properties": {"password": {"minLength": 8}}}
"#,
    );
    assert_same_objects(chart.path(), &["", "{stored: true, store: {password: long-enough}}"]);
    assert_eq!(
        assert_both_refuse(
            chart.path(),
            "{replicas: 0, ports: [{port: a, prot: 1}], stored: true, store: {password: pw}}"
        ),
        "the values do not fit the chart: ports[0].port: must be of type integer, not string; ports[0].prot: is not allowed; \
         replicas: must be more than 0; store.password: must have 8 or more characters"
    );
    assert_eq!(
        assert_both_refuse(chart.path(), "replicas: null"),
        "the values do not fit the chart: replicas: is required"
    );
}

#[test]
fn a_schema_that_refers_to_itself_without_end_is_an_error() {
    let chart = chart(
        r##"-- values.schema.json --
{"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}"##,
    );
    let message = render(&chart, &json!({})).unwrap_err().to_string();
    assert!(message.starts_with("shop/values.schema.json: the schema refers to itself"), "{message}");
}
