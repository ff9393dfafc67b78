//! Fills in the templates.

use pintle_model::{id::Kind, input::to_yaml};
use serde_json::{Value, json};

use crate::{
    Error, ExistingCrd, File, Naming, assets,
    naming::check_plugin_name,
    types::{self, RESERVED, Types},
    words::pascal_case,
};

/// What the templates' own code names, beyond what a module of types does.
const TEMPLATE_NAMES: &str = "Child Column ConfigMap Context Crd Desired Existing Json JsonSchema Manifest Object Ok Operator Path Plugin Simulation";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// With a copy of the SDK, unless a workspace provides it.
    Rust {
        sdk_from_workspace: bool,
    },
    Python,
}

/// A plugin that is yet to be written out.
pub struct Plugin {
    name: String,
    kind: Kind,
    existing: Option<ExistingCrd>,
}

pub struct Scaffold {
    pub files: Vec<File>,
    /// What the author should know before going on.
    pub notes: Vec<String>,
}

impl Plugin {
    pub fn of_new_kind(name: &str, naming: &Naming) -> Result<Self, Error> {
        check_plugin_name(name)?;
        Ok(Self { name: name.into(), kind: naming.new_kind(name)?, existing: None })
    }

    pub fn of_existing_kind(name: &str, crd: ExistingCrd) -> Result<Self, Error> {
        check_plugin_name(name)?;
        Ok(Self { name: name.into(), kind: crd.kind.clone(), existing: Some(crd) })
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn scaffold(&self, language: Language) -> Scaffold {
        let (mut sample, mut notes) = match &self.existing {
            Some(existing) => existing.sample(),
            None => (json!({"spec": {"message": "Hello"}}), Vec::new()),
        };
        sample["apiVersion"] = self.kind.api_version.as_str().into();
        sample["kind"] = self.kind.kind.as_str().into();
        sample["metadata"] = json!({"name": "sample"});
        let mut files = match language {
            Language::Rust { sdk_from_workspace } => self.rust(sdk_from_workspace),
            Language::Python => self.python(&sample),
        };
        files.push(File::new("sample.yaml", to_yaml(&sample)));
        if let Some(existing) = &self.existing {
            files.push(File::new("crd.json", format!("{:#}\n", existing.crd)));
            if existing.converts_by_webhook() {
                notes.push("crd.json still converts between versions by the webhook in its spec.conversion".into());
            }
        }
        Scaffold { files, notes }
    }

    fn rust(&self, sdk_from_workspace: bool) -> Vec<File> {
        let manifest = self.fill(include_str!("../templates/rust/manifest.toml"));
        let (sdk, mut files) = if sdk_from_workspace {
            ("pintle-sdk.workspace = true\n", vec![self.readme("src/lib.rs", "cargo test", None)])
        } else {
            let mut files = assets::rust_sdk();
            files.push(self.readme("src/lib.rs", "cargo test", Some("sdk")));
            files.push(File::new(".gitignore", "/target\n"));
            ("pintle-sdk = { path = \"sdk\" }\n\n[workspace]\nexclude = [\"sdk\"]\n", files)
        };
        files.push(File::new("Cargo.toml", manifest + sdk));
        // The Rust test kit applies a CRD's defaults, as the API server does, so a spec can count on them.
        match self.types(types::require_defaulted) {
            None => files.push(File::new("src/lib.rs", self.fill(include_str!("../templates/rust/lib.rs")))),
            Some(types) => {
                let source = include_str!("../templates/rust-from-crd/lib.rs").replace("PLUGIN_SPEC", spec_of(&types));
                files.push(File::new("src/lib.rs", self.fill(&source)));
                files.push(File::new("src/types.rs", types::rust::module(&types, &self.type_name(), &self.kind)));
            }
        }
        files
    }

    fn python(&self, sample: &Value) -> Vec<File> {
        let mut files = assets::folder("python-template", "");
        files.iter_mut().for_each(|file| file.text = self.fill(&file.text));
        if let Some(types) = self.types(|_| {}) {
            let source = include_str!("../templates/python-from-crd/plugin.py").replace("PLUGIN_SPEC", spec_of(&types));
            let test = include_str!("../templates/python-from-crd/test_plugin.py");
            files.retain(|file| !file.path.ends_with(".py"));
            files.push(File::new("plugin.py", self.fill(&source)));
            files.push(File::new("test_plugin.py", test.replace("PLUGIN_SAMPLE", &format!("{sample:#}"))));
            files.push(File::new("model.py", types::python::module(&types, &self.type_name(), &self.kind)));
        }
        files.extend(assets::python_sdk());
        files.push(self.readme("plugin.py", "python3 -m unittest", Some("pintle")));
        files.push(File::new(".gitignore", "/target\n__pycache__/\n"));
        files
    }

    fn readme(&self, source: &str, test: &str, sdk_folder: Option<&str>) -> File {
        let text = include_str!("../templates/README.md").replace("PLUGIN_SOURCE", source).replace("PLUGIN_TEST", test);
        let about_sdk = sdk_folder.map(|folder| {
            format!(
                "\n`{folder}/` is a copy of Pintle's SDK {}; commit it with the rest. To update it, replace it with \
                 the one that a newer\n`pintle new` writes.\n",
                env!("CARGO_PKG_VERSION")
            )
        });
        File::new("README.md", self.fill(&text) + &about_sdk.unwrap_or_default())
    }

    fn types(&self, adjust_spec: fn(&mut Value)) -> Option<Types> {
        let mut schema = self.existing.as_ref()?.schema().clone();
        schema.pointer_mut("/properties/spec").into_iter().for_each(adjust_spec);
        Some(Types::of(schema, &self.type_name()))
    }

    /// The kind's own name, unless the code needs that for something else.
    fn type_name(&self) -> String {
        let kind = &self.kind.kind;
        let is_camel = kind.starts_with(|c: char| c.is_ascii_uppercase()) && !kind.contains('-');
        let name = if is_camel { kind.clone() } else { pascal_case(kind) };
        let is_taken = RESERVED.split_whitespace().chain(TEMPLATE_NAMES.split_whitespace()).any(|taken| taken == name);
        if is_taken || !name.starts_with(|c: char| c.is_ascii_uppercase()) { format!("Parent{name}") } else { name }
    }

    /// Each name is made of letters, digits, dots and dashes, so none needs quoting.
    fn fill(&self, template: &str) -> String {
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

/// The same in both languages. A few kinds have no spec.
fn spec_of(types: &Types) -> &'static str {
    if types.root.iter().any(|field| field.key == "spec") { "parent.spec" } else { "{}" }
}
