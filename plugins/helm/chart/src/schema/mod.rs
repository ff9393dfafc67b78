//! Checks values against `values.schema.json`, in drafts 4 to 2020-12 of JSON Schema.
//!
//! The schema is interpreted as it stands. The libraries compile it and its metaschema first, which would cost more
//! than the render in a program that checks one document and ends.

mod document;
mod formats;
mod scalars;
mod validator;

use go_template::{Map, Value};
use serde_json::Value as Json;

use crate::dependencies::Instance;
use crate::error::field_path;
use crate::{Error, FieldError, values};

#[cfg(feature = "load")]
pub(crate) use document::unsupported;

/// Checks the coalesced values against the schema of each enabled chart.
pub(crate) fn validate(root: &Instance<'_>, values: &Map) -> Result<(), Error> {
    let mut errors = Vec::new();
    validate_chart(root, values, "", &mut errors)?;
    if errors.is_empty() { Ok(()) } else { Err(Error::Values(errors)) }
}

fn validate_chart(chart: &Instance<'_>, values: &Map, path: &str, errors: &mut Vec<FieldError>) -> Result<(), Error> {
    if let Some(schema) = chart.chart.schema() {
        let found = validator::validate(&schema, &to_json(&values.clone().into()), path);
        errors.extend(found.map_err(|error| Error::Chart(format!("{}/values.schema.json: {error}", chart.name)))?);
    }
    for subchart in &chart.subcharts {
        if let Some(values) = values::table_at(values, subchart.name) {
            validate_chart(subchart, &values, &field_path(path, subchart.name), errors)?;
        }
    }
    Ok(())
}

/// No template has run yet, so the values hold only what JSON can.
fn to_json(value: &Value) -> Json {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.text().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(map) => map.borrow().iter().map(|(key, value)| (key.text(), to_json(value))).collect(),
        _ => Json::Null,
    }
}
