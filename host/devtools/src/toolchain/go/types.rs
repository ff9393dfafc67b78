//! Writes types as Go structs, laid out as gofmt would.

use std::collections::HashSet;

use pintle_model::id::Kind;
use serde_json::Value;

use super::SDK;
use crate::new::{
    types::{Body, Definition, Field, FieldType, Types, variant_name},
    words::{comment_lines, snake_case, unique},
};

/// The words that Go writes in capitals.
const INITIALISMS: &str = "api ca cidr cpu dns http https id ip json sql ssh tcp tls ttl udp uid uri url uuid";

/// A package in which `root_name` is the whole object.
pub fn package(types: &Types, root_name: &str, kind: &Kind) -> String {
    let metadata = "\tmetav1.TypeMeta   `json:\",inline\"`\n\tmetav1.ObjectMeta `json:\"metadata,omitzero\"`\n";
    let mut blocks = vec![structure(root_name, &types.description, Some(metadata), &types.root)];
    let mut names: HashSet<_> = types.definitions.iter().map(|definition| definition.name.clone()).collect();
    names.insert(root_name.into());
    blocks.extend(types.definitions.iter().map(|it| definition(it, &mut names)));
    let imports = match types.uses(|it| matches!(it, FieldType::Any | FieldType::IntOrString)) {
        true => format!("(\n\t\"encoding/json\"\n\n\t\"{SDK}/metav1\"\n)"),
        false => format!("\"{SDK}/metav1\""),
    };
    format!(
        "// Package api has the types of {kind}, made from crd.json. Change the two together.\npackage api\n\n\
         import {imports}\n\n{}",
        blocks.join("\n")
    )
}

fn definition(Definition { name, description, body }: &Definition, names: &mut HashSet<String>) -> String {
    match body {
        Body::Struct { fields, open: false } => structure(name, description, None, fields),
        Body::Struct { fields, open: true } => structure(
            name,
            &format!("{description} It may have other fields, which this type leaves out."),
            None,
            fields,
        ),
        Body::Enum(values) => {
            let mut out = format!("{}type {name} string\n\n", comment(description, ""));
            for value in values {
                let constant = unique(&format!("{name}{}", variant_name(value)), |it| names.contains(it));
                let literal = Value::from(value.as_str()).to_string().replace('\u{feff}', "\\ufeff");
                out += &format!("const {constant} {name} = {literal}\n");
                names.insert(constant);
            }
            out
        }
    }
}

/// An empty line follows each field, so gofmt has no columns to line up.
fn structure(name: &str, description: &str, metadata: Option<&str>, fields: &[Field]) -> String {
    let mut lines: Vec<String> = metadata.into_iter().map(Into::into).collect();
    let mut taken = HashSet::new();
    if metadata.is_some() {
        taken.extend(["TypeMeta", "ObjectMeta", "Name", "Namespace"].map(String::from));
    }
    for Field { key, description, field_type, required } in fields {
        if !fits_a_tag(key) {
            let key = Value::from(key.as_str());
            lines.push(comment(&format!("The field {key} is left out, since no JSON tag can name it."), "\t"));
            continue;
        }
        let field = unique(&field_name(key), |name| taken.contains(name));
        let has_nil = matches!(
            field_type,
            FieldType::List(_) | FieldType::Map(_) | FieldType::Any | FieldType::IntOrString | FieldType::Nullable(_)
        );
        let pointer = if *required || has_nil { "" } else { "*" };
        // A lone dash would tell encoding/json to skip the field.
        let options = if !*required {
            ",omitzero"
        } else if key == "-" {
            ","
        } else {
            ""
        };
        let comment = comment(description, "\t");
        lines.push(format!("{comment}\t{field} {pointer}{} `json:\"{key}{options}\"`\n", type_name(field_type)));
        taken.insert(field);
    }
    format!("{}type {name} struct {{\n{}}}\n", comment(description, ""), lines.join("\n"))
}

/// Whether encoding/json accepts the key in a tag, and `go vet` does not take it for a mistake.
fn fits_a_tag(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "!#$%&()*+-./:;<=>?@[]^_{|}~ ".contains(c))
}

fn field_name(key: &str) -> String {
    let capitalise = |word: &str| match INITIALISMS.split(' ').any(|known| known == word) {
        true => word.to_ascii_uppercase(),
        false => word[..1].to_ascii_uppercase() + &word[1..],
    };
    let name: String = snake_case(key).split('_').filter(|word| !word.is_empty()).map(capitalise).collect();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("Field{name}") }
}

fn type_name(field_type: &FieldType) -> String {
    match field_type {
        FieldType::Text => "string".into(),
        FieldType::Int32 => "int32".into(),
        FieldType::Int64 => "int64".into(),
        FieldType::Number => "float64".into(),
        FieldType::Boolean => "bool".into(),
        // Read into `any`, a large integer would be rounded.
        FieldType::IntOrString | FieldType::Any => "json.RawMessage".into(),
        FieldType::Nullable(inner) => format!("*{}", type_name(inner)),
        FieldType::List(item) => format!("[]{}", type_name(item)),
        FieldType::Map(value) => format!("map[string]{}", type_name(value)),
        FieldType::Named(name) => name.clone(),
    }
}

fn comment(description: &str, indent: &str) -> String {
    // A line that starts with a plus would be a marker, and Go allows no byte order mark.
    let line = |line: &String| format!("{indent}// {}\n", line.trim_start_matches('+').replace('\u{feff}', ""));
    comment_lines(description, 100).iter().map(line).collect()
}
