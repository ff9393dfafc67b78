//! A schema as a whole: its draft, what its references point to, and what in it cannot be supported.

use serde_json::Value as Json;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
}

impl Draft {
    pub fn of(root: &Json) -> Result<Draft, String> {
        let Some(url) = root["$schema"].as_str() else { return Ok(Draft::V2020) };
        match url.trim_start_matches("http://").trim_start_matches("https://").trim_end_matches('#') {
            "json-schema.org/draft-04/schema" => Ok(Draft::V4),
            "json-schema.org/draft-06/schema" => Ok(Draft::V6),
            "json-schema.org/draft-07/schema" => Ok(Draft::V7),
            "json-schema.org/draft/2019-09/schema" => Ok(Draft::V2019),
            "json-schema.org/draft/2020-12/schema" | "json-schema.org/schema" => Ok(Draft::V2020),
            _ => Err(format!("$schema {url:?} is not supported; name a draft from 4 to 2020-12")),
        }
    }
}

/// The `$id` of a schema in which `#` starts anew.
pub(super) fn resource_id(schema: &Json) -> Option<&str> {
    let id = schema.get("$id")?.as_str()?;
    (!id.is_empty() && !id.starts_with('#')).then(|| id.trim_end_matches('#'))
}

/// The schema that a `$ref` within `resource` points to, and the resource which holds that one.
pub(super) fn resolve<'a>(root: &'a Json, resource: &'a Json, reference: &str) -> Result<(&'a Json, &'a Json), String> {
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let is_addressed = |schema: &Json| {
        resource_id(schema).is_some_and(|id| id.strip_suffix(address).is_some_and(|s| s.is_empty() || s.ends_with('/')))
    };
    let resource = match address {
        "" => resource,
        "values.schema.json" => root,
        _ => match find(root, &is_addressed) {
            Some(resource) => resource,
            // Helm lets any value pass a URN that it does not know.
            None if address.starts_with("urn:") => return Ok((&Json::Bool(true), root)),
            None => return Err(format!("$ref {reference:?} leaves the file; copy that schema into $defs")),
        },
    };
    let target = if fragment.is_empty() || fragment.starts_with('/') {
        resource.pointer(&percent_encoding::percent_decode_str(fragment).decode_utf8_lossy())
    } else {
        let id = format!("#{fragment}");
        find(resource, &|schema| schema["$anchor"] == fragment || schema["$id"] == id || schema["id"] == id)
    };
    Ok((target.ok_or_else(|| format!("$ref {reference:?} points to nothing"))?, resource))
}

fn find<'a>(schema: &'a Json, is_wanted: &dyn Fn(&Json) -> bool) -> Option<&'a Json> {
    if is_wanted(schema) {
        Some(schema)
    } else {
        subschemas(schema).into_iter().find_map(|inner| find(inner, is_wanted))
    }
}

fn subschemas(schema: &Json) -> Vec<&Json> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" | "dependencies" | "dependentSchemas" => {
                found.extend(value.as_object().into_iter().flat_map(|schemas| schemas.values()));
            }
            "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items" | "not" | "if" | "then" | "else" | "contains" => {
                found.extend(value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            }
            "additionalItems" | "additionalProperties" | "unevaluatedProperties" | "propertyNames" => found.push(value),
            _ => {}
        }
    }
    found
}

/// Each thing in the schema that the validator would get wrong or stop at.
#[cfg(feature = "load")]
pub(crate) fn unsupported(root: &Json) -> Vec<String> {
    let draft = match Draft::of(root) {
        Ok(draft) => draft,
        Err(error) => return vec![error],
    };
    let mut problems = Vec::new();
    let mut pending = vec![(root, root)];
    while let Some((schema, resource)) = pending.pop() {
        let resource = if resource_id(schema).is_some() { schema } else { resource };
        pending.extend(subschemas(schema).into_iter().map(|inner| (inner, resource)));
        for keyword in ["$dynamicRef", "$recursiveRef", "unevaluatedItems"] {
            if draft >= Draft::V2019 && schema.get(keyword).is_some() {
                problems.push(format!("the keyword {keyword} is not supported"));
            }
        }
        if let Some(reference) = schema["$ref"].as_str() {
            problems.extend(resolve(root, resource, reference).err());
        }
        if let Some(format) = schema["format"].as_str()
            && draft < Draft::V2019
            && super::formats::UNSUPPORTED.contains(&format)
        {
            problems.push(format!("the format {format:?} is not supported; use a pattern"));
        }
        let of_keys = schema["patternProperties"].as_object().into_iter().flat_map(|patterns| patterns.keys());
        for pattern in of_keys.map(String::as_str).chain(schema["pattern"].as_str()) {
            problems.extend(super::validator::compile(pattern).err());
        }
    }
    problems.sort();
    problems.dedup();
    problems
}
