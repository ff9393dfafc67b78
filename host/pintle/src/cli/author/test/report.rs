//! What `pintle test` prints.

use std::io;

use pintle_scenario::{Located, Outcome};

use crate::cli::preview::terminal::{BAD, GOOD, PLAIN, Page, STRONG, counted};

const INDENT: &str = "        ";

/// Prints the last of the outcomes so far, under the name of its file.
pub fn last(outcomes: &[Outcome]) -> io::Result<()> {
    let Some((outcome, earlier)) = outcomes.split_last() else { return Ok(()) };
    let mut page = Page::default();
    if earlier.last().is_none_or(|before| before.file != outcome.file) {
        page.line(STRONG, &outcome.file);
    }
    let Some(Located { cause, error, diff, notes }) = &outcome.failure else {
        page.line(GOOD, format_args!("  ok    {}", outcome.name));
        return page.print();
    };
    page.line(BAD, format_args!("  {:5} {}", if cause.is_error() { "ERROR" } else { "FAIL" }, outcome.name));
    page.line_after(INDENT, STRONG, error);
    for line in diff.lines().filter(|line| !line.starts_with("@@")) {
        let style = match line.chars().next() {
            Some('-') => BAD,
            Some('+') => GOOD,
            _ => PLAIN,
        };
        page.line_after(INDENT, style, line);
    }
    for note in notes {
        page.line_after(INDENT, PLAIN, format_args!("note: {note}"));
    }
    page.print()
}

pub fn summary(outcomes: &[Outcome]) -> io::Result<()> {
    let causes: Vec<_> = outcomes.iter().filter_map(|outcome| Some(outcome.failure.as_ref()?.cause)).collect();
    let errors = causes.iter().filter(|cause| cause.is_error()).count();
    let written: usize = outcomes.iter().map(|outcome| outcome.snapshots_written).sum();
    let seconds: f64 = outcomes.iter().map(|outcome| outcome.time.as_secs_f64()).sum();

    let mut line = format!("{} passed, {} failed", outcomes.len() - causes.len(), causes.len() - errors);
    if errors > 0 {
        line += &format!(", {}", counted(errors, "error"));
    }
    if written > 0 {
        line += &format!(", {} written", counted(written, "snapshot"));
    }
    let mut page = Page::default();
    page.line_after("\n", if causes.is_empty() { GOOD } else { BAD }, format_args!("{line} in {seconds:.2} s"));
    page.print()
}
