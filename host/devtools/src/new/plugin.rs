//! A new plugin's names, types and sample object, from which each toolchain fills in its templates.

use pintle_model::id::Kind;
use serde_json::{Value, json};

use super::{
    ExistingCrd, Naming,
    naming::check_plugin_name,
    types::{RESERVED, Types},
    words::pascal_case,
};
use crate::file::File;

const README: &str = include_str!("../../templates/README.md");
const SCENARIO: &str = include_str!("../../templates/scenario.yaml");
const SCENARIO_FROM_CRD: &str = include_str!("../../templates/scenario-from-crd.yaml");

/// Names that the templates use, and that the kind's type therefore cannot have.
const TEMPLATE_NAMES: &str = "Child Column ConfigMap Context Crd Desired Existing Json JsonSchema Manifest Object Ok Operator Path Plugin Simulation";

pub struct Plugin {
    name: String,
    kind: Kind,
    pub(super) existing: Option<ExistingCrd>,
}

impl Plugin {
    pub(crate) fn new(name: &str, naming: &Naming, existing: Option<ExistingCrd>) -> anyhow::Result<Self> {
        check_plugin_name(name)?;
        let kind = match &existing {
            Some(existing) => existing.kind.clone(),
            None => naming.new_kind(name)?,
        };
        Ok(Self { name: name.into(), kind, existing })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// What the author should know before going on.
    pub fn notes(&self) -> Vec<String> {
        self.existing.as_ref().map(ExistingCrd::notes).unwrap_or_default()
    }

    /// An object of the plugin's kind.
    pub(crate) fn sample(&self) -> Value {
        let mut sample = match &self.existing {
            Some(existing) => existing.sample(),
            None => json!({"spec": {"message": "Hello"}}),
        };
        sample["apiVersion"] = self.kind.api_version.as_str().into();
        sample["kind"] = self.kind.kind.as_str().into();
        sample["metadata"] = json!({"name": "sample"});
        sample
    }

    /// A test for `pintle test` that the templates of every language pass.
    pub(super) fn scenario(&self) -> String {
        self.fill(if self.existing.is_some() { SCENARIO_FROM_CRD } else { SCENARIO })
    }

    /// `source` is the file to edit, and `test` the command that runs the tests.
    pub(crate) fn readme(&self, source: &str, test: &str, sdk_folder: Option<&str>) -> File {
        let mut text = self.fill(&README.replace("PLUGIN_SOURCE", source).replace("PLUGIN_TEST", test));
        if let Some(folder) = sdk_folder {
            text += &format!(
                "\n`{folder}/` is a copy of Pintle's SDK {}; commit it with the rest. To update it, replace it with \
                 the one that a newer\n`pintle new` writes.\n",
                env!("CARGO_PKG_VERSION")
            );
        }
        File::new("README.md", text)
    }

    /// The types of an existing CRD, after `adjust_spec` has edited the schema of its spec. A new kind has none.
    pub(crate) fn types(&self, adjust_spec: fn(&mut Value)) -> Option<Types> {
        let mut schema = self.existing.as_ref()?.schema().clone();
        if let Some(spec) = schema.pointer_mut("/properties/spec") {
            adjust_spec(spec);
        }
        Some(Types::of(schema, &self.type_name()))
    }

    /// The kind's own name, unless the code needs that for something else.
    pub(crate) fn type_name(&self) -> String {
        let kind = &self.kind.kind;
        let is_camel = kind.starts_with(|c: char| c.is_ascii_uppercase()) && !kind.contains('-');
        let name = if is_camel { kind.clone() } else { pascal_case(kind) };
        let is_taken = RESERVED.split_whitespace().chain(TEMPLATE_NAMES.split_whitespace()).any(|taken| taken == name);
        if is_taken || !name.starts_with(|c: char| c.is_ascii_uppercase()) { format!("Parent{name}") } else { name }
    }

    /// Replaces the placeholders. Each name is made of letters, digits, dots and dashes, so none needs quoting.
    pub(crate) fn fill(&self, template: &str) -> String {
        let words = [
            ("PLUGIN_NAME", self.name.as_str()),
            ("PLUGIN_GROUP", self.kind.group()),
            ("PLUGIN_VERSION", self.kind.version()),
            ("PLUGIN_PLURAL", &self.kind.plural),
            ("PluginKind", &self.kind.kind),
            ("PluginType", &self.type_name()),
        ];
        words.into_iter().fold(template.to_owned(), |text, (placeholder, word)| text.replace(placeholder, word))
    }
}
