//! What a plugin can touch, in words. RBAC alone shows neither scopes nor selections.

use pintle_model::{
    id::Kind,
    manifest::{Hook, KindScope, Manifest, Role},
    registration::{FailurePolicy, Registration},
};

/// A heading and its lines.
pub type Row = (&'static str, Vec<String>);

pub fn of_controller(controller: &Manifest) -> Vec<Row> {
    let children = controller.children.iter().map(|child| match child.scope {
        KindScope::Cluster if controller.parent.namespaced => {
            format!("{}, outside the parent's namespace too", name(&child.kind))
        }
        _ => name(&child.kind),
    });
    let reads = controller.reads.iter().map(|read| {
        let part = if read.metadata_only { "; only its metadata" } else { "" };
        format!("{}, {}{part}", name(&read.kind), place(read.scope))
    });
    let patches = controller.patches.iter().map(|patch| {
        let scope = if controller.parent.namespaced { patch.scope } else { KindScope::Cluster };
        let subresources: String = patch.subresources.iter().map(|it| format!("; its {} too", it.as_str())).collect();
        format!("{}, {}{subresources}", name(&patch.kind), place(scope))
    });
    let tokens = (controller.tokens.iter())
        .map(|token| format!("of the ServiceAccount {}, for {}", token.service_account, token.audiences.join(", ")));
    let mut hooks: Vec<_> = controller.hooks.iter().map(|hook| format!("{hook:?}").to_lowercase()).collect();
    if admits_others(controller) {
        hooks.push(format!("it may change or refuse each such {} that anyone writes", controller.parent.kind));
    }
    vec![
        parent_row(controller),
        ("Children", children.collect()),
        ("Reads", reads.collect()),
        ("Patches", patches.collect()),
        ("Tokens", tokens.collect()),
        ("Hooks", hooks),
    ]
}

/// What all the controllers share.
pub fn of_plugin(manifest: &Manifest) -> Vec<Row> {
    let mut evicts = Vec::new();
    if manifest.evicts() {
        let is_anywhere = manifest.controllers().iter().any(declares_pods_anywhere);
        let scope = if is_anywhere { KindScope::Cluster } else { KindScope::ParentNamespace };
        evicts.push(format!("Pods {}, within their disruption budgets", place(scope)));
    }
    let keys = needed_keys(manifest).into_iter().map(|key| format!("{key} in its registration"));
    vec![
        ("Evicts", evicts),
        ("Hosts", manifest.hosts.clone()),
        ("Needs", keys.collect()),
        ("CRDs", manifest.crds.clone()),
        ("Warnings", manifest.warnings.clone()),
    ]
}

/// The keys without which a registration does not let the plugin do all that it declares.
pub fn needed_keys(manifest: &Manifest) -> Vec<&'static str> {
    let keys = [("allowedHosts", !manifest.hosts.is_empty()), ("outsideChildren", manifest.needs_outside_children())];
    keys.into_iter().filter(|(_, is_needed)| *is_needed).map(|(key, _)| key).collect()
}

/// What a registration leaves the admin to decide, and what it grants that its RBAC does not show.
pub fn notes(manifest: &Manifest, registration: &Registration) -> Vec<String> {
    let mut notes = Vec::new();
    if !manifest.hosts.is_empty() && registration.allowed_hosts.is_empty() {
        notes.push(format!(
            "the plugin asks to reach {:?}; allow that with --set allowedHosts=A,B, and give a private authority \
             with --ca-bundle",
            manifest.hosts
        ));
    }
    for controller in manifest.controllers() {
        let kind = &controller.parent.kind;
        if controller.needs_outside_children() && !registration.outside_children {
            let elsewhere = controller.children.iter().filter(|child| child.scope == KindScope::Cluster);
            let kinds: Vec<_> = elsewhere.map(|child| child.kind.kind.as_str()).collect();
            notes.push(format!(
                "the plugin lets whoever can create a {kind} have children outside that namespace ({}); allow that \
                 with --outside-children",
                kinds.join(", ")
            ));
        }
        for patch in controller.patches.iter().filter(|patch| patch.scope == KindScope::Cluster) {
            notes.push(format!("for a {kind}, the plugin may set fields of any {} in the cluster", patch.kind.kind));
        }
        if admits_others(&controller) {
            let meanwhile = match registration.failure_policy {
                Some(FailurePolicy::Fail) => "none of them can be written",
                _ => "they are written unchecked; --failure-policy Fail refuses them",
            };
            let selection = selection(&controller).join(" and ");
            notes.push(format!(
                "the plugin may change or refuse each {kind} {selection}. While it cannot answer, {meanwhile}"
            ));
        }
    }
    notes
}

fn parent_row(controller: &Manifest) -> Row {
    let scope = if controller.parent.namespaced { "namespaced" } else { "cluster-scoped" };
    let crd = if controller.crd.is_some() { "; brings its CRD" } else { "" };
    let mut lines = vec![format!("{}, {scope}{crd}", name(&controller.parent))];
    lines.extend(selection(controller));
    let heading = match controller.role {
        Role::Owner => "Owns",
        Role::Decorator if controller.admit_only => "Admits",
        Role::Decorator => "Decorates",
    };
    (heading, lines)
}

fn selection(controller: &Manifest) -> Vec<String> {
    let Some(selection) = &controller.selection else { return Vec::new() };
    let selectors = [
        ("with labels", &selection.labels),
        ("with annotations", &selection.annotations),
        ("in namespaces with labels", &selection.namespace_labels),
    ];
    selectors.iter().filter(|(_, it)| !it.is_empty()).map(|(what, selector)| format!("{what} {selector}")).collect()
}

fn admits_others(controller: &Manifest) -> bool {
    controller.role == Role::Decorator && controller.has(Hook::Admit)
}

fn declares_pods_anywhere(controller: &Manifest) -> bool {
    let children = controller.children.iter().map(|child| (&child.kind, child.scope));
    let reads = controller.reads.iter().map(|read| (&read.kind, read.scope));
    let patches = controller.patches.iter().map(|patch| (&patch.kind, patch.scope));
    !controller.parent.namespaced
        || children.chain(reads).chain(patches).any(|(kind, scope)| kind.is("v1", "Pod") && scope == KindScope::Cluster)
}

fn name(kind: &Kind) -> String {
    if kind.optional { format!("{kind} if it is served") } else { kind.to_string() }
}

fn place(scope: KindScope) -> &'static str {
    match scope {
        KindScope::ParentNamespace => "in the parent's namespace",
        KindScope::Cluster => "in the whole cluster",
    }
}
