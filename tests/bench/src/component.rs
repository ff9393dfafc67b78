//! Built plugins, and variants of them that need no compiler.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pintle_harness::{pintle_command, root, run};
use serde_json::Value;

use crate::stage::Bench;

/// As `make plugins` left it.
pub fn built(name: &str) -> PathBuf {
    root().join(format!("target/plugins/{name}.wasm"))
}

/// Writes a copy of the CronTab plugin to the plugin folder, with words replaced by others of the same length. The
/// copy has its own digest, so it shares no compiled code and no page of memory with the original.
pub fn variant(bench: &Bench, name: &str, replacements: &[(&str, &str)]) -> PathBuf {
    variant_of(bench, &built("crontab"), name, replacements)
}

/// As [`variant`], for any component.
pub fn variant_of(bench: &Bench, original: &Path, name: &str, replacements: &[(&str, &str)]) -> PathBuf {
    let mut bytes = fs::read(original).expect("`make plugins` has run");
    for (old, new) in replacements {
        let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old.as_bytes())).collect();
        assert!(!places.is_empty(), "the component does not hold {old:?}");
        places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    let path = bench.plugin_dir().join(format!("{name}.wasm"));
    fs::write(&path, bytes).expect("the plugin folder takes files");
    path
}

/// Pushes a file and returns its reference. It does not warm the host's cache.
pub fn push(bench: &Bench, file: &Path) -> String {
    let name = file.file_stem().expect("a component is a file").display();
    let reference = format!("{}/{name}:1", bench.registry.address());
    run(pintle_command().arg("push").arg(file).arg(&reference)).ok();
    reference
}

/// The account, the least rights and the registration, as `pintle manifest` prints them for a file or an image.
pub fn installation(source: &str) -> Vec<Value> {
    let mut list = run(pintle_command().args(["manifest", source, "-o", "json"])).json();
    serde_json::from_value(list["items"].take()).expect("it prints a List")
}
