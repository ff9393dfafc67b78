//! `.helmignore`. It looks like `.gitignore`, but has no `**`, and `!` ignores all that does not match.

use go_template::regex::Regex;

use crate::chart::base_name;
use crate::glob::{self, Syntax};
use crate::yaml;

/// Editors leave such files among the templates.
const ALWAYS: &str = "templates/.?*";

pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: Regex,
    is_negated: bool,
    folders_only: bool,
    /// Otherwise it is matched against the last part of the path.
    whole_path: bool,
}

impl Rules {
    pub fn parse(file: &[u8]) -> Result<Rules, String> {
        let text = yaml::decode(file).unwrap_or_else(|_| String::from_utf8_lossy(file));
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.chain([ALWAYS]).map(Rule::parse).collect::<Result<_, _>>().map(Rules)
    }

    pub fn ignore(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| {
            let subject = if rule.whole_path { path } else { base_name(path) };
            let matches = (is_folder || !rule.folders_only) && rule.pattern.is_match(subject.as_bytes());
            matches != rule.is_negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Rule, String> {
        if line.contains("**") {
            return Err(format!("{line:?} has `**`, which Helm does not allow here"));
        }
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        let compiled = glob::compile(pattern.strip_prefix('/').unwrap_or(pattern), Syntax::Ignore);
        Ok(Rule {
            pattern: compiled.ok_or_else(|| format!("{line:?} is no valid pattern"))?,
            is_negated: line.starts_with('!'),
            folders_only: line.ends_with('/'),
            whole_path: pattern.contains('/'),
        })
    }
}
