//! How the values of a release combine with the defaults of a chart and of its subcharts. Helm calls it coalescing.

use go_template::{Element, Function, Map, MapType, Type, Value};
use serde_json::Value as Json;

use crate::dependencies::Instance;
use crate::error::field_path;
use crate::{Error, FieldError, json, yaml};

/// Reads a values file as `helm --values` does. Each later document in it overrides the earlier ones.
pub fn parse_values(file: &[u8]) -> Result<Json, Error> {
    let mut values = Json::Object(Default::default());
    let text = yaml::decode(file).map_err(Error::Chart)?;
    let mut documents = vec![String::new()];
    for (index, line) in text.lines().enumerate() {
        let is_separator =
            line.strip_prefix("---").is_some_and(|rest| rest.trim().is_empty() || rest.trim().starts_with('#'));
        if is_separator {
            // The blank lines keep the line numbers of errors true.
            documents.push("\n".repeat(index + 1));
        } else if let Some(document) = documents.last_mut() {
            document.extend([line, "\n"]);
        }
        if documents.len() > MAX_DOCUMENTS {
            return Err(Error::Chart(format!("a values file may hold at most {MAX_DOCUMENTS} documents")));
        }
    }
    for document in documents {
        match yaml::read(&document).map_err(Error::Chart)? {
            Json::Null => {}
            document @ Json::Object(_) => overlay(&mut values, document),
            other => {
                return Err(Error::Chart(format!(
                    "values must be a map, but this is of type {}",
                    json::type_name(&other)
                )));
            }
        }
    }
    Ok(values)
}

const MAX_DOCUMENTS: usize = 100;

fn overlay(base: &mut Json, top: Json) {
    match (base, top) {
        (Json::Object(base), Json::Object(top)) => {
            for (key, value) in top {
                overlay(base.entry(key).or_insert(Json::Null), value);
            }
        }
        (base, top) => *base = top,
    }
}

/// What a null means while values are combined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nulls {
    /// It removes the default of its key.
    Remove,
    /// It stays, so that it can remove a default in a later step.
    Keep,
}

/// A copy of `values` with the defaults of the chart and of its subcharts filled in.
pub(crate) fn coalesce(chart: &Instance<'_>, values: &Map, nulls: Nulls) -> Result<Map, Error> {
    let values = copy(values);
    fill_chart(chart, &values, "", nulls)?;
    Ok(values)
}

fn fill_chart(chart: &Instance<'_>, values: &Map, path: &str, nulls: Nulls) -> Result<(), Error> {
    for (key, default) in copy(&chart.defaults).entries() {
        match (values.get(&key), default) {
            (Some(Value::Nil), _) if nulls == Nulls::Remove => drop(values.remove(&key)),
            (Some(Value::Map(given)), Value::Map(default)) => {
                // A null for a subchart has to survive until it meets that subchart's own defaults.
                let is_subchart = chart.subcharts.iter().any(|subchart| subchart.name.as_bytes() == &key[..]);
                let nulls = if is_subchart { Nulls::Keep } else { nulls };
                if nulls == Nulls::Remove {
                    remove_nulls(&default);
                }
                fill_table(&given, &default, nulls);
            }
            (Some(_), _) => {}
            (None, Value::Nil) if nulls == Nulls::Remove => {}
            (None, default) => {
                if let (Value::Map(table), Nulls::Remove) = (&default, nulls) {
                    remove_nulls(table);
                }
                values.insert(key, default);
            }
        }
    }
    for subchart in &chart.subcharts {
        let path = field_path(path, subchart.name);
        let Some(own) = table_or_new(values, subchart.name) else {
            let message = "must be an object, since it holds the values of a subchart".to_owned();
            return Err(Error::Values(vec![FieldError { path, message }]));
        };
        values.insert(subchart.name, own.clone());
        inherit_globals(&own, values);
        fill_chart(subchart, &own, &path, nulls)?;
    }
    Ok(())
}

/// Gives `table` what only `defaults` has, at every depth.
pub(crate) fn fill_table(table: &Map, defaults: &Map, nulls: Nulls) {
    for (key, default) in defaults.entries() {
        match (table.get(&key), default) {
            (None, default) => table.insert(key, default),
            (Some(Value::Nil), default) if nulls == Nulls::Remove && !default.is_nil() => drop(table.remove(&key)),
            (Some(Value::Map(given)), Value::Map(default)) => fill_table(&given, &default, nulls),
            (Some(_), _) => {}
        }
    }
}

/// The parent's globals win over the subchart's, except where only one of the two is a table.
fn inherit_globals(subchart: &Map, parent: &Map) {
    let (Some(globals), Some(inherited)) = (table_or_new(subchart, "global"), table_or_new(parent, "global")) else {
        return;
    };
    for (key, value) in inherited.entries() {
        match (value, globals.get(&key)) {
            (Value::Map(table), own @ (None | Some(Value::Map(_)))) => {
                // Helm copies one level only, so parent and subchart share the tables below it.
                let table = Map::from_iter(table.entries());
                if let Some(Value::Map(own)) = own {
                    fill_table(&table, &own, Nulls::Keep);
                }
                globals.insert(key, table);
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            (value, _) => globals.insert(key, value),
        }
    }
    subchart.insert("global", globals);
}

/// It is `None` when the key holds something other than a table.
fn table_or_new(values: &Map, key: &str) -> Option<Map> {
    values.get(key).map_or(Some(Map::new()), |value| value.as_map().cloned())
}

fn remove_nulls(table: &Map) {
    for (key, value) in table.entries() {
        match value {
            Value::Nil => drop(table.remove(&key)),
            Value::Map(inner) => remove_nulls(&inner),
            _ => {}
        }
    }
}

/// A copy that shares no table with the original. Values come from JSON, so they have no cycle.
pub(crate) fn copy(table: &Map) -> Map {
    fn copy_value(value: &Value) -> Value {
        match value {
            Value::Map(table) => copy(table).into(),
            Value::List(items) => items.iter().map(copy_value).collect::<Vec<_>>().into(),
            scalar => scalar.clone(),
        }
    }
    table.borrow().iter().map(|(key, value)| (key.clone(), copy_value(value))).collect()
}

/// The value at a path such as `redis.auth.enabled`.
pub(crate) fn at_path(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(Value::Map(values.clone()), |value, key| value.as_map()?.get(key))
}

pub(crate) fn table_at(values: &Map, path: &str) -> Option<Map> {
    at_path(values, path)?.as_map().cloned()
}

/// The Go type of `.Values` and of `$`.
pub(crate) static VALUES: MapType = MapType {
    name: "common.Values",
    element: Element::Any,
    methods: &[
        Function::new("AsMap", &[], |_, args| Ok(args[0].map().with_type(MapType::ANY).into())),
        Function::new("YAML", &[], |_, args| Ok(yaml::write(&args[0], yaml::Style::Compact)?.into())),
        Function::new("Table", &[Type::String], |_, args| match table_at(&args[0].map(), &args[1].text()) {
            Some(table) => Ok(table.with_type(&VALUES).into()),
            None => Err(format!("{:?} is not a table", args[1].text()).into()),
        }),
        Function::new("PathValue", &[Type::String], |_, args| match at_path(&args[0].map(), &args[1].text()) {
            None | Some(Value::Map(_)) => Err(format!("{:?} is not a value", args[1].text()).into()),
            Some(value) => Ok(value),
        }),
    ],
};
