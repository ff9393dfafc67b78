//! Clusters that differ from a fresh local one: many namespaces, kinds that cannot be watched, a restored etcd.

use pintle_harness::{Options, run, tool};

use super::support::*;

/// Takes a snapshot of etcd, changes the cluster, and restores the snapshot with `restore`.
fn converges_after_a_restore(idle_timeout: &str, restore: impl FnOnce(&Host, &dyn Fn())) {
    let t = Test::private_with(&Options { controllers: Vec::new(), ..Options::default() });
    let host = t.host_with().flag("--watch-idle-timeout", idle_timeout).start();
    let holding = |value: &str| json!({"children": [config_map("child", json!({"key": value}))]});
    let parent = puppet().start(&t, holding("old"));
    parent.reconciled();
    let etcdctl = |args: &[&str]| run(t.cluster.etcdctl(&tool("etcdctl")).args(args)).ok();
    etcdctl(&["snapshot", "save", "snapshot.db"]);
    etcdctl(&["snapshot", "restore", "snapshot.db", "--data-dir=restored"]);

    // These put the host's versions further ahead than the restored cluster gets by itself during the test.
    let filler = t.apply(note("filler"));
    for _ in 0..300 {
        filler.touch();
    }
    reconcile(&parent, holding("lost"));
    host.settle();
    host.proxy().clear();
    restore(&host, &|| t.cluster.replace_etcd_data(&t.cluster.scratch().path().join("restored")).unwrap());

    let child = t.object("ConfigMap", "child");
    eventually("the server takes writes", || parent.try_patch(json!({"spec": holding("new")})).success());
    child.wait_for(json!({"data": {"key": "new"}}));
    host.wait_log("resource versions have gone back");
    let writes = host.proxy().writes();
    assert!(
        !writes.iter().any(|write| write.body["data"]["key"] == "lost" && write.status == Some(200)),
        "{writes:#?}"
    );
    child.delete();
    child.wait_for(json!({"data": {"key": "new"}}));
}

#[test]
fn after_a_restore_of_etcd_the_host_lists_again_as_soon_as_it_reconnects() {
    converges_after_a_restore("1h", |host, restore| {
        // The children are listed before their parent is, and that must not start a pass.
        let late_parents =
            host.proxy().inject(Fault::Stall, |request| request.is_list() && request.resource == "puppets");
        restore();
        late_parents.wait_hits(1);
        host.proxy().wait_request("the children are listed", |request| {
            let is_children = request.query.get("labelSelector").is_some_and(|labels| labels.contains("managed-by"));
            is_children && request.is_list() && request.resource == "configmaps" && request.status == Some(200)
        });
        host.settle();
    });
}

#[test]
fn a_restore_of_etcd_is_noticed_by_a_host_that_saw_no_outage() {
    converges_after_a_restore("3s", |host, restore| {
        // As behind a load balancer that holds requests until a server is back.
        let _held = host.proxy().inject(Fault::Stall, |_| true);
        restore();
    });
}

#[test]
fn changes_are_found_even_if_every_new_watch_is_silent_too() {
    let t = Test::new();
    let host = t.host_with().flag("--watch-idle-timeout", "1s").start();
    let input = t.apply(note("input"));
    let seen = json!({"seen": "${/get/0/object/data/key|nothing}"});
    let parent =
        puppet().start(&t, json!({"children": [password("login")], "get": ["ConfigMap/input"], "status": seen}));
    parent.reconciled();

    let _silent = host.proxy().inject(Fault::Stall, Request::is_watch);
    input.patch(json!({"data": {"key": "changed"}}));
    parent.wait_for(json!({"status": {"seen": "changed"}}));
    input.delete();
    parent.wait_for(json!({"status": {"seen": "nothing"}}));
    t.object("Secret", "login").delete();
    t.object("Secret", "login").wait_exists();
    t.apply(puppet().parent("late", json!({}))).reconciled();
    host.wait_log("a watch has missed changes");
}

#[test]
fn a_watch_on_a_kind_in_which_nothing_happens_is_checked_and_not_taken_for_dead() {
    let t = Test::new();
    let host = t.host_with().flag("--watch-idle-timeout", "1s").start();
    let parent = puppet().start(&t, json!({"children": [password("a"), password("b")]}));
    parent.reconciled();
    reconcile(&parent, json!({"children": [password("a")]}));
    t.object("Secret", "b").wait_gone();
    let wait_for_checks = || {
        host.proxy().clear();
        wait_until("the watch on the children has been checked three times", || {
            let is_children =
                |request: &Request| request.resource == "secrets" && request.query.contains_key("labelSelector");
            host.proxy().matching(|request| request.is_list() && is_children(request)).len() >= 3
        });
    };
    // A check that coincides with a write may rightly find the watch behind.
    wait_for_checks();
    let logged = host.log().len();
    wait_for_checks();
    let since = host.log().split_off(logged);
    assert!(!since.lines().any(|line| line.contains("missed changes") && line.contains("Secret")), "{since}");
}

#[test]
fn a_kind_that_can_be_read_but_not_watched_is_polled() {
    let t = Test::new();
    let host = t.host_with().flag("--watch-idle-timeout", "1s").start();
    // This is the API server's answer for a kind with no `watch` verb.
    let _no_verb =
        host.proxy().inject(Fault::Status(405), |request| request.is_watch() && request.resource == "secrets");
    t.apply(secret("input", json!({"key": "a"})));
    let spec = json!({"get": ["Secret/input"], "status": {"found": "${/get/0/found}"}});
    let parent = Puppet::new().children(&["ConfigMap"]).reads(&["Secret"], "parent-namespace").start(&t, spec);
    parent.wait_for(json!({"status": {"found": true}}));

    t.object("Secret", "input").delete();
    parent.wait_for(json!({"status": {"found": false}}));
    assert_eq!(condition(&t.plugin_status("puppet").get(), "Ready")["status"], "True");
    assert!(!host.log().lines().any(|line| line.contains("watch failed") && line.contains("Secret")));
}

#[test]
fn rights_that_are_missing_in_200_namespaces_take_few_reviews_however_often_they_are_checked() {
    const CHECKS: usize = 7;
    let t = Test::new();
    let host = t.host();
    let image = t.push(&puppet().child(widget_kind(&t)).build(), "1");
    let namespaces: Vec<_> = (0..200).map(|index| format!("{}-{index:03}", t.ns)).collect();
    let registration =
        json!({"image": image.reference, "serviceAccount": "nobody", "namespaces": namespaces.join(",")});
    t.register("puppet", registration);

    let reviews = || host.proxy().matching(|request| request.resource.ends_with("reviews"));
    wait_until("the rights have been checked many times", || {
        let reviews = reviews();
        assert!(reviews.len() < 1000, "there were {} reviews", reviews.len());
        // No check asks the same question twice, so repeats count the checks.
        let repeats = |review: &Request| reviews.iter().filter(|other| other.body == review.body).count();
        reviews.iter().take(10).any(|review| repeats(review) >= CHECKS)
    });
    let message = t.plugin_status("puppet").wait_reason("Ready", "MissingRights");
    assert_says(&message, &["statefulsets.apps", &namespaces[0], "of its namespaces went unchecked"]);

    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
    t.apply(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": t.ns},
        "roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "nobody", "namespace": t.host_ns}],
    }));
    // The kind is checked after the rights. Since it is absent, the plugin starts no watch in each namespace.
    t.plugin_status("puppet").wait_reason("Ready", "MissingKind");
}
