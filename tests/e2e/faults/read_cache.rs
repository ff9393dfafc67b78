//! What reads cost the API server, and how old a cached answer can be.

use super::support::*;

const PARENTS: usize = 40;

fn is_read_watch(request: &Request) -> bool {
    request.is_watch() && ["configmaps", "secrets"].contains(&&*request.resource) && !is_child_watch(request)
}

/// The lists that plugins have caused. The host's own are of its labels, or of no label at all.
fn lists_by(host: &Host, label: &str) -> usize {
    let selects = |request: &Request| request.query.get("labelSelector").is_some_and(|labels| labels.contains(label));
    host.proxy().matching(|request| request.is_list() && selects(request)).len()
}

fn labelled(mut object: Value, labels: Value) -> Value {
    object["metadata"]["labels"] = labels;
    object
}

/// The first list has the watch opened anew, with whole objects in place of their metadata.
fn wait_for_whole_objects(t: &Test, host: &Host, resource: &str) {
    wait_until("the watch is opened again", || {
        let is_ours = |request: &Request| is_read_watch(request) && request.namespace == t.ns;
        host.proxy().matching(|it| is_ours(it) && it.resource == resource && it.status == Some(200)).len() >= 2
    });
}

fn cached_bytes(host: &Host) -> usize {
    let metrics = host.metrics();
    let series = metrics.lines().find(|line| line.starts_with("pintle_memory_reserved") && line.contains("\"reads\""));
    series.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
}

#[test]
fn one_change_to_a_config_map_that_many_parents_read_is_read_once_for_many() {
    let (t, host) = install(&puppet());
    let shared = t.apply(config_map("shared", json!({"key": "first"})));
    let spec = |n: usize| {
        let copy = config_map(&format!("copy-{n}"), json!("${/get/0/object/data}"));
        json!({"get": ["ConfigMap/shared"], "children": [copy], "status": {"copied": format!("${{/children/ConfigMap/copy-{n}/data/key|nothing}}")}})
    };
    let parents: Vec<_> = (0..PARENTS).map(|n| t.apply(puppet().parent(&format!("p{n}"), spec(n)))).collect();
    let wait_for = |value| parents.iter().for_each(|it| drop(it.wait_for(json!({"status": {"copied": value}}))));
    wait_for("first");
    host.settle();

    host.proxy().clear();
    shared.patch(json!({"data": {"key": "second"}}));
    wait_for("second");
    host.settle();
    let reads = host.proxy().matching(|request| request.name == "shared");
    // It is one, unless the server takes so long that those who wait send their own.
    assert!((1..PARENTS / 2).contains(&reads.len()), "{reads:#?}");
}

#[test]
fn parents_that_each_list_their_own_objects_share_one_list_and_changes_cost_none() {
    let t = Test::new();
    let host = t.host();
    // Passes that begin before the watch is open each send a list, so few may run at once.
    t.install_with(&puppet().build(), json!({"concurrency": 2}));
    let shared = t.apply(config_map("shared", json!({"key": "first"})));
    let member = |name: &str, n: usize| labelled(note(name), json!({"app": "web", "instance": format!("p{n}")}));
    let members: Vec<_> = (0..PARENTS).map(|n| t.apply(member(&format!("m{n}"), n))).collect();
    t.apply(secret("shared", json!({"key": "first"})));
    let spec = |n: usize| {
        let list = json!({"kind": "ConfigMap", "labels": format!("app=web,instance=p{n}")});
        let status = json!({"members": "${/list/0/names}", "secret": "${/get/0/object/metadata/labels/edit|none}"});
        json!({"list": [list], "get": ["Secret/shared"], "status": status})
    };
    host.kill();
    let parents: Vec<_> = (0..PARENTS).map(|n| t.apply(puppet().parent(&format!("p{n}"), spec(n)))).collect();
    host.proxy().clear();
    host.restart();
    for (parent, member) in parents.iter().zip(&members) {
        parent.wait_for(json!({"status": {"members": [member.name]}}));
    }
    wait_for_whole_objects(&t, &host, "configmaps");
    host.settle();
    assert!(lists_by(&host, "instance") < PARENTS * 3 / 4, "{} lists", lists_by(&host, "instance"));

    host.proxy().clear();
    let passes = host.passes(&parents[2]);
    shared.touch();
    members[0].patch(json!({"metadata": {"labels": {"instance": "p1"}}}));
    parents[0].wait_for(json!({"status": {"members": []}}));
    parents[1].wait_for(json!({"status": {"members": ["m0", "m1"]}}));
    t.apply(member("late", 0));
    members[1].delete();
    parents[0].wait_for(json!({"status": {"members": ["late"]}}));
    parents[1].wait_for(json!({"status": {"members": ["m0"]}}));
    assert_eq!((lists_by(&host, "instance"), host.passes(&parents[2])), (0, passes));

    // This event is of another kind, so the lists must be as new as it is.
    host.settle();
    host.proxy().clear();
    t.object("Secret", "shared").patch(json!({"metadata": {"labels": {"edit": "one"}}}));
    parents.iter().for_each(|parent| drop(parent.wait_for(json!({"status": {"secret": "one"}}))));
    assert!((1..PARENTS / 2).contains(&lists_by(&host, "instance")), "{} lists", lists_by(&host, "instance"));
    parents[1].wait_for(json!({"status": {"members": ["m0"]}}));
}

