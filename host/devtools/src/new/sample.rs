//! Guesses the smallest object that a schema accepts.

use regex::Regex;
use serde_json::{Map, Value, json};

/// Tried in turn on a string with a pattern.
const TEXTS: [&str; 12] = [
    "example",
    "Example",
    "1",
    "1s",
    "1Gi",
    "1.0.0",
    "v1.0.0",
    "example.com",
    "https://example.com",
    "/example",
    "example.com/example",
    "0 * * * *",
];
/// A schema's minimums could otherwise ask for a sample of any size.
const MAX_LENGTH: u64 = 64;
const MAX_VALUES: usize = 10_000;

/// The object's fields, with `spec` among them if the schema has one.
pub fn fields(schema: &Value) -> Map<String, Value> {
    let mut guesser = Guesser { values_left: MAX_VALUES };
    let mut fields = guesser.object(schema);
    fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"));
    if let Some(spec) = schema["properties"].get("spec") {
        fields.entry("spec").or_insert_with(|| guesser.value(spec));
    }
    fields
}

struct Guesser {
    values_left: usize,
}

impl Guesser {
    fn value(&mut self, schema: &Value) -> Value {
        let Some(left) = self.values_left.checked_sub(1) else { return Value::Null };
        self.values_left = left;
        if let Some(given) = [&schema["default"], &schema["enum"][0]].into_iter().find(|given| !given.is_null()) {
            return given.clone();
        }
        match schema["type"].as_str().unwrap_or_default() {
            _ if schema["x-kubernetes-int-or-string"] == true => json!(1),
            _ if schema["x-kubernetes-embedded-resource"] == true => {
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "example"}})
            }
            "string" => text(schema).into(),
            "integer" | "number" => number(schema),
            "boolean" => false.into(),
            "array" => {
                let count = minimum_count(schema, "minItems").max(u64::from(schema["maxItems"] != 0));
                (0..count).map(|_| self.value(&schema["items"])).collect()
            }
            _ => self.object(schema).into(),
        }
    }

    fn object(&mut self, schema: &Value) -> Map<String, Value> {
        let forms = [schema, &schema["oneOf"][0], &schema["anyOf"][0]].into_iter().chain(list(&schema["allOf"]));
        let required = forms.flat_map(|form| list(&form["required"])).filter_map(Value::as_str);
        let mut fields: Map<_, _> =
            required.map(|key| (key.to_owned(), self.value(&schema["properties"][key]))).collect();
        let named =
            schema["properties"].as_object().into_iter().flatten().map(|(key, property)| (key.clone(), property));
        let free = (1..).map(|count| (format!("example{count}"), &schema["additionalProperties"]));
        for (key, property) in named.chain(free) {
            if fields.len() as u64 >= minimum_count(schema, "minProperties") {
                break;
            }
            fields.entry(key).or_insert_with(|| self.value(property));
        }
        fields
    }
}

fn text(schema: &Value) -> String {
    let formatted = match schema["format"].as_str().unwrap_or_default() {
        "byte" => "ZXhhbXBsZQ==",
        "cidr" => "192.0.2.0/24",
        "date" => "2030-01-01",
        "date-time" | "datetime" => "2030-01-01T00:00:00Z",
        "duration" => "1h",
        "email" => "someone@example.com",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uri" => "https://example.com",
        "uuid" | "uuid4" => "00000000-0000-4000-8000-000000000000",
        _ => TEXTS[0],
    };
    let pattern = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
    let sized = |text: &str| {
        let length = (text.len() as u64)
            .max(minimum_count(schema, "minLength"))
            .min(schema["maxLength"].as_u64().unwrap_or(u64::MAX));
        text.chars().cycle().take(length as usize).collect::<String>()
    };
    let mut candidates = schema["example"].as_str().into_iter().chain([formatted]).chain(TEXTS).map(sized);
    candidates.find(|text| pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))).unwrap_or(formatted.into())
}

/// 1 if the bounds allow it, or else the allowed number nearest to it.
fn number(schema: &Value) -> Value {
    let step = schema["multipleOf"].as_f64().unwrap_or(1.0);
    let bound = |key: &str, exclusive: &str, inwards: f64| {
        Some(schema[key].as_f64()? / step + if schema[exclusive] == true { inwards } else { 0.0 })
    };
    let lowest = bound("minimum", "exclusiveMinimum", 0.5).map_or(f64::MIN, f64::ceil);
    let highest = bound("maximum", "exclusiveMaximum", -0.5).map_or(f64::MAX, f64::floor);
    let number = match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(minimum), Some(maximum)) if lowest > highest => minimum.midpoint(maximum),
        _ => lowest.max(1.0).min(highest) * step,
    };
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

fn minimum_count(schema: &Value, key: &str) -> u64 {
    schema[key].as_u64().unwrap_or_default().min(MAX_LENGTH)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
