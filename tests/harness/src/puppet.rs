//! Variants of the puppet, the fixture whose reply its parent's spec dictates. See `tests/fixtures/puppet`.

use serde_json::{Value, json};

use crate::{Component, Object, Test, fixture, wait::merge};

/// These three must agree with the fixture's `variant.rs`.
const MARKER: &[u8] = b"<<puppet variant>>";
const CAPACITY: usize = 32 * 1024;
const STOCK: &str = include_str!("../../fixtures/puppet/src/variant.json");

/// A kind as a manifest names it.
pub fn kind(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "plural": plural, "namespaced": namespaced})
}

/// The simplest child.
pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// Variants that are equal have equal bytes, and are compiled once for all tests.
#[derive(Clone)]
pub struct Puppet {
    variant: Value,
    crd_patch: Value,
}

impl Default for Puppet {
    fn default() -> Self {
        Self::new()
    }
}

impl Puppet {
    /// The plugin `puppet`, which owns `Puppet` of `puppet.example.com/v1`. It has no hooks, may make ConfigMaps and
    /// Secrets, and may read them in its parent's namespace.
    pub fn new() -> Self {
        Self { variant: serde_json::from_str(STOCK).expect("the stock variant is JSON"), crd_patch: json!({}) }
    }

    /// A merge patch on the manifest, for what the methods below do not cover.
    pub fn manifest(mut self, patch: Value) -> Self {
        merge(&mut self.variant["manifest"], patch);
        self
    }

    pub fn named(self, name: &str) -> Self {
        self.manifest(json!({"name": name}))
    }

    pub fn version(self, version: &str) -> Self {
        self.manifest(json!({"version": version}))
    }

    /// In a group of this test's own, whose CRD it may change or delete on the shared cluster.
    pub fn own_group(self, test: &Test) -> Self {
        self.manifest(json!({"parent": {"apiVersion": format!("{}.puppet.example.com/v1", test.ns)}}))
    }

    /// Serves another kind, whose plural is its name with an `s`.
    pub fn parent_kind(self, kind: &str) -> Self {
        self.manifest(json!({"parent": {"kind": kind, "plural": format!("{}s", kind.to_lowercase())}}))
    }

    /// With a cluster-scoped parent, in the test's own group. It may read nothing until [`Puppet::reads`] says so.
    pub fn cluster_scoped(self, test: &Test) -> Self {
        self.own_group(test).manifest(json!({"parent": {"namespaced": false}, "reads": []}))
    }

    /// Decorates a [`kind`]. Its objects have no spec for the puppet, so give one by [`Puppet::overriding`], or as
    /// JSON in their annotation `puppet.example.com/spec`.
    pub fn decorating(self, kind: Value) -> Self {
        self.manifest(json!({"role": "decorator", "parent": kind, "crd": null}))
    }

    /// Any of `finalize`, `admit` and `convert`.
    pub fn hooks(self, hooks: &[&str]) -> Self {
        self.manifest(json!({"hooks": hooks}))
    }

    /// Replaces the child kinds, by the names of common built-in ones.
    pub fn children(self, kinds: &[&str]) -> Self {
        self.manifest(json!({"children": kinds.iter().map(|name| built_in(name)).collect::<Vec<_>>()}))
    }

    /// Adds any [`kind`] to the child kinds.
    pub fn child(mut self, kind: Value) -> Self {
        self.variant["manifest"]["children"].as_array_mut().expect("children is a list").push(kind);
        self
    }

    /// Replaces the readable kinds. `scope` is `parent-namespace` or `cluster`.
    pub fn reads(self, kinds: &[&str], scope: &str) -> Self {
        let mut reads: Vec<Value> = kinds.iter().map(|name| built_in(name)).collect();
        reads.iter_mut().for_each(|read| read["scope"] = scope.into());
        self.manifest(json!({"reads": reads}))
    }

    /// A merge patch on the CRD, whose names, group and scope otherwise follow the parent kind.
    pub fn crd(mut self, patch: Value) -> Self {
        self.crd_patch = patch;
        self
    }

    /// Keys that take the place of those in every parent's spec, as in a version that traps or replies differently.
    pub fn overriding(mut self, spec: Value) -> Self {
        self.variant["overrides"] = spec;
        self
    }

    /// A parent for [`Test::apply`].
    pub fn parent(&self, name: &str, spec: Value) -> Value {
        let kind = &self.variant["manifest"]["parent"];
        json!({"apiVersion": kind["apiVersion"], "kind": kind["kind"], "metadata": {"name": name}, "spec": spec})
    }

    /// Installs it and applies a parent named `parent`. A host must be up.
    #[track_caller]
    pub fn start(&self, test: &Test, spec: Value) -> Object {
        test.install(&self.build());
        test.apply(self.parent("parent", spec))
    }

    /// What `describe` will return.
    pub fn described(&self) -> Value {
        let mut manifest = self.variant["manifest"].clone();
        let parent = manifest["parent"].clone();
        if let Some(crd) = manifest.get_mut("crd") {
            let text = |key: &str| parent[key].as_str().expect("the parent kind is whole");
            let group = text("apiVersion").split('/').next().unwrap_or_default();
            let names = json!({"kind": text("kind"), "plural": text("plural")});
            let scope = if parent["namespaced"] == true { "Namespaced" } else { "Cluster" };
            let metadata = json!({"name": format!("{}.{group}", text("plural"))});
            merge(crd, json!({"metadata": metadata, "spec": {"group": group, "names": names, "scope": scope}}));
            merge(crd, self.crd_patch.clone());
        }
        manifest
    }

    /// Writes the variant over the buffer in the built fixture, so nothing is rebuilt.
    pub fn build(&self) -> Component {
        let manifest = self.described();
        let mut variant =
            json!({"manifest": manifest, "overrides": self.variant["overrides"]}).to_string().into_bytes();
        assert!(variant.len() <= CAPACITY, "a variant has room for {CAPACITY} bytes");
        variant.resize(CAPACITY, b' ');
        let mut bytes = fixture("puppet").bytes().to_vec();
        let marker = bytes.windows(MARKER.len()).position(|window| window == MARKER).expect("the puppet has a buffer");
        bytes[marker + MARKER.len()..][..CAPACITY].copy_from_slice(&variant);
        Component::from_bytes(manifest["name"].as_str().unwrap_or("puppet"), &bytes)
    }
}

fn built_in(name: &str) -> Value {
    let api_version = match name {
        "ConfigMap" | "Secret" | "Service" | "ServiceAccount" | "Pod" | "PersistentVolumeClaim" | "Namespace" => "v1",
        "Deployment" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v2",
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" => "rbac.authorization.k8s.io/v1",
        _ => panic!("{name} is not in the list of common kinds; use `child` or `manifest` with `kind`"),
    };
    kind(api_version, name, &format!("{}s", name.to_lowercase()), name != "Namespace" && !name.starts_with("Cluster"))
}
