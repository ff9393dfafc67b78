use pintle_harness::{Component, Object, Puppet, Test, Value, config_map, eventually, json, plugin};

use super::serving_webhooks;

/// Builds of one plugin whose `v2` renames `size` to `replicas`.
struct Builds {
    group: String,
    base: Puppet,
    crd: Object,
}

/// With its converter dead, the CRD would stall the garbage collector that the tests share.
impl Drop for Builds {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.crd.exists() {
            self.crd.delete();
            self.crd.wait_gone();
        }
    }
}

impl Builds {
    fn new(t: &Test) -> Self {
        let base = Puppet::new().own_group(t);
        let api_version = base.described()["parent"]["apiVersion"].as_str().unwrap().to_owned();
        let group = api_version.trim_end_matches("/v1").to_owned();
        let crd = t.object_in("", "apiextensions.k8s.io/v1/CustomResourceDefinition", &format!("puppets.{group}"));
        Self { group, base, crd }
    }

    fn reply(field: &str) -> Value {
        json!({"children": [config_map("child", json!({"count": format!("n=${{/parent/spec/{field}}}")}))]})
    }

    fn only_v1(&self) -> Component {
        self.base.clone().overriding(Self::reply("size")).build()
    }

    fn both(&self, stored: &str) -> Component {
        let version = |name: &str| {
            let mut version = self.base.described()["crd"]["spec"]["versions"][0].clone();
            (version["name"], version["storage"]) = (name.into(), (name == stored).into());
            version
        };
        let mut spec = Self::reply("replicas");
        spec["convert"] = json!({"field": {"v1": "size", "v2": "replicas"}});
        let puppet = self.base.clone().manifest(json!({"parent": {"apiVersion": format!("{}/v2", self.group)}}));
        puppet
            .hooks(&["convert"])
            .crd(json!({"spec": {"versions": [version("v1"), version("v2")]}}))
            .overriding(spec)
            .build()
    }

    /// Waits until the parent can be read at a version, and gives its spec.
    fn spec_at(&self, t: &Test, version: &str) -> Value {
        let path = format!("/apis/{}/{version}/namespaces/{}/puppets/parent", self.group, t.ns);
        eventually("it is served", || t.cluster.api().get(&path).and_then(|answer| answer.success()))["spec"].take()
    }

    /// As the docs have it: write every object once, then say that the other version is no longer stored.
    fn migrate(&self, t: &Test, to: &str) {
        eventually("every object is written", || {
            let all = t.kubectl(&["get", &format!("puppets.{}", self.group), "--all-namespaces", "-o", "json"]);
            let replaced = t.kubectl_with_input(&["replace", "-f", "-"], &all.stdout);
            if replaced.code == Some(0) { Ok(()) } else { Err(all.stderr + &replaced.stderr) }
        });
        self.crd.patch_status(json!({"storedVersions": [to]}));
    }
}

#[test]
fn objects_stay_whole_through_upgrade_migration_and_rollback() {
    let t = Test::new();
    let (_host, builds) = (serving_webhooks(&t).start(), Builds::new(&t));
    let first = t.install(&builds.only_v1());
    let parent = t.apply(builds.base.parent("parent", json!({"size": 3})));
    let child = t.object("ConfigMap", "child");
    let uid = child.wait_for(json!({"data": {"count": "n=3"}}))["metadata"]["uid"].clone();

    let second = t.install(&builds.both("v2"));
    assert_eq!(builds.spec_at(&t, "v2"), json!({"replicas": 3}));
    parent.patch(json!({"spec": {"size": 4}}));
    child.wait_for(json!({"data": {"count": "n=4"}}));
    builds.migrate(&t, "v2");
    assert_eq!(builds.spec_at(&t, "v1"), json!({"size": 4}));

    t.register("puppet", json!({"image": first.reference}));
    let refusal = t.plugin_status("puppet").wait_reason("Loaded", "IncompatibleCRD");
    assert!(refusal.contains("stored as v2"), "{refusal}");
    assert_eq!(t.plugin_status("puppet").get()["status"]["digest"], *second.digest);

    t.install(&builds.both("v1"));
    builds.migrate(&t, "v1");
    t.register("puppet", json!({"image": first.reference}));
    t.wait_running("puppet", &first);
    builds.crd.wait_for(json!({"spec": {"conversion": {"strategy": "None"}}}));
    assert_eq!(builds.spec_at(&t, "v1"), json!({"size": 4}));
    parent.patch(json!({"spec": {"size": 5}}));
    assert_eq!(child.wait_for(json!({"data": {"count": "n=5"}}))["metadata"]["uid"], uid);
}

