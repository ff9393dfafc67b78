//! Adding, changing and deleting plugins while the host runs.

use pintle_harness::{Object, Puppet, Registry, Test, condition, config_map, json, plugin, tool};

use super::{LEAP_DAY, crontab};

/// A child that shows which version of the puppet last ran.
fn apply_witness(t: &Test) -> (Object, Object) {
    let child = config_map("witness", json!({"version": "${/version}", "asked": "${/parent/spec/ask|nothing}"}));
    (t.apply(Puppet::new().parent("parent", json!({"children": [child]}))), t.object("ConfigMap", "witness"))
}

/// Proves that this version is running now, and did not merely leave its work behind.
#[track_caller]
fn assert_served_by(version: &str, (parent, witness): &(Object, Object)) {
    let question = format!("after {}", parent.get()["metadata"]["generation"]);
    parent.patch(json!({"spec": {"ask": question}}));
    assert_eq!(witness.wait_for(json!({"data": {"asked": question}}))["data"]["version"], version);
}

fn second_version() -> Puppet {
    Puppet::new().version("2.0.0")
}

#[test]
fn plugins_come_change_and_go_without_disturbing_another() {
    let t = Test::new();
    let host = t.host();
    t.install(&plugin("crontab"));
    let tab = t.apply(crontab("leap", LEAP_DAY));
    tab.wait_condition("Ready", "True");
    host.assert_quiet(&[&tab]);
    host.proxy().clear();

    t.install(&Puppet::new().build());
    let served = apply_witness(&t);
    let (parent, witness) = &served;
    let uid = witness.wait_for(json!({"data": {"version": "1.0.0"}}))["metadata"]["uid"].clone();

    t.install(&second_version().build());
    witness.wait_for(json!({"metadata": {"uid": uid}, "data": {"version": "2.0.0"}}));

    t.registration("puppet").delete();
    t.plugin_status("puppet").wait_gone();
    pintle_harness::wait_until("the puppet's watches end", || {
        !host.proxy().watches().iter().any(|watch| watch.resource == "puppets")
    });
    let disturbed = host.proxy().matching(|request| {
        ["crontabs", "cronjobs"].contains(&request.resource.as_str()) && (request.is_write() || request.is_list())
    });
    assert!(disturbed.is_empty(), "{disturbed:#?}");

    parent.patch(json!({"spec": {"ask": "anyone there?"}}));
    tab.patch(json!({"spec": {"suspend": true}}));
    t.object("CronJob", "leap").wait_for(json!({"spec": {"suspend": true}}));
    assert_eq!(witness.get()["data"]["asked"], "nothing");

    t.install(&Puppet::new().build());
    witness.wait_for(json!({"metadata": {"uid": uid}, "data": {"version": "1.0.0", "asked": "anyone there?"}}));
}

#[test]
fn a_bad_image_leaves_the_last_good_one_running_also_after_a_restart() {
    let t = Test::new();
    let host = t.host();
    let good = t.install(&Puppet::new().build());
    let served = apply_witness(&t);

    t.register("puppet", json!({"image": format!("{}-typo", good.reference)}));
    let status = t.plugin_status("puppet");
    for _ in 0..2 {
        assert!(status.wait_reason("Loaded", "ImageNotFound").contains("-typo"));
        assert_served_by("1.0.0", &served);
        let shown = status.wait_for(json!({"status": {"image": good.reference, "digest": good.digest}}));
        assert_eq!(condition(&shown, "Ready")["status"], "False");
        host.restart();
    }

    t.install(&second_version().build());
    assert_served_by("2.0.0", &served);
}

#[test]
fn a_restarted_host_runs_from_its_cache_while_the_registry_is_down() {
    let t = Test::new();
    let host = t.host_with().private_cache().start();
    let registry = Registry::start(&tool("crane")).unwrap();
    let image = format!("{}/puppet:1", registry.address());
    t.pintle(&["push", Puppet::new().build().path(), &image]).ok();
    t.register("puppet", json!({"image": image}));
    t.plugin_status("puppet").wait_condition("Ready", "True");
    let served = apply_witness(&t);

    drop(registry);
    host.restart();
    assert_served_by("1.0.0", &served);
}

#[test]
fn an_image_may_be_named_by_digest_with_or_without_a_scheme() {
    let t = Test::new();
    let _host = t.host();
    let (first, second) = (t.push(&Puppet::new().build(), "latest"), t.push(&second_version().build(), "latest"));
    let repository = first.reference.trim_end_matches(":latest");

    for (scheme, image, version) in [("", &first, "1.0.0"), ("oci://", &second, "2.0.0")] {
        t.register("puppet", json!({"image": format!("{scheme}{repository}@{}", image.digest)}));
        t.plugin_status("puppet").wait_for(json!({"status": {"digest": image.digest}}));
        assert_served_by(version, &apply_witness(&t));
    }
}

#[test]
fn a_file_is_loaded_from_the_plugin_folder_and_from_nowhere_else() {
    let t = Test::new();
    let _host = t.host();
    t.write("plugins/puppet.wasm", Puppet::new().build().bytes());
    let outside = t.write("outside.wasm", second_version().build().bytes());
    let status = t.plugin_status("puppet");

    t.register("puppet", json!({"image": "file://puppet.wasm"}));
    status.wait_condition("Ready", "True");
    let served = apply_witness(&t);

    for path in ["absent.wasm", "../outside.wasm", &outside] {
        t.register("puppet", json!({"image": format!("file://{path}")}));
        assert_eq!(status.wait_message("Loaded", path)["status"], "False");
        assert_served_by("1.0.0", &served);
    }
}

#[test]
fn kubectl_get_plugins_shows_what_runs_and_what_is_wrong() {
    let t = Test::new();
    let _host = t.host();
    let image = t.install(&plugin("crontab"));
    t.register("broken", json!({"image": format!("{}/no/such:1", t.cluster.registry.address())}));
    t.plugin_status("broken").wait_reason("Loaded", "ImageNotFound");

    let table = t.kubectl(&["get", "plugins", "-n", &t.host_ns, "-o", "wide"]).ok();
    let row = |name: &str| table.lines().find(|line| line.starts_with(name)).unwrap_or_else(|| panic!("{table}"));
    assert!(row("NAME").contains("READY"), "{table}");
    assert!(row("crontab").contains("True") && row("crontab").contains(&image.reference), "{table}");
    assert!(row("broken").contains("False") && row("broken").contains("ImageNotFound"), "{table}");
}
