//! secret-sync: one parent with a child in every namespace.

use std::time::Instant;

use serde_json::{Value, json};

use super::{milliseconds, seconds};
use crate::{
    Options, component,
    contestant::Contestant::Pintle,
    feed::Feed,
    results::{Results, grouped},
    stage::Bench,
};

const SOURCE: &str = "/api/v1/namespaces/default/secrets/pull";

pub fn run(bench: &Bench, options: &Options, results: &mut Results) {
    let (stage, count) = (bench.empty_stage(), options.namespaces);
    stage.create_all(&component::installation(&component::push(bench, &component::built("secret-sync"))));
    let host = Pintle.start(bench, &stage);
    stage.wait_plugins(1, |_| true);
    let selected = json!({"sync": "yes"});
    let namespace = |index| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("team-{index}"), "labels": selected}});
    stage.create_all(&(0..count).map(namespace).collect::<Vec<_>>());
    let spec =
        json!({"source": {"namespace": "default", "name": "pull"}, "namespaceSelector": {"matchLabels": selected}});
    stage.create(
        &json!({"apiVersion": "example.com/v1", "kind": "SecretSync", "metadata": {"name": "pull"}, "spec": spec}),
    );

    let feed = Feed::open(&stage, "/api/v1/secrets");
    // Returns when the action began, and when that many copies held the data, or were gone if there is none.
    let step = |copies: usize, data: Option<&Value>, act: &dyn Fn()| {
        host.wait_quiet();
        let began = Instant::now();
        act();
        let ended = feed.until(copies, |event| {
            event.object["metadata"]["namespace"] != "default"
                && data == (!event.deleted).then(|| &event.object["data"])
        });
        (began, ended)
    };
    let label =
        |value: Value| drop(stage.patch("/api/v1/namespaces/team-0", json!({"metadata": {"labels": {"sync": value}}})));
    // A kilobyte, in base64.
    let [first, second] = ["A", "B"].map(|letter| json!({"token": letter.repeat(1364)}));
    let metadata = json!({"name": "pull", "namespace": "default"});
    let source = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": first});
    let all = grouped(count);
    for _ in 0..options.rounds {
        let (began, ended) = step(count, Some(&first), &|| stage.create(&source));
        results.row(&format!("secret-sync: copy to {all} namespaces"), "s").add(Pintle, seconds(began, ended));
        let (began, ended) = step(count, Some(&second), &|| drop(stage.patch(SOURCE, json!({"data": second}))));
        results.row("secret-sync: change all copies", "s").add(Pintle, seconds(began, ended));
        let (began, ended) = step(1, None, &|| label(Value::Null));
        results.row("secret-sync: revoke one", "ms").add(Pintle, milliseconds(began, ended));
        let (began, ended) = step(1, Some(&second), &|| label("yes".into()));
        results.row("secret-sync: copy to one more", "ms").add(Pintle, milliseconds(began, ended));
        let (began, ended) = step(count, None, &|| drop(stage.api().delete(SOURCE, &json!({}))));
        results.row("secret-sync: revoke all", "s").add(Pintle, seconds(began, ended));
    }
}
