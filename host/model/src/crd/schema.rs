//! One version's schema, without its descriptions.

use serde_json::Value;

use super::{INT_OR_STRING, PRESERVE, check::Check, root_schema, text, version};
use crate::input::FieldPath;

/// What a CRD allows in the objects of one version.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub(super) root: Node,
    status_subresource: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Type {
    #[default]
    Any,
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Node {
    pub r#type: Type,
    pub nullable: bool,
    pub preserves_unknown: bool,
    /// Whether this is a whole object, which has `apiVersion`, `kind` and `metadata` without saying so.
    pub resource: bool,
    pub default: Option<Box<Value>>,
    /// Sorted by name.
    pub properties: Box<[(Box<str>, Node)]>,
    /// The schema of a list's items or a map's values.
    pub element: Option<Box<Node>>,
    pub checks: Box<[Check]>,
}

impl Schema {
    /// `None` if the CRD has no such version, or no schema for it.
    pub fn of(crd: &Value, version_name: &str) -> Option<Self> {
        let version = version(crd, version_name).filter(|version| root_schema(version).is_object())?;
        let mut root = Node { resource: true, ..Node::of(root_schema(version)) };
        root.preserves_unknown |= crd["spec"]["preserveUnknownFields"] == true;
        Some(Self { root, status_subresource: version["subresources"]["status"].is_object() })
    }

    pub fn has_status_subresource(&self) -> bool {
        self.status_subresource
    }

    /// Removes from a status its nulls, and the fields that the schema lacks or gives another type, any of
    /// which would fail the whole write. Returns the paths of those fields, such as `status.phase`.
    ///
    /// The host's own fields first take the form that the schema asks for.
    pub fn fit_status(&self, status: &mut Value) -> Vec<String> {
        let mut removed = Vec::new();
        let path = FieldPath::of(&["status"]);
        if let Some(node) = self.root.field("status") {
            node.adapt_hosts_fields(status);
        }
        let fits = match self.root.field("status") {
            Some(node) => node.fit(status, false, &path, &mut removed),
            None => self.root.preserves_unknown && Node::default().fit(status, true, &path, &mut removed),
        };
        if !fits && let Some(fields) = status.as_object_mut() {
            let held = std::mem::take(fields).into_iter().filter(|(_, value)| !value.is_null());
            removed.extend(held.map(|(name, _)| path.key(&name).to_string()));
        }
        removed
    }
}

impl Type {
    pub fn accepts(self, value: &Value) -> bool {
        let whole = || value.is_i64() || value.as_f64().is_some_and(|n| n.fract() == 0.0 && n.abs() < 2_f64.powi(53));
        match self {
            Self::Any => true,
            Self::Object => value.is_object(),
            Self::Array => value.is_array(),
            Self::String => value.is_string(),
            Self::Integer => whole(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::IntOrString => value.is_string() || whole(),
        }
    }
}

impl Node {
    pub fn of(schema: &Value) -> Self {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let mut properties: Box<[_]> =
            fields.map(|(name, field)| (Box::<str>::from(&**name), Self::of(field))).collect();
        properties.sort_by(|(a, _), (b, _)| a.cmp(b));
        let element = [&schema["items"], &schema["additionalProperties"]]
            .into_iter()
            .find(|element| element.is_object() || **element == true)
            .map(|element| Box::new(Self::of(element)));
        Self {
            r#type: match text(&schema["type"]) {
                _ if schema[INT_OR_STRING] == true => Type::IntOrString,
                "object" => Type::Object,
                "array" => Type::Array,
                "string" => Type::String,
                "integer" => Type::Integer,
                "number" => Type::Number,
                "boolean" => Type::Boolean,
                _ => Type::Any,
            },
            nullable: schema["nullable"] == true,
            preserves_unknown: schema[PRESERVE] == true,
            resource: schema["x-kubernetes-embedded-resource"] == true,
            default: schema.get("default").filter(|default| !default.is_null()).cloned().map(Box::new),
            properties,
            element,
            checks: Check::all_in(schema),
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        match self.properties.binary_search_by(|(known, _)| (**known).cmp(name)) {
            Ok(index) => Some(&self.properties[index].1),
            Err(_) => self.element.as_deref(),
        }
    }

    /// Whether `name` is one of the fields that a whole object has whatever its schema says.
    pub fn is_implicit_field(&self, name: &str) -> bool {
        self.resource && matches!(name, "apiVersion" | "kind" | "metadata")
    }

    /// Other projects' CRDs want `observedGeneration` as a string, or require more of a condition than the host writes.
    fn adapt_hosts_fields(&self, status: &mut Value) {
        self.adapt_observed_generation(status);
        let Some(node) = self.field("conditions").and_then(|list| list.element.as_deref()) else { return };
        let conditions = status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
        for condition in conditions.filter(|condition| condition.is_object()) {
            node.adapt_observed_generation(condition);
            for name in node.required() {
                // A time such as `lastUpdateTime` must not be the clock's, or every pass would write.
                let is_time =
                    node.field(name).is_some_and(|field| field.checks.contains(&Check::Format("date-time".into())));
                if is_time && condition[name].is_null() {
                    condition[name] = condition["lastTransitionTime"].clone();
                }
            }
        }
    }

    fn adapt_observed_generation(&self, object: &mut Value) {
        if self.field("observedGeneration").is_some_and(|field| field.r#type == Type::String)
            && let Some(generation) = object["observedGeneration"].as_i64()
        {
            object["observedGeneration"] = generation.to_string().into();
        }
    }

    fn required(&self) -> impl Iterator<Item = &str> {
        let lists = self.checks.iter().filter_map(|check| match check {
            Check::Required(names) => Some(names),
            _ => None,
        });
        lists.flatten().map(|name| &**name)
    }

    /// Returns whether the value itself may stay.
    fn fit(&self, value: &mut Value, keep_unknown: bool, path: &FieldPath, removed: &mut Vec<String>) -> bool {
        if !self.r#type.accepts(value) {
            return false;
        }
        let keep_unknown = keep_unknown || self.preserves_unknown;
        let unknown = Self::default();
        match value {
            Value::Object(fields) => fields.retain(|name, value| {
                let path = path.key(name);
                let stays = match self.field(name) {
                    _ if value.is_null() => return false,
                    Some(node) if !self.is_implicit_field(name) => node.fit(value, false, &path, removed),
                    _ => (keep_unknown || self.is_implicit_field(name)) && unknown.fit(value, true, &path, removed),
                };
                if !stays {
                    removed.push(path.to_string());
                }
                stays
            }),
            Value::Array(items) => {
                let node = self.element.as_deref().unwrap_or(&unknown);
                items.retain(|item| !item.is_null() || node.nullable || node.r#type == Type::Any);
                let mut fits = items.iter_mut().enumerate();
                return fits
                    .all(|(index, item)| item.is_null() || node.fit(item, keep_unknown, &path.index(index), removed));
            }
            _ => {}
        }
        true
    }
}
