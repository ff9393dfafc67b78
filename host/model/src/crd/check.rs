//! The keywords of a schema that restrict a value.

use std::{
    collections::HashSet,
    net::{Ipv4Addr, Ipv6Addr},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::Value;

use super::{Violation, items, normal::same, schema::Node, text};
use crate::input::{FieldPath, did_you_mean};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Check {
    Required(Box<[Box<str>]>),
    Enum(Box<[Value]>),
    Bound {
        measure: Measure,
        upper: bool,
        exclusive: bool,
        limit: f64,
    },
    MultipleOf(f64),
    /// The pattern is compiled on use, because a running host keeps the schema in memory but never validates with it.
    Pattern(Box<str>),
    Format(Box<str>),
    /// Items must differ in these fields. With no fields, they must differ as a whole.
    Unique(Box<[Box<str>]>),
    AllOf(Box<[Node]>),
    AnyOf(Box<[Node]>),
    OneOf(Box<[Node]>),
    Not(Box<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measure {
    Value,
    Characters,
    Items,
    Fields,
}

impl Check {
    pub fn all_in(schema: &Value) -> Box<[Self]> {
        let keywords = schema.as_object().into_iter().flatten();
        keywords.filter_map(|(keyword, argument)| Self::of(keyword, argument, schema)).collect()
    }

    fn of(keyword: &str, argument: &Value, schema: &Value) -> Option<Self> {
        let names = |list| items(list).iter().map(|name| text(name).into()).collect();
        let nodes = || items(argument).iter().map(Node::of).collect();
        let bound = |measure, exclusive| {
            Some(Self::Bound { measure, upper: keyword.starts_with("max"), exclusive, limit: argument.as_f64()? })
        };
        match keyword {
            "required" => Some(Self::Required(names(argument))),
            "enum" => Some(Self::Enum(items(argument).into())),
            "minimum" => bound(Measure::Value, schema["exclusiveMinimum"] == true),
            "maximum" => bound(Measure::Value, schema["exclusiveMaximum"] == true),
            "minLength" | "maxLength" => bound(Measure::Characters, false),
            "minItems" | "maxItems" => bound(Measure::Items, false),
            "minProperties" | "maxProperties" => bound(Measure::Fields, false),
            "multipleOf" => argument.as_f64().map(Self::MultipleOf),
            "pattern" => Some(Self::Pattern(text(argument).into())),
            "format" => Some(Self::Format(text(argument).into())),
            "x-kubernetes-list-type" if argument != "atomic" => {
                Some(Self::Unique(names(&schema["x-kubernetes-list-map-keys"])))
            }
            "allOf" => Some(Self::AllOf(nodes())),
            "anyOf" => Some(Self::AnyOf(nodes())),
            "oneOf" => Some(Self::OneOf(nodes())),
            "not" => Some(Self::Not(Box::new(Node::of(argument)))),
            _ => None,
        }
    }

    pub fn violations(&self, value: &Value, path: &FieldPath) -> Vec<Violation> {
        let at = |field, message: &str| Violation { field, message: message.to_owned() };
        match self {
            Self::Required(names) => {
                let missing = names.iter().filter(|name| value.is_object() && value.get(&***name).is_none());
                missing.map(|name| at(path.key(name), "is required")).collect()
            }
            Self::Unique(keys) => {
                let identity = |item: &Value| match &**keys {
                    [] => item.to_string(),
                    keys => keys.iter().map(|key| item[&**key].clone()).collect::<Value>().to_string(),
                };
                let mut seen = HashSet::new();
                let repeats = items(value).iter().enumerate().filter(|(_, item)| !seen.insert(identity(item)));
                repeats.map(|(index, _)| at(path.index(index), "repeats an earlier item")).collect()
            }
            Self::AllOf(nodes) => nodes.iter().flat_map(|node| node.violations(value, path)).collect(),
            _ => self.violation_message(value, path).map(|message| at(path.clone(), &message)).into_iter().collect(),
        }
    }

    fn violation_message(&self, value: &Value, path: &FieldPath) -> Option<String> {
        let fits = |node: &&Node| node.violations(value, path).is_empty();
        match self {
            Self::Enum(allowed) if !allowed.iter().any(|allowed| same(allowed, value)) => {
                let advice = did_you_mean(text(value), allowed.iter().filter_map(Value::as_str));
                let list: Vec<String> = allowed.iter().map(Value::to_string).collect();
                Some(format!("must be one of {}{advice}", list.join(", ")))
            }
            &Self::Bound { measure, upper, exclusive, limit } => {
                let (size, verb, unit) = match measure {
                    Measure::Value => (value.as_f64()?, "be", ""),
                    Measure::Characters => (value.as_str()?.chars().count() as f64, "have", " characters"),
                    Measure::Items => (value.as_array()?.len() as f64, "have", " items"),
                    Measure::Fields => (value.as_object()?.len() as f64, "have", " fields"),
                };
                let (holds, relation) = match (upper, exclusive) {
                    (true, true) => (size < limit, "less than"),
                    (true, false) => (size <= limit, "at most"),
                    (false, true) => (size > limit, "more than"),
                    (false, false) => (size >= limit, "at least"),
                };
                (!holds).then(|| format!("must {verb} {relation} {limit}{unit}, not {size}"))
            }
            Self::MultipleOf(factor) => {
                let times = value.as_f64()? / factor;
                ((times - times.round()).abs() > 1e-9).then(|| format!("must be a multiple of {factor}"))
            }
            Self::Pattern(pattern) => {
                let text = value.as_str()?;
                // A pattern that only Go can compile is left to the API server.
                (!Regex::new(pattern).ok()?.is_match(text)).then(|| format!("must match {pattern}"))
            }
            Self::Format(format) if !has_format(value.as_str()?, format) => Some(format!("must be a valid {format}")),
            Self::AnyOf(nodes) if !nodes.iter().any(|node| fits(&node)) => {
                Some("must fit at least one of the forms in the schema's anyOf".into())
            }
            Self::OneOf(nodes) if nodes.iter().filter(fits).count() != 1 => {
                Some("must fit exactly one of the forms in the schema's oneOf".into())
            }
            Self::Not(node) if fits(&&**node) => Some("has a form that the schema rules out".into()),
            _ => None,
        }
    }
}

fn has_format(text: &str, format: &str) -> bool {
    match format {
        "byte" => BASE64_STANDARD.decode(text).is_ok(),
        "date" => text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
        "date-time" => text.contains(['T', 't']) && text.parse::<jiff::Timestamp>().is_ok(),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "uuid" => hex::decode(text.replace('-', "")).is_ok_and(|bytes| bytes.len() == 16),
        _ => true,
    }
}