#[test]
fn conversion_outlives_the_registration_and_a_restart_until_the_crd_goes() {
    let t = Test::new();
    let (host, builds) = (serving_webhooks(&t).start(), Builds::new(&t));
    t.install(&builds.both("v2"));
    let parent = t.apply(builds.base.parent("parent", json!({"size": 3})));
    t.registration("puppet").delete();
    t.plugin_status("puppet").wait_reason("Ready", "Converting");

    host.restart();
    eventually("an edit at the old version is converted", || parent.try_patch(json!({"spec": {"size": 4}})).success());
    assert_eq!(builds.spec_at(&t, "v2"), json!({"replicas": 4}));
    builds.crd.delete();
    t.plugin_status("puppet").wait_gone();
}

#[test]
fn a_host_with_no_address_serves_one_version_and_refuses_what_it_would_misread() {
    let t = Test::new();
    let (_host, builds) = (t.host(), Builds::new(&t));
    t.install(&builds.only_v1());
    t.register("puppet", json!({"image": t.push(&builds.both("v2"), "both").reference}));
    assert!(t.plugin_status("puppet").wait_reason("Loaded", "WebhookRequired").contains("--webhook-addr"));

    t.registration("puppet").delete();
    t.plugin_status("puppet").wait_gone();
    builds.crd.delete();
    builds.crd.wait_gone();
    t.install(&builds.both("v1"));
    t.plugin_status("puppet").wait_message("Ready", "only the CRD's storage version");
    let versions = builds.crd.get()["spec"]["versions"].take();
    let served: Vec<_> = versions.as_array().unwrap().iter().filter(|version| version["served"] == true).collect();
    assert_eq!((served.len(), &served[0]["name"], &served[0]["storage"]), (1, &json!("v2"), &json!(true)));
}

#[test]
fn a_converter_that_traps_is_named_and_stores_nothing() {
    let t = Test::new();
    let (_host, builds) = (serving_webhooks(&t).start(), Builds::new(&t));
    let version = |name: &str| {
        let mut version = builds.base.described()["crd"]["spec"]["versions"][0].clone();
        (version["name"], version["storage"]) = (name.into(), (name == "v1").into());
        version
    };
    t.install(
        &builds
            .base
            .clone()
            .hooks(&["convert"])
            .crd(json!({"spec": {"versions": [version("v1"), version("v2")]}}))
            .build(),
    );
    let mut parent = builds.base.parent("parent", json!({"convert": {"trap": "boom"}}));
    parent["apiVersion"] = format!("{}/v2", builds.group).into();
    let message = t.try_apply(parent).body["message"].to_string();
    assert!(message.contains("cannot be converted") && message.contains("boom"), "{message}");
    assert!(t.list(&format!("{}/v1/Puppet", builds.group)).is_empty());
}

#[test]
fn the_website_example_serves_one_object_at_both_its_versions() {
    let t = Test::private();
    let _host = serving_webhooks(&t).start();
    t.install(&plugin("website"));
    let spec = json!({"image": "nginx", "address": "example.com/shop"});
    let old =
        t.apply(json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "shop"}, "spec": spec}));
    old.wait_for(json!({"spec": spec, "status": {"url": "http://example.com/shop"}}));
    let new = t.object("example.com/v2/Website", "shop").get();
    assert_eq!(new["spec"], json!({"image": "nginx", "route": {"host": "example.com", "path": "/shop"}}));
    t.object("networking.k8s.io/v1/Ingress", "shop").wait_exists();
}
