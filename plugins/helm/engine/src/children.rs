//! The chart's own objects as children: their order, and what the host is to leave to others.

use pintle_sdk::prelude::*;

use crate::objects::{Key, Live, Object, Rendered, annotation};

/// A digest of the body. By it the engine sees that an object is written, where hooks wait for that.
const WRITTEN: &str = "sdk.pintle.dev/helm-written";
/// The revision that a Job with a time to live runs for.
pub const REVISION: &str = "sdk.pintle.dev/helm-revision";
const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Children<'a> {
    pub objects: Vec<&'a Object>,
    /// Whether hooks follow them.
    pub are_awaited: bool,
    /// Whether delete hooks need them, even under foreground deletion.
    pub outlast_hooks: bool,
    pub revision: u32,
    pub rendered: &'a Rendered,
}

impl Children<'_> {
    /// Whether each exists, and where hooks wait for them, is as the chart now has it. Like Helm, it does not ask
    /// whether they are ready, since many a Pod waits for a hook.
    pub fn are_written(&self, live: &Live) -> bool {
        self.objects.iter().all(|object| {
            let is_current = |child| !self.are_awaited || annotation(child, WRITTEN) == Some(digest(object));
            live.get(&object.key).is_some_and(is_current)
        })
    }

    /// Each comes after all in `after`.
    pub fn all(&self, after: &[ObjectId]) -> impl Iterator<Item = Child> {
        self.objects.iter().map(move |object| {
            let needed = self.objects.iter().filter(|other| needs(object, other)).map(|other| other.id());
            after.iter().cloned().chain(needed).fold(self.child(object), Child::after)
        })
    }

    fn child(&self, object: &Object) -> Child {
        let mut child = Child::new(&object.body);
        if self.are_awaited {
            child = child.annotation(WRITTEN, digest(object));
        }
        if object.expires() {
            child = child.annotation(REVISION, self.revision.to_string());
        }
        if object.is_kept {
            child = child.removal(Removal::Retain);
        } else if object.key.is("batch", "Job") {
            // Little of a Job can change in place.
            child = child.update(Update::Replace);
        } else if self.outlast_hooks {
            child = child.removal(Removal::AfterFinalize);
        }
        self.yielded_fields(object).iter().fold(child, |child, pointer| child.yield_field(pointer))
    }

    /// Helm looks away between upgrades, so charts set some fields that they expect a controller to change.
    fn yielded_fields(&self, object: &Object) -> Vec<String> {
        let scales_it = |scaler: &Object| {
            let target = &scaler.body["spec"]["scaleTargetRef"];
            target["name"] == object.key.name && target["kind"].as_str().unwrap_or("Deployment") == object.key.kind
        };
        if !object.body["spec"]["replicas"].is_null() && self.rendered.objects.iter().any(scales_it) {
            return vec!["/spec/replicas".into()];
        }
        let webhooks = 0..object.body["webhooks"].as_array().map_or(0, Vec::len);
        let mut bundles: Vec<_> = webhooks.map(|index| format!("/webhooks/{index}/clientConfig/caBundle")).collect();
        bundles.extend(["/spec/caBundle".into(), "/spec/conversion/webhook/clientConfig/caBundle".into()]);
        // A certificate is longer than this, and a placeholder is not.
        bundles.retain(|pointer| object.body.pointer(pointer).and_then(Value::as_str).is_some_and(|it| it.len() < 100));
        bundles
    }
}

fn digest(object: &Object) -> String {
    crate::digest([&*object.body.to_string()])
}

/// Whether `object` is written only after `other`. This is the part of Helm's order that matters: the server refuses
/// some objects without others, and a Pod that starts too early has the old settings.
fn needs(object: &Object, other: &Object) -> bool {
    let (key, earlier) = (&object.key, &other.key);
    if earlier.is("", "Namespace") {
        return key.namespace == earlier.name;
    }
    if earlier.is_foundation() {
        return other.body["spec"]["group"] == key.group && other.body["spec"]["names"]["kind"] == key.kind;
    }
    if key.group == RBAC {
        let role = &object.body["roleRef"];
        return earlier.group == RBAC && role["kind"] == earlier.kind && role["name"] == earlier.name;
    }
    if earlier.is("", "ServiceAccount") && key.is("", "Secret") {
        return object.body["metadata"]["annotations"]["kubernetes.io/service-account.name"] == earlier.name;
    }
    makes_pods(key) && earlier.group.is_empty() && matches!(&*earlier.kind, "ConfigMap" | "Secret" | "ServiceAccount")
}

fn makes_pods(key: &Key) -> bool {
    key.group == "apps" || key.group == "batch" || key.is("", "Pod")
}
