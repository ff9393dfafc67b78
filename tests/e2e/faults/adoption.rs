use super::support::*;

/// As a backup tool brings an object back.
fn restored(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    object
}

fn owner(parent: &Object) -> Value {
    json!({"apiVersion": "puppet.example.com/v1", "kind": "Puppet", "name": parent.name, "uid": parent.uid(), "controller": true})
}

#[test]
fn a_restore_keeps_the_same_children_and_password() {
    let spec = json!({"children": [password("login"), with(note("once"), json!({"update": "create-only"})), stateful_set("db", "1Gi")]});
    let (t, host, parent) = start(spec);
    let children =
        [("Secret", "login"), ("ConfigMap", "once"), ("StatefulSet", "db")].map(|(kind, name)| t.object(kind, name));
    let (backup, parents_backup) = (children.each_ref().map(|child| restored(child.get())), restored(parent.get()));
    host.kill();
    children.iter().chain([&parent]).for_each(Object::delete);
    backup.iter().for_each(|object| create(&t, object));
    let mut stray = backup[1].clone();
    stray["metadata"]["name"] = "from-an-older-backup".into();
    create(&t, &stray);
    create(&t, &parents_backup);
    let uids = children.each_ref().map(Object::uid);

    host.proxy().clear();
    host.restart();
    parent.reconciled();
    for (child, uid) in children.iter().zip(uids) {
        assert_contains(&child.get()["metadata"], json!({"uid": uid, "ownerReferences": [owner(&parent)]}));
    }
    assert_eq!(children[0].get()["data"], backup[0]["data"]);
    assert_eq!(children[2].get()["metadata"]["generation"], 1, "its Pods must not be replaced");
    host.assert_quiet(&[&parent]);
    assert!(t.object("ConfigMap", "from-an-older-backup").exists(), "no reply has claimed it");
}

#[test]
fn another_operators_children_are_adopted_before_any_sibling_is_made_from_a_new_password() {
    let (t, host) = install(&puppet());
    host.kill();
    let derived = with(config_map("derived", json!({"from": password_of("login")})), json!({"update": "create-only"}));
    let parent = t.apply(puppet().parent("parent", json!({"children": [derived, password("login")]})));
    let mut theirs = secret("login", json!({"password": "from the old operator"}));
    theirs["metadata"]["ownerReferences"] = json!([owner(&parent)]);
    create(&t, &theirs);
    let login = t.object("Secret", "login");
    let before = login.get();

    host.restart();
    parent.reconciled();
    let metadata = json!({"uid": before["metadata"]["uid"], "labels": {"pintle.dev/managed-by": "puppet"}});
    assert_contains(&login.get(), json!({"metadata": metadata, "data": before["data"]}));
    assert_eq!(t.object("ConfigMap", "derived").get()["data"]["from"], before["data"]["password"]);
    host.assert_quiet(&[&parent]);
}

#[test]
fn an_object_is_adopted_by_invitation_only_by_the_parent_that_it_names() {
    let (t, host) = install(&puppet());
    let theirs = t.apply(secret("login", json!({"password": "the user's own"})));
    let before = theirs.annotate("pintle.dev/adopt", "Puppet/invited");
    let spec = json!({"children": [password("login")]});
    t.apply(puppet().parent("uninvited", spec.clone())).wait_reason("Reconciled", "NameCollision");
    assert_eq!(theirs.get(), before);

    let parent = t.apply(puppet().parent("invited", spec));
    parent.reconciled();
    let metadata = json!({"ownerReferences": [owner(&parent)], "annotations": {"pintle.dev/adopt": null}});
    assert_contains(&theirs.get(), json!({"metadata": metadata, "data": before["data"]}));
    host.assert_quiet(&[&parent]);
}

#[test]
fn an_invited_object_that_the_plugin_only_keeps_is_watched_and_outlives_the_parent() {
    let (t, host) = install(&puppet());
    let theirs = t.apply(note("seed"));
    theirs.annotate("pintle.dev/adopt", "Puppet/parent");
    let parent = t.apply(puppet().parent(
        "parent",
        json!({
            "children": [{"if": {"/children/ConfigMap/seed": null}, "object": note("seed")}],
            "keep": [{"if": {"/health/ConfigMap~1seed": "ready"}, "kind": "ConfigMap", "name": "seed"}],
        }),
    ));
    parent.reconciled();
    host.assert_quiet(&[&parent]);
    assert_contains(
        &theirs.get()["metadata"],
        json!({"ownerReferences": null, "annotations": {"pintle.dev/removal": "retain"}}),
    );
}

#[test]
fn a_child_that_is_stripped_of_its_marks_gets_them_back_and_keeps_its_password() {
    let (t, _host, parent) = start(json!({"children": [password("login")]}));
    let login = t.object("Secret", "login");
    let before = login.get();
    for field in ["labels", "ownerReferences", "annotations"] {
        login.patch(json!({"metadata": {field: null}}));
        login.wait_for(json!({"metadata": {field: before["metadata"][field]}, "data": before["data"]}));
    }
    parent.reconciled();
}

#[test]
fn an_invited_object_that_the_plugin_has_seen_is_removed_although_the_first_deletion_fails() {
    let (t, host, parent) = start(json!({}));
    let mut invited = note("invited");
    invited["metadata"]["annotations"] = json!({"pintle.dev/adopt": "Puppet/parent"});
    create(&t, &invited);
    let _unclaimed = host.proxy().inject(Fault::Status(403), |it| it.method == "PATCH" && it.name == "invited");
    set_spec(&parent, json!({"children": [note("invited")], "status": {"seen": "${/observed}"}}));
    parent.wait_for(json!({"status": {"seen": ["ConfigMap/invited"]}}));

    let refusal = host.proxy().inject(Fault::Status(403), |request| request.method == "DELETE");
    set_spec(&parent, json!({"remove": ["ConfigMap/invited"]}));
    wait_until("a deletion is refused", || !host.proxy().matching(|request| request.method == "DELETE").is_empty());
    drop(refusal);
    t.object("ConfigMap", "invited").wait_gone();
}
