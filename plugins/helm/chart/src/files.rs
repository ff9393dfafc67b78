//! `.Files`.

use base64::prelude::{BASE64_STANDARD, Engine};
use go_template::{Context, Element, Error, Function, List, Map, MapType, Str, Type, Value};

use crate::chart::base_name;
use crate::glob::{self, Syntax};
use crate::{Chart, functions, yaml};

static FILES: MapType = MapType {
    name: "engine.files",
    element: Element::Bytes,
    methods: &[
        Function::new("Get", &[Type::String], |_, args| Ok(Value::String(content(args).unwrap_or_default()))),
        Function::new("GetBytes", &[Type::String], |_, args| Ok(Value::Bytes(content(args).unwrap_or_default()))),
        Function::new("Lines", &[Type::String], lines),
        Function::new("Glob", &[Type::String], glob),
        Function::new("AsConfig", &[], |_, args| as_yaml(&args[0], |data| Value::String(data.clone()))),
        Function::new("AsSecrets", &[], |_, args| as_yaml(&args[0], |data| BASE64_STANDARD.encode(&data[..]).into())),
    ],
};

pub(crate) fn of(chart: &Chart) -> Value {
    let files: Map = chart.files().map(|(name, data)| (name, Value::Bytes(data.into()))).collect();
    files.with_type(&FILES).into()
}

fn content(args: &[Value]) -> Option<Str> {
    match args[0].map().get(args[1].bytes()) {
        Some(Value::Bytes(data)) => Some(data),
        _ => None,
    }
}

fn lines(_: &mut Context<'_>, args: &[Value]) -> Result<Value, Error> {
    let Some(data) = content(args) else { return Ok(List::strings([""; 0]).into()) };
    if data.is_empty() {
        return Err(format!("{} is empty, and Helm cannot split an empty file into lines", args[1].text()).into());
    }
    Ok(List::strings(data.strip_suffix(b"\n").unwrap_or(&data).split(|byte| *byte == b'\n')).into())
}

/// A malformed pattern matches every file, as in Helm.
fn glob(_: &mut Context<'_>, args: &[Value]) -> Result<Value, Error> {
    let pattern = glob::compile(&args[1].text(), Syntax::Files);
    let mut files = args[0].map().entries();
    files.retain(|(name, _)| pattern.as_ref().is_none_or(|pattern| pattern.is_match(name)));
    Ok(Map::from_iter(files).with_type(&FILES).into())
}

fn as_yaml(files: &Value, encode: fn(&Str) -> Value) -> Result<Value, Error> {
    let by_base_name = Map::new();
    for (name, value) in files.map().entries() {
        if let Value::Bytes(data) = value {
            by_base_name.insert(base_name(&name.text()), encode(&data));
        }
    }
    functions::to_yaml(&by_base_name.into(), yaml::Style::Compact)
}
