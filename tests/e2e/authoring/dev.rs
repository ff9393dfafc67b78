use pintle_harness::{Test, json, pintle_path, run};

use super::workshop::{Watched, Workshop};

#[test]
fn on_a_named_context_a_broken_save_changes_nothing_and_leaving_unregisters() {
    let (t, shop) = (Test::new(), Workshop::new());
    let group = format!("{}.example.com", t.ns);
    shop.scaffold("visitor", &["--group", &group]);
    // The waits below have a time limit, which compiling the dependencies must not count against.
    shop.build("visitor");
    let command = || {
        let mut dev = shop.command(pintle_path());
        dev.args([
            "dev",
            "visitor",
            "--context",
            "pintle-local",
            "--namespace",
            &t.host_ns,
            "-f",
            "visitor/sample.yaml",
        ]);
        dev.args(["--set", &format!("namespaces={}", t.ns)]).env("KUBECONFIG", t.kubeconfig());
        dev
    };
    let mut dev = Watched::start(&shop, &mut command());
    let config = t.object("ConfigMap", "sample");
    dev.wait_for(&["Applied visitor.../sample created"]);
    config.wait_for(json!({"data": {"message": "Hello"}}));
    assert!(run(&mut command()).exits(2).stderr.contains("is running in"));

    shop.edit("visitor/src/lib.rs", "message.clone()", "message.shout()");
    dev.wait_for(&["error[E0599]: no method named `shout`...", "Waiting ...the last good build keeps running"]);
    shop.edit("visitor/sample.yaml", "Hello", "Again");
    config.wait_for(json!({"data": {"message": "Again"}}));

    shop.edit("visitor/src/lib.rs", "message.shout()", "message.to_uppercase()");
    config.wait_for(json!({"data": {"message": "AGAIN"}}));
    shop.edit("visitor/sample.yaml", "message:", "mesage:");
    dev.wait_for(&["error: ...mesage..."]);

    dev.interrupt();
    assert!(!t.registration("visitor").exists() && !t.plugin_status("visitor").exists());
    assert!(config.exists());
}

#[test]
fn a_kubeconfig_alone_does_not_choose_a_cluster() {
    let error = Workshop::new().pintle(&["dev", "--kubeconfig", "/dev/null"]).exits(2).stderr;
    assert!(error.contains("--context"), "{error}");
}

#[test]
fn the_namespace_of_a_real_host_is_refused() {
    let (t, shop) = (Test::new(), Workshop::new());
    let registration = t.register("intruder", json!({"image": "registry.example.com/intruder:1"}));
    let before = registration.get();
    shop.scaffold("intruder", &[]);
    let kubeconfig = format!("--kubeconfig={}", t.kubeconfig().display());

    let error = shop
        .pintle(&["dev", "intruder", &kubeconfig, "--context=pintle-local", "--namespace", &t.host_ns])
        .exits(2)
        .stderr;
    assert!(error.contains("another host's registration \"intruder\""), "{error}");
    assert_eq!(registration.get(), before);
}
