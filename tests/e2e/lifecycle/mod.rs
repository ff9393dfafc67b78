//! Awkward moments in a registration's life: edits that do not load, and rights that go too soon.

mod handovers;

use std::net::TcpListener;

use pintle_harness::{Fault, Image, Object, Puppet, Test, Value, config_map, json};

fn finalizing(t: &Test) -> Puppet {
    Puppet::new().named(&t.ns).own_group(t).hooks(&["finalize"])
}

/// Gives the output of `pintle manifest` to a kubectl command.
fn manifest(t: &Test, verb: &str, image: &Image, flags: &[&str]) {
    let printed = t
        .pintle(
            &[&["manifest", &image.reference, "--host-namespace", &t.host_ns, "--namespaces", &t.ns], flags].concat(),
        )
        .ok();
    t.kubectl_with_input(&[verb, "-f", "-"], &printed).ok();
}

fn finalizers(parent: &Object) -> Value {
    parent.get()["metadata"]["finalizers"].take()
}

#[test]
fn what_ran_last_resumes_and_can_be_paused_while_a_pull_hangs() {
    let t = Test::new();
    let host = t.host();
    let parent = Puppet::new().start(&t, json!({"children": [config_map("child", json!({}))]}));
    let child = t.object("ConfigMap", "child");
    child.wait_exists();
    host.kill();
    child.delete();

    // It accepts connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let image = format!("{}/puppet:2", silent.local_addr().unwrap());
    t.register("puppet", json!({"image": image}));
    host.restart();
    child.wait_exists();
    assert!(!host.log().contains("plugin not loaded"));

    t.register("puppet", json!({"image": image, "paused": true}));
    t.plugin_status("puppet").wait_for(json!({"status": {"running": {"registration": {"paused": "true"}}}}));
    pintle_harness::wait_until("the paused program is served", || host.log().matches("plugin running").count() == 2);
    child.delete();
    host.force_pass(&[&parent]);
    assert!(!child.exists());
}

#[test]
fn a_version_that_no_longer_finalizes_waits_for_the_right_to_take_the_finalizers_off() {
    let t = Test::new();
    let _host = t.host();
    let old = finalizing(&t).manifest(json!({"writesMetadata": false}));
    let (first, second) = (t.push(&old.build(), "1"), t.push(&old.clone().hooks(&[]).build(), "2"));
    manifest(&t, "apply", &first, &[]);
    let parent = t.apply(old.parent("parent", json!({})));
    assert!(parent.reconciled()["metadata"]["finalizers"].is_array());

    manifest(&t, "apply", &second, &[]);
    let message = t.plugin_status(&t.ns).wait_reason("Loaded", "MissingRights");
    assert!(message.contains("patch puppets") && message.contains(&format!("--also {}", first.reference)), "{message}");
    manifest(&t, "apply", &second, &["--also", &first.reference]);
    t.wait_running(&t.ns, &second);
    parent.wait("has no finalizer", |parent| parent["metadata"]["finalizers"].is_null());
}

#[test]
fn a_plugin_whose_rights_went_first_says_how_to_finish_and_that_works() {
    let t = Test::new();
    let host = t.host();
    let image = t.push(&finalizing(&t).build(), "1");
    manifest(&t, "apply", &image, &[]);
    let parent = t.apply(finalizing(&t).parent("parent", json!({})));
    parent.reconciled();
    host.kill();
    manifest(&t, "delete", &image, &[]);
    host.restart();

    let status = t.plugin_status(&t.ns);
    assert!(status.wait_reason("Ready", "ReleaseFailed").contains("pintle release"));
    t.pintle(&["release", &t.ns, "--all", "-n", &t.host_ns]).ok();
    assert_eq!(finalizers(&parent), Value::Null);
    host.wait_log("unregistered");
    status.wait_gone();
}

#[test]
fn a_plugin_that_is_unregistered_while_paused_still_finalizes() {
    let t = Test::new();
    let _host = t.host();
    let image = t.install(&finalizing(&t).build());
    let parent = t.apply(finalizing(&t).parent("parent", json!({})));
    parent.reconciled();
    t.register(&t.ns, json!({"image": image.reference, "paused": true}));
    t.plugin_status(&t.ns).wait_reason("Ready", "Paused");
    parent.delete();
    t.registration(&t.ns).delete();
    parent.wait_gone();
    t.plugin_status(&t.ns).wait_gone();
}

#[test]
fn a_duplicate_that_cannot_run_inherits_no_finalizers() {
    let t = Test::new();
    let _host = t.host();
    let image = t.install(&finalizing(&t).build());
    let parent = t.apply(finalizing(&t).parent("parent", json!({})));
    parent.reconciled();
    t.register("duplicate", json!({"image": image.reference, "serviceAccount": "nobody"}));
    t.plugin_status("duplicate").wait_reason("Loaded", "RegistrationConflict");
    t.registration(&t.ns).delete();
    t.plugin_status(&t.ns).wait_gone();
    assert_eq!(finalizers(&parent), Value::Null);
}

#[test]
fn deleting_the_plugin_status_gives_up_on_a_release_that_fails() {
    let t = Test::new();
    let host = t.host();
    t.install(&finalizing(&t).build());
    let parent = t.apply(finalizing(&t).parent("parent", json!({})));
    parent.reconciled();
    let status = t.plugin_status(&t.ns);
    // While the plugin is registered, the leader writes back what it knows.
    let running = status.get()["status"]["running"].take();
    status.delete();
    status.wait_for(json!({"status": {"running": running}}));

    let _refusal = host.proxy().inject(Fault::Status(403), |request| request.is_write() && request.name == "parent");
    t.registration(&t.ns).delete();
    status.wait_reason("Ready", "ReleaseFailed");
    status.delete();
    host.wait_log("unregistered");
    assert!(!status.exists());
}

#[test]
fn a_pause_holds_although_the_config_secret_is_gone() {
    let t = Test::new();
    let host = t.host();
    let metadata = json!({"name": "settings", "namespace": t.host_ns});
    let secret = t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}));
    t.install_with(&Puppet::new().build(), json!({"configSecret": "settings"}));
    let parent = t.apply(Puppet::new().parent("parent", json!({"children": [config_map("child", json!({}))]})));
    parent.reconciled();

    secret.delete();
    t.registration("puppet").patch(json!({"data": {"paused": "true"}}));
    t.plugin_status("puppet").wait_reason("Ready", "Paused");
    t.object("ConfigMap", "child").delete();
    host.force_pass(&[&parent]);
    assert!(!t.object("ConfigMap", "child").exists());

    t.registration("puppet").patch(json!({"data": {"paused": null}}));
    t.object("ConfigMap", "child").wait_exists();
}
