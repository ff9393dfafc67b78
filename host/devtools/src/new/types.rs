//! The types that a CRD's schema implies, in no particular language.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::words::{pascal_case, singular, unique};

/// Names that a module of types, or its language, uses already.
pub const RESERVED: &str = "Any BTreeMap Box Clone Debug Default Deserialize False IntOrString Kind Literal None \
    ObjectMeta Option Resource Result Self Serialize Spec Status String True Value Vec";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Text,
    Int32,
    Int64,
    Number,
    Boolean,
    IntOrString,
    Any,
    Nullable(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>),
    Named(String),
}

pub struct Field {
    /// As it is spelt in JSON.
    pub key: String,
    pub description: String,
    pub shape: Shape,
    /// Whether the field is required, and not nullable.
    pub required: bool,
}

pub enum Body {
    /// An open record also holds fields that the schema does not name.
    Record { fields: Vec<Field>, open: bool },
    /// One of these strings.
    Choice(Vec<String>),
}

pub struct Definition {
    pub name: String,
    pub description: String,
    pub body: Body,
}

/// What makes two definitions the same, descriptions aside. Large CRDs repeat a few dozen of them many times.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Record(String, Vec<(String, Shape, bool)>, bool),
    Choice(Vec<String>),
}

pub struct Types {
    pub description: String,
    /// The object's own fields: `spec`, `status` and any other but its identity.
    pub root: Vec<Field>,
    /// Each comes after those that it uses.
    pub definitions: Vec<Definition>,
    known: HashMap<Identity, String>,
    taken: HashSet<String>,
}

impl Types {
    /// `root_name` is kept free for the type of the whole object.
    pub fn of(mut schema: Value, root_name: &str) -> Self {
        let taken = RESERVED.split_whitespace().chain([root_name]).map(str::to_owned).collect();
        let mut types = Self {
            description: description(&schema),
            root: Vec::new(),
            definitions: Vec::new(),
            known: HashMap::new(),
            taken,
        };
        remove_properties(&mut schema, &["apiVersion", "kind", "metadata"]);
        if let Some(status) = schema.pointer_mut("/properties/status").filter(|status| status.is_object()) {
            // The host writes these, and at first a status holds nothing else.
            remove_properties(status, &["conditions", "observedGeneration"]);
            status["required"] = Value::Null;
        }
        types.root = types.fields(&schema, "");
        for field in types.root.iter_mut().filter(|field| field.key == "status") {
            field.required = false;
        }
        types
    }

