//! Claims about expressions.

use kube_cel::cel;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{check, health_by};
use crate::call::Health;

fn child() -> Value {
    json!({
        "metadata": {"name": "db", "generation": 2, "labels": {"a/b": "c"}},
        "spec": {"replicas": 3, "share": 0.5, "nothing": null},
        "status": {
            "phase": "Running", "ready": 2, "observedGeneration": "2", "labels": {"a/b": "c"},
            "conditions": [{"type": "Synced", "status": "True"}, {"type": "Up", "status": "False", "reason": "Slow"}],
        },
    })
}

#[track_caller]
fn assert_health(source: &str, child: &Value, expected: &str) {
    let health = format!("{:?}", health_by(source, child));
    assert!(health.contains(expected), "{source} gives {health}, and not {expected}");
}

#[test]
fn the_usual_rules_of_readiness_hold() {
    for source in [
        "self.status.phase in ['Running', 'Succeeded']",
        "self.status.ready > self.spec.replicas / 2 && self.spec.share < 1",
        "int(self.status.observedGeneration) == self.metadata.generation",
        "self.status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')",
        "self.status.conditions.exists(c, c.reason == 'Slow')",
        "self.status.conditions.filter(c, c.type == 'Synced').all(c, c.status == 'True')",
        "self.status.conditions.map(c, c.type) == ['Synced', 'Up']",
        "self.metadata.labels['a/b'] == 'c' && self.metadata.labels == self.status.labels",
        "self.metadata.labels.exists_one(key, key.startsWith('a/'))",
        "!has(self.status.error) && self.spec.nothing == null && self.status.conditions.size() == 2",
        "self.status.absent || true",
    ] {
        assert_eq!(health_by(source, &child()), Health::Ready, "{source}");
    }
}

#[test]
fn what_is_false_or_not_set_yet_is_progressing_and_what_can_never_hold_has_failed() {
    for (source, expected) in [
        ("self.status.ready == 3", "Progressing(\"it waits for self.status.ready == 3"),
        ("self.status.address != ''", "Progressing(\"its readyWhen reads address, which is not set"),
        ("self.status.conditions[2].type == 'A'", "Progressing"),
        ("self.status.ready", "Failed(\"its readyWhen cannot be evaluated: it has a value of type int"),
        ("self.status.phase > 1", "> has no result for this string and int"),
        ("self.status.phase.inner", ".inner has no result for this string"),
        ("9223372036854775807 + self.status.ready > 0", "Failed"),
        ("1 / (self.status.ready - 2) > 0", "Failed"),
    ] {
        assert_health(source, &child(), expected);
    }
}

#[test]
fn no_message_quotes_a_value_of_the_child() {
    let secret = json!({"data": {"password": "hunter22"}});
    for source in ["self.data[self.data.password] == 1", "int(self.data.password) > 0", "self.data.password"] {
        assert!(!format!("{:?}", health_by(source, &secret)).contains("hunter22"), "{source}");
    }
}

#[test]
fn an_expression_that_is_malformed_or_too_large_is_refused() {
    for (source, cause) in [
        (String::new(), "is not valid CEL"),
        ("self.status ==".into(), "is not valid CEL"),
        ("self.status.phase = 'A'".into(), "is not valid CEL"),
        ("status.ready".into(), "names status, but the child is called self"),
        ("self.a.all(x, true) && x".into(), "names x"),
        ("self.a.matches('b')".into(), "calls matches"),
        ("size(self, self) > 0".into(), "calls size"),
        ("Message{field: 1} == self".into(), "builds a map or a message"),
        (format!("self.{}", "a".repeat(1020)), "the limit is 1024"),
        (format!("{}true{}", "(".repeat(500), ")".repeat(500)), "nests brackets"),
        ("[".repeat(1024), ""),
        (format!("self{}", ".a".repeat(510)), "nests more than 32 deep"),
        (format!("1{}", "+1".repeat(510)), "nests more than 32 deep"),
        (format!("{}1", "1?1:".repeat(250)), ""),
    ] {
        let error = check(&source).expect_err(&source);
        assert!(error.contains(cause), "{source} gives {error:?}, and not {cause:?}");
    }
}

#[test]
fn work_that_grows_with_the_child_or_doubles_at_each_step_runs_out_of_steps() {
    let child = json!({"list": vec![0; 200], "text": "x".repeat(1 << 20)});
    for source in [
        "self.list.all(a, self.list.all(b, self.list.all(c, a == c))) || true".to_owned(),
        "self.list.all(a, !self.text.contains('y'))".to_owned(),
        format!("size([[0]]{}) > 0", ".map(a, a + a + a + a)".repeat(20)),
        format!("[0]{}.all(a, a == a)", ".map(a, [a, a, a, a])".repeat(20)),
    ] {
        assert_health(&source, &child, "takes more than 10000 steps");
    }
}

fn number() -> impl Strategy<Value = String> {
    let fields = ["self.spec.replicas", "self.status.ready", "size(self.status.phase)", "self.status.absent"];
    let leaf = prop_oneof![(0..4u8).prop_map(|n| n.to_string()), prop::sample::select(fields.to_vec()).prop_map_into()];
    leaf.prop_recursive(2, 4, 2, |inner| {
        (inner.clone(), "[-+*/%]", inner).prop_map(|(a, o, b)| format!("({a} {o} {b})"))
    })
}

fn condition() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        (number(), "==|!=|<|<=|>|>=", number()).prop_map(|(a, operator, b)| format!("{a} {operator} {b}")),
        (number(), number()).prop_map(|(a, b)| format!("{a} in [1, {b}]")),
        ("all|exists|exists_one", number()).prop_map(|(fold, a)| format!("[0, 2, 3].{fold}(n, n >= {a})")),
        number().prop_map(|a| format!("[1, 2, 3].filter(n, n != {a}).map(n, n * 2) == [2, 6]")),
    ];
    leaf.prop_recursive(2, 4, 3, |inner| {
        prop_oneof![
            (inner.clone(), r"&&|\|\|", inner.clone()).prop_map(|(a, operator, b)| format!("!({a} {operator} {b})")),
            (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("({a} ? {b} : {c})")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_evaluator_agrees_with_the_librarys_interpreter(source in condition()) {
        let mut context = cel::Context::default();
        let part = |name: &str| child()[name].as_object().unwrap().iter().filter_map(|(key, value)| {
            let value = value.as_i64().map(cel::Value::from).or(value.as_str().map(cel::Value::from))?;
            Some((key.clone(), value))
        }).collect::<std::collections::HashMap<_, _>>();
        let parts = ["spec", "status"].map(|name| (name, cel::Value::from(part(name))));
        context.add_variable_from_value("self", std::collections::HashMap::from(parts));
        let health = health_by(&source, &child());
        match cel::Program::compile(&source).unwrap().execute(&context) {
            Ok(cel::Value::Bool(true)) => prop_assert_eq!(health, Health::Ready),
            Ok(_) => prop_assert!(format!("{health:?}").contains("it waits for"), "{:?}", health),
            // The library stops a loop at its first error, which a later item may overrule.
            Err(_) if source.contains("exists(") || source.contains("all(") => {}
            Err(_) => prop_assert!(format!("{health:?}").contains("its readyWhen"), "{:?}", health),
        }
    }

    #[test]
    fn any_text_gets_an_answer(source in r#"(self|\.a|has|\.all|x|1|'é'|[-+!?:,.<=&|(){}\[\]'"\\ ]){0,24}"#) {
        let is_refused = check(&source).is_err();
        let health = health_by(&source, &child());
        prop_assert!(!is_refused || matches!(health, Health::Failed(_)));
    }
}
