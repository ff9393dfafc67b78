//! Kills the host after write N, for every N, and compares the end with that of an undisturbed run.

use super::support::*;

fn is_counted(request: &Request) -> bool {
    request.resource == "puppets" || is_child(request)
}

/// Everything is named after the parent, so that runs share a namespace.
fn first_spec(name: &str) -> Value {
    let [login, old, task, volume] = ["login", "old", "task", "volume"].map(|part| format!("{name}-{part}"));
    json!({
        "children": [
            password(&login),
            with(note(&old), json!({"after": [format!("Secret/{login}")]})),
            with(job(&task, "app:1"), json!({"update": "replace"})),
            with(note(&volume), json!({"removal": "after-finalize"})),
        ],
        // As a backup would, it can finish only while the volume is there.
        "finalize": {"keep": [format!("ConfigMap/{volume}")], "until": {format!("/health/ConfigMap~1{volume}"): "ready"}},
    })
}

fn second_spec(name: &str) -> Value {
    let mut spec = first_spec(name);
    spec["children"][0]["data"]["user"] = "YWRtaW4=".into();
    spec["children"][1] = note(&format!("{name}-new"));
    spec["children"][2]["object"] = job(&format!("{name}-task"), "app:2");
    spec
}

/// The parent and its children, less all that differs between two undisturbed runs.
fn state(t: &Test, name: &str) -> Value {
    let mut objects: Vec<_> = ["ConfigMap", "Secret", "Job"].into_iter().flat_map(|kind| t.list(kind)).collect();
    objects.extend(t.object("puppet.example.com/v1/Puppet", name).find());
    objects.retain(|object| object["metadata"]["name"].as_str().unwrap().starts_with(name));
    let outline = |object: &Value| {
        let metadata = &object["metadata"];
        json!({
            "name": metadata["name"].as_str().unwrap()[name.len()..],
            "finalizers": metadata["finalizers"],
            "owned": metadata["ownerReferences"].is_array(),
            "removal": metadata["annotations"]["pintle.dev/removal"],
            "keys": object["data"].as_object().map(|data| data.keys().collect::<Vec<_>>()),
            "image": object["spec"]["template"]["spec"]["containers"][0]["image"],
            "reconciled": condition(object, "Reconciled")["status"],
            "current": object["status"]["observedGeneration"] == metadata["generation"],
        })
    };
    objects.iter().map(outline).collect()
}

/// `prepare` runs undisturbed, and `act` under the kill. `is_done` tells when the undisturbed run has ended.
fn survives_every_kill(prepare: fn(&Test, &str), act: fn(&Test, &str), is_done: fn(&Test, &str) -> bool) {
    let (t, host) = install(&finalizing());
    collect_garbage(&t);
    prepare(&t, "p00");
    host.settle();
    host.proxy().clear();
    act(&t, "p00");
    wait_until("the undisturbed run ends", || is_done(&t, "p00"));
    host.settle();
    let expected = state(&t, "p00");
    let writes = host.proxy().matching(|request| request.is_write() && is_counted(request)).len();
    assert!(writes >= 3, "the run made only {writes} writes");

    for count in 1..=writes {
        let name = format!("p{count:02}");
        prepare(&t, &name);
        let login = t.object("Secret", &format!("{name}-login"));
        host.kill_after_writes(count, is_counted);
        act(&t, &name);
        // A run may need a write fewer than the undisturbed one.
        wait_until("the host is killed", || !host.is_running() || state(&t, &name) == expected);
        let at_the_kill = login.find();
        host.restart();
        eventually(&format!("the state after a kill at write {count} is {expected}"), || {
            Some(state(&t, &name)).filter(|state| *state != expected).map_or(Ok(()), Err)
        });
        if let (Some(before), Some(after)) = (at_the_kill, login.find()) {
            assert_eq!(after["data"]["password"], before["data"]["password"]);
        }
    }
}

fn parent(t: &Test, name: &str) -> Object {
    t.object("puppet.example.com/v1/Puppet", name)
}

fn make(t: &Test, name: &str) {
    t.apply(finalizing().parent(name, first_spec(name)));
}

fn make_whole(t: &Test, name: &str) {
    make(t, name);
    parent(t, name).reconciled();
}

#[test]
fn a_kill_after_any_write_of_a_create_changes_nothing_in_the_end() {
    survives_every_kill(|_, _| (), make, |t, name| condition(&parent(t, name).get(), "Reconciled")["status"] == "True");
}

#[test]
fn a_kill_after_any_write_of_an_update_changes_nothing_in_the_end() {
    let update = |t: &Test, name: &str| set_spec(&parent(t, name), second_spec(name));
    survives_every_kill(make_whole, update, |t, name| !t.object("ConfigMap", &format!("{name}-old")).exists());
}

#[test]
fn a_kill_after_any_write_of_a_deletion_changes_nothing_in_the_end() {
    survives_every_kill(make_whole, |t, name| parent(t, name).delete(), |t, name| state(t, name) == json!([]));
}
