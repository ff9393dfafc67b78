//! A plugin passes from one registration, shard, leader or build to another.

use pintle_harness::{
    Fault, Object, Puppet, Request, Test, Value, config_map, eventually, free_port, json, wait_until,
};

use super::{finalizers, finalizing};
use crate::webhooks::serving_webhooks;

fn crd(t: &Test) -> Object {
    let name = format!("puppets.{}.puppet.example.com", t.ns);
    t.object_in("", "apiextensions.k8s.io/v1/CustomResourceDefinition", &name)
}

/// A version of the puppet's CRD whose spec declares a field.
fn crd_version(name: &str, field: &str) -> Value {
    let open =
        |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let properties = json!({"spec": open(json!({field: {"type": "string"}})), "status": open(json!({}))});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": properties}});
    json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
}

#[test]
fn a_standby_converts_with_the_candidate_that_has_extended_the_crd() {
    let t = Test::new();
    let _leader = serving_webhooks(&t).switch("--leader-elect").start();
    let converting = |v1: &str, v2: &str| {
        let puppet = Puppet::new().own_group(&t).hooks(&["convert"]);
        let puppet = puppet.crd(json!({"spec": {"versions": [crd_version("v1", v1), crd_version("v2", v2)]}}));
        puppet.overriding(json!({"convert": {"field": {"v1": v1, "v2": v2}}}))
    };
    let parent = converting("size", "replicas").start(&t, json!({}));
    parent.reconciled();
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let standby = t.host_with().flag("--webhook-url", format!("https://{address}")).flag("--webhook-addr", &address);
    let standby = standby.switch("--leader-elect").start();
    standby.wait_log("plugin loaded");

    let candidate = t.push(&converting("zone", "region").build(), "candidate");
    t.register("puppet", json!({"image": candidate.reference, "rollout": "dwell: 1h"}));
    t.plugin_status("puppet").wait("is dwelling", |status| status["status"]["rollout"]["moved"] == 1);
    crd(&t).wait("has the new field", |crd| crd.to_string().contains("region"));
    // As a Service would, send the API server to the other replica. The leader changes that back now and then.
    let (pointer, url) = ("/spec/conversion/webhook/clientConfig/url", format!("https://{address}/convert/puppet"));
    let path = format!("/apis/{}.puppet.example.com/v2/namespaces/{}/puppets/parent", t.ns, t.ns);
    crd(&t).patch(json!([{"op": "replace", "path": pointer, "value": url}]));
    let mut attempt = 0;
    let mut converts = || {
        attempt += 1;
        let zone = format!("zone-{attempt}");
        parent.patch(json!({"spec": {"zone": zone}}));
        t.cluster.api().get(&path).is_ok_and(|answer| answer.body["spec"]["region"] == zone)
    };
    // The API server takes a moment to follow the CRD, and until then the leader answers.
    wait_until("the standby converts the new field", || {
        let is_direct = crd(&t).get().pointer(pointer) == Some(&json!(url));
        crd(&t).patch(json!([{"op": "replace", "path": pointer, "value": url}]));
        is_direct && (0..30).all(|_| converts())
    });
    crd(&t).delete();
    crd(&t).wait_gone();
}

#[test]
fn the_crd_is_not_changed_for_a_build_whose_webhook_cannot_be_registered() {
    let t = Test::new();
    let host = serving_webhooks(&t).start();
    let with_field =
        |field| Puppet::new().named(&t.ns).own_group(&t).crd(json!({"spec": {"versions": [crd_version("v1", field)]}}));
    t.install(&with_field("size").build());
    let before = crd(&t).get();

    let is_registering = |request: &Request| request.is_write() && request.resource == "mutatingwebhookconfigurations";
    let refusal = host.proxy().inject(Fault::Status(422), is_registering);
    let image = t.push(&with_field("zone").hooks(&["admit"]).build(), "2");
    t.register(&t.ns, json!({"image": image.reference}));
    t.plugin_status(&t.ns).wait_reason("Loaded", "WebhookFailed");
    refusal.wait_hits(3);
    assert_eq!(crd(&t).get()["spec"], before["spec"]);

    drop(refusal);
    t.wait_running(&t.ns, &image);
    assert!(crd(&t).get().to_string().contains("zone"));
    t.registration(&t.ns).delete();
    t.plugin_status(&t.ns).wait_gone();
}

