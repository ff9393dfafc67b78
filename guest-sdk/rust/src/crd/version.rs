//! One version of a CRD.

use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::structural;
use crate::{json, object::NoStatus};

/// A column of `kubectl get`, given its heading and a path such as `.spec.size`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Column {
    name: &'static str,
    path: &'static str,
    r#type: &'static str,
    wide: bool,
}

impl Column {
    /// Shows the field as it is.
    pub const fn text(name: &'static str, path: &'static str) -> Self {
        Self { name, path, r#type: "string", wide: false }
    }

    /// Shows a whole number.
    pub const fn integer(name: &'static str, path: &'static str) -> Self {
        Self { r#type: "integer", ..Self::text(name, path) }
    }

    /// Shows true or false.
    pub const fn boolean(name: &'static str, path: &'static str) -> Self {
        Self { r#type: "boolean", ..Self::text(name, path) }
    }

    /// Shows how long ago a time was. For a time to come, use [`Column::text`].
    pub const fn age(name: &'static str, path: &'static str) -> Self {
        Self { r#type: "date", ..Self::text(name, path) }
    }

    /// Shows it only with `-o wide`.
    pub const fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    fn render(&self) -> Value {
        json!({ "name": self.name, "jsonPath": self.path, "type": self.r#type, "priority": self.wide.then_some(1) })
    }
}

const STANDARD_COLUMNS: [Column; 2] = [
    Column::text("Ready", r#".status.conditions[?(@.type=="Ready")].status"#),
    Column::age("Age", ".metadata.creationTimestamp"),
];

/// A further version of a kind, for [`Crd::also_serves`](super::Crd::also_serves).
#[must_use]
pub struct Version<Spec, Status = NoStatus> {
    pub(super) served: Served,
    types: PhantomData<(Spec, Status)>,
}

pub(super) struct Served {
    pub name: &'static str,
    pub stored: bool,
    pub columns: Vec<Column>,
    pub scale: Option<(&'static str, &'static str, Option<&'static str>)>,
    pub rules: Vec<(&'static str, &'static str)>,
    deprecation: Option<&'static str>,
    spec: fn(&mut SchemaGenerator) -> Schema,
    status: fn(&mut SchemaGenerator) -> Schema,
}

impl<Spec: JsonSchema, Status: JsonSchema> Version<Spec, Status> {
    /// The version of this name, such as `v1`.
    pub fn new(name: &'static str) -> Self {
        let served = Served {
            name,
            stored: false,
            columns: Vec::new(),
            scale: None,
            rules: Vec::new(),
            deprecation: None,
            spec: Spec::json_schema,
            status: Status::json_schema,
        };
        Self { served, types: PhantomData }
    }

    /// Has objects stored in this version and not the plugin's own, so that a release which knows only this one can
    /// still be rolled back to.
    pub fn stored(mut self) -> Self {
        self.served.stored = true;
        self
    }

    /// Has the API server warn those who use this version.
    pub fn deprecated(mut self, warning: &'static str) -> Self {
        self.served.deprecation = Some(warning);
        self
    }

    /// As [`Crd::column`](super::Crd::column).
    pub fn column(mut self, column: Column) -> Self {
        self.served.columns.push(column);
        self
    }

    /// As [`Crd::scale`](super::Crd::scale).
    pub fn scale(mut self, wanted: &'static str, actual: &'static str, selector: Option<&'static str>) -> Self {
        self.served.scale = Some((wanted, actual, selector));
        self
    }

    /// As [`Crd::rule`](super::Crd::rule).
    pub fn rule(mut self, rule: &'static str, message: &'static str) -> Self {
        self.served.rules.push((rule, message));
        self
    }
}

impl Served {
    pub fn render(&self, stored: bool) -> Value {
        let missing = |standard: &&Column| self.columns.iter().all(|own| !own.name.eq_ignore_ascii_case(standard.name));
        let columns = self.columns.iter().chain(STANDARD_COLUMNS.iter().filter(missing));
        let mut version = json!({
            "name": self.name,
            "served": true,
            "storage": stored,
            "deprecated": self.deprecation.map(|_| true),
            "deprecationWarning": self.deprecation,
            "subresources": { "status": {} },
        });
        version["additionalPrinterColumns"] = columns.map(Column::render).collect();
        if let Some((wanted, actual, selector)) = self.scale {
            version["subresources"]["scale"] =
                json!({ "specReplicasPath": wanted, "statusReplicasPath": actual, "labelSelectorPath": selector });
        }
        version["schema"]["openAPIV3Schema"] = self.schema();
        json::drop_nulls(&mut version);
        version
    }

    fn schema(&self) -> Value {
        let mut spec = structural::schema(self.spec);
        let mut root = json!({ "type": "object", "description": spec.get("description") });
        if spec.get("required").is_some() || spec.get("oneOf").is_some() {
            root["required"] = json!(["spec"]);
        } else {
            // Defaults apply only inside an object that is there.
            spec["default"] = json!({});
        }
        root["properties"]["spec"] = spec;
        root["properties"]["status"] = structural::schema(self.status);
        // A default in a status would be taken for something that the plugin had observed.
        structural::drop_defaults(&mut root["properties"]["status"]);
        if !self.rules.is_empty() {
            let rule = |(rule, message): &(&str, &str)| json!({ "rule": rule, "message": message });
            root["x-kubernetes-validations"] = self.rules.iter().map(rule).collect();
        }
        root
    }
}
