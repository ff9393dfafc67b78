//! The CustomResourceDefinition, generated from a plugin's types.

mod conversion;
mod structural;
mod version;

use std::{fmt::Display, marker::PhantomData};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use version::Served;
pub use version::{Column, Version};

use self::conversion::Bridge;
use crate::{
    error::{Error, Result},
    json,
    resource::{Kind, Resource, version_of},
};

/// The definition of a plugin's own kind.
///
/// The schema comes from the spec and status types: doc comments become descriptions, `#[serde(default)]` a default,
/// and `#[schemars(..)]` validation.
///
/// ```
/// # use pintle_sdk::{NoStatus, prelude::*};
/// /// A queue of messages.
/// #[derive(Deserialize, JsonSchema)]
/// struct Spec {
///     /// How many partitions it has.
///     #[schemars(range(min = 1, max = 64))]
///     #[schemars(extend("x-kubernetes-validations" = [{ "rule": "self >= oldSelf", "message": "cannot shrink" }]))]
///     partitions: u32,
/// }
///
/// let crd: Crd<Spec, NoStatus> = Crd::new("example.com/v1", "Queue", "queues")
///     .short_name("q")
///     .column(Column::integer("Partitions", ".spec.partitions"))
///     .rule("size(self.metadata.name) <= 40", "the name may have at most 40 characters");
/// ```
#[must_use]
pub struct Crd<Spec, Status> {
    pub(crate) definition: Definition,
    types: PhantomData<(Spec, Status)>,
}

type Convert = fn(&Definition, &str, &str) -> Result<String>;

/// A [`Crd`] without its types. It holds functions in place of schemas, so that it costs nothing until it is rendered.
pub(crate) struct Definition {
    pub kind: Kind,
    short_names: Vec<&'static str>,
    categories: Vec<&'static str>,
    /// The version that the plugin is called with.
    main: Served,
    others: Vec<(Served, Bridge)>,
    convert: Option<Convert>,
}

impl<Spec: JsonSchema, Status: JsonSchema> Crd<Spec, Status> {
    /// A namespaced kind, such as `("stable.example.com/v1", "CronTab", "crontabs")`.
    pub fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self::for_kind(Kind::namespaced(api_version, kind, plural))
    }

    /// The kind that the spec's type names as a [`Resource`].
    pub fn of() -> Self
    where
        Spec: Resource,
    {
        Self::for_kind(Spec::KIND)
    }

    fn for_kind(kind: Kind) -> Self {
        let definition = Definition {
            kind,
            short_names: Vec::new(),
            categories: Vec::new(),
            main: Version::<Spec, Status>::new(version_of(kind.api_version)).served,
            others: Vec::new(),
            convert: None,
        };
        Self { definition, types: PhantomData }
    }

    /// Makes its objects cluster-scoped. Their children may then be in any namespace, or in none.
    pub fn cluster_scoped(mut self) -> Self {
        self.definition.kind.namespaced = false;
        self
    }

    /// Adds a short name for `kubectl`.
    pub fn short_name(mut self, name: &'static str) -> Self {
        self.definition.short_names.push(name);
        self
    }

    /// Adds it to a category, such as `all`.
    pub fn category(mut self, category: &'static str) -> Self {
        self.definition.categories.push(category);
        self
    }

    /// Adds a column to `kubectl get`. `Ready` and `Age` follow the last, unless you add columns of those names.
    pub fn column(mut self, column: Column) -> Self {
        self.definition.main.columns.push(column);
        self
    }

    /// Lets `kubectl scale` and autoscalers work, given paths such as `.spec.replicas`, `.status.replicas` and
    /// `.status.selector`. An autoscaler needs the last.
    pub fn scale(mut self, wanted: &'static str, actual: &'static str, selector: Option<&'static str>) -> Self {
        self.definition.main.scale = Some((wanted, actual, selector));
        self
    }

    /// Adds a CEL rule on the whole object, the only place where one can see `self.metadata.name`.
    pub fn rule(mut self, rule: &'static str, message: &'static str) -> Self {
        self.definition.main.rules.push((rule, message));
        self
    }

    /// Serves one more version, and converts to and from it with the `From` or `TryFrom` impls between its types and
    /// the plugin's own. The plugin is only ever called with its own. A conversion must lose nothing, which
    /// `testing::assert_round_trip` checks.
    pub fn also_serves<S, T>(mut self, version: Version<S, T>) -> Self
    where
        Spec: Serialize + DeserializeOwned + TryFrom<S, Error: Display>,
        Status: Serialize + DeserializeOwned + TryFrom<T, Error: Display>,
        S: Serialize + DeserializeOwned + TryFrom<Spec, Error: Display>,
        T: Serialize + DeserializeOwned + TryFrom<Status, Error: Display>,
    {
        self.definition.others.push((version.served, Bridge::between::<Spec, Status, S, T>()));
        self.definition.convert = Some(Definition::convert_through_main);
        self
    }
}

impl Definition {
    pub fn converts(&self) -> bool {
        self.convert.is_some()
    }

    /// Goes through a pointer, so that a plugin with one version links none of it.
    pub fn convert(&self, object: &str, api_version: &str) -> Result<String> {
        self.convert.ok_or_else(|| unserved(api_version))?(self, object, api_version)
    }

    fn convert_through_main(&self, object: &str, api_version: &str) -> Result<String> {
        let mut object = json::tree(object);
        let from = object["apiVersion"].as_str().unwrap_or_default();
        let (source, target) = (self.bridge(from)?, self.bridge(api_version)?);
        if from != api_version {
            for step in source.map(|bridge| bridge.to_main).into_iter().chain(target.map(|bridge| bridge.from_main)) {
                step(&mut object)?;
            }
            object["apiVersion"] = api_version.into();
        }
        Ok(json::text(&object))
    }

    /// None for the main version.
    fn bridge(&self, api_version: &str) -> Result<Option<&Bridge>> {
        match self.others.iter().find(|(served, _)| served.name == version_of(api_version)) {
            Some((_, bridge)) => Ok(Some(bridge)),
            None if api_version == self.kind.api_version => Ok(None),
            None => Err(unserved(api_version)),
        }
    }

    pub fn render(&self) -> Value {
        let Kind { kind, plural, namespaced, .. } = self.kind;
        let versions = || [&self.main].into_iter().chain(self.others.iter().map(|(served, _)| served));
        let stored = versions().find(|served| served.stored).unwrap_or(&self.main).name;
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.{}", self.kind.group()) },
            "spec": {
                "group": self.kind.group(),
                "scope": if namespaced { "Namespaced" } else { "Cluster" },
                "names": { "kind": kind, "plural": plural, "singular": kind.to_ascii_lowercase() },
            },
        });
        for (key, names) in [("shortNames", &self.short_names), ("categories", &self.categories)] {
            if !names.is_empty() {
                crd["spec"]["names"][key] = json!(names);
            }
        }
        crd["spec"]["versions"] = versions().map(|served| served.render(served.name == stored)).collect();
        crd
    }
}

fn unserved(api_version: &str) -> Error {
    Error::invalid("UnknownVersion", format_args!("the plugin does not serve {api_version}"))
}
