//! Walks a schema and a value together.

use std::collections::btree_map::{BTreeMap, Entry};

use go_template::regex::Regex;
use serde_json::{Map, Value as Json};

use super::document::{self, Draft};
use super::{formats, scalars};
use crate::FieldError;
use crate::error::field_path;

/// References can form a loop that never gets deeper into the value.
const MAX_DEPTH: usize = 200;
/// Alternatives within alternatives can take exponential time.
const MAX_STEPS: usize = 2_000_000;

/// What is wrong with the value, which lies at `path`. An `Err` is a fault of the schema.
pub(super) fn validate(root: &Json, value: &Json, path: &str) -> Result<Vec<FieldError>, String> {
    let draft = Draft::of(root)?;
    let mut validator = Validator { root, resource: root, draft, patterns: BTreeMap::new(), depth: 0, steps: 0 };
    Ok(validator.check(root, value, path)?.errors)
}

pub(super) fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| format!("the pattern {pattern:?} is not valid: {error}"))
}

struct Validator<'s> {
    root: &'s Json,
    /// The schema that `#` means at the moment.
    resource: &'s Json,
    draft: Draft,
    patterns: BTreeMap<&'s str, Regex>,
    depth: usize,
    steps: usize,
}

#[derive(Default)]
struct Outcome<'v> {
    errors: Vec<FieldError>,
    /// The value's own fields that some keyword has checked, which `unevaluatedProperties` leaves alone.
    evaluated: Vec<&'v str>,
}

impl Outcome<'_> {
    fn refuse(&mut self, path: &str, message: impl Into<String>) {
        self.errors.push(FieldError { path: path.to_owned(), message: message.into() });
    }

    fn add(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.evaluated.extend(other.evaluated);
    }

    fn passed(&self) -> bool {
        self.errors.is_empty()
    }
}

