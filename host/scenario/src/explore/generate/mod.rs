//! Makes parents that a CRD's schema and CEL rules accept.

mod infer;
mod pattern;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::{collections::VecDeque, sync::Arc};

use pintle_model::{
    crd::{Validator, Violation},
    input::{FieldPath, Step},
    manifest::Manifest,
};
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use serde_json::{Value, json};

use self::{
    text::Words,
    values::{RICH, Values},
};

/// Its stream is the same on every platform, so a seed means the same everywhere.
pub type Random = rand::rngs::ChaCha8Rng;

/// The members of an object that are not the user's to vary.
const NOT_SPEC: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];
/// How often an invalid object is changed before it is given up.
const MAX_REPAIRS: usize = 40;
/// How many new objects are tried, since repairs at random can lead away from a valid one.
const MAX_STARTS: usize = 4;
/// Half of all random edits go to this many of the outermost fields.
const OUTER_FIELDS: usize = 50;

/// Makes parents of one kind.
pub struct Generator {
    /// Has only the members that a user writes, which is `spec` as a rule.
    schema: Value,
    validator: Option<Arc<Validator>>,
    words: Words,
    /// Every field, outer ones first. A list is entered by its first item, and a map by one key.
    pub fields: Vec<FieldPath>,
}

impl Generator {
    /// `None` if the plugin brings no CRD for the kind, and there is no sample of it either.
    pub fn new(manifest: &Manifest, validator: Option<Arc<Validator>>, samples: &[Value]) -> Option<Self> {
        let versions = manifest.crd.iter().flat_map(|crd| list(&crd["spec"]["versions"]));
        let mut own = versions.filter(|version| version["name"] == manifest.parent.version());
        let mut schema = match own.next() {
            Some(version) => version["schema"]["openAPIV3Schema"].clone(),
            None => infer::schema_of(samples.first()?),
        };
        if let Some(members) = schema.get_mut("properties").and_then(Value::as_object_mut) {
            members.retain(|name, _| !NOT_SPEC.contains(&name.as_str()));
        }
        let mut words = Words::default();
        for (name, value) in samples.iter().filter_map(Value::as_object).flatten() {
            if !NOT_SPEC.contains(&name.as_str()) {
                words.learn(name, value);
            }
        }
        Some(Self { fields: fields_of(&schema), schema, validator, words })
    }

    /// `base` with all of its spec made anew: only what is required, or optional fields too.
    pub fn fresh(&self, base: &Value, is_rich: bool, random: &mut Random) -> Option<Value> {
        (0..MAX_STARTS).find_map(|_| {
            let mut object = base.clone();
            let mut values = Values::new(&self.words, random, if is_rich { RICH } else { 0 });
            for (name, schema) in properties(&self.schema) {
                object[name] = values.likely(name, schema);
            }
            self.mend(object, None, random)
        })
    }

    /// The field's bounds and awkward values. `None` among them stands for leaving the field out.
    pub fn edges(&self, field: &FieldPath, random: &mut Random) -> Vec<Option<Value>> {
        let edges = Values::new(&self.words, random, 0).edges(name_of(field), self.schema_at(&field.0));
        edges.into_iter().map(Some).chain(self.is_optional(field).then_some(None)).collect()
    }

    /// A value that a user might give the field.
    pub fn likely(&self, field: &FieldPath, random: &mut Random) -> Value {
        Values::new(&self.words, random, RICH).likely(name_of(field), self.schema_at(&field.0))
    }

    /// `base` with the field set or left out, and whatever else must change for that to be valid.
    pub fn with(&self, base: &Value, field: &FieldPath, value: Option<Value>, random: &mut Random) -> Option<Value> {
        let mut object = base.clone();
        self.set(&mut object, field, value, random);
        self.mend(object, Some(field), random)
    }

    /// `base` with one field changed at random. Outer fields are likelier, or a Pod template would get all the edits.
    pub fn edited(&self, base: &Value, random: &mut Random) -> Option<Value> {
        let reach = if random.random_bool(0.5) { OUTER_FIELDS } else { usize::MAX };
        let field = self.fields[..self.fields.len().min(reach)].choose(random)?;
        let value = match random.random_range(0..4) {
            0 => self.edges(field, random).choose(random)?.clone(),
            1 if self.is_optional(field) && value_at(base, field).is_some() => None,
            _ => Some(self.likely(field, random)),
        };
        self.with(base, field, value, random)
    }

    pub fn has_crd(&self) -> bool {
        self.validator.is_some()
    }

    pub fn apply_defaults(&self, object: &mut Value) {
        if let Some(validator) = &self.validator {
            validator.schema.apply_defaults(object);
        }
    }

    /// What the API server would find wrong with a new object.
    fn violations(&self, object: &Value) -> Vec<Violation> {
        let Some(validator) = &self.validator else { return Vec::new() };
        let mut defaulted = object.clone();
        validator.schema.apply_defaults(&mut defaulted);
        validator.validate(&defaulted, None).violations
    }

