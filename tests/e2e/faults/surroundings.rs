//! Clusters that differ from a fresh local one: many namespaces, kinds that cannot be watched, a restored etcd.

use super::support::*;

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
