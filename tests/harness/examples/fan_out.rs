//! Times secret-sync over 1,000 namespaces, on a private API server:
//! `make build && PINTLE_TEST_BINARY=target/release/pintle cargo run -p pintle-harness --example fan_out`.

use std::time::Instant;

use pintle_harness::{Options, Test, eventually, json, plugin};

const NAMESPACES: usize = 1000;

fn main() {
    let t = Test::private_with(&Options::default());
    let namespace = |name: String| {
        t.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"sync": "yes"}}}))
    };
    let namespaces: Vec<_> = (0..NAMESPACES).map(|n| namespace(format!("team-{n}"))).collect();
    // A kilobyte, in base64.
    let data = |letter: &str| json!({"token": letter.repeat(1364)});
    let source =
        t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"}, "data": data("A")}));
    let host = t.host();
    t.install_with(&plugin("secret-sync"), json!({"namespaces": null}));

    let measure = |step: &str, expected: usize, act: &dyn Fn()| {
        host.settle();
        host.proxy().clear();
        let start = Instant::now();
        act();
        let written =
            || host.proxy().matching(|request| request.is_write() && request.path.contains("/secrets/")).len();
        eventually(step, || if written() >= expected { Ok(()) } else { Err(format!("{} writes", written())) });
        let time = start.elapsed();
        host.settle();
        println!("{step}: {time:.2?}, with {} writes of Secrets", written());
    };
    let spec =
        json!({"source": {"namespace": t.ns, "name": "pull"}, "namespaceSelector": {"matchLabels": {"sync": "yes"}}});
    let sync =
        json!({"apiVersion": "example.com/v1", "kind": "SecretSync", "metadata": {"name": "pull"}, "spec": spec});
    measure("copy to all", NAMESPACES, &|| drop(t.apply(sync.clone())));
    t.object("SecretSync", "pull").wait_for(json!({"status": {"copies": NAMESPACES}}));
    measure("change all", NAMESPACES, &|| drop(source.patch(json!({"data": data("B")}))));
    measure("copy to one more", 1, &|| drop(namespace("late".into())));
    measure("revoke one", 1, &|| drop(namespaces[0].patch(json!({"metadata": {"labels": {"sync": null}}}))));
    measure("revoke all", NAMESPACES, &|| source.delete());
}
