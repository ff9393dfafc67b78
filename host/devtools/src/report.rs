//! Progress lines on standard error, set out like cargo's, among which they appear.

use std::{fmt::Display, io::Write};

use anstyle::{AnsiColor, Style};

pub fn step(verb: &str, what: impl Display) {
    let style = AnsiColor::Green.on_default().bold();
    print(format_args!("{style}{verb:>12}{style:#} {what}"));
}

pub fn note(what: impl Display) {
    labelled(AnsiColor::Cyan.on_default().bold(), "note", what);
}

pub fn warning(what: impl Display) {
    labelled(AnsiColor::Yellow.on_default().bold(), "warning", what);
}

/// A failure that does not end the command.
pub fn error(error: &anyhow::Error) {
    labelled(AnsiColor::Red.on_default().bold(), "error", format_args!("{error:#}"));
}

fn labelled(style: Style, label: &str, what: impl Display) {
    print(format_args!("{style}{label}{style:#}: {what}"));
}

/// Ignores a failed write, because a closed terminal must not stop the cleanup that follows.
pub fn print(line: impl Display) {
    let _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}
