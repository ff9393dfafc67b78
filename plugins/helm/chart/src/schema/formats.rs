//! The `format` keyword, which Helm enforces up to draft 7.

use std::net::{Ipv4Addr, Ipv6Addr};

use go_template::regex::Regex;

use crate::yaml::days_in_month;

/// Helm enforces these too. A format that it does not know allows any text.
#[cfg(feature = "load")]
pub(super) const UNSUPPORTED: &[&str] = &["period", "relative-json-pointer", "uri-template"];

pub(super) fn allows(format: &str, text: &str) -> bool {
    match format {
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "hostname" => is_hostname(text),
        "email" => is_email(text),
        "date" => is_date(text),
        "time" => is_time(text),
        "date-time" => text.split_once(['T', 't']).is_some_and(|(date, time)| is_date(date) && is_time(time)),
        "duration" => {
            matches(r"P(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+S)?)?)", text) && !text.ends_with(['P', 'T'])
        }
        "uuid" => matches(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text),
        "uri" | "iri" => has_scheme(text) && is_reference(text),
        "uri-reference" | "iri-reference" => !text.contains('\\') && is_reference(text),
        "json-pointer" => matches(r"(/([^~/]|~[01])*)*", text),
        "semver" => {
            let (number, word) = (r"(0|[1-9]\d*)", r"(0|[1-9]\d*|\d*[a-zA-Z-][0-9a-zA-Z-]*)");
            matches(
                &format!(r"{number}(\.{number}){{2}}(-{word}(\.{word})*)?(\+[0-9a-zA-Z-]+(\.[0-9a-zA-Z-]+)*)?"),
                text,
            )
        }
        "regex" => Regex::new(text).is_ok(),
        _ => true,
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(text.as_bytes()))
}

fn is_hostname(text: &str) -> bool {
    let text = text.strip_suffix('.').unwrap_or(text);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

fn is_email(text: &str) -> bool {
    let Some((local, domain)) = text.rsplit_once('@') else { return false };
    let is_domain = match domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.strip_prefix("IPv6:").map_or(allows("ipv4", address), |ip| allows("ipv6", ip)),
        None => is_hostname(domain),
    };
    let word = r"[a-zA-Z0-9!#$%&'*+/=?^_`{|}~-]+";
    text.len() <= 254 && local.len() <= 64 && is_domain && matches(&format!(r#""[^"\\]*"|{word}(\.{word})*"#), local)
}

fn is_date(text: &str) -> bool {
    let parts: Vec<u32> = text.split('-').filter_map(|part| part.parse().ok()).collect();
    matches(r"\d{4}-\d\d-\d\d", text)
        && matches!(parts[..], [year, month, day] if (1..=days_in_month(year, month)).contains(&day))
}

fn is_time(text: &str) -> bool {
    let minute = r"([01]\d|2[0-3]):[0-5]\d";
    matches(&format!(r"{minute}:([0-5]\d|60)(\.\d+)?([zZ]|[+-]{minute})"), text)
}

fn has_scheme(text: &str) -> bool {
    matches(r"(?s)[a-zA-Z][a-zA-Z0-9+.-]*:.*", text)
}

/// Go's URL parser allows nearly anything but control characters, broken escapes and a malformed host.
fn is_reference(text: &str) -> bool {
    let before_query = text.split(['?', '#']).next().unwrap_or_default();
    let authority = before_query.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let starts_with_scheme = before_query.split('/').next().is_some_and(|first| first.contains(':'));
    !text.contains(|char: char| char.is_ascii_control())
        && starts_with_scheme == has_scheme(text)
        && matches(r"([^%]|%[0-9a-fA-F]{2})*", before_query)
        && matches(r"(\[[^\]]*\]|[^ :{}|\\^`]*)(:\d*)?", host)
}