impl<'s> Validator<'s> {
    fn check<'v>(&mut self, schema: &'s Json, value: &'v Json, path: &str) -> Result<Outcome<'v>, String> {
        self.steps += 1;
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return Err("the schema refers to itself without end, or takes too many steps to check".into());
        }
        let outer = self.resource;
        if document::resource_id(schema).is_some() {
            self.resource = schema;
        }
        self.depth += 1;
        let outcome = self.keywords(schema, value, path);
        self.depth -= 1;
        self.resource = outer;
        outcome
    }

    /// The value of a keyword, unless the schema's draft is older than the keyword.
    fn since(&self, draft: Draft, schema: &'s Json, keyword: &str) -> Option<&'s Json> {
        if self.draft >= draft { schema.get(keyword) } else { None }
    }

    fn keywords<'v>(&mut self, schema: &'s Json, value: &'v Json, path: &str) -> Result<Outcome<'v>, String> {
        let mut outcome = Outcome::default();
        if *schema == false {
            outcome.refuse(path, "is not allowed");
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let (target, resource) = document::resolve(self.root, self.resource, reference)?;
            let outer = std::mem::replace(&mut self.resource, resource);
            outcome.add(self.check(target, value, path)?);
            self.resource = outer;
            if self.draft < Draft::V2019 {
                return Ok(outcome);
            }
        }
        if let Some(message) = scalars::mismatch(schema, value) {
            outcome.refuse(path, message);
            return Ok(outcome);
        }
        for message in scalars::broken_bounds(schema, value) {
            outcome.refuse(path, message);
        }
        outcome.add(self.combinations(schema, value, path)?);
        match value {
            Json::String(text) => outcome.add(self.string(schema, text, path)?),
            Json::Array(items) => outcome.add(self.array(schema, items, path)?),
            Json::Object(fields) => {
                outcome.add(self.presence(schema, value, path)?);
                self.fields(schema, fields, path, &mut outcome)?;
            }
            _ => {}
        }
        Ok(outcome)
    }

    fn combinations<'v>(&mut self, schema: &'s Json, value: &'v Json, path: &str) -> Result<Outcome<'v>, String> {
        let mut outcome = Outcome::default();
        for part in schema["allOf"].as_array().into_iter().flatten() {
            outcome.add(self.check(part, value, path)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            let Some(choices) = schema[keyword].as_array() else { continue };
            let tried = choices.iter().map(|choice| self.check(choice, value, path)).collect::<Result<Vec<_>, _>>()?;
            let (passed, failed): (Vec<_>, Vec<_>) = tried.into_iter().partition(Outcome::passed);
            if passed.is_empty() {
                outcome.refuse(path, fits_none(&failed, path));
            } else if passed.len() > 1 && keyword == "oneOf" {
                outcome
                    .refuse(path, format!("must fit exactly one of the schema's choices, but fits {}", passed.len()));
            }
            for choice in passed {
                outcome.add(choice);
            }
        }
        if let Some(forbidden) = schema.get("not")
            && self.check(forbidden, value, path)?.passed()
        {
            outcome.refuse(path, "fits what the schema forbids with `not`");
        }
        if let Some(condition) = self.since(Draft::V7, schema, "if") {
            let condition = self.check(condition, value, path)?;
            let branch = if condition.passed() { "then" } else { "else" };
            if condition.passed() {
                outcome.add(condition);
            }
            if let Some(branch) = schema.get(branch) {
                outcome.add(self.check(branch, value, path)?);
            }
        }
        Ok(outcome)
    }

    fn string(&mut self, schema: &'s Json, text: &str, path: &str) -> Result<Outcome<'static>, String> {
        let mut outcome = Outcome::default();
        if let Some(pattern) = schema["pattern"].as_str()
            && !self.is_match(pattern, text)?
        {
            outcome.refuse(path, format!("must match the pattern {pattern}"));
        }
        if let Some(format) = schema["format"].as_str()
            && self.draft < Draft::V2019
            && !formats::allows(format, text)
        {
            outcome.refuse(path, format!("must have the format {format}"));
        }
        Ok(outcome)
    }

    fn is_match(&mut self, pattern: &'s str, text: &str) -> Result<bool, String> {
        let regex = match self.patterns.entry(pattern) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(compile(pattern)?),
        };
        Ok(regex.is_match(text.as_bytes()))
    }

    fn array(&mut self, schema: &'s Json, items: &[Json], path: &str) -> Result<Outcome<'static>, String> {
        let mut outcome = Outcome::default();
        let (first, rest) = match schema.get("items") {
            Some(Json::Array(first)) => (Some(first), schema.get("additionalItems")),
            rest => (self.since(Draft::V2020, schema, "prefixItems").and_then(Json::as_array), rest),
        };
        for (index, item) in items.iter().enumerate() {
            let path = format!("{path}[{index}]");
            if let Some(schema) = first.and_then(|first| first.get(index)).or(rest) {
                outcome.errors.extend(self.check(schema, item, &path)?.errors);
            }
            if schema["uniqueItems"] == true && items[..index].iter().any(|earlier| scalars::are_equal(earlier, item)) {
                outcome.refuse(&path, "repeats an earlier item");
            }
        }
        if let Some(wanted) = self.since(Draft::V6, schema, "contains") {
            let mut count = 0;
            for item in items {
                count += u64::from(self.check(wanted, item, path)?.passed());
            }
            let bound = |keyword| self.since(Draft::V2019, schema, keyword).and_then(Json::as_u64);
            let fewest = bound("minContains").unwrap_or(1);
            if count < fewest {
                outcome.refuse(path, format!("must have {fewest} or more items that fit {wanted}"));
            }
            if let Some(most) = bound("maxContains").filter(|most| count > *most) {
                outcome.refuse(path, format!("must have {most} or fewer items that fit {wanted}"));
            }
        }
        Ok(outcome)
    }

    /// Which fields an object must have, and what else follows from those that it has.
    fn presence<'v>(&mut self, schema: &'s Json, object: &'v Json, path: &str) -> Result<Outcome<'v>, String> {
        let mut outcome = Outcome::default();
        let missing = |names: &'s Json| {
            names.as_array().into_iter().flatten().filter_map(Json::as_str).filter(|name| object.get(name).is_none())
        };
        for name in missing(&schema["required"]) {
            outcome.refuse(&field_path(path, name), "is required");
        }
        let keywords =
            [(Draft::V4, "dependencies"), (Draft::V2019, "dependentRequired"), (Draft::V2019, "dependentSchemas")];
        for (draft, keyword) in keywords {
            let dependencies = self.since(draft, schema, keyword).and_then(Json::as_object).into_iter().flatten();
            for (cause, needed) in dependencies.filter(|(cause, _)| object.get(cause).is_some()) {
                for name in missing(needed) {
                    outcome.refuse(&field_path(path, name), format!("is required when {cause} is set"));
                }
                outcome.add(self.check(needed, object, path)?);
            }
        }
        Ok(outcome)
    }

    /// This comes last, since it needs to know which fields the other keywords have evaluated.
    fn fields<'v>(
        &mut self,
        schema: &'s Json,
        fields: &'v Map<String, Json>,
        path: &str,
        outcome: &mut Outcome<'v>,
    ) -> Result<(), String> {
        let unevaluated = self.since(Draft::V2019, schema, "unevaluatedProperties");
        for (name, value) in fields {
            let path = field_path(path, name);
            if let Some(names) = self.since(Draft::V6, schema, "propertyNames") {
                for error in self.check(names, &name.as_str().into(), &path)?.errors {
                    outcome.refuse(&path, format!("the name {}", error.message));
                }
            }
            let mut schemas: Vec<&Json> = schema["properties"].get(name).into_iter().collect();
            for (pattern, schema) in schema["patternProperties"].as_object().into_iter().flatten() {
                if self.is_match(pattern, name)? {
                    schemas.push(schema);
                }
            }
            if schemas.is_empty() {
                let unevaluated = unevaluated.filter(|_| !outcome.evaluated.contains(&name.as_str()));
                schemas.extend(schema.get("additionalProperties").or(unevaluated));
            }
            for schema in schemas {
                outcome.evaluated.push(name);
                outcome.errors.extend(self.check(schema, value, &path)?.errors);
            }
        }
        Ok(())
    }
}

/// Gives the first reason of each choice. Nested choices would make the text grow without bound, so each is cut.
fn fits_none(failed: &[Outcome<'_>], path: &str) -> String {
    let reason = |error: &FieldError| if error.path == path { error.message.clone() } else { error.to_string() };
    let reasons = failed.iter().filter_map(|outcome| outcome.errors.first()).map(reason);
    let reasons: Vec<String> = reasons.map(|reason| reason.chars().take(200).collect()).collect();
    format!("fits none of the schema's choices ({})", reasons.join(", or "))
}
