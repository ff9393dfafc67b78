//! Writes types as Python dataclasses.

use std::collections::HashSet;

use pintle_model::id::Kind;
use serde_json::Value;

use crate::new::{
    types::{Body, Definition, Field, FieldType, Types},
    words::{camel_case, comment_lines, snake_case, unique},
};

/// Keywords, and the names that a field would hide from the fields after it.
const TAKEN: &str = "and as assert async await break class continue def del elif else except finally for from global \
    if import in is lambda nonlocal not or pass raise return try while with yield bool dict field float int list self str";

/// A module in which `root_name` is the whole object.
pub fn module(types: &Types, root_name: &str, kind: &Kind) -> String {
    let mut blocks: Vec<_> = types.definitions.iter().map(definition).collect();
    blocks.push(class(root_name, &types.description, "    metadata: dict[str, Any]\n", &types.root));
    let code = blocks.join("\n\n");
    let field = if code.contains(" = field(") { ", field" } else { "" };
    let literal = if code.contains(" = Literal[") { ", Literal" } else { "" };
    format!(
        "\"\"\"The types of {kind}, made from crd.json. Change the two together.\"\"\"\n\n\
         from dataclasses import dataclass{field}\nfrom typing import Any{literal}\n\n\n{code}"
    )
}

fn definition(Definition { name, description, body }: &Definition) -> String {
    match body {
        Body::Struct { fields, open: false } => class(name, description, "", fields),
        Body::Struct { fields, open: true } => {
            class(name, &format!("{description} Its other fields are only in the parent's JSON."), "", fields)
        }
        Body::Enum(values) => {
            format!("{name} = Literal[{}]\n", values.iter().map(|value| quoted(value)).collect::<Vec<_>>().join(", "))
        }
    }
}

fn class(name: &str, description: &str, first_field: &str, fields: &[Field]) -> String {
    let mut out = format!("{}@dataclass(kw_only=True)\nclass {name}:\n{first_field}", comment(description, ""));
    let mut taken = HashSet::new();
    if !first_field.is_empty() {
        taken.insert("metadata".to_owned());
    }
    for Field { key, description, field_type, required } in fields {
        let name = unique(&field_name(key), |name| taken.contains(name));
        let optional = if *required || *field_type == FieldType::Any { "" } else { " | None" };
        let value = match (camel_case(&name) == *key, required) {
            (true, true) => String::new(),
            (true, false) => " = None".into(),
            (false, true) => format!(" = field(metadata={{\"key\": {}}})", quoted(key)),
            (false, false) => format!(" = field(default=None, metadata={{\"key\": {}}})", quoted(key)),
        };
        out += &format!("{}    {name}: {}{optional}{value}\n", comment(description, "    "), type_name(field_type));
        taken.insert(name);
    }
    out
}

fn field_name(key: &str) -> String {
    match snake_case(key) {
        name if !name.starts_with(|c: char| c.is_ascii_alphabetic()) => snake_case(&format!("field {name}")),
        name if TAKEN.split_whitespace().any(|taken| taken == name) => name + "_",
        name => name,
    }
}

fn type_name(field_type: &FieldType) -> String {
    match field_type {
        FieldType::Text => "str".into(),
        FieldType::Int32 | FieldType::Int64 => "int".into(),
        FieldType::Number => "float".into(),
        FieldType::Boolean => "bool".into(),
        FieldType::IntOrString => "int | str".into(),
        FieldType::Any => "Any".into(),
        FieldType::Nullable(inner) => format!("{} | None", type_name(inner)),
        FieldType::List(item) => format!("list[{}]", type_name(item)),
        FieldType::Map(value) => format!("dict[str, {}]", type_name(value)),
        FieldType::Named(name) => name.clone(),
    }
}

/// A JSON string is a valid Python string.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// `#:` is how Sphinx marks a description, and keeps a line that starts with `type:` from passing for a type comment.
fn comment(description: &str, indent: &str) -> String {
    comment_lines(description, 85 - indent.len()).iter().map(|line| format!("{indent}#: {line}\n")).collect()
}
