//! Parses a registration's values as people type them. Each error says what to write instead.

use std::{ops::RangeInclusive, time::Duration};

use humantime::format_duration;

use crate::{
    id::is_dns_label,
    input::{did_you_mean, is_dns_subdomain},
    selector::Selector,
};

/// `kubectl create configmap --from-file` keeps a file's last newline and its byte-order mark. The value arrives as
/// text, so no decoder has removed the mark.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}')
}

/// Quoted, and short enough for a condition.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

pub(super) fn word(text: &str) -> Result<String, String> {
    if text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(format!("{} must be one word on one line", quoted(text)));
    }
    Ok(text.to_owned())
}

pub(super) fn name(text: &str) -> Result<String, String> {
    if is_dns_subdomain(text) {
        return Ok(text.to_owned());
    }
    Err(format!("{} is not a name; give that of an object in the host's own namespace, with no prefix", quoted(text)))
}

pub(super) fn public_key(text: &str) -> Result<String, String> {
    // The text is never shown: it may be the private key.
    match text {
        _ if text.contains("PRIVATE KEY") => Err("this is a private key; give the text of cosign.pub".into()),
        _ if text.contains("-----BEGIN PUBLIC KEY-----") => {
            Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
        }
        _ => Err("expected the text of cosign.pub, which starts with -----BEGIN PUBLIC KEY-----".into()),
    }
}

pub fn boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Ok(true),
        "false" | "no" | "n" | "off" | "0" => Ok(false),
        _ => Err(format!("{} is not true or false{}", quoted(text), did_you_mean(text, ["true", "false"]))),
    }
}

pub fn count(text: &str, range: RangeInclusive<usize>) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| range.contains(count));
    count.ok_or_else(|| format!("{} is not a whole number from {} to {}", quoted(text), range.start(), range.end()))
}

/// `30s`, `1m30s`, `1.5h` or `2 minutes`.
pub fn duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    // Lower-cased, since nobody means months by `5M` here.
    match humantime::parse_duration(&text.to_ascii_lowercase()) {
        Ok(duration) if range.contains(&duration) => Ok(duration),
        Ok(_) => {
            let (least, most) = (format_duration(*range.start()), format_duration(*range.end()));
            Err(format!("{} is not between {least} and {most}", quoted(text)))
        }
        Err(_) if text.parse::<u32>().is_ok() => {
            Err(format!("{} needs a unit; did you mean \"{text}s\"?", quoted(text)))
        }
        Err(_) => Err(format!("{} is not a duration such as 500ms, 30s or 1h30m", quoted(text))),
    }
}

/// A Kubernetes quantity such as `64Mi` or `0.5G`, also with a `B` after it.
pub fn bytes(text: &str, range: RangeInclusive<usize>) -> Result<usize, String> {
    let (digits, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let digits = digits.trim_end();
    let factor = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1.0),
        "k" | "kb" => Some(1e3),
        "m" | "mb" => Some(1e6),
        "g" | "gb" => Some(1e9),
        "ki" | "kib" => Some(1024.0),
        "mi" | "mib" => Some(1024.0 * 1024.0),
        "gi" | "gib" => Some(1024.0 * 1024.0 * 1024.0),
        _ => None,
    };
    let (Ok(number), Some(factor)) = (digits.parse::<f64>(), factor) else {
        return Err(format!("{} is not a size such as 64Mi or 1Gi", quoted(text)));
    };
    let size = (number * factor).ceil() as usize;
    // In a Kubernetes quantity, `m` means a thousandth and not a million.
    if unit == "m" || (unit.is_empty() && size < *range.start() && digits.len() <= 4) {
        return Err(format!("{} is only a few bytes at most; did you mean \"{digits}Mi\"?", quoted(text)));
    }
    if !range.contains(&size) {
        return Err(format!("{} is not between {}Mi and {}Mi", quoted(text), range.start() >> 20, range.end() >> 20));
    }
    Ok(size)
}

/// The lines that are not blank, without comments and the dashes of a YAML list.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.split_once(" #").map_or(line, |(before, _)| before).trim());
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| line.trim_start_matches("- "))
}

/// Items separated by commas, spaces or lines, or written as a YAML or JSON list.
pub fn list(text: &str) -> Vec<&str> {
    // `[::1]` is an address, not a list.
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let is_address =
        |inner: &str| inner.split(']').next().is_some_and(|first| first.parse::<std::net::Ipv6Addr>().is_ok());
    let items = lines(inner.filter(|inner| !is_address(inner)).unwrap_or(text))
        .flat_map(|line| line.split(|c: char| c == ',' || c.is_whitespace()));
    items.map(|item| item.trim_matches(['"', '\''])).filter(|item| !item.is_empty()).collect()
}

pub(super) fn namespaces(text: &str, limit: usize) -> Result<Vec<String>, String> {
    let mut names = list(text);
    names.sort_unstable();
    names.dedup();
    match names.iter().find(|name| !is_dns_label(name)) {
        Some(name) if name.contains('*') => Err("there are no wildcards; leave the key out for all namespaces".into()),
        Some(name) => Err(format!("{} is not a namespace's name: lower-case letters, digits and dashes", quoted(name))),
        None if names.is_empty() => Err("it names no namespace; leave the key out for all, or set `paused`".into()),
        None if names.len() > limit => Err(format!("it names more than {limit}; leave the key out and use a selector")),
        None => Ok(names.into_iter().map(str::to_owned).collect()),
    }
}

/// A label selector whose requirements are separated by commas or lines.
pub fn selector(text: &str) -> Result<Selector, String> {
    Selector::parse(&lines(text).map(|line| line.trim_end_matches(',')).collect::<Vec<_>>().join(","))
}
