//! Several kinds in one plugin, and what `manifest` and `inspect` say of a plugin's reach.

mod commands;
mod reach;
mod upgrades;

use pintle_harness::{Image, Object, Puppet, Test, Value, config_map, json, kind};

const FINALIZER: &str = "pintle.dev/puppet";

/// The plugin `first`, with the controller of each of `others` too.
fn together(first: &Puppet, others: &[&Puppet]) -> Puppet {
    first.clone().manifest(json!({"controllers": others.iter().map(|other| other.described()).collect::<Vec<_>>()}))
}

fn puppets(t: &Test) -> Puppet {
    Puppet::new().own_group(t)
}

fn gadgets(t: &Test) -> Puppet {
    puppets(t).parent_kind("Gadget").hooks(&["finalize"])
}

fn resource(t: &Test, plural: &str) -> String {
    format!("{plural}.{}.puppet.example.com", t.ns)
}

fn crd(t: &Test, plural: &str) -> Object {
    t.object_in("", "apiextensions.k8s.io/v1/CustomResourceDefinition", &resource(t, plural))
}

/// A spec that asks for one ConfigMap, which says who made it.
fn making(child: &str) -> Value {
    json!({"children": [config_map(child, json!({"by": "${/parent/kind}", "version": "${/version}"}))]})
}

/// Applies what `pintle manifest` prints for the test's namespace.
#[track_caller]
fn apply_manifest(t: &Test, image: &Image, flags: &[&str]) {
    let arguments = ["manifest", &image.reference, "--host-namespace", &t.host_ns, "--namespaces", &t.ns];
    let list = t.pintle(&[&arguments[..], flags, &["-o", "json"]].concat()).json();
    for object in list["items"].as_array().unwrap() {
        t.apply(object.clone());
    }
}

#[test]
fn owners_and_a_decorator_run_as_one_plugin_with_counts_of_their_own_and_leave_together() {
    let t = Test::new();
    let host = t.host();
    let (puppets, gadgets) = (puppets(&t), gadgets(&t));
    let accounts = Puppet::new()
        .decorating(kind("v1", "ServiceAccount", "serviceaccounts", true))
        .hooks(&["finalize"])
        .manifest(json!({"selection": {"labels": "decorated"}}));
    let image = t.push(&together(&puppets, &[&gadgets, &accounts]).build(), "1");
    apply_manifest(&t, &image, &[]);
    t.wait_running("puppet", &image);

    // Parents of different kinds share a name, and their children share a kind and a label.
    let with_gauge = |child: &str, level: u8| {
        let mut spec = making(child);
        spec["gauges"] = json!({"level": level});
        spec
    };
    let puppet = t.apply(puppets.parent("same", with_gauge("of-puppet", 1)));
    let gadget = t.apply(gadgets.parent("same", with_gauge("of-gadget", 2)));
    let broken = t.apply(gadgets.parent("broken", json!({"invalid": {"reason": "Bad", "message": "on purpose"}})));
    let annotations = json!({"puppet.example.com/spec": making("of-account").to_string()});
    let metadata = json!({"name": "same", "labels": {"decorated": "yes"}, "annotations": annotations});
    let account = t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    for (child, by) in [("of-puppet", "Puppet"), ("of-gadget", "Gadget"), ("of-account", "ServiceAccount")] {
        t.object("ConfigMap", child).wait_for(json!({"data": {"by": by}}));
    }
    t.plugin_status("puppet").wait_for(json!({"status": {
        "parentKind": "Puppet",
        "objects": {"parents": 4, "ready": 2, "failing": 1, "children": 3},
        "kinds": [
            {"kind": "Puppet", "parents": 1, "ready": 1, "failing": 0, "children": 1},
            {"kind": "Gadget", "parents": 2, "ready": 1, "failing": 1, "children": 1},
            {"kind": "ServiceAccount", "parents": 1, "failing": 0, "children": 1},
        ],
    }}));
    let table = t.pintle(&["status", "-n", &t.host_ns]).ok();
    let has_row = |cells: &[&str]| table.lines().any(|line| line.split_whitespace().eq(cells.iter().copied()));
    assert!(table.contains("3 kinds") && has_row(&["Gadget", "2", "1", "1"]), "{table}");

    let (metrics, group) = (host.metrics(), format!("{}.puppet.example.com", t.ns));
    for series in [
        r#"pintle_cached_parents{plugin="puppet"} 4"#.to_owned(),
        r#"pintle_failing_parents{plugin="puppet"} 1"#.to_owned(),
        format!(r#"pintle_controller_failing_parents{{plugin="puppet",group="{group}",kind="Puppet"}} 0"#),
        format!(r#"pintle_controller_failing_parents{{plugin="puppet",group="{group}",kind="Gadget"}} 1"#),
        format!(r#"name="same",group="{group}",kind="Puppet"}} 1"#),
        format!(r#"name="same",group="{group}",kind="Gadget"}} 2"#),
    ] {
        assert!(metrics.contains(&series), "{series} is not in {metrics}");
    }
    host.restart();
    host.assert_quiet(&[&puppet, &gadget, &account]);

    assert_eq!(puppet.get()["metadata"]["finalizers"], Value::Null);
    for parent in [&gadget, &broken, &account] {
        parent.wait_for(json!({"metadata": {"finalizers": [FINALIZER]}}));
    }
    t.registration("puppet").delete();
    t.plugin_status("puppet").wait_gone();
    for parent in [&gadget, &broken, &account] {
        assert_eq!(parent.get()["metadata"]["finalizers"], Value::Null);
    }
    assert!(t.object("ConfigMap", "of-gadget").exists());
}
