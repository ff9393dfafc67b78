//! Builds that add a kind, and builds that drop one.

use pintle_harness::{Test, Value, eventually, json};

use super::{FINALIZER, apply_manifest, crd, gadgets, making, puppets, resource, together};
use crate::webhooks::serving_webhooks;

#[test]
fn an_added_kind_waits_for_its_owner_and_its_rights_and_a_dropped_one_is_released() {
    let t = Test::new();
    let host = t.host();
    let (puppets, gadgets) = (puppets(&t), gadgets(&t));
    let one_kind = t.push(&puppets.build(), "1");
    apply_manifest(&t, &one_kind, &[]);
    t.wait_running("puppet", &one_kind);
    let puppet = t.apply(puppets.parent("parent", making("of-puppet")));
    t.install(&gadgets.clone().named("neighbour").build());
    let gadget = t.apply(gadgets.parent("parent", json!({})));
    gadget.wait_for(json!({"metadata": {"finalizers": ["pintle.dev/neighbour"]}}));

    // It also extends the first kind's CRD, which must wait for every check of the second.
    let extended = puppets.clone().version("2.0.0").crd(json!({"spec": {"names": {"shortNames": ["pup"]}}}));
    let two_kinds = t.push(&together(&extended, &[&gadgets]).build(), "2");
    let (status, generation) = (t.plugin_status("puppet"), crd(&t, "puppets").get()["metadata"]["generation"].clone());
    t.registration("puppet").patch(json!({"data": {"image": two_kinds.reference}}));
    let conflict = status.wait_reason("Loaded", "RegistrationConflict");
    assert!(conflict.contains(&format!("neighbour is already the owner of {}", resource(&t, "gadgets"))), "{conflict}");

    t.registration("neighbour").delete();
    assert!(status.wait_reason("Loaded", "MissingRights").contains("gadgets"));
    host.force_pass(&[&puppet]);
    assert_eq!(t.object("ConfigMap", "of-puppet").get()["data"]["version"], "1.0.0");
    assert_eq!(crd(&t, "puppets").get()["metadata"]["generation"], generation);

    apply_manifest(&t, &two_kinds, &[]);
    t.wait_running("puppet", &two_kinds);
    t.object("ConfigMap", "of-puppet").wait_for(json!({"data": {"version": "2.0.0"}}));
    gadget.patch(json!({"spec": making("of-gadget")}));
    gadget.wait_for(json!({"metadata": {"finalizers": [FINALIZER]}}));
    t.object("ConfigMap", "of-gadget").wait_exists();

    // Going back needs the rights to release the dropped kind, and says so.
    apply_manifest(&t, &one_kind, &[]);
    assert!(status.wait_message("Loaded", "--also")["message"].as_str().unwrap().contains("gadgets"));
    apply_manifest(&t, &one_kind, &["--also", &two_kinds.reference]);
    t.wait_running("puppet", &one_kind);
    gadget.wait_for(json!({"metadata": {"finalizers": null}}));
    status
        .wait_for(json!({"status": {"kinds": null, "running": {"pendingReleases": null, "formerControllers": null}}}));
    assert!(t.object("ConfigMap", "of-gadget").exists());
}

