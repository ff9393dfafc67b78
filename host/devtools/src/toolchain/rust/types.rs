//! Writes types as Rust.

use std::collections::HashSet;

use pintle_model::id::Kind;

use crate::new::{
    types::{Body, Definition, Field, FieldType, Types, variant_name},
    words::{camel_case, comment_lines, snake_case, unique},
};

pub const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final \
    fn for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try \
    type typeof unsafe unsized use virtual where while yield";
/// Keywords that `r#` cannot make a name of.
pub const PATH_KEYWORDS: [&str; 3] = ["crate", "self", "super"];

/// The field that takes what an open struct's schema does not name.
const OTHER_FIELDS: &str = "other_fields";
const RUSTFMT_CALL_WIDTH: usize = 60;

/// A module in which `root_name` is the whole object.
pub fn module(types: &Types, root_name: &str, kind: &Kind) -> String {
    let mut out = format!("//! The types of {kind}, made from `crd.json`. Change the two together.\n\n");
    out += &imports(types);

    out += &comment(&types.description, "");
    out += &format!(
        "#[derive(Clone, Debug, Deserialize)]\n#[serde(rename_all = \"camelCase\")]\npub struct {root_name} {{\n"
    );
    out += &format!("    pub metadata: ObjectMeta,\n{}}}\n\n", fields(&types.root, "metadata"));
    let constructor = if kind.namespaced { "namespaced" } else { "cluster_scoped" };
    let Kind { api_version, kind, plural, .. } = kind;
    out += &format!("impl Resource for {root_name} {{\n");
    let mut arguments = format!("{api_version:?}, {kind:?}, {plural:?}");
    if arguments.len() > RUSTFMT_CALL_WIDTH {
        arguments = format!("\n        {},\n    ", arguments.replace(", ", ",\n        "));
    }
    out += &format!("    const KIND: Kind = Kind::{constructor}({arguments});\n}}\n");

    let mut with_default = HashSet::new();
    let definitions: Vec<_> = types.definitions.iter().map(|each| definition(each, &mut with_default)).collect();
    // The outermost types come first, as a reader needs them.
    definitions.iter().rev().fold(out, |out, definition| out + "\n" + definition)
}

fn imports(types: &Types) -> String {
    let has_open = types.definitions.iter().any(|each| matches!(each.body, Body::Struct { open: true, .. }));
    let lines = [
        (
            has_open || types.uses(|field_type| matches!(field_type, FieldType::Map(_))),
            "use std::collections::BTreeMap;\n\n",
        ),
        (true, "use pintle_sdk::k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;\n"),
        (
            types.uses(|field_type| *field_type == FieldType::IntOrString),
            "use pintle_sdk::k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;\n",
        ),
        (has_open || types.uses(|field_type| *field_type == FieldType::Any), "use pintle_sdk::serde_json::Value;\n"),
        (true, "use pintle_sdk::{Kind, Resource};\n"),
        (types.definitions.is_empty(), "use serde::Deserialize;\n\n"),
        (!types.definitions.is_empty(), "use serde::{Deserialize, Serialize};\n\n"),
    ];
    lines.into_iter().filter_map(|(is_needed, line)| is_needed.then_some(line)).collect()
}

/// `with_default` gathers the types that implement `Default`.
fn definition<'a>(
    Definition { name, description, body }: &'a Definition,
    with_default: &mut HashSet<&'a str>,
) -> String {
    let mut out = comment(description, "");
    match body {
        Body::Struct { fields: own, open } => {
            let has_default = |field: &Field| match &field.field_type {
                FieldType::Named(name) if field.required => with_default.contains(name.as_str()),
                _ => true,
            };
            let default = if own.iter().all(has_default) && with_default.insert(name) { " Default," } else { "" };
            out += &format!("#[derive(Clone, Debug,{default} PartialEq, Serialize, Deserialize)]\n");
            out +=
                &format!("#[serde(rename_all = \"camelCase\")]\npub struct {name} {{\n{}", fields(own, OTHER_FIELDS));
            if *open {
                out += &format!("    #[serde(flatten)]\n    pub {OTHER_FIELDS}: BTreeMap<String, Value>,\n");
            }
        }
        Body::Enum(values) => {
            out +=
                &format!("#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]\npub enum {name} {{\n");
            for value in values {
                let variant = variant_name(value);
                if variant != *value {
                    out += &format!("    #[serde(rename = {value:?})]\n");
                }
                out += &format!("    {variant},\n");
            }
        }
    }
    out + "}\n"
}

fn fields(fields: &[Field], reserved: &str) -> String {
    let mut taken = HashSet::from([reserved.to_owned()]);
    let mut out = String::new();
    for Field { key, description, field_type, required } in fields {
        let name = unique(&field_name(key), |name| taken.contains(name));
        out += &comment(description, "    ");
        if camel_case(name.trim_start_matches("r#")) != *key {
            out += &format!("    #[serde(rename = {key:?})]\n");
        }
        if *required {
            out += &format!("    pub {name}: {},\n", type_name(field_type));
        } else {
            out += "    #[serde(skip_serializing_if = \"Option::is_none\")]\n";
            out += &format!("    pub {name}: Option<{}>,\n", type_name(field_type));
        }
        taken.insert(name);
    }
    out
}

fn field_name(key: &str) -> String {
    match snake_case(key) {
        name if !name.starts_with(|c: char| c.is_ascii_alphabetic()) => snake_case(&format!("field {name}")),
        name if PATH_KEYWORDS.contains(&name.as_str()) => name + "_",
        name if KEYWORDS.split_whitespace().any(|keyword| keyword == name) => format!("r#{name}"),
        name => name,
    }
}

fn type_name(field_type: &FieldType) -> String {
    match field_type {
        FieldType::Text => "String".into(),
        FieldType::Int32 => "i32".into(),
        FieldType::Int64 => "i64".into(),
        FieldType::Number => "f64".into(),
        FieldType::Boolean => "bool".into(),
        FieldType::IntOrString => "IntOrString".into(),
        FieldType::Any => "Value".into(),
        FieldType::Nullable(inner) => format!("Option<{}>", type_name(inner)),
        FieldType::List(item) => format!("Vec<{}>", type_name(item)),
        FieldType::Map(value) => format!("BTreeMap<String, {}>", type_name(value)),
        FieldType::Named(name) => name.clone(),
    }
}

fn comment(description: &str, indent: &str) -> String {
    comment_lines(description, 96 - indent.len()).iter().map(|line| format!("{indent}/// {line}\n")).collect()
}