#[test]
fn finalizers_outside_narrowed_namespaces_go_despite_a_failure_another_edit_and_a_crash() {
    let t = Test::new();
    let host = t.host();
    let image = t.install(&finalizing(&t).build());
    let parent = t.apply(finalizing(&t).parent("parent", json!({})));
    parent.reconciled();
    host.settle();

    let outage = host.proxy().inject(Fault::Status(500), |request| request.is_write() && request.name == "parent");
    let other = t.namespace("other");
    t.register(&t.ns, json!({"image": image.reference, "namespaces": other}));
    outage.wait_hits(1);
    t.register(&t.ns, json!({"image": image.reference, "namespaces": other, "timeout": "9s"}));
    t.plugin_status(&t.ns).wait_for(json!({"status": {"running": {"registration": {"timeout": "9s"}}}}));
    t.plugin_status(&t.ns).wait_message("Ready", "pintle release");
    host.kill();
    assert!(finalizers(&parent).is_array());

    drop(outage);
    host.restart();
    parent.wait_for(json!({"metadata": {"finalizers": null}}));
    t.plugin_status(&t.ns).wait_for(json!({"status": {"warnings": null, "running": {"pendingReleases": null}}}));
}

#[test]
fn a_shard_starts_a_plugin_only_after_the_one_whose_watch_lags_has_stopped() {
    let t = Test::new();
    let main = t.host_with().switch("--leader-elect").start();
    let east = t.host_with().switch("--leader-elect").flag("--shard", "east").start();
    let parent = Puppet::new().start(&t, json!({"children": [config_map("child", json!({}))]}));
    parent.reconciled();

    let host_namespace = t.host_ns.clone();
    let lag = main.proxy().inject(Fault::Stall, move |request| {
        request.is_watch() && request.resource == "configmaps" && request.namespace == host_namespace
    });
    t.registration("puppet").patch(json!({"metadata": {"labels": {"pintle.dev/shard": "east"}}}));
    wait_until("the new shard has loaded it", || east.metrics().contains("pintle_registration_info{"));
    main.force_pass(&[&parent]);
    main.force_pass(&[&parent]);
    assert!(!east.log().contains("plugin running"), "both shards run it");

    drop(lag);
    wait_until("the new shard has it", || east.passes(&parent) > 0);
    assert!(main.log().contains("plugin stopped"));
}

#[test]
fn the_oldest_of_three_rivals_runs_although_the_youngest_waits_for_the_same_plugin() {
    let t = Test::new();
    let _host = t.host();
    let oldest = t.register("oldest", json!({"image": "file://absent.wasm"}));
    // Creation times count whole seconds.
    let created = |object: &Object| object.get()["metadata"]["creationTimestamp"].take();
    eventually("a second has passed", || {
        let clock = t.apply(config_map("clock", json!({})));
        let now = created(&clock);
        clock.delete();
        if now != created(&oldest) { Ok(()) } else { Err(now) }
    });
    let image = t.install(&finalizing(&t).build());
    let parent = t.apply(finalizing(&t).parent("parent", json!({})));
    parent.reconciled();
    t.register("youngest", json!({"image": image.reference}));
    t.plugin_status("youngest").wait_reason("Loaded", "RegistrationConflict");

    let rival = t.push(&Puppet::new().named("rival").own_group(&t).build(), "1");
    t.register("oldest", json!({"image": rival.reference}));
    t.wait_running("oldest", &rival);
    parent.wait_for(json!({"metadata": {"finalizers": null}}));
    t.plugin_status(&t.ns).wait_reason("Ready", "RegistrationConflict");
}

#[test]
fn a_former_leaders_late_write_of_the_plugin_status_is_refused() {
    let t = Test::new();
    let former = t.host();
    Puppet::new().start(&t, json!({})).reconciled();
    let late = former.proxy().hold(|request| request.body["status"]["rollout"]["phase"] == "Progressing");
    let image = t.push(&Puppet::new().version("2.0.0").build(), "2");
    t.register("puppet", json!({"image": image.reference, "rollout": "dwell: 0s"}));
    late.wait();
    former.pause();

    let _next = t.host();
    t.wait_running("puppet", &image);
    assert_eq!(late.release(), 409);
    t.plugin_status("puppet").wait_for(json!({"status": {"digest": image.digest, "rollout": null}}));
}

#[test]
fn the_host_removes_what_a_restore_has_put_into_the_plugin_status() {
    let t = Test::new();
    let _host = t.host();
    Puppet::new().start(&t, json!({})).reconciled();
    let status = t.plugin_status("puppet");
    status.patch(json!({"status": {"warnings": ["from a backup"], "rollout": {"digest": "sha256:0"}}}));
    status.wait_for(json!({"status": {"warnings": null, "rollout": null}}));

    // No host of that shard exists, so this one takes the plugin back.
    status.patch(json!({"metadata": {"labels": {"pintle.dev/shard": "gone"}}}));
    status.wait("it has no shard", |status| status["metadata"]["labels"]["pintle.dev/shard"].is_null());
    status.wait_reason("Ready", "Running");
}
