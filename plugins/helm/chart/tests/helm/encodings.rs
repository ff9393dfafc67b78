//! Helm's functions for YAML, JSON and TOML.

use serde_json::{Value as Json, json};

use crate::compare::{assert_same_objects, assert_templates_same_as_helm};
use crate::support::{Random, chart, render, write, write_chart};

const PIECES: &[&str] = &[
    " ",
    " ",
    " ",
    "  ",
    "\n",
    "\n",
    "\t",
    "\r",
    "a",
    "word",
    "a much longer run of ordinary words",
    "B",
    "0",
    "1",
    "9",
    "10",
    "007",
    "-",
    "?",
    ":",
    "#",
    ",",
    "[",
    "}",
    "&",
    "*",
    "!",
    "|",
    ">",
    "'",
    "\"",
    "%",
    "@",
    "`",
    "\\",
    ".",
    "_",
    "---",
    "~",
    "é",
    "漢",
    "😀",
    "\u{A0}",
    "\u{2028}",
    "\u{FEFF}",
    "\u{1}",
    "<",
    "=",
];

/// Texts that are numbers, booleans or dates to some reader, and near misses.
const SCALARS: &str = "y n Yes NO on oFF true TRUE null Null ~ 0 -0 +1 00 08 0o17 0O17 0x1F -0x1f 0b11 0b2 0x 1_000 _1 1_ \
    1.0 1. .5 .5_0 ._5 -.5 +.5e3 1e3 1E+3 1e 1e999 -inf +nan .Inf0 12:30 1:60 -1:02:03.5 1_0:5 9223372036854775807 \
    9223372036854775808 -9223372036854775809 18446744073709551616 123456789.125 2024-01-02 2024-1-2 2023-02-29 2024-13-01 \
    2024-01-02T03:04:05Z 2024-01-02t3:4:5.6+01:00 2024-01-02T03:04:05 2024-01-02T24:00:00Z 1.2.3 << = - ? : ... 0.0000001";

fn generated(random: &mut Random, depth: usize) -> Json {
    let key = |random: &mut Random| match random.below(30) {
        0 => "long ".repeat(26),
        1..10 => random.text(PIECES, 2),
        // With one number in each key the order is total. Otherwise Helm's own order is random.
        _ => random.text(&["a", "B", "-", "_", "é"], 2) + &random.text(&["0", "1", "2", "9"], 3),
    };
    match random.below(if depth == 0 { 7 } else { 12 }) {
        0 => json!([null, true, 0, -7, 1e6, 0.5, 1e-7, 1e19, 1e20, 1e21, 123456789.5])[random.below(11)].clone(),
        1 => random.pick(&SCALARS.split(' ').collect::<Vec<_>>()).into(),
        2 | 3 => random.text(PIECES, 3).into(),
        4 => random.text(PIECES, 30).into(),
        5 => (random.text(PIECES, 1) + &random.text(&["some words", " ", " ", "it's"], 50)).into(),
        6 => (random.text(PIECES, 1) + &random.text(&["some words", " and more", "\n"], 50)).into(),
        7 | 8 => (0..random.below(4)).map(|_| generated(random, depth - 1)).collect(),
        _ => (0..random.below(5)).map(|_| (key(random), generated(random, depth - 1))).collect(),
    }
}

