//! Objects that kubectl can read, with the rest of a reply in comments.

use pintle_engine::{preview::View, redact::Redactor};
use pintle_model::{id::ObjectKey, input::to_yaml};
use serde_json::{Value, json};

use crate::cli::preview::terminal;

#[derive(Default)]
pub struct Output {
    pub objects: Vec<Value>,
    pub yaml: String,
}

impl Output {
    pub fn add(&mut self, key: &ObjectKey, parent: Option<Value>, mut view: View, redactor: &Redactor) {
        if let Some(mut parent) = parent {
            if let Some(status) = view.status.take() {
                parent["status"] = status.into();
            }
            if let Some(metadata) = view.metadata.take() {
                json_patch::merge(&mut parent["metadata"], &json!(metadata));
            }
            self.object(key.to_string(), parent, redactor);
        }
        // Patches go in the comments, since kubectl would take one for a whole object.
        view.patches.values_mut().for_each(|patch| redactor.object(&mut patch.object));
        let mut rest = view.rest();
        for child in view.children {
            let options: String = child.options.iter().map(|option| format!("; {option}")).collect();
            self.object(format!("A child of {key}{options}"), child.object, redactor);
        }
        if rest != json!({}) {
            redactor.strings(&mut rest);
            self.comment(format_args!("For {key}:"));
            to_yaml(&rest).lines().for_each(|line| self.comment(format_args!("  {line}")));
        }
    }

    fn object(&mut self, title: String, mut object: Value, redactor: &Redactor) {
        redactor.object(&mut object);
        self.yaml.push_str("---\n");
        self.comment(title);
        self.yaml.push_str(&to_yaml(&object));
        self.objects.push(object);
    }

    /// YAML 1.1 ends a comment at these two as well.
    fn comment(&mut self, line: impl std::fmt::Display) {
        self.yaml.extend(["# ", &terminal::one_line(line).replace(['\u{2028}', '\u{2029}'], " "), "\n"]);
    }
}
