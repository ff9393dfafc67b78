//! Label and field selectors, in the API server's syntax and with its meaning.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde_json::Value;

use crate::input::is_dns_subdomain;
use crate::object::Object;

/// A selector travels in a request's URL.
const MAX_BYTES: usize = 16 * 1024;

/// Requirements that must all hold. The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(BTreeSet<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Requirement {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Test {
    Exists,
    Absent,
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Above(i64),
    Below(i64),
}

/// A requirement in the form that `matchExpressions` has.
pub struct Expression<'a> {
    pub key: &'a str,
    pub operator: Operator,
    pub values: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Operator {
    Exists,
    DoesNotExist,
    In,
    NotIn,
}

impl Operator {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exists => "Exists",
            Self::DoesNotExist => "DoesNotExist",
            Self::In => "In",
            Self::NotIn => "NotIn",
        }
    }
}

type ValueCheck = fn(&str) -> Result<(), String>;

impl Selector {
    /// Parses a selector on labels, such as `app=web,tier in (a,b),!legacy`.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_with(text, check_label_value)
    }

    /// Parses a selector on annotations, whose values may be any text without a comma.
    pub fn parse_annotations(text: &str) -> Result<Self, String> {
        Self::parse_with(text, |_| Ok(()))
    }

    fn parse_with(text: &str, check: ValueCheck) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the selector is {} bytes, and the limit is {MAX_BYTES}", text.len()));
        }
        let mut requirements = BTreeSet::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (requirement, after) = requirement(rest, check)?;
            rest = match after.trim_start().strip_prefix(',').map(str::trim_start) {
                Some("") => return Err("the selector ends with a comma".into()),
                Some(next) => next,
                None if after.trim().is_empty() => "",
                None => {
                    let (key, found) = (&requirement.key, after.trim());
                    return Err(format!("expected =, !=, in, notin or a comma after {key:?}, but found {found:?}"));
                }
            };
            requirements.insert(requirement);
        }
        Ok(Self(requirements))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The selector that matches what both do.
    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0).cloned().collect())
    }

    /// Whether it uses `<` or `>`, which `matchExpressions` lacks.
    pub fn compares_numbers(&self) -> bool {
        self.0.iter().any(|requirement| matches!(requirement.test, Test::Above(_) | Test::Below(_)))
    }

    /// A comparison of numbers becomes `Exists`, which matches more.
    pub fn expressions(&self) -> impl Iterator<Item = Expression<'_>> {
        self.0.iter().map(|Requirement { key, test }| {
            let (operator, values) = match test {
                Test::Exists | Test::Above(_) | Test::Below(_) => (Operator::Exists, Vec::new()),
                Test::Absent => (Operator::DoesNotExist, Vec::new()),
                Test::In(values) => (Operator::In, values.iter().cloned().collect()),
                Test::NotIn(values) => (Operator::NotIn, values.iter().cloned().collect()),
            };
            Expression { key, operator, values }
        })
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let value = labels.get(key);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

/// Terms on the fields of an object that must all hold, such as `status.phase=Running,spec.nodeName!=`.
pub struct FieldSelector(Vec<FieldTerm>);

/// Fields that are often absent, and that the server then takes for the empty string.
const EMPTY_WHEN_ABSENT: [&str; 5] =
    ["/metadata/namespace", "/spec/nodeName", "/status/nominatedNodeName", "/status/phase", "/status/podIP"];

struct FieldTerm {
    pointer: String,
    must_equal: bool,
    value: String,
}

impl FieldSelector {
    pub fn parse(text: &str) -> Result<Self, String> {
        let term = |term: &str| {
            let split = ["!=", "==", "="].into_iter().find_map(|operator| Some((operator, term.split_once(operator)?)));
            let (operator, (field, value)) = split.ok_or_else(|| format!("{term:?} is not a field selector"))?;
            let pointer = format!("/{}", field.trim().replace('.', "/"));
            Ok(FieldTerm { pointer, must_equal: operator != "!=", value: value.into() })
        };
        text.split(',').filter(|term| !term.is_empty()).map(term).collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|term| {
            let actual = match object.value().pointer(&term.pointer) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) => text.clone(),
                Some(other) => other.to_string(),
            };
            (actual == term.value) == term.must_equal
        })
    }

    /// As the server would judge a parsed object, or `None` if only it can tell. Some kinds have fields that are not
    /// where their names say, or that are `false` or `0` when absent.
    pub fn surely_matches(&self, object: &Value) -> Option<bool> {
        let holds = |term: &FieldTerm| {
            let actual = match object.pointer(&term.pointer) {
                Some(Value::String(text)) if !text.is_empty() => text.clone(),
                Some(scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string(),
                None if EMPTY_WHEN_ABSENT.contains(&term.pointer.as_str()) => String::new(),
                _ => return None,
            };
            Some((actual == term.value) == term.must_equal)
        };
        // An escape may have split a term in the wrong place.
        if self.0.iter().any(|term| term.value.contains('\\')) {
            return None;
        }
        if self.0.iter().any(|term| holds(term) == Some(false)) {
            return Some(false);
        }
        self.0.iter().all(|term| holds(term).is_some()).then_some(true)
    }
}

