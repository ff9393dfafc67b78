//! A diff for a person: like changes together, the gravest last, then a summary.

use std::collections::HashMap;

use anstyle::Style;
use pintle_engine::patch::PatchAction;
use pintle_model::text::some_of;
use serde_json::json;

use super::report::{Finding, Report};
use crate::cli::preview::terminal::{BAD, GOOD, NOTABLE, PLAIN, Page, STRONG, counted};

const INDENT: &str = "    ";
/// In the order shown: an outcome, its sign, what would happen, and its colour.
const OUTCOMES: [(&str, &str, &str, Style); 7] = [
    ("skipped", "=", "would be left out of the reply, and stay", PLAIN),
    ("created", "+", "would be created", GOOD),
    ("configured", "~", "would be configured", NOTABLE),
    ("replaced", "±", "would be deleted and made again", BAD),
    ("deleted", "-", "would be deleted", BAD),
    ("evicted", "-", "would be evicted", BAD),
    ("failed", "!", "would fail", BAD),
];

pub fn page(report: &Report) -> Page {
    let mut page = Page::default();
    if !report.upgrade.crd_changes.is_empty() {
        page.line(NOTABLE, "~ The CRD would be configured");
        page.changes(INDENT, &report.upgrade.crd_changes);
        page.line(PLAIN, "");
    }
    for group in grouped(&report.statuses) {
        write_group(&mut page, &group, "~", "would get another status", NOTABLE);
    }
    let groups = grouped(&report.objects);
    for (outcome, sign, fate, style) in OUTCOMES {
        for group in groups.iter().filter(|group| group[0].outcome == outcome) {
            let fate = match (outcome, group[0].patch) {
                ("configured", Some(PatchAction::Apply)) => "would be patched",
                ("configured", Some(PatchAction::Release)) => "would lose the parent's fields",
                _ => fate,
            };
            write_group(&mut page, group, sign, fate, style);
        }
    }
    write_summary(&mut page, report);
    page
}

fn grouped(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), HashMap::new());
    for finding in findings {
        let position = *positions.entry(likeness(finding)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(finding);
    }
    groups
}

/// Equal for findings that differ only in whose they are.
fn likeness(finding: &Finding) -> String {
    let Finding { parent, object, outcome, problem, already, restarts, waits_for, changes, parent_uid, .. } = finding;
    let particulars = json!([object.name, finding.patch, finding.subresource, problem, waits_for, changes]).to_string();
    let owners = [parent_uid, &parent.name, &parent.namespace, &object.namespace];
    let anonymous = owners.iter().fold(particulars, |text, word| without_word(&text, word));
    format!("{outcome} {already} {restarts} {}/{} {anonymous}", object.group, object.kind)
}

/// Blanks `word` where it is not part of a longer one.
fn without_word(text: &str, word: &str) -> String {
    let (mut blanked, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(word).filter(|_| !word.is_empty()) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            blanked.extend([&text[copied..start], "\0"]);
            copied = end;
        }
    }
    blanked + &text[copied..]
}

fn write_group(page: &mut Page, group: &[&Finding], sign: &str, fate: &str, style: Style) {
    let (first, others) = (group[0], &group[1..]);
    let mut title = format!("{sign} {} {} {fate}", first.object.kind, first.object.path());
    if !first.waits_for.is_empty() {
        title += &format!(" once {} is ready", some_of(&first.waits_for, " and "));
    }
    title += if first.restarts { ", which restarts its Pods" } else { "" };
    title += if first.already { ", as now" } else { "" };
    page.line(if first.already { PLAIN } else { style }, title);
    if !others.is_empty() {
        let names = some_of(others.iter().map(|other| other.object.path()), ", ");
        page.line(STRONG, format_args!("  and so would {} more: {names}", others.len()));
    }
    if let Some(problem) = &first.problem {
        format!("{}: {problem}", problem.reason)
            .lines()
            .for_each(|line| page.line(PLAIN, format_args!("{INDENT}{line}")));
    }
    if !first.already {
        page.changes(INDENT, &first.changes);
    }
    page.line(PLAIN, "");
}

fn write_summary(page: &mut Page, report: &Report) {
    let (summary, upgrade) = (&report.summary, &report.upgrade);
    let parents = counted(summary.parents, "parent");
    match report.changes_anything() {
        true => page
            .line(STRONG, format_args!("{} would change {} of {parents}", report.candidate, summary.changed_parents)),
        false => page.line(GOOD, format_args!("{} would change nothing for {parents}", report.candidate)),
    }
    for (count, what, style) in [
        (summary.creates, "created", PLAIN),
        (summary.updates, "configured", PLAIN),
        (summary.replacements, "replaced", BAD),
        (summary.deletions, "deleted", BAD),
        (summary.evictions, "evicted", BAD),
        (summary.failures, "failed", BAD),
        (summary.restarts, "restarted", NOTABLE),
        (summary.statuses, "with another status", PLAIN),
        (summary.paused_parents, "paused, and not previewed", PLAIN),
    ] {
        if count > 0 {
            page.line(style, format_args!("  {count} {what}"));
        }
    }
    if upgrade.creates_crd {
        page.line(PLAIN, "  its CRD would be installed");
    }
    if !upgrade.crd_changes.is_empty() {
        page.line(PLAIN, format_args!("  {} to the CRD", counted(upgrade.crd_changes.len(), "change")));
    }
    for kind in &upgrade.added_parent_kinds {
        page.line(NOTABLE, format_args!("  newly served: {kind}"));
    }
    for kind in &upgrade.dropped_parent_kinds {
        page.line(BAD, format_args!("  no longer served: {kind}, whose objects lose the plugin's finalizer"));
    }
    upgrade.new_rights.iter().for_each(|right| page.line(NOTABLE, format_args!("  new right: {right}")));
    upgrade
        .dropped_kinds
        .iter()
        .for_each(|kind| page.line(NOTABLE, format_args!("  no longer looked after: every {kind}")));
    if let Some(refusal) = &upgrade.refusal {
        page.line(BAD, format_args!("  the host would refuse it: {}: {refusal}", refusal.reason));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_blanked_only_as_a_whole_word() {
        assert_eq!(without_word("db-0 of db, not dba", "db"), "\0-0 of \0, not dba");
        assert_eq!(without_word("db", ""), "db");
    }
}
