//! Values for one schema. They are meant to fit it, and [`super::Generator`] mends those that do not.

use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use serde_json::{Map, Value, json};

use super::{Random, list, properties, text, text::Words};

/// The most items or entries that a list or map is given, whatever its schema allows or asks for.
const MAX_ITEMS: u64 = 100;
/// A schema's minimums could otherwise ask for a value of any size.
const MAX_VALUES: usize = 10_000;
/// How many optional values one rich value has at most.
pub const RICH: usize = 30;
const KEYS: [&str; 3] = ["alpha", "beta", "gamma"];

pub struct Values<'a> {
    words: &'a Words,
    random: &'a mut Random,
    optional_left: usize,
    values_left: usize,
}

impl<'a> Values<'a> {
    /// With no `optional` values, an object has only the fields that it must have.
    pub fn new(words: &'a Words, random: &'a mut Random, optional: usize) -> Self {
        Self { words, random, optional_left: optional, values_left: MAX_VALUES }
    }

    /// A value that a user might write in the field called `name`.
    pub fn likely(&mut self, name: &str, schema: &Value) -> Value {
        let Some(left) = self.values_left.checked_sub(1) else { return Value::Null };
        self.values_left = left;
        if let Some(value) = list(&schema["enum"]).iter().filter(|value| !value.is_null()).choose(self.random) {
            return value.clone();
        }
        match schema["type"].as_str().unwrap_or_default() {
            _ if schema["x-kubernetes-embedded-resource"] == true => {
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": KEYS.choose(self.random)}})
            }
            "string" => self.words.likely(name, schema, self.random).into(),
            // Zero is so often a special case that it must meet the other fields' values too.
            _ if is_numeric(schema) && self.takes_optional(0.3) => nearest(schema, 0.0),
            _ if is_numeric(schema) => nearest(schema, f64::from(self.random.random_range(1..=5_u8))),
            "boolean" => self.random.random_bool(0.5).into(),
            "array" => {
                let count = self.count(schema, "minItems", "maxItems");
                self.items(name, schema, count)
            }
            _ => self.object(name, schema),
        }
    }

    /// The values at the schema's bounds, and then awkward ones.
    pub fn edges(&mut self, name: &str, schema: &Value) -> Vec<Value> {
        let mut edges = match schema["type"].as_str().unwrap_or_default() {
            _ if schema["enum"].is_array() => list(&schema["enum"]).to_vec(),
            _ if schema["x-kubernetes-embedded-resource"] == true => vec![self.likely(name, schema)],
            _ if schema["x-kubernetes-int-or-string"] == true => {
                let mut edges = vec![json!(0), json!("50%"), json!(i32::MAX)];
                edges.extend(text::edges(schema, self.random).into_iter().map(Value::from));
                edges
            }
            "string" => text::edges(schema, self.random).into_iter().map(Value::from).collect(),
            "integer" | "number" => {
                let (lowest, highest) = match schema["format"].as_str() {
                    Some("int32") => (i32::MIN.into(), i32::MAX.into()),
                    // Past this, JSON numbers lose digits in many a client.
                    _ => (-(2_f64.powi(53) - 1.0), 2_f64.powi(53) - 1.0),
                };
                [0.0, highest, lowest, 1.0, -1.0, 0.5].map(|wanted| nearest(schema, wanted)).into()
            }
            "boolean" => vec![true.into(), false.into()],
            "array" => {
                let fewest = bound(schema, "minItems").unwrap_or(0);
                let item = self.likely(name, &schema["items"]);
                let most = self.items(name, schema, bound(schema, "maxItems").unwrap_or(12));
                vec![self.items(name, schema, fewest), most, json!([item, item])]
            }
            _ if schema["additionalProperties"].is_object() => {
                let value = self.likely(name, &schema["additionalProperties"]);
                let most = bound(schema, "maxProperties").unwrap_or(12);
                let full = (0..most).map(|index| (format!("key{index}"), value.clone())).collect();
                vec![json!({}), full, json!({"example.com/Key_1": value}), json!({"two words": value})]
            }
            _ => vec![self.object(name, schema)],
        };
        let mut seen = vec![Value::Null];
        edges.retain(|edge| {
            let is_new = !seen.contains(edge);
            seen.push(edge.clone());
            is_new
        });
        edges
    }

