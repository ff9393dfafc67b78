//! An explanation, drawn as a tree.

use std::fmt::Display;

use anstyle::Style;
use pintle_engine::patch::PatchAction;
use pintle_model::{
    call::Health,
    reply::Problem,
    status::{Condition, READY, RECONCILED, STALLED},
};

use super::inquiry::{Addition, Child, Explanation, Patch, Service};
use crate::cli::preview::terminal::{BAD, GOOD, NOTABLE, PLAIN, Page, STRONG};

struct Node {
    style: Style,
    label: String,
    below: Vec<Node>,
}

pub fn page(explanation: &Explanation) -> Page {
    let mut page = Page::default();
    Node { below: details(explanation), ..leaf(STRONG, &explanation.object) }.draw(&mut page, "", "");
    page
}

impl Node {
    fn draw(&self, page: &mut Page, first: &str, rest: &str) {
        page.line_after(first, self.style, &self.label);
        for (index, node) in self.below.iter().enumerate() {
            let (branch, stem) = if index + 1 == self.below.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            node.draw(page, &format!("{rest}{branch}"), &format!("{rest}{stem}"));
        }
    }
}

fn leaf(style: Style, label: impl Display) -> Node {
    Node { style, label: label.to_string(), below: Vec::new() }
}

/// `None` if there is nothing to put under the title.
fn section(title: &str, nodes: impl Iterator<Item = Node>) -> Option<Node> {
    Some(Node { below: nodes.collect(), ..leaf(PLAIN, title) }).filter(|node| !node.below.is_empty())
}

fn cause(problem: &Problem) -> String {
    format!("{}: {problem}", problem.reason)
}

fn details(explanation: &Explanation) -> Vec<Node> {
    let notes = explanation.notes.iter().map(|note| leaf(NOTABLE, note));
    let conditions = explanation.conditions.iter().map(Condition::from_json).map(condition);
    let warnings = explanation.warnings.iter().map(|warning| leaf(PLAIN, cause(warning)));
    let services = explanation.plugins.iter().map(service);
    notes
        .chain(section("Conditions", conditions))
        .chain(section("Latest warning Events", warnings))
        .chain(services)
        .collect()
}

fn condition(Condition { r#type, status, reason, message }: Condition) -> Node {
    let style = match (r#type.as_str(), status) {
        (READY | RECONCILED, Some(true)) => GOOD,
        (RECONCILED, Some(false)) | (STALLED, Some(true)) => BAD,
        (READY | RECONCILED, _) => NOTABLE,
        _ => PLAIN,
    };
    let status = status.map_or("Unknown", |status| if status { "True" } else { "False" });
    leaf(style, format!("{type}={status}, {reason}: {message}").trim_end_matches(": "))
}

fn service(service: &Service) -> Node {
    let mut below = vec![
        leaf(PLAIN, format_args!("Image {}", service.image)),
        leaf(PLAIN, format_args!("Digest {}", service.digest)),
    ];
    below.extend(service.notes.iter().map(|note| leaf(NOTABLE, note)));
    below.extend(
        service.failure.iter().map(|failure| leaf(BAD, format_args!("A call now fails with {}", cause(failure)))),
    );
    below.extend(section("Children", service.children.iter().map(child)));
    below.extend(section("Patches", service.patches.iter().map(patch)));
    below.extend(section("Reads", service.reads.iter().map(|read| leaf(PLAIN, read))));
    let Service { plugin, version, registration, .. } = service;
    Node { below, ..leaf(STRONG, format_args!("Plugin {plugin} {version}, registered as {registration}")) }
}

fn patch(patch: &Patch) -> Node {
    let (style, state) = match (&patch.refusal, patch.action, patch.outcome) {
        (Some(refusal), ..) => (BAD, cause(refusal)),
        (None, PatchAction::Release, _) => (NOTABLE, "yet to be released".into()),
        (None, PatchAction::Apply, "unchanged") => (GOOD, "in place".into()),
        (None, PatchAction::Apply, _) => (NOTABLE, "yet to be applied".into()),
    };
    leaf(style, format_args!("{}: {state}", patch.target))
}

fn child(child: &Child) -> Node {
    let (style, health) = match &child.health {
        None => (NOTABLE, "absent".into()),
        Some(Health::Ready) => (GOOD, "ready".into()),
        Some(Health::Progressing(cause)) => (NOTABLE, format!("progressing: {cause}")),
        Some(Health::Failed(cause)) => (BAD, format!("failed: {cause}")),
        Some(Health::Terminating) => (NOTABLE, "terminating".to_owned()),
    };
    let mut below: Vec<_> =
        child.waits_for.iter().map(|other| leaf(NOTABLE, format_args!("waits for {other}"))).collect();
    below.extend(match (&child.refusal, child.outcome) {
        (Some(refusal), _) => Some(leaf(BAD, format_args!("refused: {}", cause(refusal)))),
        (None, "unchanged") => None,
        (None, "skipped") => Some(leaf(PLAIN, "the plugin no longer returns it, and it stays")),
        (None, outcome) => Some(leaf(NOTABLE, format_args!("yet to be {outcome}"))),
    });
    for Addition { path, managers } in &child.additions {
        below.push(leaf(NOTABLE, format_args!("{path} was added by {}", managers.join(" and "))));
    }
    below.extend(child.as_parent.iter().flat_map(details));
    Node { below, ..leaf(style, format_args!("{}: {health}", child.object)) }
}
