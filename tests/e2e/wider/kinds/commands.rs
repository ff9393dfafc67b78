//! Every command works for each kind of a plugin.

use pintle_harness::{Test, Value, assert_contains, eventually, json};

use super::{FINALIZER, gadgets, making, puppets, resource, together};

#[test]
fn previews_recordings_and_release_reach_a_further_kind() {
    let t = Test::new();
    let host = t.host();
    let (puppets, gadgets) = (puppets(&t).hooks(&["finalize"]), gadgets(&t));
    let plugin = together(&puppets, &[&gadgets]);
    let (component, next) = (plugin.build(), plugin.clone().version("2.0.0").build());
    let parents = [puppets.parent("same", making("of-puppet")), gadgets.parent("same", making("of-gadget"))];

    let file = t.write("parents.json", json!({"apiVersion": "v1", "kind": "List", "items": parents}).to_string());
    let rendered = t.pintle(&["render", component.path(), "-f", &file, "-o", "json"]).json();
    assert_contains(&rendered["items"], json!([{"data": {"by": "Puppet"}}, {"data": {"by": "Gadget"}}]));
    let child = t.write("child.json", making("of-gadget")["children"][0].to_string());
    let refusal = t.pintle(&["render", component.path(), "-f", &file, "--observed", &child]).err();
    assert!(refusal.contains("annotate it with its own"), "{refusal}");
    let refusal = t.pintle(&["render", component.path(), "-f", &child]).err();
    assert!(refusal.contains("holds no Puppet") && refusal.contains("or Gadget"), "{refusal}");
    let printed = t.pintle(&["manifest", component.path(), "--crd", "-o", "json"]).json();
    let names = [0, 1].map(|index| printed["items"][index]["metadata"]["name"].clone());
    assert_eq!(names, [resource(&t, "puppets"), resource(&t, "gadgets")]);

    t.install(&component);
    let [puppet, gadget] = parents.map(|parent| t.apply(parent));
    for parent in [&puppet, &gadget] {
        parent.wait_condition("Ready", "True");
    }
    let diff = |path: &str| {
        let run = t.pintle(&["diff", "puppet", path, "-n", &t.host_ns, "-o", "json"]).exits(1);
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    };
    let changed = json!([{"parent": {"kind": "Puppet"}}, {"parent": {"kind": "Gadget"}}]);
    assert_contains(&diff(next.path()), json!({"summary": {"parents": 2, "updates": 2}, "objects": changed}));
    let dropped = diff(puppets.build().path())["droppedParentKinds"].take();
    assert!(dropped[0].as_str().unwrap().starts_with("Gadget"), "{dropped}");

    let explain = |more: &[&str]| t.pintle(&[&["explain", "--host-namespace", &t.host_ns], more].concat());
    let explained = explain(&["configmap/of-gadget", "-o", "json"]).json();
    let child = json!({"object": format!("ConfigMap {}/of-gadget", t.ns), "outcome": "unchanged"});
    let service = json!({"notes": [], "failure": null, "children": [child]});
    assert_contains(&explained, json!({"object": format!("Gadget {}/same", t.ns), "plugins": [service]}));

    gadget.annotate("pintle.dev/record", "true");
    let recording = t.write("recording.json", "");
    eventually("a call is recorded", || {
        let run = explain(&["gadget/same", "--save-recording", &recording]);
        if run.stderr.contains("saved") { Ok(()) } else { Err(run.stderr) }
    });
    t.pintle(&["replay", &recording]).ok();
    assert!(t.pintle(&["replay", &recording, next.path()]).exits(1).stdout.contains("2.0.0"));

    host.stop();
    let (name, gadgets) = (format!("{}/same", t.ns), resource(&t, "gadgets"));
    let release = |more: &[&str]| t.pintle(&[&["release", "puppet", "-n", &t.host_ns], more].concat());
    assert!(release(&[&name]).err().contains("add --resource"));
    assert_eq!(release(&["--dry-run"]).ok().lines().count(), 2);
    release(&[&name, "--resource", &gadgets]).ok();
    let finalizers = [&puppet, &gadget].map(|parent| parent.get()["metadata"]["finalizers"].take());
    assert_eq!(finalizers, [json!([FINALIZER]), Value::Null]);
}
