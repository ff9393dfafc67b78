//! Constraints such as `>=1.20-0, <2 || ^3.x`.

use super::{Version, Written};
use crate::{Result, format};

const MAX_LENGTH: usize = 512;
const MAX_GROUPS: usize = 32;
/// Longer ones come before those that they start with.
const OPERATORS: [&str; 11] = ["!=", ">=", "=>", "<=", "=<", "~>", ">", "<", "=", "~", "^"];

/// Whether the version meets the constraint. A prerelease meets only a group of comparisons that names one.
pub fn satisfies(constraint: &str, version: &str) -> Result<bool> {
    if constraint.len() > MAX_LENGTH {
        return Err(format!("constraint string is too long (max {MAX_LENGTH} bytes)").into());
    }
    let constraint = without_ranges(constraint);
    if constraint.split("||").count() > MAX_GROUPS {
        return Err(format!("too many constraint groups (max {MAX_GROUPS})").into());
    }
    let groups = constraint.split("||").map(group).collect::<Result<Vec<_>>>()?;
    let version = Version::parse(version)?;
    Ok(groups.iter().any(|group| {
        let names_prerelease = group.iter().any(|comparison| !comparison.bound.prerelease.is_empty());
        (version.prerelease.is_empty() || names_prerelease) && group.iter().all(|comparison| comparison.holds(&version))
    }))
}

fn take_version(text: &str) -> Option<(Written<'_>, &str)> {
    Written::take(text, |byte| byte.is_ascii_digit() || b"xX*|".contains(&byte))
}

/// What follows at least one space.
fn after_space(text: &str) -> Option<&str> {
    Some(text.trim_ascii_start()).filter(|rest| rest.len() < text.len())
}

/// Rewrites each `a - b` as two comparisons.
fn without_ranges(mut rest: &str) -> String {
    fn range(text: &str) -> Option<(String, &str)> {
        let low = text.trim_ascii_start();
        let (_, after_low) = take_version(low)?;
        let high = after_space(after_space(after_low)?.strip_prefix('-')?)?;
        let (_, after_high) = take_version(high)?;
        let (low, high) = (&low[..low.len() - after_low.len()], &high[..high.len() - after_high.len()]);
        Some((format!(">= {low}, <= {high} "), after_high.trim_ascii_start()))
    }
    if !rest.split_ascii_whitespace().any(|word| word == "-") {
        return rest.into();
    }
    let mut out = String::new();
    while let Some(first) = rest.chars().next() {
        let (text, after) = range(rest).unwrap_or_else(|| (first.into(), &rest[first.len_utf8()..]));
        out.push_str(&text);
        rest = after;
    }
    out
}

/// Comparisons that must all hold, with spaces or a comma between them.
fn group(text: &str) -> Result<Vec<Comparison>> {
    let improper = || format!("improper constraint: {}", format::quote(text.as_bytes()));
    let mut written = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_ascii_start();
        let operator = OPERATORS.into_iter().find(|operator| rest.starts_with(operator)).unwrap_or("");
        let (version, after) = take_version(rest[operator.len()..].trim_ascii_start()).ok_or_else(improper)?;
        written.push((operator, version));
        if after.trim_ascii_start().is_empty() {
            break;
        }
        rest = after.trim_ascii_start().strip_prefix(',').or_else(|| after_space(after)).ok_or_else(improper)?;
    }
    written.into_iter().map(|(operator, version)| Comparison::new(operator, &version)).collect()
}

struct Comparison {
    operator: &'static str,
    /// With zeros for the numbers that are left open.
    bound: Version,
    /// How many numbers are given before the first that is missing or a wildcard.
    given: usize,
}

impl Comparison {
    fn new(operator: &'static str, written: &Written) -> Result<Self> {
        let mut numbers: Vec<_> =
            written.numbers.split('.').take_while(|part| !matches!(*part, "x" | "X" | "*")).collect();
        let given = numbers.len();
        numbers.resize(3, "0");
        let dash = if written.prerelease.is_empty() { "" } else { "-" };
        let bound = Version::parse(&[&numbers.join("."), dash, written.prerelease].concat());
        Ok(Self { operator, bound: bound.map_err(|_| "constraint parser error")?, given })
    }

    fn holds(&self, version: &Version) -> bool {
        let (bound, given) = (&self.bound, self.given);
        let order = version.compare(bound);
        let compare_first = |count: usize| version.numbers[..count].cmp(&bound.numbers[..count]);
        match (self.operator, given) {
            (">=" | "=>", _) => order.is_ge(),
            ("<", _) => order.is_lt(),
            (">", 1 | 2) => compare_first(given).is_gt(),
            (">", _) => order.is_gt(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", 1) => compare_first(1).is_le(),
            ("<=" | "=<", _) => compare_first(2).is_le(),
            ("!=", 1) => compare_first(1).is_ne(),
            ("!=", 2) => compare_first(2).is_ne() || version.prerelease != bound.prerelease,
            ("!=", _) => order.is_ne(),
            ("" | "=", 3) => order.is_eq(),
            _ if order.is_lt() => false,
            (_, 1) => compare_first(1).is_eq(),
            ("^", _) if bound.major() > 0 => compare_first(1).is_eq(),
            ("^", _) if bound.minor() == 0 && given != 2 => compare_first(3).is_eq(),
            (_, 0 | 3) if bound.numbers == [0; 3] => true,
            _ => compare_first(2).is_eq(),
        }
    }
}
