//! The copy of the Rust SDK that goes into a new plugin's folder.

use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use crate::{assets, file::File};

pub const WORKSPACE_MANIFEST: &str = include_str!("../../../assets/workspace.toml");
const SDK_MANIFEST: &str = include_str!("../../../assets/rust-sdk.toml");
/// The host's crates that the SDK's test kit runs. No Wasm build uses them.
const TEST_KIT_CRATES: [(&str, &str); 2] = [
    ("engine", include_str!("../../../assets/rust-engine.toml")),
    ("model", include_str!("../../../assets/rust-model.toml")),
];

/// The crate `pintle-sdk`, in the folder `sdk`.
pub fn files() -> Vec<File> {
    let mut files = assets::folder("rust-sdk", "sdk/");
    files.push(File::new("sdk/Cargo.toml", standalone(SDK_MANIFEST, WORKSPACE_MANIFEST)));
    for (name, manifest) in TEST_KIT_CRATES {
        // The workspace's paths start at its root, which for these crates is two folders up.
        let manifest = standalone(manifest, WORKSPACE_MANIFEST).replace("path = \"host/", "path = \"../");
        files.push(File::new(format!("sdk/host/{name}/Cargo.toml"), manifest));
    }
    files
}

/// A member's manifest with all that it inherits written out, and without what only its own tests need.
pub fn standalone(member: &str, workspace: &str) -> String {
    let parse = |text: &str| text.parse::<DocumentMut>().expect("cargo has read this manifest");
    let (mut member, workspace) = (parse(member), &parse(workspace)["workspace"]);
    for key in ["lints", "dev-dependencies", "test", "bench", "example"] {
        member.remove(key);
    }
    inherit(&mut member["package"], &workspace["package"]);
    inherit(&mut member["dependencies"], &workspace["dependencies"]);
    for (_, target) in member.get_mut("target").and_then(Item::as_table_mut).into_iter().flat_map(Table::iter_mut) {
        if let Some(dependencies) = target.as_table_mut().and_then(|target| target.get_mut("dependencies")) {
            inherit(dependencies, &workspace["dependencies"]);
        }
    }
    member.to_string()
}

fn inherit(table: &mut Item, shared: &Item) {
    for (key, item) in table.as_table_mut().into_iter().flat_map(Table::iter_mut) {
        if let Some(own) = item.as_table_like().filter(|own| own.contains_key("workspace")) {
            *item = merged(own, &shared[key.get()]);
        }
    }
}

/// A dependency may add keys, and features, to the workspace's.
fn merged(own: &dyn TableLike, shared: &Item) -> Item {
    if own.len() == 1 {
        return shared.clone();
    }
    let version_alone = || InlineTable::from_iter(shared.as_value().map(|version| ("version", version.clone())));
    let mut table = shared.as_inline_table().cloned().unwrap_or_else(version_alone);
    for (key, value) in own.iter().filter(|(key, _)| *key != "workspace") {
        match (table.get_mut(key), value.as_value()) {
            (Some(Value::Array(features)), Some(Value::Array(more))) => {
                features.extend(more.iter().cloned());
                features.fmt();
            }
            (_, Some(value)) => _ = table.insert(key, value.clone()),
            (_, None) => {}
        }
    }
    table.fmt();
    toml_edit::value(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standalone_manifest_inherits_nothing() {
        let workspace = r#"
            [workspace.package]
            version = "1.2.3"
            [workspace.dependencies]
            plain = "1"
            rich = { version = "2", features = ["a"] }
        "#;
        let member = r#"
            [package]
            version.workspace = true
            [lints]
            workspace = true
            [dependencies]
            plain = { workspace = true, optional = true }
            [target.'cfg(unix)'.dependencies]
            rich = { workspace = true, features = ["b"] }
        "#;
        let text = standalone(member, workspace);
        assert!(!text.contains("workspace"), "{text}");
        assert!(text.contains(r#"version = "1.2.3""#), "{text}");
        assert!(text.contains(r#"plain = { version = "1", optional = true }"#), "{text}");
        assert!(text.contains(r#"rich = { version = "2", features = ["a", "b"] }"#), "{text}");
    }
}