/// Reads one requirement from the start of `text`, and returns what follows it.
fn requirement(text: &str, check: ValueCheck) -> Result<(Requirement, &str), String> {
    let (absent, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
    let (key, rest) = word(text);
    check_key(key)?;
    let (test, rest) = if absent { (Test::Absent, rest) } else { test(rest.trim_start(), check)? };
    Ok((Requirement { key: key.to_owned(), test }, rest))
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| c.is_whitespace() || "=!<>,()".contains(c)).unwrap_or(text.len()))
}

fn test(text: &str, check: ValueCheck) -> Result<(Test, &str), String> {
    let values = |list: &str| -> Result<BTreeSet<String>, String> {
        list.split(',').map(str::trim).map(|value| check(value).map(|()| value.to_owned())).collect()
    };
    if let Some(operator) = ["!=", "==", "=", ">", "<"].into_iter().find(|operator| text.starts_with(operator)) {
        let text = &text[operator.len()..];
        let (value, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
        let bound = || {
            let value = value.trim();
            check(value)?;
            value.parse().map_err(|_| format!("{operator} needs a whole number, not {value:?}"))
        };
        let test = match operator {
            ">" => Test::Above(bound()?),
            "<" => Test::Below(bound()?),
            "!=" => Test::NotIn(values(value)?),
            _ => Test::In(values(value)?),
        };
        return Ok((test, rest));
    }
    let (operator @ ("in" | "notin"), rest) = word(text) else { return Ok((Test::Exists, text)) };
    let (list, rest) = (rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')')))
        .ok_or_else(|| format!("{operator} needs values in brackets, as in \"tier {operator} (a,b)\""))?;
    Ok((if operator == "in" { Test::In(values(list)?) } else { Test::NotIn(values(list)?) }, rest))
}

fn is_label_name(name: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    name.len() <= 63
        && name.starts_with(edge)
        && name.ends_with(edge)
        && name.chars().all(|c| edge(c) || "-_.".contains(c))
}

fn check_key(key: &str) -> Result<(), String> {
    let legal = match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_name(name),
        None => is_label_name(key),
    };
    if legal { Ok(()) } else { Err(format!("{key:?} is not a label key; a selector reads \"app=web,tier in (a,b)\"")) }
}

fn check_label_value(value: &str) -> Result<(), String> {
    if value.is_empty() || is_label_name(value) {
        return Ok(());
    }
    Err(format!("{value:?} is not a label value: at most 63 letters and digits, with -, _ and . between them"))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &BTreeSet<String>| values.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        for (index, Requirement { key, test }) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match test {
                Test::Exists => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::In(values) if values.len() == 1 => write!(f, "{key}={}", list(values)),
                Test::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", list(values)),
                Test::In(values) => write!(f, "{key} in ({})", list(values)),
                Test::NotIn(values) => write!(f, "{key} notin ({})", list(values)),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
        pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
    }

    #[test]
    fn every_operator_means_what_it_does_to_the_api_server_and_survives_printing() {
        let labels = labels(&[("app", "web"), ("example.com/n", "5"), ("blank", "")]);
        let cases = [
            ("", true),
            (" app == web ", true),
            ("app=db", false),
            ("app!=db,missing!=x", true),
            ("app in (db, web),blank=", true),
            ("app notin(db,web)", false),
            ("missing notin (a,b)", true),
            ("missing in (a,)", false),
            ("blank in ()", true),
            ("app,! missing", true),
            ("!app", false),
            ("example.com/n>4,example.com/n<6", true),
            ("app>4", false),
        ];
        for (text, expected) in cases {
            let selector = Selector::parse(text).unwrap();
            assert_eq!(selector.matches(&labels), expected, "{text}");
            assert_eq!(Selector::parse(&selector.to_string()).unwrap(), selector, "{text}");
        }
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for text in ["app: web", "a=b,", ",a", "a b", "a in b", "a in (b", "!a=b", "a=b c", "a>x", "a/b/c", "a=b&c=d"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn annotation_values_are_free_text() {
        let selector = Selector::parse_annotations("docs=https://example.com/a b (c),seen").unwrap();
        assert!(selector.matches(&labels(&[("docs", "https://example.com/a b (c)"), ("seen", "")])));
    }

    #[test]
    fn and_needs_both() {
        let both = Selector::parse("b=2").unwrap().and(&Selector::parse("a=1,b=2").unwrap());
        assert_eq!(both.to_string(), "a=1,b=2");
    }
}