    /// The code that reads a parent's spec, which is the same in Rust and Python. A few kinds have no spec.
    pub fn spec_expression(&self) -> &'static str {
        if self.root.iter().any(|field| field.key == "spec") { "parent.spec" } else { "{}" }
    }

    /// Whether any field's type involves a shape like this.
    pub fn uses(&self, is_wanted: impl Fn(&Shape) -> bool) -> bool {
        let nested = self.definitions.iter().flat_map(|definition| match &definition.body {
            Body::Record { fields, .. } => fields.as_slice(),
            Body::Choice(_) => &[],
        });
        let layers = |field| std::iter::successors(Some(field), |shape: &&Shape| shape.inner());
        self.root.iter().chain(nested).flat_map(|field| layers(&field.shape)).any(is_wanted)
    }

    fn fields(&mut self, schema: &Value, owner: &str) -> Vec<Field> {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let field = |(key, property): (&String, &Value)| {
            let is_required = schema["required"].as_array().is_some_and(|keys| keys.iter().any(|own| own == key));
            Field {
                key: key.clone(),
                description: description(property),
                shape: self.shape(property, &pascal_case(key), owner),
                required: is_required && property["nullable"] != true,
            }
        };
        properties.map(field).collect()
    }

    fn shape(&mut self, schema: &Value, hint: &str, owner: &str) -> Shape {
        let has_properties = schema["properties"].as_object().is_some_and(|properties| !properties.is_empty());
        match schema["type"].as_str().unwrap_or_default() {
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::IntOrString,
            _ if schema["x-kubernetes-embedded-resource"] == true => Shape::Any,
            "string" => self.choice(schema, hint, owner).unwrap_or(Shape::Text),
            "integer" if schema["format"] == "int32" => Shape::Int32,
            "integer" => Shape::Int64,
            "number" => Shape::Number,
            "boolean" => Shape::Boolean,
            "array" => Shape::List(self.element(&schema["items"], hint, owner)),
            "object" if has_properties => self.record(schema, hint, owner),
            "object" => Shape::Map(self.element(&schema["additionalProperties"], hint, owner)),
            _ => Shape::Any,
        }
    }

    fn element(&mut self, schema: &Value, hint: &str, owner: &str) -> Box<Shape> {
        let shape = Box::new(self.shape(schema, &singular(hint), owner));
        if schema["nullable"] == true && *shape != Shape::Any { Box::new(Shape::Nullable(shape)) } else { shape }
    }

    fn record(&mut self, schema: &Value, hint: &str, owner: &str) -> Shape {
        let fields = self.fields(schema, if hint.is_empty() { "Field" } else { hint });
        let open = schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true;
        let outline = fields.iter().map(|field| (field.key.clone(), field.shape.clone(), field.required));
        // Two small records may match by chance, so they share a type only if they would share a name.
        let role = if fields.len() < 2 || owner.is_empty() { hint } else { "" };
        self.define(
            Identity::Record(role.into(), outline.collect(), open),
            Body::Record { fields, open },
            schema,
            hint,
            owner,
        )
    }

    /// An enum, if each value gives a distinct variant name. Values such as `>=` and `1.2` give none.
    fn choice(&mut self, schema: &Value, hint: &str, owner: &str) -> Option<Shape> {
        let values: Vec<String> =
            schema["enum"].as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        let is_name = |name: &String| name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != "Self";
        let names: HashSet<String> = values.iter().map(|value| variant_name(value)).filter(is_name).collect();
        if values.is_empty() || names.len() != values.len() {
            return None;
        }
        Some(self.define(Identity::Choice(values.clone()), Body::Choice(values), schema, hint, owner))
    }

    fn define(&mut self, identity: Identity, body: Body, schema: &Value, hint: &str, owner: &str) -> Shape {
        if let Some(name) = self.known.get(&identity) {
            return Shape::Named(name.clone());
        }
        let is_legal = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic());
        let is_own =
            owner.is_empty() && matches!(hint, "Spec" | "Status") && !self.known.values().any(|name| name == hint);
        let name = if is_own || (is_legal(hint) && !self.taken.contains(hint)) {
            hint.to_owned()
        } else {
            let owner = if is_legal(owner) { owner } else { "Field" };
            unique(&format!("{owner}{hint}"), |name| self.taken.contains(name))
        };
        self.taken.insert(name.clone());
        self.known.insert(identity, name.clone());
        self.definitions.push(Definition { name: name.clone(), description: description(schema), body });
        Shape::Named(name)
    }
}

impl Shape {
    fn inner(&self) -> Option<&Self> {
        match self {
            Self::Nullable(inner) | Self::List(inner) | Self::Map(inner) => Some(inner),
            _ => None,
        }
    }
}

pub fn variant_name(value: &str) -> String {
    if value.is_empty() { "Empty".into() } else { pascal_case(value) }
}

/// Only the first paragraph is kept, because some descriptions are pages long.
fn description(schema: &Value) -> String {
    let text = schema["description"].as_str().unwrap_or_default();
    let lines = text.lines().map(str::trim).skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty());
    let default = schema.get("default").map(|value| format!("The API server's default is `{value}`."));
    lines.chain(default.as_deref()).collect::<Vec<_>>().join(" ")
}

/// Marks the fields that have a default as required, since the API server fills them in.
pub fn require_defaulted(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let mut required = keywords.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for (key, property) in keywords.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if !property["default"].is_null() {
            required.push(key.as_str().into());
        }
        require_defaulted(property);
    }
    keywords.insert("required".into(), required.into());
    for element in ["items", "additionalProperties"] {
        if let Some(element) = keywords.get_mut(element) {
            require_defaulted(element);
        }
    }
}

fn remove_properties(schema: &mut Value, keys: &[&str]) {
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
