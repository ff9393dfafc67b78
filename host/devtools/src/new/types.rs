//! The types that a CRD's schema implies, in no particular language.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::words::{pascal_case, singular, unique};

/// Names that a module of types, or its language, uses already.
pub const RESERVED: &str = "Any BTreeMap Box Clone Debug Default Deserialize False IntOrString Kind Literal None \
    ObjectMeta Option Resource Result Self Serialize Spec Status String True Value Vec";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FieldType {
    Text,
    Int32,
    Int64,
    Number,
    Boolean,
    IntOrString,
    Any,
    Nullable(Box<FieldType>),
    List(Box<FieldType>),
    Map(Box<FieldType>),
    Named(String),
}

pub struct Field {
    /// As it is spelt in JSON.
    pub key: String,
    pub description: String,
    pub field_type: FieldType,
    /// Whether the field is required, and not nullable.
    pub required: bool,
}

pub enum Body {
    /// An open struct also holds fields that the schema does not name.
    Struct { fields: Vec<Field>, open: bool },
    /// One of these strings.
    Enum(Vec<String>),
}

pub struct Definition {
    pub name: String,
    pub description: String,
    pub body: Body,
}

/// What makes two definitions the same, descriptions aside. Large CRDs repeat a few dozen of them many times.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Struct(String, Vec<(String, FieldType, bool)>, bool),
    Enum(Vec<String>),
}

pub struct Types {
    pub description: String,
    /// The object's own fields: `spec`, `status` and any other but `apiVersion`, `kind` and `metadata`.
    pub root: Vec<Field>,
    /// Each comes after those that it uses.
    pub definitions: Vec<Definition>,
    known: HashMap<Identity, String>,
    taken: HashSet<String>,
}

impl Types {
    /// No definition gets the name `root_name`, which is kept for the type of the whole object.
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
            // The host writes these two. Until the plugin's first reply a status has no others, so none is required.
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

    /// Whether any field's type is, or contains, a wanted type.
    pub fn uses(&self, is_wanted: impl Fn(&FieldType) -> bool) -> bool {
        let nested = self.definitions.iter().flat_map(|definition| match &definition.body {
            Body::Struct { fields, .. } => fields.as_slice(),
            Body::Enum(_) => &[],
        });
        let layers = |field| std::iter::successors(Some(field), |field_type: &&FieldType| field_type.inner());
        self.root.iter().chain(nested).flat_map(|field| layers(&field.field_type)).any(is_wanted)
    }

    fn fields(&mut self, schema: &Value, owner: &str) -> Vec<Field> {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let field = |(key, property): (&String, &Value)| {
            let is_required = schema["required"].as_array().is_some_and(|keys| keys.iter().any(|own| own == key));
            Field {
                key: key.clone(),
                description: description(property),
                field_type: self.field_type(property, &pascal_case(key), owner),
                required: is_required && property["nullable"] != true,
            }
        };
        properties.map(field).collect()
    }

    /// `hint` is the name to try for a new type, and `owner` is put before it if that name is taken.
    fn field_type(&mut self, schema: &Value, hint: &str, owner: &str) -> FieldType {
        let has_properties = schema["properties"].as_object().is_some_and(|properties| !properties.is_empty());
        match schema["type"].as_str().unwrap_or_default() {
            _ if schema["x-kubernetes-int-or-string"] == true => FieldType::IntOrString,
            _ if schema["x-kubernetes-embedded-resource"] == true => FieldType::Any,
            "string" => self.string_enum(schema, hint, owner).unwrap_or(FieldType::Text),
            "integer" if schema["format"] == "int32" => FieldType::Int32,
            "integer" => FieldType::Int64,
            "number" => FieldType::Number,
            "boolean" => FieldType::Boolean,
            "array" => FieldType::List(self.element(&schema["items"], hint, owner)),
            "object" if has_properties => self.structure(schema, hint, owner),
            "object" => FieldType::Map(self.element(&schema["additionalProperties"], hint, owner)),
            _ => FieldType::Any,
        }
    }

    fn element(&mut self, schema: &Value, hint: &str, owner: &str) -> Box<FieldType> {
        let field_type = Box::new(self.field_type(schema, &singular(hint), owner));
        if schema["nullable"] == true && *field_type != FieldType::Any {
            Box::new(FieldType::Nullable(field_type))
        } else {
            field_type
        }
    }

    fn structure(&mut self, schema: &Value, hint: &str, owner: &str) -> FieldType {
        let fields = self.fields(schema, if hint.is_empty() { "Field" } else { hint });
        let open = schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true;
        let outline = fields.iter().map(|field| (field.key.clone(), field.field_type.clone(), field.required));
        // Two small structs may match by chance, so they share a type only if they would share a name.
        let role = if fields.len() < 2 || owner.is_empty() { hint } else { "" };
        self.define(
            Identity::Struct(role.into(), outline.collect(), open),
            Body::Struct { fields, open },
            schema,
            hint,
            owner,
        )
    }

    /// An enum, if each value gives a distinct variant name. Values such as `>=` and `1.2` give none.
    fn string_enum(&mut self, schema: &Value, hint: &str, owner: &str) -> Option<FieldType> {
        let values: Vec<String> =
            schema["enum"].as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        let is_name = |name: &String| name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != "Self";
        let names: HashSet<String> = values.iter().map(|value| variant_name(value)).filter(is_name).collect();
        if values.is_empty() || names.len() != values.len() {
            return None;
        }
        Some(self.define(Identity::Enum(values.clone()), Body::Enum(values), schema, hint, owner))
    }

    fn define(&mut self, identity: Identity, body: Body, schema: &Value, hint: &str, owner: &str) -> FieldType {
        if let Some(name) = self.known.get(&identity) {
            return FieldType::Named(name.clone());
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
        FieldType::Named(name)
    }
}

impl FieldType {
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
