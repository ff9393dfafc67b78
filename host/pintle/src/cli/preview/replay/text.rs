//! A replay for a person: the cause first, and like differences once.

use pintle_engine::preview::FieldChange;
use pintle_model::{input::to_yaml, text::some_of};

use super::Replayed;
use crate::cli::preview::terminal::{BAD, GOOD, NOTABLE, PLAIN, Page, STRONG};

const INDENT: &str = "    ";

pub(super) fn page(replayed: &[Replayed], with_replies: bool) -> Page {
    let mut page = Page::default();
    let differ_alike = |a: &Replayed, b: &Replayed| {
        !a.changes.is_empty() && a.cause == b.cause && shown_changes(a) == shown_changes(b)
    };
    for (call, others) in grouped(replayed, differ_alike) {
        let (style, verdict) =
            if call.changes.is_empty() { (GOOD, "the same reply") } else { (NOTABLE, "another reply") };
        page.line(style, format_args!("Call {}, {}: {verdict}", call.number, call.title));
        if let Some(cause) = &call.cause {
            page.line(BAD, format_args!("  {cause}"));
        }
        if !others.is_empty() {
            let numbers: Vec<_> = others.iter().map(|other| other.number.to_string()).collect();
            page.line(STRONG, format_args!("  and the same in {} more: call {}", others.len(), numbers.join(", ")));
        }
        write_changes(&mut page, shown_changes(call));
        if with_replies {
            page.line(PLAIN, "");
            to_yaml(&call.reply).lines().for_each(|line| page.line(PLAIN, line));
        }
    }
    page
}

/// A call that now fails returns no children. Listing them all as gone would only bury the cause.
fn shown_changes(call: &Replayed) -> &[FieldChange] {
    if call.cause.is_some() && !call.reply["failure"].is_null() { &[] } else { &call.changes }
}

fn write_changes(page: &mut Page, changes: &[FieldChange]) {
    let is_alike = |a: &FieldChange, b: &FieldChange| match (child_and_field(a), child_and_field(b)) {
        (Some((_, field_a)), Some((_, field_b))) => field_a == field_b && a.before == b.before && a.after == b.after,
        _ => false,
    };
    for (change, others) in grouped(changes, is_alike) {
        page.changes(INDENT, std::slice::from_ref(change));
        if !others.is_empty() {
            let children = some_of(others.iter().filter_map(|other| Some(child_and_field(other)?.0)), ", ");
            page.line(STRONG, format_args!("{INDENT}and the same in {} more: {children}", others.len()));
        }
    }
}

/// Takes apart a path such as `children["Service shop/web"].object.spec.type`.
fn child_and_field(change: &FieldChange) -> Option<(&str, &str)> {
    change.path.strip_prefix("children[\"")?.split_once("\"].")
}

/// The first item of each group, with the others.
fn grouped<T>(items: &[T], is_alike: impl Fn(&T, &T) -> bool) -> Vec<(&T, Vec<&T>)> {
    let mut groups: Vec<(&T, Vec<&T>)> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|(first, _)| is_alike(first, item)) {
            Some((_, others)) => others.push(item),
            None => groups.push((item, Vec::new())),
        }
    }
    groups
}