    /// Changes what the violations point at until there are none. `fixed` stays as it is.
    fn mend(&self, mut object: Value, fixed: Option<&FieldPath>, random: &mut Random) -> Option<Value> {
        for _ in 0..MAX_REPAIRS {
            let violations = self.violations(&object);
            if violations.is_empty() {
                return Some(object);
            }
            for Violation { field, .. } in violations {
                let culprit = self.culprit(field, fixed, random)?;
                let is_dropped = value_at(&object, &culprit).is_some() && self.is_optional(&culprit);
                let value = if is_dropped && random.random_bool(0.7) {
                    None
                } else if random.random_bool(0.3) {
                    // Only a bound may do, as when a maximum must not be under the largest minimum.
                    self.edges(&culprit, random).choose(random)?.clone()
                } else {
                    Some(Values::new(&self.words, random, 0).likely(name_of(&culprit), self.schema_at(&culprit.0)))
                };
                self.set(&mut object, &culprit, value, random);
            }
        }
        None
    }

    /// The field to change for a violation. A rule on an object does not say which of its fields is at fault.
    fn culprit(&self, mut field: FieldPath, fixed: Option<&FieldPath>, random: &mut Random) -> Option<FieldPath> {
        let Some(fixed) = fixed else {
            let inner = properties(self.schema_at(&field.0)).choose(random);
            return Some(inner.map_or(field.clone(), |(name, _)| field.key(name))).filter(|field| !field.0.is_empty());
        };
        if field.0.starts_with(&fixed.0) {
            return None;
        }
        while fixed.0.starts_with(&field.0) {
            let inner = properties(self.schema_at(&field.0)).map(|(name, _)| field.key(name));
            let others = inner.filter(|inner| !fixed.0.starts_with(&inner.0));
            field = match others.choose(random) {
                Some(other) => return Some(other),
                None if field.0.len() + 1 < fixed.0.len() => FieldPath(fixed.0[..=field.0.len()].to_vec()),
                None => return None,
            };
        }
        Some(field)
    }

    /// Makes the objects and lists on the way to the field, if it is to have a value.
    fn set(&self, object: &mut Value, field: &FieldPath, value: Option<Value>, random: &mut Random) {
        let Some(value) = value else { return remove(object, field) };
        let mut place = object;
        for (depth, step) in field.0.iter().enumerate() {
            if place.is_null() {
                let outer = FieldPath(field.0[..depth].to_vec());
                *place = Values::new(&self.words, random, 0).likely(name_of(&outer), self.schema_at(&outer.0));
            }
            place = match (step, place) {
                (Step::Key(key), Value::Object(fields)) => fields.entry(key).or_insert(Value::Null),
                (Step::Index(index), Value::Array(items)) => {
                    let index = items.len().min(*index);
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[index]
                }
                _ => return,
            };
        }
        *place = value;
    }

    fn schema_at(&self, steps: &[Step]) -> &Value {
        steps.iter().fold(&self.schema, inner_schema)
    }

    fn is_optional(&self, field: &FieldPath) -> bool {
        match field.0.split_last() {
            // Nobody leaves out the spec itself, whatever the schema says.
            Some((_, [])) | None => false,
            Some((Step::Key(key), outer)) => !list(&self.schema_at(outer)["required"]).contains(&json!(key)),
            Some((Step::Index(_), _)) => true,
        }
    }
}

fn inner_schema<'a>(schema: &'a Value, step: &Step) -> &'a Value {
    match step {
        Step::Key(key) => schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
        Step::Index(_) => &schema["items"],
    }
}

fn fields_of(root: &Value) -> Vec<FieldPath> {
    let (mut fields, mut queue) = (Vec::new(), VecDeque::from([(FieldPath::default(), root)]));
    while let Some((path, schema)) = queue.pop_front() {
        queue.extend(properties(schema).map(|(name, property)| (path.key(name), property)));
        for (inner, key) in [(path.index(0), "items"), (path.key("alpha"), "additionalProperties")] {
            if schema[key].is_object() {
                queue.push_back((inner, &schema[key]));
            }
        }
        fields.push(path);
    }
    fields.split_off(1)
}

pub fn value_at<'a>(object: &'a Value, field: &FieldPath) -> Option<&'a Value> {
    field.0.iter().try_fold(object, |value, step| match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.get(index),
    })
}

pub fn value_at_mut<'a>(object: &'a mut Value, steps: &[Step]) -> Option<&'a mut Value> {
    steps.iter().try_fold(object, |value, step| match step {
        Step::Key(key) => value.get_mut(key),
        Step::Index(index) => value.get_mut(index),
    })
}

pub fn remove(object: &mut Value, field: &FieldPath) {
    let Some((last, outer)) = field.0.split_last() else { return };
    match (last, value_at_mut(object, outer)) {
        (Step::Key(key), Some(Value::Object(fields))) => drop(fields.remove(key)),
        (Step::Index(index), Some(Value::Array(items))) if *index < items.len() => drop(items.remove(*index)),
        _ => {}
    }
}

fn name_of(field: &FieldPath) -> &str {
    let mut keys = field.0.iter().rev().filter_map(|step| match step {
        Step::Key(key) => Some(key.as_str()),
        Step::Index(_) => None,
    });
    keys.next().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}
