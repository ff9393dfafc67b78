//! A label selector, as Kubernetes objects spell it.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that a namespace must have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    match_labels: BTreeMap<String, String>,
    /// Further requirements, all of which must hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize, JsonSchema)]
struct Requirement {
    /// The label.
    key: String,
    /// How it relates to the values.
    operator: Relation,
    /// The values, for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
enum Relation {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    /// The selector as a query spells it.
    pub fn text(&self) -> Result<String> {
        let labels = self.match_labels.iter().map(|(name, value)| Ok(format!("{}={}", key(name)?, word(value)?)));
        let terms = labels.chain(self.match_expressions.iter().map(Requirement::text));
        Ok(terms.collect::<Result<Vec<_>>>()?.join(","))
    }
}

impl Requirement {
    fn text(&self) -> Result<String> {
        let key = key(&self.key)?;
        let values = self.values.iter().map(|value| word(value)).collect::<Result<Vec<_>>>()?.join(",");
        match (&self.operator, self.values.is_empty()) {
            (Relation::In, false) => Ok(format!("{key} in ({values})")),
            (Relation::NotIn, false) => Ok(format!("{key} notin ({values})")),
            (Relation::Exists, true) => Ok(key.into()),
            (Relation::DoesNotExist, true) => Ok(format!("!{key}")),
            _ => Err(refuse(format_args!("for {key}, In and NotIn need values, and the others take none"))),
        }
    }
}

/// An empty key would drop out of the query, which would then select every namespace.
fn key(text: &str) -> Result<&str> {
    if text.is_empty() { Err(refuse("a key is empty")) } else { word(text) }
}

/// Punctuation would become syntax in the query, and select other namespaces than were meant.
fn word(text: &str) -> Result<&str> {
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)) {
        true => Ok(text),
        false => Err(refuse(format_args!("{text:?} cannot be in a label"))),
    }
}

fn refuse(message: impl std::fmt::Display) -> Error {
    Error::invalid_field("spec.namespaceSelector", message)
}