    fn count(&mut self, schema: &Value, min: &str, max: &str) -> u64 {
        let wanted = if self.takes_optional(0.5) { self.random.random_range(2..=3) } else { 1 };
        wanted.min(bound(schema, max).unwrap_or(MAX_ITEMS)).max(bound(schema, min).unwrap_or(0))
    }

    fn takes_optional(&mut self, chance: f64) -> bool {
        let takes = self.optional_left > 0 && self.random.random_bool(chance);
        self.optional_left -= usize::from(takes);
        takes
    }

    /// The items differ where they can, as sets and keyed lists need. Texts that repeat get a number.
    fn items(&mut self, name: &str, schema: &Value, count: u64) -> Value {
        let key = schema["x-kubernetes-list-map-keys"][0].as_str().unwrap_or("name");
        let mut items: Vec<Value> = Vec::new();
        for index in 0..count {
            let mut item = self.likely(name, &schema["items"]);
            let identity = |item: &Value| item.get(key).unwrap_or(item).clone();
            if items.iter().any(|earlier| identity(earlier) == identity(&item)) {
                let (part, part_schema) = if item.get(key).is_some() {
                    (&mut item[key], &schema["items"]["properties"][key])
                } else {
                    (&mut item, &schema["items"])
                };
                match part {
                    _ if part_schema["enum"].is_array() || part_schema["format"].is_string() && part.is_string() => {}
                    Value::String(text) => text.push_str(&index.to_string()),
                    Value::Number(_) => {
                        let first = nearest(part_schema, 5.0).as_f64().unwrap_or_default();
                        let step = part_schema["multipleOf"].as_f64().unwrap_or(1.0);
                        *part = nearest(part_schema, first + step * index as f64);
                    }
                    _ => {}
                }
            }
            items.push(item);
        }
        items.into()
    }

    fn object(&mut self, name: &str, schema: &Value) -> Value {
        let mut forms = vec![schema];
        forms.extend(list(&schema["allOf"]));
        forms.extend(["oneOf", "anyOf"].iter().filter_map(|key| list(&schema[key]).choose(self.random)));
        let required: Vec<_> = forms.iter().flat_map(|form| list(&form["required"])).collect();
        // A field that another form requires would make the object fit two of them.
        let ruled_out: Vec<_> = list(&schema["oneOf"]).iter().flat_map(|form| list(&form["required"])).collect();
        let fewest = bound(schema, "minProperties").unwrap_or(0);
        // An object with a great many fields gets only a few of them.
        let chance = (4.0 / properties(schema).count() as f64).min(0.5);

        let mut fields = Map::new();
        for (name, property) in properties(schema) {
            let is_needed = required.iter().any(|required| *required == name) || (fields.len() as u64) < fewest;
            let is_ruled_out = ruled_out.iter().any(|other| *other == name);
            if is_needed || !is_ruled_out && self.takes_optional(chance) {
                fields.insert(name.clone(), self.likely(name, property));
            }
        }
        if schema["additionalProperties"].is_object() {
            let first = self.random.random_range(..KEYS.len());
            for index in first..first + self.count(schema, "minProperties", "maxProperties") as usize {
                let key = KEYS.get(index).map_or_else(|| format!("key{index}"), |key| key.to_string());
                fields.insert(key, self.likely(name, &schema["additionalProperties"]));
            }
        }
        fields.into()
    }
}

fn is_numeric(schema: &Value) -> bool {
    schema["type"] == "integer" || schema["type"] == "number" || schema["x-kubernetes-int-or-string"] == true
}

fn bound(schema: &Value, key: &str) -> Option<u64> {
    schema[key].as_u64().map(|bound| bound.min(MAX_ITEMS))
}

/// The number that the schema allows and that is nearest to `wanted`.
fn nearest(schema: &Value, wanted: f64) -> Value {
    // A number with no `multipleOf` moves in steps that a binary fraction holds exactly.
    let step = schema["multipleOf"].as_f64().unwrap_or(if schema["type"] == "number" { 1.0 / 1024.0 } else { 1.0 });
    let mut steps = (wanted / step).round();
    if let Some(maximum) = schema["maximum"].as_f64().map(|maximum| maximum / step) {
        steps = steps.min(if schema["exclusiveMaximum"] == true { maximum.ceil() - 1.0 } else { maximum.floor() });
    }
    if let Some(minimum) = schema["minimum"].as_f64().map(|minimum| minimum / step) {
        steps = steps.max(if schema["exclusiveMinimum"] == true { minimum.floor() + 1.0 } else { minimum.ceil() });
    }
    let number = steps * step;
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}