#[test]
fn a_rollback_of_an_added_kind_releases_its_parents_and_finalizes_one_that_is_being_deleted() {
    let t = Test::new();
    let host = t.host();
    let (puppets, gadgets) = (puppets(&t), gadgets(&t));
    let stable = t.install(&puppets.build());
    let unready = json!({"retry": {"reason": "Broken", "message": "on purpose"}});
    let puppet = t.apply(puppets.parent("parent", making("of-puppet")));
    puppet.wait_condition("Ready", "True");

    // The step does not end by itself, so the test decides when the candidate fails.
    let candidate = t.push(&together(&puppets.clone().version("2.0.0"), &[&gadgets]).build(), "2");
    t.register("puppet", json!({"image": candidate.reference, "rollout": "{deadline: 1s, dwell: 1h}"}));
    let status = t.plugin_status("puppet");
    status.wait_for(json!({"status": {"rollout": {"phase": "Progressing"}}}));
    let living = t.apply(gadgets.parent("living", making("of-gadget")));
    let waiting = json!({"finalize": {"until": {"/parent/metadata/annotations/done": "yes"}}});
    let dying = t.apply(gadgets.parent("dying", waiting));
    for gadget in [&living, &dying] {
        gadget.wait_for(json!({"metadata": {"finalizers": [FINALIZER]}}));
    }
    t.object("ConfigMap", "of-gadget").wait_for(json!({"data": {"version": "2.0.0"}}));
    dying.delete();

    puppet.patch(json!({"spec": unready}));
    status.wait_reason("Ready", "RolledBack");
    host.restart();
    living.wait_for(json!({"metadata": {"finalizers": null}}));
    status.wait("names the parent that waits", |it| it["status"]["warnings"].to_string().contains("wait for finalize"));
    dying.annotate("done", "yes");
    dying.wait_gone();
    let running = json!({"pendingReleases": null, "formerControllers": null});
    status.wait_for(json!({"status": {"digest": stable.digest, "kinds": null, "running": running}}));
    assert!(crd(&t, "gadgets").exists());
}

#[test]
fn the_shadow_tries_the_existing_objects_of_an_added_kind() {
    let t = Test::new();
    let _host = t.host();
    let (puppets, gadgets) = (puppets(&t), gadgets(&t));
    t.install(&puppets.build());
    t.apply(gadgets.described()["crd"].clone());
    let gadget = t.apply(gadgets.parent("old", json!({"trap": "on purpose"})));

    let candidate = t.push(&together(&puppets.clone().version("2.0.0"), &[&gadgets]).build(), "2");
    t.register("puppet", json!({"image": candidate.reference, "rollout": "dwell: 0s"}));
    let held = t.plugin_status("puppet").wait_reason("Ready", "RolloutHeld");
    assert!(held.contains(&format!("Gadget {}/old would fail", t.ns)), "{held}");
    assert_eq!(gadget.get()["metadata"]["finalizers"], Value::Null);

    gadget.patch(json!({"spec": {"trap": null}}));
    t.registration("puppet").annotate("pintle.dev/approve", &*candidate.digest);
    t.wait_running("puppet", &candidate);
    gadget.wait_condition("Ready", "True");
}

#[test]
fn a_further_kind_is_admitted_and_converted_and_cannot_be_dropped_while_it_needs_converting() {
    let t = Test::new();
    let _host = serving_webhooks(&t).start();
    let (puppets, gadgets) = (puppets(&t), gadgets(&t));
    let version = |name: &str| {
        let mut version = gadgets.described()["crd"]["spec"]["versions"][0].clone();
        version["name"] = name.into();
        version["storage"] = (name == "v1").into();
        version
    };
    let versions = json!({"spec": {"versions": [version("v1"), version("v2")]}});
    let gadgets = gadgets.clone().hooks(&["admit", "convert"]).crd(versions);
    t.install(&together(&puppets, &[&gadgets]).build());

    let denied = json!({"admit": {"deny": {"reason": "No", "message": "not this one"}}});
    let mut attempt = 0;
    eventually("admission is in force", || {
        attempt += 1;
        let answer = t.try_apply(gadgets.parent(&format!("denied-{attempt}"), denied.clone()));
        if answer.body.to_string().contains("not this one") { Ok(()) } else { Err(answer.body) }
    });
    t.apply(puppets.parent("has-no-hook", denied));
    t.apply(gadgets.parent("parent", json!({"size": 3, "convert": {"field": {"v1": "size", "v2": "replicas"}}})));
    let as_v2 = t.object(&format!("{}.puppet.example.com/v2/Gadget", t.ns), "parent");
    as_v2.wait_for(json!({"spec": {"replicas": 3}}));

    let one_kind = t.push(&puppets.build(), "one-kind");
    t.register("puppet", json!({"image": one_kind.reference}));
    let refusal = t.plugin_status("puppet").wait_reason("Loaded", "PluginChanged");
    assert!(refusal.contains(&format!("no longer serves {}", resource(&t, "gadgets"))), "{refusal}");
    assert_eq!(as_v2.get()["spec"]["replicas"], 3);

    crd(&t, "gadgets").delete();
    t.wait_running("puppet", &one_kind);
}
