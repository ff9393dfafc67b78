//! The manifest as the host reads it.

use serde_json::{Value, json};

use super::{Declared, Facts};
use crate::{
    crd::Definition,
    feature::Feature,
    json,
    operator::{self, Controller, Operator},
    resource::Kind,
};

/// The first controller is the top level. Hosts, gauges, rules and features are the plugin's, so they are gathered
/// there from all.
pub(crate) fn describe<O: Operator>(package: &str, version: &str, description: &str) -> String {
    let controllers = operator::controllers::<O>();
    let (first, further) = (&controllers[0], &controllers[1..]);
    if let Some(json) = first.facts.ready_made {
        return json();
    }
    let mut manifest = describe_controller(first);
    manifest["name"] =
        first.facts.name.map_or_else(|| package.replace('_', "-").to_ascii_lowercase(), str::to_owned).into();
    manifest["version"] = version.into();
    manifest["description"] = description.into();
    manifest["hosts"] = gather(&controllers, hosts).into();
    manifest["gauges"] = gather(&controllers, gauges).into();
    manifest["rules"] = gather(&controllers, rules).into();

    let mut requires = gather(&controllers, requirements);
    if !further.is_empty() {
        requires.push("controllers".into());
    }
    set_unless_empty(&mut manifest, "controllers", further.iter().map(describe_controller).collect());
    set_unless_empty(&mut manifest, "requires", requires);
    json::text(&manifest)
}

fn describe_controller(Controller { facts, finalize, admit, .. }: &Controller) -> Value {
    let converts = facts.crd.as_ref().is_some_and(Definition::converts);
    let hooks = [("finalize", finalize.is_some()), ("admit", admit.is_some()), ("convert", converts)];
    let mut controller = json!({
        "role": if facts.selection.is_some() { "decorator" } else { "owner" },
        "parent": facts.describe_kind(&facts.parent),
        "writesMetadata": facts.writes_metadata,
    });
    controller["hooks"] = hooks.into_iter().filter_map(|(hook, present)| present.then_some(hook)).collect();
    controller["children"] = facts.children.iter().map(|child| facts.describe_declared(child)).collect();
    let read = |read: &Declared| {
        let mut described = facts.describe_kind(&read.kind);
        described["scope"] = if read.everywhere { "cluster" } else { "parent-namespace" }.into();
        if facts.metadata_only.iter().any(|kind| kind.is(read.kind.api_version, read.kind.kind)) {
            described["metadataOnly"] = true.into();
        }
        described
    };
    controller["reads"] = facts.reads.iter().map(read).collect();
    let patches = facts.patches.iter().map(|patch| facts.describe_declared(patch));
    set_unless_empty(&mut controller, "patches", patches.collect());
    let token = |(account, audiences): &(&str, &[&str])| json!({ "serviceAccount": account, "audiences": audiences });
    set_unless_empty(&mut controller, "tokens", facts.tokens.iter().map(token).collect());
    if let Some((labels, annotations)) = facts.selection {
        controller["selection"] = json!({ "labels": labels, "annotations": annotations });
    }
    if let Some(selector) = facts.namespace_labels {
        controller["selection"]["namespaceLabels"] = selector.into();
    }
    if facts.admit_only {
        controller["admitOnly"] = true.into();
    }
    if let Some(crd) = facts.render_crd() {
        controller["crd"] = crd;
    }
    controller
}

/// What any controller lists, once each.
fn gather(controllers: &[Controller], list: fn(&Controller) -> Vec<Value>) -> Vec<Value> {
    let mut all = Vec::new();
    for item in controllers.iter().flat_map(list) {
        if !all.contains(&item) {
            all.push(item);
        }
    }
    all
}

fn hosts(controller: &Controller) -> Vec<Value> {
    controller.facts.hosts.iter().map(|&host| host.into()).collect()
}

fn gauges(controller: &Controller) -> Vec<Value> {
    controller.facts.gauges.iter().map(|(name, help)| json!({ "name": name, "help": help })).collect()
}

fn rules(Controller { facts, .. }: &Controller) -> Vec<Value> {
    const EVICTION: [&[&str]; 4] = [&[""], &["pods/eviction"], &[], &["create"]];
    let describe = |[groups, resources, names, verbs]: &[&[&str]; 4]| {
        let mut rule = json!({ "apiGroups": groups, "resources": resources, "verbs": verbs });
        set_unless_empty(&mut rule, "resourceNames", names.iter().map(|&name| name.into()).collect());
        rule
    };
    let eviction = facts.features.contains(&Feature::Evict).then_some(&EVICTION);
    facts.rules.iter().chain(eviction).map(describe).collect()
}

/// The features that a host must have, since it would otherwise ignore part of the manifest or refuse a reply.
fn requirements(Controller { facts, admit, .. }: &Controller) -> Vec<Value> {
    let implied = [
        ("patches", !facts.patches.is_empty()),
        ("optional-kinds", !facts.optional.is_empty()),
        ("tokens", !facts.tokens.is_empty()),
        ("outside-children", facts.children.iter().any(|child| child.everywhere)),
        ("admit-others", facts.selection.is_some() && admit.is_some()),
    ];
    let implied = implied.into_iter().filter_map(|(name, is_used)| is_used.then_some(name));
    implied.chain(facts.features.iter().map(|feature| feature.name())).map(Value::from).collect()
}

fn set_unless_empty(object: &mut Value, key: &str, items: Vec<Value>) {
    if !items.is_empty() {
        object[key] = items.into();
    }
}

impl Facts {
    fn describe_kind(&self, kind: &Kind) -> Value {
        let mut described = json!(kind);
        if self.optional.iter().any(|optional| optional.is(kind.api_version, kind.kind)) {
            described["optional"] = true.into();
        }
        described
    }

    fn describe_declared(&self, declared: &Declared) -> Value {
        let mut described = self.describe_kind(&declared.kind);
        if declared.everywhere {
            described["scope"] = "cluster".into();
        }
        set_unless_empty(&mut described, "subresources", declared.subresources.iter().map(|it| json!(it)).collect());
        described
    }

    fn render_crd(&self) -> Option<Value> {
        // Text that is not JSON goes to the host as it is, which can say so; a panic in `describe` could not.
        let ready_made =
            |text: &str| serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_else(|_| text.into());
        self.ready_made_crd.map(ready_made).or_else(|| self.crd.as_ref().map(Definition::render))
    }
}
