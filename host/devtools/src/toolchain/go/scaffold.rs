//! The files of a new Go plugin.

use super::{OLDEST_GO, SDK, types};
use crate::{
    assets,
    file::File,
    new::{Plugin, types::require_defaulted},
};

const MAIN: &str = include_str!("../../../templates/go/main.go.in");
const TEST: &str = include_str!("../../../templates/go/main_test.go.in");
const TYPES: &str = include_str!("../../../templates/go/types.go.in");
const MAIN_FROM_CRD: &str = include_str!("../../../templates/go-from-crd/main.go.in");
const TEST_FROM_CRD: &str = include_str!("../../../templates/go-from-crd/main_test.go.in");

const SDK_FOLDER: &str = "pintle-sdk";

pub fn files(plugin: &Plugin) -> Vec<File> {
    let kind = plugin.kind();
    let (main, test, types) = match plugin.types(require_defaulted) {
        Some(types) => {
            let spec = if types.root.iter().any(|field| field.key == "spec") { "parent.Spec" } else { "pintle.Map{}" };
            let scope = if kind.namespaced { "" } else { "\n\tClusterScoped: true," };
            let main = MAIN_FROM_CRD.replace("PLUGIN_SPEC", spec).replace("PLUGIN_SCOPE", scope);
            // gofmt lines the values up with that of the longest key.
            let main = main.replace("PLUGIN_PAD", if kind.namespaced { "" } else { "   " });
            let sample = format!("{:#}", plugin.sample()).replace('`', "\\u0060").replace('\u{feff}', "\\ufeff");
            let test = plugin.fill(TEST_FROM_CRD).replace("PLUGIN_SAMPLE", &sample);
            (plugin.fill(&main), test, types::package(&types, &plugin.type_name(), kind))
        }
        // controller-gen names the kind after its type.
        None => {
            let package = kind.version().replace('-', "_");
            let types = plugin.fill(&TYPES.replace("PLUGIN_PACKAGE", &package));
            (plugin.fill(MAIN), plugin.fill(TEST), types)
        }
    };
    let go_mod = plugin.fill(&format!("module example.com/PLUGIN_NAME\n\ngo {OLDEST_GO}.0\n"));
    let mut files = vec![
        File::new("main.go", main),
        File::new("main_test.go", test),
        File::new(format!("api/{}/types.go", kind.version()), types),
    ];
    files.extend(common_files(plugin, "main.go", &go_mod));
    files
}

/// The module's own files, given a go.mod that lacks the SDK. `source` is the file to edit first.
pub fn common_files(plugin: &Plugin, source: &str, go_mod: &str) -> Vec<File> {
    let version = env!("CARGO_PKG_VERSION");
    let go_mod = format!("{}\n\nrequire {SDK} v{version}\n\nreplace {SDK} => ./{SDK_FOLDER}\n", go_mod.trim_end());
    let mut files = assets::folder("go-sdk", &format!("{SDK_FOLDER}/"));
    // The examples stay, as part of the SDK's documentation.
    files.retain(|file| !file.path.ends_with("_test.go") || file.path.ends_with("/example_test.go"));
    files.push(File::new("go.mod", go_mod));
    files.push(plugin.readme(source, "go test ./...", Some(SDK_FOLDER)));
    files.push(File::new(".gitignore", "/target\n"));
    files
}
