use pintle_harness::{Component, Test, guest_target_dir, json, root, run};

use super::workshop::Workshop;

#[test]
#[ignore = "compiles every dependency of the SDK once more: make test-slow"]
fn cargo_component_builds_a_plugin_that_the_host_runs() {
    // Its own default, wasm32-wasip1, is a target that only rustup can install.
    const TARGET: &str = "wasm32-unknown-unknown";
    let shop = Workshop::with_tools(&["cargo-component"]);
    let mut cargo = shop.command("cargo");
    run(cargo
        .args(["component", "build"])
        .env("CARGO_BUILD_TARGET", TARGET)
        .current_dir(root().join("plugins/crontab")))
    .ok();

    let t = Test::new();
    let _host = t.host();
    t.install(&Component::from_file("crontab", guest_target_dir().join(TARGET).join("debug/crontab.wasm")));
    t.apply_example("crontab").reconciled();
    t.object("CronJob", "my-new-cron-object").wait_for(json!({"spec": {"schedule": "* * * * */5"}}));
}
