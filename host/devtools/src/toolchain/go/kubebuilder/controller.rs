//! The Go file of one controller, laid out as gofmt would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use pintle_model::id::Kind;

use super::{
    project::{Project, Version},
    rbac::Needs,
};
use crate::{
    file::File,
    new::words::{camel_case, pascal_case, snake_case},
};

const SOURCE: &str = include_str!("../../../../templates/go-from-kubebuilder/controller.go.in");

/// The kind, after its group if another of the plugin's kinds has the same name.
fn stem(kind: &Kind, all: &[Kind]) -> String {
    let has_namesake = all.iter().any(|other| other != kind && other.kind == kind.kind);
    snake_case(&format!("{} {}", if has_namesake { kind.group() } else { "" }, kind.kind))
}

/// A name such as `cronTabKind`.
pub fn variable(kind: &Kind, all: &[Kind], suffix: &str) -> String {
    camel_case(&stem(kind, all)) + suffix
}

pub fn source(
    project: &Project,
    kind: &Kind,
    all: &[Kind],
    versions: &[Version],
    needs: &Needs,
) -> anyhow::Result<File> {
    let main = versions.iter().find(|version| version.name == kind.version()).with_context(|| {
        format!(
            "no package with `// +groupName={}` has the type of {kind}; is config/crd/bases up to date?",
            kind.group()
        )
    })?;
    // As Kubebuilder names them, such as `cachev1alpha1`.
    let alias = |version: &Version| {
        let group = kind.group().split('.').next().unwrap_or_default().trim_start_matches(|c: char| c.is_ascii_digit());
        format!("{group}{}", version.name).replace('-', "")
    };
    let parent_type = format!("{}.{}", alias(main), kind.kind);

    let (mut imports, mut conversions) = (BTreeMap::new(), String::new());
    for version in versions {
        let converts = main.is_hub && version.is_spoke;
        // controller-gen is given only the packages that the plugin imports.
        let name = if converts || version.name == main.name { alias(version) } else { "_".into() };
        imports.insert(&version.folder, format!("\t{name} \"{}/{}\"\n", project.module, version.folder));
        if converts {
            let parameters = format!("spoke *{name}.{}, hub *{parent_type}", kind.kind);
            conversions += &format!(
                "\t\tpintle.Convertible(\n\t\t\t\"{}/{}\",\n\
                 \t\t\tfunc({parameters}) error {{\n\t\t\t\treturn spoke.ConvertTo(hub)\n\t\t\t}},\n\
                 \t\t\tfunc({parameters}) error {{\n\t\t\t\treturn spoke.ConvertFrom(hub)\n\t\t\t}},\n\t\t),\n",
                kind.group(),
                version.name
            );
        }
    }

    let mut kind_fields = vec![
        ("APIVersion", format!("{:?}", kind.api_version)),
        ("Kind", format!("{:?}", kind.kind)),
        ("Plural", format!("{:?}", kind.plural)),
    ];
    if !kind.namespaced {
        kind_fields.push(("ClusterScoped", "true".into()));
    }
    let reconcile = format!("reconcile{}", pascal_case(&stem(kind, all)));
    let mut controller_fields = vec![("Kind", variable(kind, all, "Kind"))];
    controller_fields.extend(list("Children", "Kind", &needs.children));
    controller_fields.extend(list("ChildrenElsewhere", "Kind", &needs.children_elsewhere));
    controller_fields.extend(list("Reads", "Kind", &needs.reads));
    controller_fields.extend(list("Patches", "Patchable", &needs.patches));
    controller_fields.push(("Reconcile", reconcile.clone()));
    let mut controller_fields = aligned(&controller_fields);
    if !conversions.is_empty() {
        controller_fields += &format!("\n\tVersions: []pintle.Version[{parent_type}]{{\n{conversions}\t}},\n");
    }

    let kinds_import = if controller_fields.contains("kinds.") { "\t\"pintle.dev/pintle/kinds\"\n" } else { "" };
    let words = [
        ("PLUGIN_IMPORTS", format!("{kinds_import}\n{}", imports.into_values().collect::<String>())),
        ("PLUGIN_KIND_FIELDS", aligned(&kind_fields)),
        ("PLUGIN_CONTROLLER_FIELDS", controller_fields),
        ("PLUGIN_VARIABLE", variable(kind, all, "")),
        ("PLUGIN_RECONCILE", reconcile),
        ("PLUGIN_TYPE", parent_type),
    ];
    let text = words.iter().fold(SOURCE.to_owned(), |text, (placeholder, word)| text.replace(placeholder, word));
    Ok(File::new(format!("{}_controller.go", stem(kind, all).replace('_', "")), text))
}

fn list<'a>(key: &'a str, item_type: &str, items: &BTreeSet<String>) -> Option<(&'a str, String)> {
    let items: Vec<_> = items.iter().map(String::as_str).collect();
    (!items.is_empty()).then(|| (key, format!("[]pintle.{item_type}{{{}}}", items.join(", "))))
}

/// The lines of a struct literal, with its values in a column.
fn aligned(fields: &[(&str, String)]) -> String {
    let width = fields.iter().map(|(key, _)| key.len() + 1).max().unwrap_or_default();
    fields.iter().map(|(key, value)| format!("\t{:width$} {value},\n", format!("{key}:"))).collect()
}
