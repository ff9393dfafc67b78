//! A line of the host's JSON log, as an author wants to read it.

use std::fmt;

use anstyle::AnsiColor;
use pintle_model::text::printable;
use serde_json::{Map, Value};

/// What `pintle run` logs once a build has replaced the last, and its CRD is served.
const SWAPPED: &str = "plugin running";
const MAX_BYTES: usize = 16 * 1024;

pub struct LogLine {
    level: String,
    message: String,
    /// Whether the plugin wrote it, and not the host.
    from_plugin: bool,
    /// The parent, for a line from a pass.
    parent: String,
    fields: Map<String, Value>,
}

impl LogLine {
    /// A line that is not JSON is an error or a panic with which the host exits, and is shown as it is.
    pub fn parse(line: &str) -> Self {
        let plain = || Map::from_iter([("level".into(), "ERROR".into()), ("message".into(), line.trim_end().into())]);
        let mut fields: Map<String, Value> = serde_json::from_str(line).unwrap_or_else(|_| plain());
        let pass = fields.remove("span").filter(|span| span["name"] == "pass");
        fields.retain(|key, _| !matches!(key.as_str(), "timestamp" | "image" | "digest"));
        let mut take = |key| fields.remove(key).map(|value| text(&value)).unwrap_or_default();
        Self {
            level: take("level"),
            message: take("message"),
            from_plugin: take("target") == "plugin",
            parent: pass.map(|span| text(&span["object"])).unwrap_or_default(),
            fields,
        }
    }

    pub fn announces_a_swap(&self) -> bool {
        !self.from_plugin && self.message == SWAPPED
    }

    /// Whether a build was refused only for differing from an earlier one.
    pub fn refuses_an_upgrade(&self) -> bool {
        self.fields.get("reason").is_some_and(|reason| reason == "IncompatibleCRD" || reason == "PluginChanged")
    }

    /// Lines about the host itself are shown only if they are warnings or errors.
    pub fn concerns_the_author(&self) -> bool {
        !self.parent.is_empty() || self.announces_a_swap() || matches!(self.level.as_str(), "WARN" | "ERROR")
    }

    /// The label for the left column, its colour, and the rest of the line.
    fn parts(&self) -> (String, AnsiColor, String) {
        if self.announces_a_swap() {
            return ("Running".into(), AnsiColor::Green, "this build".into());
        }
        if let (Some(Value::String(outcome)), Some(child)) = (self.fields.get("outcome"), self.fields.get("child")) {
            let capitalised = outcome.chars().take(1).flat_map(char::to_uppercase).chain(outcome.chars().skip(1));
            return (capitalised.collect(), AnsiColor::Cyan, format!("{}, for {}", text(child), self.parent));
        }
        let (label, color) = match self.level.as_str() {
            "ERROR" => ("Error", AnsiColor::Red),
            "WARN" => ("Warning", AnsiColor::Yellow),
            _ if self.from_plugin => ("Log", AnsiColor::Magenta),
            _ => ("Host", AnsiColor::Blue),
        };
        let details = self.fields.iter().map(|(key, value)| match key.as_str() {
            "cause" | "error" => format!(": {}", text(value)),
            _ => format!(" ({key}: {})", text(value)),
        });
        let separator = if self.parent.is_empty() { "" } else { ": " };
        (label.into(), color, format!("{}{separator}{}{}", self.parent, self.message, details.collect::<String>()))
    }
}

impl fmt::Display for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, color, rest) = self.parts();
        let style = color.on_default().bold();
        // Further lines are indented, so that a plugin cannot forge a line of the host's.
        let rest = printable(rest.trim_end(), MAX_BYTES).replace('\n', &format!("\n{:13}", ""));
        write!(f, "{style}{label:>12}{style:#} {rest}")
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plugin_can_neither_drive_the_terminal_nor_speak_for_the_host() {
        let logged = |message| {
            let span = json!({"name": "pass", "object": "A b/c"});
            let line = json!({"level": "INFO", "target": "plugin", "span": span, "message": message});
            LogLine::parse(&line.to_string())
        };
        assert!(!logged(SWAPPED).announces_a_swap());
        let shown = logged("\x1b[2Jone\ntwo").to_string();
        assert!(shown.ends_with("A b/c: \\u{1b}[2Jone\n             two"), "{shown}");
    }
}