#[test]
fn an_object_outside_a_field_selector_wakes_nobody() {
    let list = json!({"kind": "Secret", "fields": "type=example.com/wanted"});
    let (t, host, parent) = start(json!({"list": [list], "status": {"found": "${/list/0/names}"}}));
    wait_for_whole_objects(&t, &host, "secrets");
    host.settle();
    let passes = host.passes(&parent);
    for n in 0..5 {
        t.apply(secret(&format!("other-{n}"), json!({})));
    }
    host.settle();
    let mut wanted = secret("wanted", json!({}));
    wanted["type"] = "example.com/wanted".into();
    t.apply(wanted);
    parent.wait_for(json!({"status": {"found": ["wanted"]}}));
    host.settle();
    assert_eq!(host.passes(&parent), passes + 1);
}

#[test]
fn a_kind_that_is_read_for_its_metadata_wakes_nobody_by_its_data() {
    let read =
        json!({"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "namespaced": true, "metadataOnly": true});
    let puppet = puppet().manifest(json!({"reads": [read]}));
    let (t, host) = install(&puppet);
    let input = t.apply(labelled(secret("input", json!({"key": "first"})), json!({"app": "web"})));
    let status = json!({
        "names": "${/list/0/names}",
        "data": "${/get/0/object/data|none}",
        "version": "${/get/0/object/metadata/resourceVersion|none}",
        "edit": "${/get/0/object/metadata/labels/edit|none}",
    });
    let list = json!({"kind": "Secret", "labels": "app=web"});
    let parent = t.apply(puppet.parent("p", json!({"get": ["Secret/input"], "list": [list], "status": status})));
    parent.wait_for(json!({"status": {"names": ["input"], "data": "none", "version": "none", "edit": "none"}}));
    host.settle();

    host.proxy().clear();
    let passes = host.passes(&parent);
    input.patch(json!({"stringData": {"key": "second"}}));
    host.settle();
    input.patch(json!({"metadata": {"labels": {"edit": "one"}}}));
    parent.wait_for(json!({"status": {"edit": "one", "data": "none"}}));
    host.settle();
    assert_eq!(host.passes(&parent), passes + 1);
    let reads = host.proxy().matching(|request| request.resource == "secrets" && request.namespace == t.ns);
    assert!(reads.is_empty(), "{reads:#?}");
}

#[test]
fn an_answer_is_never_older_than_the_event_that_woke_the_pass() {
    let status = json!({"seen": "${/get/0/object/data/key|nothing}"});
    let reads = ["ConfigMap/input", "Secret/other"];
    let (t, host, parent) = start(json!({"get": reads, "children": [note("child")], "status": status}));
    let _stale = host.proxy().inject(Fault::Stall, |it| is_read_watch(it) && it.resource == "configmaps");
    let events: [(&str, &dyn Fn()); 3] = [
        ("an edit of the parent", &|| drop(parent.touch())),
        ("a change to a child", &|| drop(t.object("ConfigMap", "child").touch())),
        ("a change to another kind that was read", &|| drop(t.apply(secret("other", json!({}))))),
    ];
    for (name, event) in events {
        t.apply(config_map("input", json!({"key": name})));
        event();
        parent.wait_for(json!({"status": {"seen": name}}));
    }
}

#[test]
fn a_requeue_takes_a_second_look_although_the_watch_has_stalled() {
    let status = json!({"seen": "${/get/0/object/data/key|nothing}"});
    let (t, host, parent) = start(json!({"get": ["ConfigMap/input"], "status": status, "requeueAfterMs": 200}));
    let _stale = host.proxy().inject(Fault::Stall, is_read_watch);
    t.apply(config_map("input", json!({"key": "new"})));
    parent.wait_for(json!({"status": {"seen": "new"}}));
    assert!(!host.log().contains("a watch has missed changes"));
}

#[test]
fn an_answer_is_never_older_than_the_hosts_own_writes_whichever_plugin_asked_for_them() {
    let list = json!({"kind": "ConfigMap", "labels": "role=member"});
    let status = json!({"got": "${/get/0/found}", "listed": "${/list/0/names}"});
    let (t, host, parent) = start(json!({"get": ["ConfigMap/made"], "list": [list], "status": status}));
    t.install(&bystander().build());
    wait_for_whole_objects(&t, &host, "configmaps");
    host.assert_quiet(&[&parent]);
    // Registrations are ConfigMaps too, in another namespace.
    let namespace = t.ns.clone();
    let _stale = host.proxy().inject(Fault::Stall, move |it| is_read_watch(it) && it.namespace == namespace);
    let reload = |round: &str| {
        let passes = host.passes(&parent);
        t.registration("puppet").annotate("pintle.dev/reload", round);
        wait_until("the parent has a pass", || host.passes(&parent) > passes);
    };
    let lists = lists_by(&host, "role");
    reload("first");
    assert_eq!(lists_by(&host, "role"), lists, "a reload is answered from the cache");

    let made = labelled(note("made"), json!({"role": "member"}));
    t.apply(bystander().parent("maker", json!({"children": [made]}))).reconciled();
    reload("second");
    parent.wait_for(json!({"status": {"got": true, "listed": ["made"]}}));
    assert!(!host.log().contains("a watch has missed changes"));
}

#[test]
fn nothing_is_pruned_for_a_cached_answer_that_no_longer_holds() {
    let list = json!({"kind": "ConfigMap", "labels": "role=signal"});
    let child = json!({"if": {"/list/0/names": []}, "object": note("child")});
    let (t, host, parent) = start(json!({"list": [list], "children": [child], "status": {"seen": "${/list/0/names}"}}));
    wait_for_whole_objects(&t, &host, "configmaps");
    host.assert_quiet(&[&parent]);
    let look = host.proxy().hold(|request| request.method == "GET" && request.name == "parent");
    let signal = t.apply(labelled(note("signal"), json!({"role": "signal"})));
    look.wait();
    let stale = host.proxy().inject(Fault::Stall, is_read_watch);
    signal.delete();
    look.release();
    host.wait_log("something that the plugin read has changed");
    host.settle();
    parent.wait_for(json!({"status": {"seen": []}}));
    assert!(host.proxy().matching(|request| request.method == "DELETE").is_empty());

    drop(stale);
    t.apply(labelled(note("signal"), json!({"role": "signal"})));
    t.object("ConfigMap", "child").wait_gone();
}

#[test]
fn two_plugins_that_read_one_object_each_read_it_under_their_own_account() {
    let t = Test::new();
    let host = t.host();
    let input = t.apply(note("input"));
    let spec = json!({"get": ["ConfigMap/input"], "status": {"seen": "${/get/0/object/data/key}"}});
    let parents = [("first", puppet()), ("second", bystander())].map(|(account, plugin)| {
        t.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("{}-{account}", t.ns)},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": t.host_ns}],
        }));
        t.install_with(&plugin.build(), json!({"serviceAccount": account}));
        let parent = t.apply(plugin.parent(account, spec.clone()));
        parent.reconciled();
        parent
    });
    host.proxy().clear();
    input.patch(json!({"data": {"key": "changed"}}));
    for parent in &parents {
        parent.wait_for(json!({"status": {"seen": "changed"}}));
        let user = Some(format!("system:serviceaccount:{}:{}", t.host_ns, parent.name));
        assert!(!host.proxy().matching(|request| request.name == "input" && request.impersonated == user).is_empty());
    }
}

#[test]
fn the_cache_holds_what_is_read_and_no_other_secret_and_is_charged_to_the_budget() {
    let list = json!({"kind": "Secret", "fields": "metadata.name=read"});
    let (t, host, parent) = start(json!({"list": [list], "status": {"found": "${/list/0/names}"}}));
    wait_for_whole_objects(&t, &host, "secrets");
    // Each takes 400 kB in base64.
    for name in ["unrelated", "also-unrelated", "read"] {
        t.apply(secret(name, json!({"key": "x".repeat(300_000)})));
    }
    parent.wait_for(json!({"status": {"found": ["read"]}}));
    assert!((400_000..410_000).contains(&cached_bytes(&host)), "{} bytes", cached_bytes(&host));

    reconcile(&parent, json!({}));
    wait_until("what is no longer read is given back", || cached_bytes(&host) == 0);
    reconcile(&parent, json!({"get": ["Secret/read"]}));
    assert!(cached_bytes(&host) > 400_000);
    t.register(
        "puppet",
        json!({"image": t.registration("puppet").get()["data"]["image"], "namespaces": t.namespace("other")}),
    );
    wait_until("a controller that ends gives back all that it held", || cached_bytes(&host) == 0);
}
