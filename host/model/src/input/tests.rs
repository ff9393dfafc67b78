use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\ndata:\n  text: |\n    é\n    b\n";

fn read(text: &str) -> Value {
    value(text, "in.yaml").unwrap().unwrap()
}

fn refusal(text: impl AsRef<str>) -> String {
    objects(text.as_ref(), "in.yaml").unwrap_err().to_string()
}

fn values(text: impl AsRef<str>) -> Vec<Value> {
    objects(text.as_ref(), "in.yaml").unwrap().into_iter().map(|document| document.value).collect()
}

/// The expected values are what kubectl 1.34 prints.
#[test]
fn scalars_read_as_kubectl_reads_them() {
    let cases = [
        ("[y, No, ON, yEs, 'yes', ~, Null, nULL]", json!([true, false, true, "yEs", "yes", null, null, "nULL"])),
        ("[010, 0o10, 0X1f, -0b11, 1_000, +5, 08, 1_, _1, 0x]", json!([8, 8, 31, -3, 1000, 5, 8, 1, "_1", "0x"])),
        (
            "[1.0, 12e03, .5, 5., 1.10, 1e, ., ._5, .5_0, 1e400]",
            json!([1, 12000, 0.5, 5, 1.1, "1e", ".", "._5", 0.5, "1e400"]),
        ),
        (
            "- 1:30\n- 2001-12-14\n- 9007199254740993\n- -inf",
            json!(["1:30", "2001-12-14", 9007199254740993_i64, "-inf"]),
        ),
        ("[!!str 5, !!int '5', !!binary aGk=, !foo 5]", json!(["5", 5, "hi", "5"])),
        ("{1: a, yes: b, 0x10: c}", json!({"1": "a", "true": "b", "16": "c"})),
        ("{a: 1, <<: [{a: 2, b: 2}, {a: 4}], b: 3}", json!({"a": 2, "b": 3})),
        ("a: &x {b: 1}\nc: *x\nd:\n", json!({"a": {"b": 1}, "c": {"b": 1}, "d": null})),
        (r#"{"a": 3.0, "b": "\ud83d\ude00\/"}"#, json!({"a": 3, "b": "😀/"})),
    ];
    for (text, expected) in cases {
        assert_eq!(read(text), expected, "{text}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = read(CLEAN);
    let windows = format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n"));
    for text in [
        windows,
        CLEAN.trim_end().into(),
        format!("# note\n---\n---\n\u{FEFF}{CLEAN}...\n---\n# nothing\n"),
        format!("{clean:#}").replace("  ", "\t"),
        json!([clean]).to_string(),
        to_yaml(&json!({"apiVersion": "v1", "kind": "List", "items": [clean]})),
        to_yaml(&json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"data": clean["data"]}]})),
    ] {
        assert_eq!(values(&text), std::slice::from_ref(&clean), "{text}");
    }
    assert_eq!(values(format!("{clean}\n{clean:#}")).len(), 2);
    assert_eq!(values(format!("{clean}\n---\n{clean}")).len(), 2);
}

#[test]
fn an_error_names_file_line_and_field() {
    let item = "- apiVersion: v1\n  kind: A\n  spec:\n    ports:\n    - {a: 1}\n    - b: 2\n      c: 3\n";
    let found = objects(&format!("{CLEAN}---\nkind: List\nitems:\n{item}{item}"), "in.yaml").unwrap();
    let ports = FieldPath::of(&["spec", "ports"]);
    assert_eq!(found[2].error(&ports.index(1).key("c"), "bad").to_string(), "in.yaml:23: spec.ports[1].c: bad");
    assert_eq!(found[1].line(&ports.index(7)), 13);

    let found = documents("{}\n\n{\n \"a\": 1,\n \"b\": 2\n}", "in.json").unwrap();
    assert_eq!(found[1].line(&FieldPath::of(&["b"])), 5);
}

#[test]
fn a_broken_file_is_refused_with_its_cause() {
    for (text, start, cause) in [
        ("a: 1\nb:\n\tc: 2\n", "in.yaml:3:", "not tabs"),
        ("a: 1\ncronSpec: */5 * * * *\n", "in.yaml:2:", "in quotes"),
        ("kind: A\nkind: B\n", "in.yaml:2:", "second time"),
        ("a: 1\nb: a\0b\n", "in.yaml:2:", "save the file as UTF-8"),
        ("{\n\"a\": 1\n\"b\": 2}", "in.yaml:3:", "invalid JSON"),
        ("kind: A\napiversion: v1\n", "in.yaml:2:", "did you mean \"apiVersion\""),
        ("a: {{ .Values.a }}\n", "in.yaml:1:", "template"),
        ("a:\n\u{A0}\u{A0}b: 1\n", "in.yaml:2:", "no-break"),
        ("a:\u{A0}b\nc: 1\n", "in.yaml:2:", "no-break"),
        ("```yaml\na: 1\n```\n", "in.yaml:1:", "Markdown fence"),
        ("a: &a [*a]\n", "in.yaml:1:", "own anchor"),
        ("hello\n", "in.yaml:1:", "expected a Kubernetes object"),
    ] {
        let error = refusal(text);
        assert!(error.starts_with(start) && error.contains(cause), "{error}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(refusal("[".repeat(100_000)).contains("nested more than 100"));
    assert!(refusal(format!("a: {}", "[".repeat(100_000))).contains("nested more than 100"));
    assert!(refusal("- ".repeat(200) + "a").contains("nested more than 100"));
    let laughs = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    assert!(refusal(format!("a0: &a0 ha\n{}", laughs.collect::<String>())).contains("more than 2000000 values"));
    let towers = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
    assert!(refusal(format!("a0: &a0 ha\n{}", towers.collect::<String>())).contains("nested more than 100"));
}

#[test]
fn yaml_is_written_in_kubectls_layout() {
    let value = json!({"b": [{"x": "no", "z": []}, "10Gi", "1:30"], "a": {"run": "one\n\n  two\n", "bell": "\u{7}"}});
    let expected =
        "a:\n  bell: \"\\a\"\n  run: |\n    one\n\n      two\nb:\n- x: \"no\"\n  z: []\n- 10Gi\n- \"1:30\"\n";
    assert_eq!(to_yaml(&value), expected);
    let long = json!({"k".repeat(2000): [1], "z".repeat(2000): {"a": 1}});
    assert_eq!(read(&to_yaml(&long)), long);
}

#[test]
fn what_could_mislead_on_a_terminal_or_be_trimmed_is_escaped() {
    let value = json!({"k\u{202E}": "a\u{2066}\nb", "tab": "a\n\tb", "z": "a\n\n"});
    assert_eq!(to_yaml(&value), "\"k\\u202E\": \"a\\u2066\\nb\"\ntab: \"a\\n\\tb\"\nz: \"a\\n\\n\"\n");
    let lookalike = json!(["\\uFFFE\u{202E}", "\u{FFFE}\u{202E}", "long ".repeat(40) + "line"]);
    assert_eq!(read(&to_yaml(&lookalike)), lookalike);
    assert_eq!(to_yaml(&lookalike).lines().count(), 3);
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || prop_oneof!["[-a0-1.exn:#<|'\" \n\t\r_y~]{0,6}", "[a \n#-]{0,9}", ".{0,4}"];
    let leaf = prop_oneof![text().prop_map(Value::from), any::<i64>().prop_map(Value::from), Just(json!(0.1))];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back_the_same(value in any_value()) {
        prop_assert_eq!(read(&to_yaml(&value)), value);
    }
}
