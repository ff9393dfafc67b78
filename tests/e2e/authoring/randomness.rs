use std::{fs, path::PathBuf};

use pintle_harness::{Component, Test, guest_target_dir, json, pintle, pintle_path, root, run};

use super::workshop::Workshop;

const TARGET: &str = "wasm32-unknown-unknown";
const DEPENDENCIES: &str = r#"
getrandom02 = { package = "getrandom", version = "0.2" }
getrandom03 = { package = "getrandom", version = "0.3" }
getrandom04 = { package = "getrandom", version = "0.4" }
p256 = "0.14"
rand = "0.10"
pintle-sdk = { path = "sdk", features = ["random"] }"#;

/// The compiler's flags differ from those of other plugins, so in their folder each would undo the other's work.
fn target_dir() -> PathBuf {
    guest_target_dir().join("random")
}

fn project(tools: &[&str]) -> Workshop {
    let shop = Workshop::with_tools(tools);
    shop.scaffold("dice", &[]);
    shop.edit("dice/Cargo.toml", r#"pintle-sdk = { path = "sdk" }"#, DEPENDENCIES);
    fs::write(shop.file("dice/src/lib.rs"), include_str!("dice.rs")).unwrap();
    shop
}

#[test]
#[ignore = "compiles every dependency of the SDK once more: make test-slow"]
fn under_pintle_build_crates_draw_from_the_calls_randomness() {
    let shop = project(&[]);
    let built = run(shop.command(pintle_path()).args(["build", "dice"]).env("CARGO_TARGET_DIR", target_dir())).ok();
    draws_differ_and_are_replayed(&Component::from_file("dice", built.trim_end()));
}

#[test]
#[ignore = "compiles every dependency of the SDK once more: make test-slow"]
fn under_cargo_component_crates_draw_from_the_calls_randomness() {
    let shop = project(&["cargo-component"]);
    let docs = fs::read_to_string(root().join("docs/sdk.md")).unwrap();
    let documented = docs.split("```").find_map(|block| block.strip_prefix("toml\n")).unwrap();
    fs::create_dir(shop.file("dice/.cargo")).unwrap();
    fs::write(shop.file("dice/.cargo/config.toml"), documented).unwrap();

    let mut cargo = shop.command("cargo");
    cargo.env("CARGO_BUILD_TARGET", TARGET).env("CARGO_TARGET_DIR", target_dir()).current_dir(shop.file("dice"));
    run(cargo.args(["component", "build"])).ok();
    draws_differ_and_are_replayed(&Component::from_file("dice", target_dir().join(TARGET).join("debug/dice.wasm")));
}

fn draws_differ_and_are_replayed(component: &Component) {
    let t = Test::new();
    let host = t.host();
    t.install(component);
    let [first, second] = ["first", "second"].map(|name| {
        let metadata = json!({"name": name, "annotations": {"pintle.dev/record": "true"}});
        t.apply(json!({"apiVersion": "example.com/v1", "kind": "Dice", "metadata": metadata})).reconciled();
        t.object("ConfigMap", name).get()["data"].take()
    });
    for source in ["getrandom-0.2", "getrandom-0.3", "getrandom-0.4", "rand", "p256"] {
        assert_ne!(first[source], second[source], "{source}");
    }

    host.settle();
    let path = t.dir().join("calls.json").display().to_string();
    t.pintle(&["explain", "dice", "first", "--host-namespace", &t.host_ns, "--save-recording", &path]).ok();
    let replayed = pintle(&["replay", &path]).ok();
    assert!(!replayed.is_empty() && replayed.lines().all(|line| line.ends_with(": the same reply")), "{replayed}");
}
