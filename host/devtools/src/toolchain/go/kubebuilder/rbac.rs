//! From `+kubebuilder:rbac` markers to the kinds that a controller lists.

use std::{collections::BTreeSet, sync::LazyLock};

use pintle_model::id::Kind;
use regex::Regex;

use super::{controller, project::Project};
use crate::assets;

static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*//\s*\+kubebuilder:rbac:(.*)"));
/// A list is written `a;b` or `{a,b}`, and may be quoted.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)=(\{[^}]*\}|[^,\s]*)"));
/// The kind that a file's controller is for.
static FOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bFor\(&\w+\.(\w+)\{"));
/// A line of the SDK's package `kinds`.
static BUILT_IN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"= (\w+)\("(.+)", "(\w+)", "(\w+)"\)"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Each kind is a Go expression.
#[derive(Default)]
pub struct Needs {
    pub children: BTreeSet<String>,
    pub children_elsewhere: BTreeSet<String>,
    pub reads: BTreeSet<String>,
    pub patches: BTreeSet<String>,
    pub notes: BTreeSet<String>,
}

/// A kind that the operator may create becomes one of children. One that it may only change is patched.
pub fn needs(project: &Project, parent: &Kind, own_kinds: &[Kind]) -> Needs {
    let mut known: Vec<_> =
        own_kinds.iter().map(|it| (it.clone(), controller::variable(it, own_kinds, "Kind"))).collect();
    for line in BUILT_IN.captures_iter(&assets::folder("go-sdk/kinds", "")[0].text) {
        known.push((Kind::new(&line[2], &line[3], &line[4], &line[1] == "namespaced"), format!("kinds.{}", &line[3])));
    }

    let mut needs = Needs::default();
    for (group, resource, verbs) in rules(project, parent) {
        let may = |wanted: &[&str]| verbs.iter().any(|verb| verb == "*" || wanted.contains(&verb.as_str()));
        // The host itself writes the parent and records Events.
        let is_parent = group == parent.group() && resource.split('/').next() == Some(parent.plural.as_str());
        let is_status = resource.ends_with("/status") && !may(&["update", "patch"]);
        if is_parent || is_status || resource == "events" {
            continue;
        }
        let Some((kind, name)) = known.iter().find(|(kind, _)| kind.group() == group && kind.plural == resource) else {
            let (kind, verbs) = (&parent.kind, verbs.join(", "));
            let resource = if group.is_empty() { resource } else { format!("{resource} of {group}") };
            needs
                .notes
                .insert(format!("the operator of {kind} may {verbs} {resource}; add it to the controller by hand"));
            continue;
        };
        if may(&["create"]) && parent.namespaced && !kind.namespaced {
            needs.children_elsewhere.insert(name.clone());
        } else if may(&["create"]) {
            needs.children.insert(name.clone());
        } else {
            needs.reads.extend(may(&["get", "list", "watch"]).then(|| name.clone()));
            needs.patches.extend(may(&["update", "patch"]).then(|| format!("{{Kind: {name}}}")));
        }
    }
    needs
}

/// The group, resource and verbs of each marker, but for those in the file of another kind's controller.
fn rules(project: &Project, parent: &Kind) -> Vec<(String, String, Vec<String>)> {
    let folders = project.versions_of(parent).into_iter().map(|version| version.folder);
    let imports: Vec<_> = folders.map(|folder| format!("\"{}/{folder}\"", project.module)).collect();
    let mut rules = Vec::new();
    for file in project.files() {
        let kinds: Vec<_> = FOR.captures_iter(&file.text).map(|found| found[1].to_owned()).collect();
        // Another group may have a kind of the same name.
        let is_own = kinds.contains(&parent.kind) && imports.iter().any(|path| file.text.contains(path.as_str()));
        if !kinds.is_empty() && !is_own {
            continue;
        }
        for marker in MARKER.captures_iter(&file.text) {
            let list = |key: &str| -> Vec<String> {
                let argument = ARGUMENT.captures_iter(&marker[1]).find(|argument| &argument[1] == key);
                let items = argument.iter().flat_map(|argument| argument[2].split([';', ',']));
                items.map(|item| item.trim_matches(['{', '}', '"', ' ']).to_owned()).collect()
            };
            for group in list("groups") {
                let group = if group == "core" { String::new() } else { group };
                rules.extend(list("resources").into_iter().map(|resource| (group.clone(), resource, list("verbs"))));
            }
        }
    }
    rules
}
