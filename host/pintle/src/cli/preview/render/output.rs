//! Objects that kubectl can read, with the rest of a reply in comments.

use pintle_model::{id::ObjectKey, input::to_yaml};
use serde_json::{Value, json};

use crate::{
    cli::preview::terminal,
    preview::{Mask, View},
};

#[derive(Default)]
pub struct Output {
    pub objects: Vec<Value>,
    pub yaml: String,
}

impl Output {
    pub fn add(&mut self, key: &ObjectKey, parent: Option<Value>, mut view: View, mask: &Mask) {
        if let Some(mut parent) = parent {
            view.status.take().into_iter().for_each(|status| parent["status"] = status.into());
            for (field, entries) in json!(view.metadata.take()).as_object().into_iter().flatten() {
                entries
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(key, value)| parent["metadata"][field][key] = value.clone());
            }
            self.object(key.to_string(), parent, mask);
        }
        let mut rest = view.rest();
        for child in view.children {
            let options: String = child.options.iter().map(|option| format!("; {option}")).collect();
            self.object(format!("A child of {key}{options}"), child.object, mask);
        }
        if rest != json!({}) {
            mask.strings(&mut rest);
            self.comment(format_args!("For {key}:"));
            to_yaml(&rest).lines().for_each(|line| self.comment(format_args!("  {line}")));
        }
    }

    fn object(&mut self, title: String, mut object: Value, mask: &Mask) {
        mask.object(&mut object);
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
