use std::{fs, os::unix::fs::MetadataExt};

use pintle_harness::{Puppet, Run, kind, pintle_path, root, run, run_with_input};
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

/// Builds a Python project with a stand-in for its compiler, which delivers the puppet at once.
fn build_puppet(shop: &Workshop, puppet: &Puppet, cache: Option<&str>) -> Run {
    let component = puppet.build();
    let script = format!("#!/bin/sh\nwhile [ \"$1\" != --output ]; do shift; done\ncp '{}' \"$2\"\n", component.path());
    fs::create_dir_all(shop.file("stand-in")).unwrap();
    shop.scratch.write("stand-in/pyproject.toml", "").unwrap();
    // The size of the source differs from call to call, so that the compiler runs each time.
    let source = fs::read_to_string(shop.file("stand-in/plugin.py")).unwrap_or_default();
    shop.scratch.write("stand-in/plugin.py", source + "\n").unwrap();
    // The shell writes the script, since another test's child could inherit our open file and make it unrunnable.
    run_with_input(shop.command("sh").args(["-c", "cat >compiler && chmod +x compiler"]), script).ok();
    let mut build = shop.command(pintle_path());
    build.env("PINTLE_COMPONENTIZE_PY", shop.file("compiler")).env("CARGO_TARGET_DIR", shop.file("target"));
    if let Some(cache) = cache {
        build.env("PINTLE_CACHE_DIR", shop.file(cache));
    }
    run(build.args(["build", "stand-in", "--out-dir", "out"]))
}

#[test]
fn a_plugin_that_no_host_would_load_is_refused_and_the_last_good_one_stays() {
    let shop = Workshop::new();
    build_puppet(&shop, &Puppet::new(), None).ok();
    for (puppet, cause) in [
        (Puppet::new().version("not a version"), "version must be"),
        (Puppet::new().crd(json!({"spec": {"scope": "Cluster"}})), "spec.scope is \"Cluster\""),
    ] {
        // A refused component is not in place, so the second build checks it again.
        for _ in 0..2 {
            let error = build_puppet(&shop, &puppet, None).exits(2).stderr;
            assert!(error.contains("no host would load stand-in: ") && error.contains(cause), "{error}");
        }
        assert!(fs::read(shop.file("out/stand-in.wasm")).unwrap() == Puppet::new().build().bytes());
    }
}

#[test]
fn a_component_is_compiled_to_native_code_once() {
    let shop = Workshop::new();
    let native_code = || -> Vec<_> {
        let files = fs::read_dir(shop.file("cache/compiled")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().ino()).collect()
    };
    build_puppet(&shop, &Puppet::new(), Some("cache")).ok();
    let after_build = native_code();
    assert_eq!(after_build.len(), 1);
    shop.pintle(&["inspect", "out/stand-in.wasm", "--cache-dir", "cache"]).ok();
    assert_eq!(native_code(), after_build);

    build_puppet(&shop, &Puppet::new(), Some("other-cache")).ok();
    assert!(!shop.file("other-cache").exists(), "an unchanged component was checked again");
}

#[test]
fn build_and_manifest_warn_of_a_binding_that_lacks_the_bind_right() {
    let shop = Workshop::new();
    let group = "rbac.authorization.k8s.io";
    let lacking = Puppet::new().child(kind(&format!("{group}/v1"), "RoleBinding", "rolebindings", true));
    let rule = json!({"apiGroups": [group], "resources": ["clusterroles"], "verbs": ["bind"]});
    let granted = lacking.clone().manifest(json!({"rules": [rule]}));
    for (puppet, expected) in [(lacking, true), (granted, false)] {
        let built = build_puppet(&shop, &puppet, None).exits(0).stderr;
        let printed = shop.pintle(&["manifest", "out/stand-in.wasm"]).exits(0).stderr;
        for stderr in [built, printed] {
            assert_eq!(stderr.contains("the verb \"bind\" on roles or clusterroles"), expected, "{stderr}");
        }
    }
}
