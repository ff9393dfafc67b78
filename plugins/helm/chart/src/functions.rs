//! The functions that Helm adds to Sprig's, or replaces.

use std::rc::Rc;

use go_template::{Context, Error, ErrorKind, Function, Functions, List, Map, Type, Value};

use crate::yaml::{self, Style};
use crate::{Cluster, json, toml};

/// The name that Helm gives to the text which `tpl` runs.
pub(crate) const TPL_NAME: &str = "gotpl";

pub(crate) fn all(cluster: Rc<dyn Cluster>) -> Functions {
    let mut functions = Functions::sprig();
    for function in [
        Function::new("include", &[Type::String, Type::Any], include),
        Function::new("tpl", &[Type::String, Type::Any], tpl),
        Function::new("required", &[Type::String, Type::Any], required),
        Function::new("fail", &[Type::String], |_, args| Err(Error::new(args[0].text()))),
        Function::new("toYaml", &[Type::Any], |_, args| to_yaml(&args[0], Style::Compact)),
        Function::new("toYamlPretty", &[Type::Any], |_, args| to_yaml(&args[0], Style::Pretty)),
        Function::new("mustToYaml", &[Type::Any], |_, args| yaml_text(&args[0], Style::Compact)),
        Function::new("fromYaml", &[Type::String], |_, args| Ok(map_or_error(from_yaml(&args[0], Shape::Map)))),
        Function::new("fromYamlArray", &[Type::String], |_, args| Ok(list_or_error(from_yaml(&args[0], Shape::List)))),
        Function::new("fromJson", &[Type::String], |_, args| Ok(map_or_error(from_json(&args[0], Shape::Map)))),
        Function::new("fromJsonArray", &[Type::String], |_, args| Ok(list_or_error(from_json(&args[0], Shape::List)))),
        Function::new("toToml", &[Type::Any], |_, args| to_toml(&args[0])),
        Function::new("mustToToml", &[Type::Any], |_, args| Ok(toml::write(&args[0])?.into())),
        Function::new("fromToml", &[Type::String], |_, args| toml::read(&args[0].text())),
    ] {
        functions.add(function);
    }
    functions.add_closure("lookup", &[Type::String; 4], move |_, args| {
        let found = cluster.lookup(&args[0].text(), &args[1].text(), &args[2].text(), &args[3].text())?;
        Ok(found.as_ref().map_or_else(|| Map::new().into(), json::with_integers))
    });
    functions
}

fn include(context: &mut Context<'_>, args: &[Value]) -> Result<Value, Error> {
    Ok(Value::string(context.include(&args[0].text(), &args[1])?))
}

fn tpl(context: &mut Context<'_>, args: &[Value]) -> Result<Value, Error> {
    let source = args[0].as_str().cloned().unwrap_or_default();
    Ok(Value::string(without_no_value(context.render_text(TPL_NAME, &source, &args[1])?)))
}

/// Go prints a missing value as `<no value>`, which Helm removes wherever it stands.
pub(crate) fn without_no_value(output: Vec<u8>) -> Vec<u8> {
    const NO_VALUE: &str = "<no value>";
    if std::str::from_utf8(&output).is_ok_and(|text| !text.contains(NO_VALUE)) {
        return output;
    }
    let mut kept = Vec::with_capacity(output.len());
    for chunk in output.utf8_chunks() {
        kept.extend(chunk.valid().replace(NO_VALUE, "").as_bytes());
        kept.extend(chunk.invalid());
    }
    kept
}

fn required(_: &mut Context<'_>, args: &[Value]) -> Result<Value, Error> {
    match &args[1] {
        Value::Nil => Err(Error::new(args[0].text())),
        Value::String(text) if text.is_empty() => Err(Error::new(args[0].text())),
        value => Ok(value.clone()),
    }
}

fn yaml_text(value: &Value, style: Style) -> Result<Value, Error> {
    let text = yaml::write(value, style)?;
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

/// A value that cannot be written gives an empty text, as in Helm. A limit of ours is never hidden that way.
pub(crate) fn to_yaml(value: &Value, style: Style) -> Result<Value, Error> {
    match yaml_text(value, style) {
        Err(error) if error.kind() != ErrorKind::Limit => Ok("".into()),
        result => result,
    }
}

/// A value that cannot be written gives the error's text, as in Helm.
fn to_toml(value: &Value) -> Result<Value, Error> {
    match toml::write(value) {
        Ok(text) => Ok(text.into()),
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        Err(error) => Ok(error.to_string().into()),
    }
}

/// What a decoded text has to be.
#[derive(Clone, Copy)]
enum Shape {
    Map,
    List,
}

impl Shape {
    /// The message is Go's, since charts may print it.
    fn check(self, value: Value) -> Result<Value, String> {
        let found = match (self, &value) {
            (Shape::Map, Value::Map(_)) | (Shape::List, Value::List(_)) => return Ok(value),
            (_, Value::Map(_)) => "object",
            (_, Value::List(_)) => "array",
            (_, Value::String(_)) => "string",
            (_, Value::Bool(_)) => "bool",
            _ => "number",
        };
        let wanted = match self {
            Shape::Map => "map[string]interface {}",
            Shape::List => "[]interface {}",
        };
        Err(format!("json: cannot unmarshal {found} into Go value of type {wanted}"))
    }
}

fn from_yaml(text: &Value, shape: Shape) -> Result<Value, String> {
    let read = std::str::from_utf8(text.bytes()).map_err(|_| "invalid leading UTF-8 octet".into()).and_then(yaml::read);
    let value = read.map_err(|error| format!("error converting YAML to JSON: yaml: {error}"))?;
    match (json::with_floats(&value), shape) {
        (Value::Nil, Shape::Map) => Ok(Map::new().into()),
        (Value::Nil, Shape::List) => Ok(Vec::new().into()),
        (value, _) => {
            shape.check(value).map_err(|error| format!("error unmarshaling JSON: while decoding JSON: {error}"))
        }
    }
}

fn from_json(text: &Value, shape: Shape) -> Result<Value, String> {
    match (go_template::json::decode(text.bytes()).map_err(|error| error.to_string())?, shape) {
        (Value::Nil, Shape::Map) => Ok(Map::nil().into()),
        (Value::Nil, Shape::List) => Ok(List::nil("[]interface {}").into()),
        (value, _) => shape.check(value),
    }
}

/// Helm's decoders do not fail. They give the error as the result.
pub(crate) fn map_or_error(result: Result<Value, String>) -> Value {
    result.unwrap_or_else(|error| Map::from_iter([("Error", Value::from(error))]).into())
}

fn list_or_error(result: Result<Value, String>) -> Value {
    result.unwrap_or_else(|error| vec![Value::from(error)].into())
}
