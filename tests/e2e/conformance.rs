//! The suite in tests/conformance, on the plugin of each SDK.

use std::{collections::BTreeSet, fs};

use pintle_harness::{Component, fixture, go_plugin, pintle, root};
use pintle_model::{attachment, manifest::FEATURES};

const SCENARIOS: &str = "tests/conformance/scenarios";
/// Only a Helm plugin's manifest has these. No SDK can declare them.
const FOR_HELM_ALONE: [&str; 2] = ["crds", "owner-selection"];

#[test]
fn the_rust_sdk_passes() {
    passes(&fixture("conformance"));
}

#[test]
fn the_go_sdk_passes() {
    passes(&go_plugin("tests/conformance/go"));
}

#[test]
fn the_python_sdk_passes() {
    passes(&crate::python::build("tests/conformance/python", "conformance"));
}

fn passes(plugin: &Component) {
    let mut bytes = plugin.bytes().to_vec();
    let unused = &functions_of_the_contract() - &functions_of(&bytes);
    assert!(unused.is_empty(), "the plugin neither imports nor exports {unused:?}");

    attachment::append(&mut bytes, "greeting", b"hello");
    let plugin = Component::from_bytes("conformance", &bytes);
    let arguments = ["test", "--plugin", plugin.path(), "--scenarios", SCENARIOS];
    pintle(&arguments).ok();
    // Only a real server refuses to change an immutable field.
    pintle(&[&arguments[..], &["--cluster", "--filter", "immutable"]].concat()).ok();
}

#[test]
fn a_scenario_covers_each_feature_import_and_export() {
    let mut covered = BTreeSet::<String>::new();
    for file in fs::read_dir(root().join(SCENARIOS)).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let claims = text.lines().filter_map(|line| line.strip_prefix("# covers:"));
        covered.extend(claims.flat_map(str::split_whitespace).map(String::from));
    }
    let mut wanted = functions_of_the_contract();
    wanted.extend(FEATURES.into_iter().filter(|feature| !FOR_HELM_ALONE.contains(feature)).map(String::from));
    assert_eq!(covered, wanted);
}

/// Each as `interface.function`. Of WASI, the contract has the one that sends a request.
fn functions_of_the_contract() -> BTreeSet<String> {
    let mut functions = BTreeSet::from(["outgoing-handler.handle".to_owned()]);
    let mut interface = "";
    for line in include_str!("../../wit/operator.wit").lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        if let Some(rest) = line.strip_prefix("interface ") {
            interface = rest.trim_end_matches(" {");
        } else if let Some((name, _)) = line.split_once(": func(") {
            functions.insert(format!("{interface}.{}", name.trim_start_matches('%')));
        }
    }
    functions
}

/// The linkers of Rust and Go drop an import that nothing calls.
fn functions_of(component: &[u8]) -> BTreeSet<String> {
    let decoded = wit_component::decode(component).unwrap();
    let mut functions = BTreeSet::<String>::new();
    for (_, interface) in decoded.resolve().interfaces.iter() {
        let name = interface.name.as_deref().unwrap_or_default();
        functions.extend(interface.functions.keys().map(|function| format!("{name}.{function}")));
    }
    functions
}
