use pintle_harness::{Test, json, plugin};

/// On a cluster of its own, since the tests of conversion give this CRD a webhook.
#[test]
fn a_website_is_served_in_its_stored_version_with_no_webhook() {
    let t = Test::private();
    let host = t.host();
    t.install(&plugin("website"));
    let spec = json!({"image": "shop:1", "route": {"host": "example.com", "path": "/shop"}});
    let site = t.apply(
        json!({"apiVersion": "example.com/v2", "kind": "Website", "metadata": {"name": "1.shop"}, "spec": spec}),
    );
    assert_eq!(site.reconciled()["status"]["url"], "http://example.com/shop");
    assert_eq!(["Deployment", "Service", "Ingress"].map(|kind| t.list(kind).len()), [1, 1, 1]);
    host.assert_quiet(&[&site]);
}
