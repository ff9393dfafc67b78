//! What the previews print, and in which colours.

use std::{
    collections::BTreeSet,
    fmt::{Display, Write as _},
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};
use parking_lot::Mutex;
use pintle_engine::preview::FieldChange;
use pintle_model::{call::Effects, input::to_yaml, text};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const PLAIN: Style = Style::new();

const MAX_LINE_BYTES: usize = 8192;
const CONTEXT_LINES: usize = 2;

/// Lines for a terminal. What goes into them may be anyone's text, so none of it can act as a control.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, style: Style, line: impl Display) {
        self.line_after("", style, line);
    }

    pub fn line_after(&mut self, margin: &str, style: Style, line: impl Display) {
        let _ = writeln!(self.0, "{margin}{style}{}{style:#}", one_line(line));
    }

    pub fn changes(&mut self, indent: &str, changes: &[FieldChange]) {
        for FieldChange { path, before, after } in changes {
            if !path.is_empty() {
                self.line(PLAIN, format_args!("{indent}{path}"));
            }
            let [before, after] = [before, after].map(|value| value.as_ref().map(to_yaml).unwrap_or_default());
            let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&before, &after);
            for (index, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
                if index > 0 {
                    self.line(PLAIN, format_args!("{indent}  ..."));
                }
                for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
                    let (style, sign) = match change.tag() {
                        ChangeTag::Delete => (BAD, '-'),
                        ChangeTag::Insert => (GOOD, '+'),
                        ChangeTag::Equal => (PLAIN, ' '),
                    };
                    self.line(style, format_args!("{indent}{sign} {}", change.value()));
                }
            }
        }
    }

    /// In colour only on a terminal, and not under `NO_COLOR`.
    pub fn print(&self) -> io::Result<()> {
        write_to(anstream::stdout(), &self.0)
    }
}

pub fn one_line(line: impl Display) -> String {
    text::one_line(&line.to_string(), MAX_LINE_BYTES)
}

pub fn print(text: &str) -> io::Result<()> {
    write_to(io::stdout(), text)
}

pub fn print_json(value: &Value) -> io::Result<()> {
    print(&format!("{value:#}\n"))
}

/// A reader that has seen enough, such as `head`, is no error.
fn write_to(mut out: impl Write, text: &str) -> io::Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Says a thing once, however many passes or parents give cause for it.
pub fn note(message: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = one_line(message);
    if SAID.lock().insert(message.clone()) {
        eprintln!("note: {message}");
    }
}

/// Puts what a plugin logged and reported on standard error.
pub fn report(about: impl Display, effects: &Effects) {
    let logs =
        effects.logs.iter().map(|(level, message)| format!("{}: {message}", format!("{level:?}").to_lowercase()));
    let events =
        effects.events.iter().map(|event| format!("{:?} event {}: {}", event.r#type, event.reason, event.message));
    let gauges = effects.gauges.iter().map(|(name, value)| format!("gauge {name} = {value}"));
    for line in logs.chain(events).chain(gauges) {
        eprintln!("{}", one_line(format_args!("{about}: {line}")));
    }
}

/// `1 parent`, `2 parents`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
