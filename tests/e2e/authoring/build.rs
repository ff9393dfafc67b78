use std::{fs, os::unix::fs::MetadataExt};

use pintle_harness::{pintle_path, root, run};
use serde_json::json;

use super::workshop::Workshop;

#[test]
fn a_component_keeps_the_line_of_a_panic_but_no_folder_of_this_machine() {
    let shop = Workshop::new();
    // A kind that shares its name with the SDK's trait must compile too.
    shop.scaffold("panicky", &["--kind", "Operator"]);
    let line = "let message = parent.spec.message.clone();";
    let number = shop.read("panicky/src/lib.rs").lines().position(|own| own.contains(line)).unwrap() + 1;
    shop.edit(
        "panicky/src/lib.rs",
        line,
        r#"let message = parent.spec.message.parse::<u8>().expect("a number").to_string();"#,
    );
    let component = shop.build("panicky");

    let error = shop.pintle(&["render", &component, "-f", "panicky/sample.yaml"]).err();
    assert!(error.contains(&format!(" src/lib.rs:{number}:")) && error.contains("a number"), "{error}");
    let bytes = String::from_utf8_lossy(&fs::read(&component).unwrap()).into_owned();
    for folder in [shop.scratch.path(), root(), &std::env::home_dir().unwrap().join(".cargo")] {
        assert!(!bytes.contains(folder.to_str().unwrap()), "it names {}", folder.display());
    }

    let inode = fs::metadata(&component).unwrap().ino();
    assert_eq!(fs::metadata(shop.build("panicky/src")).unwrap().ino(), inode, "an unchanged file was written again");

    let listed = shop.pintle(&["build", "panicky", "--out-dir", "out", "-o", "json"]).json()["plugins"].take();
    assert_eq!(
        listed,
        json!([{"name": "panicky", "path": "out/panicky.wasm", "size": fs::metadata(&component).unwrap().len(), "changed": false}])
    );
}

#[test]
fn without_a_wasm_target_the_command_that_adds_one_is_named() {
    let shop = Workshop::new();
    shop.scaffold("targetless", &[]);
    // This one's answer to `--print sysroot` is a folder with no targets in it.
    let error = run(shop.command(pintle_path()).args(["build", "targetless"]).env("RUSTC", "echo")).exits(2).stderr;
    assert!(error.ends_with("run `rustup target add wasm32-unknown-unknown`\n"), "{error}");
}

#[test]
fn what_is_not_a_plugin_is_refused_with_the_fix() {
    let shop = Workshop::new();
    let refusal = || shop.pintle(&["build", "--out-dir", "out"]).exits(2).stderr;
    assert!(refusal().contains("`pintle new NAME` makes one"));

    let manifest = "[package]\nname = 'no-plugin'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n";
    shop.scratch.write("lib.rs", "").unwrap();
    shop.scratch.write("Cargo.toml", manifest).unwrap();
    assert!(refusal().contains(r#"crate-type = ["cdylib"]"#));

    shop.scratch.write("Cargo.toml", format!("{manifest}crate-type = ['cdylib']\n")).unwrap();
    assert!(refusal().contains("pintle_sdk::export!"));
    assert!(!shop.file("out").exists());
}