/// Compares `pipeline` on each case, all in one run of Helm.
#[track_caller]
fn assert_same_on_each(cases: &[Json], pipeline: &str) {
    let template = "{{ range .Files.Get \"cases.json\" | fromJsonArray }}
---
apiVersion: v1
kind: Case
printed: {{ list (toJson .) (PIPELINE) | toJson | replace \"\\ufeff\" \"(BOM)\" | quote }}
{{ end }}";
    let chart = write_chart(&format!("-- templates/cases.yaml --\n{}", template.replace("PIPELINE", pipeline)));
    write(chart.path(), "cases.json", Json::from(cases).to_string());
    assert_same_objects(chart.path(), &[""]);
}

fn rounds() -> usize {
    std::env::var("PINTLE_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

#[test]
fn generated_values_are_written_as_in_helm_to_the_byte() {
    let random = &mut Random(1);
    for _ in 0..rounds() {
        let mut cases: Vec<Json> = SCALARS.split(' ').map(Json::from).collect();
        cases.extend((0..1000).map(|_| generated(random, 3)));
        assert_same_on_each(&cases, r#"list (toYaml .) (toYamlPretty .) (toToml (dict "top" .))"#);
    }
}

#[test]
fn generated_texts_are_read_as_in_helm() {
    const SYNTAX: &[&str] = &[
        "\n", "\n", "\n  ", "\n ", " ", "a: ", "b: ", "c:", "- ", "text", "1", "|", "|+", ">", ">-", "|2", "'", "\"",
        "[", "]", "{", "}", ", ", " #", "&x ", "*x", "\t", "\r\n", "!!str ", "\\n", "\n---", "\n...", "é",
    ];
    let random = &mut Random(2);
    for _ in 0..rounds() {
        let mut cases: Vec<Json> = SCALARS.split(' ').map(|scalar| format!("a: {scalar}").into()).collect();
        cases.extend((0..3000).map(|_| Json::from(format!("a: {}", random.text(SYNTAX, 8)))));
        assert_same_on_each(&cases, r#"ternary "refused" (fromYaml .) (hasKey (fromYaml .) "Error")"#);
    }
}

#[test]
fn no_text_makes_the_yaml_parser_panic() {
    const RARE: &[&str] = &[
        "%YAML 1.1",
        "%TAG ! ",
        "!<",
        "!a!",
        "%C3",
        "%A9",
        "%FF",
        "\\x",
        "\\u",
        "\\U",
        "D800",
        "FFFFFFFF",
        "{",
        "]",
        ": ",
        "- ",
        "<<",
        "\u{85}",
        "\0",
        "\n---",
        "|+1",
        "99999999999",
    ];
    let (random, pieces) = (&mut Random(3), [PIECES, RARE].concat());
    for _ in 0..5000 * rounds() {
        let text = random.text(&pieces, 8);
        for text in [format!("a: {text}"), format!("a: [{text}"), format!("[!{text},"), format!("a: \"{text}"), text] {
            assert!(std::panic::catch_unwind(|| helm_chart::parse_values(text.as_bytes())).is_ok(), "{text:?}");
        }
    }
}

#[test]
fn decoders_give_helms_results_and_errors() {
    let yaml = [
        "",
        "null",
        "text",
        "[1, a]",
        "a: 1\n---\nb: 2",
        "a: 1\na: 2",
        "{1: a, 1.5: b, yes: c}",
        "base: &b {x: 1, z: 1}\nm: {x: 0, <<: *b, z: 2}\nn: {<<: [{x: 3}, *b]}\no: {'<<': 1}",
        "a: !!binary aGk=\nb: !!float 1\nc: !custom 1\nd: !!int '2'",
        "a: [\n1,\n2]\nb: \"x\ny\"",
        "a: |\n  kept\n  ",
        "a: |+\n  kept\n\n ",
        "a: b: c",
        "a: ['Hello!', b!, \"!c,\"]\nd: e !f, g",
        "é: 'ü'\r\na: [fd00::, --listen=:]\nb: {c:}",
        &format!("a: {}", "é漢😀".repeat(2000)),
        "a: 1\n\nb: c: d",
        "a:\n  - 1\n b: 2",
        "a: *none",
        "a: 'open",
        "\ta: 1",
    ];
    assert_same_on_each(&yaml.map(Json::from), "list (fromYaml .) (fromYamlArray .)");
    let json = ["", "null", "{\"a\": 1000000}", "[1]", "1", "\"a\"", "true", "{\"a\"", "{} x"];
    assert_same_on_each(&json.map(Json::from), "list (fromJson .) (fromJsonArray .)");
}

#[test]
fn values_that_json_lacks_are_written_as_in_helm() {
    assert_templates_same_as_helm(
        "",
        &[
            r#"{{ toYaml (list 1 (int64 2) (splitList "," "a,b") (split "," "a,b") (semver "1.2.3") .Chart.Annotations) }}"#,
            r#"{{ toYaml .Chart }} {{ toYaml .Capabilities.KubeVersion }} {{ toYaml nil }} {{ toYamlPretty nil }}"#,
            r#"{{ toYaml (b64dec "/2E=") }}|{{ toYaml "a \u0085 b" }}|{{ toYaml "\x7f" }}|{{ toYamlPretty "\x7f\u0085" }}"#,
            r#"{{ toYaml (float64 "NaN") }}|{{ toYamlPretty (float64 "-Inf") }}|{{ toJson (float64 "NaN") }}"#,
            r#"{{ mustToYaml (dict "a" 1) }} {{ mustToJson (dict "a" "<") }} {{ mustToToml (dict "a" 1) }}"#,
            r#"{{ toToml 1 }}|{{ toToml (list 1 "a") }}|{{ toToml (list dict) }}|{{ toToml (dict "a" (list nil)) }}"#,
            r#"{{ $t := fromToml "a = 0x10\nb = [1.5, 'x']\n[c.d]\ne = true\n[[f]]\ng = 1_000" }}{{ toJson $t }} {{ typeOf $t.a }} {{ toToml $t }}"#,
            r#"{{ fromToml "a = " | keys }}"#,
            r#"{{ mustToYaml "\x7f" }}"#,
            r#"{{ mustToToml (dict "a" (list nil)) }}"#,
            r#"{{ toToml nil }}"#,
        ],
    );
}

#[test]
fn a_value_that_contains_itself_fails_the_template() {
    for function in ["toYaml", "toYamlPretty", "toToml"] {
        let chart = chart(&format!("-- templates/a.yaml --\n{{{{ set .Values `a` .Values | {function} }}}}"));
        let message = render(&chart, &json!({})).unwrap_err().to_string();
        assert!(message.starts_with("shop/templates/a.yaml:1: a value nests deeper"), "{message}");
    }
}
