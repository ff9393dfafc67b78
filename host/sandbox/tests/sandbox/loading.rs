use pintle_model::{call::Fault, reply::Problem};
use pintle_sandbox::{Sandbox, fingerprint, precompile};
use serde_json::json;

use crate::{
    shapes::{PLAIN, Shape},
    support::{ROGUE, call, file_of, load, parent, rogue},
};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Problem>, reason: &str, words: &[&str]) {
    let problem = outcome.err().expect("a refusal");
    assert_eq!(problem.reason, reason, "{problem}");
    assert!(words.iter().all(|word| problem.message.contains(word)), "{words:?} are not all in: {problem}");
}

fn text(wat: &str) -> Vec<u8> {
    wat::parse_str(wat).unwrap()
}

#[test]
fn a_file_that_is_no_component_is_refused_with_its_fix() {
    assert_refused(precompile(b""), "NotAComponent", &["empty"]);
    assert_refused(precompile(b"\0asm"), "NotAComponent", &["pintle build"]);
    assert_refused(precompile(b"<html>Sign in</html>"), "NotAComponent", &["pintle build"]);
    assert_refused(precompile(&text("(module)")), "NotAComponent", &["core WebAssembly module", "component new"]);
}

#[test]
fn a_component_that_is_cut_short_does_not_compile() {
    let wasm = PLAIN.build();
    assert_refused(precompile(&wasm[..100]), "CompileFailed", &["does not compile"]);
}

#[test]
fn the_fingerprint_is_steady_and_fits_a_file_name() {
    let first = fingerprint();
    assert_eq!(first, fingerprint());
    assert!(first.len() == 16 && first.bytes().all(|c| c.is_ascii_hexdigit()), "{first}");
}

#[tokio::test]
async fn any_damage_to_a_compiled_file_is_noticed() {
    let sandbox = Sandbox::new(1).unwrap();
    let code = precompile(&PLAIN.build()).unwrap();
    for at in (0..code.len()).step_by(code.len() / 16).chain([code.len() - 1]) {
        let mut flipped = code.clone();
        flipped[at] ^= 1;
        assert_refused(sandbox.load(file_of(&flipped)).await, "CorruptCache", &["checksum"]);
        assert_refused(sandbox.load(file_of(&code[..at])).await, "CorruptCache", &["compiled again"]);
    }
    assert_eq!(sandbox.load(file_of(&code)).await.unwrap().manifest().name, "shape");
}

#[tokio::test]
async fn another_world_is_refused_by_the_export_that_it_lacks() {
    let command = text(r#"(component (instance $run) (export "wasi:cli/run@0.2.0" (instance $run)))"#);
    let words = ["pintle:operator/reconciler@1.0.0", "it exports wasi:cli/run@0.2.0", "pintle build"];
    assert_refused(load(&command).await, "WrongWorld", &words);
}

#[tokio::test]
async fn an_unknown_import_is_named() {
    let needy = text(r#"(component (import "acme:vault/keys@1.0.0" (instance (export "open" (func)))))"#);
    assert_refused(load(&needy).await, "WrongWorld", &["acme:vault/keys@1.0.0", "upgrade the host"]);
}

#[tokio::test]
async fn a_function_of_the_wrong_type_is_refused_at_load() {
    let mistyped = text(
        r#"(component
            (core module $module (func (export "describe")))
            (core instance $core (instantiate $module))
            (func $describe (canon lift (core func $core "describe")))
            (instance $reconciler (export "describe" (func $describe)))
            (export "pintle:operator/reconciler@1.0.0" (instance $reconciler)))"#,
    );
    assert_refused(load(&mistyped).await, "WrongWorld", &["`describe`", "wrong type"]);
}

#[tokio::test]
async fn a_later_minor_version_of_the_contract_runs_and_another_major_does_not() {
    let plugin = load(&Shape { contract: "1.3.0", ..PLAIN }.build()).await.unwrap();
    assert_eq!(plugin.reconcile(call(), "{}", &[]).await.result, Ok(Ok(Default::default())));
    assert_refused(load(&Shape { contract: "2.0.0", ..PLAIN }.build()).await, "WrongWorld", &["@2.0.0"]);
}

#[tokio::test]
async fn only_the_hooks_that_the_manifest_names_must_be_exported() {
    let plugin = load(&PLAIN.build()).await.unwrap();
    assert!(matches!(plugin.admit(call(), "{}", None).await.result, Err(Fault::Trap(why)) if why.contains("hook")));

    let manifest = PLAIN.manifest.replacen('{', r#"{"hooks": ["finalize"],"#, 1);
    let words = ["pintle:operator/finalizer@1.0.0", "full-operator"];
    assert_refused(load(&Shape { manifest: &manifest, ..PLAIN }.build()).await, "WrongWorld", &words);
}

#[tokio::test]
async fn a_bad_manifest_is_refused_with_its_cause() {
    let manifest = PLAIN.manifest.replace(r#""shape""#, r#""Not A Label""#);
    for (shape, word) in [
        (Shape { manifest: &manifest, ..PLAIN }, "Not A Label"),
        (Shape { describe: "(drop (call $now))", ..PLAIN }, "`now-ms`"),
        (Shape { describe: "unreachable", ..PLAIN }, "crashed"),
        (Shape { describe: "(drop (memory.grow (i32.const 5000)))", ..PLAIN }, "memoryLimit"),
    ] {
        assert_refused(load(&shape.build()).await, "InvalidManifest", &[word]);
    }
}

#[tokio::test]
async fn a_component_too_large_for_a_slot_is_not_mistaken_for_a_corrupt_file() {
    let fields = "(memory 1)".repeat(4);
    assert_refused(load(&Shape { fields: &fields, ..PLAIN }.build()).await, "LimitExceeded", &["memories"]);
}

#[tokio::test]
async fn a_plugin_answers_the_same_after_its_memory_is_released() {
    let (plugin, parent) = (rogue().await, parent(json!({"mode": "fine", "text": "kept"})));
    let before = plugin.reconcile(call(), &parent, &[]).await.result.unwrap();
    plugin.release_memory();
    assert_eq!(plugin.reconcile(call(), &parent, &[]).await.result.unwrap(), before);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn released_code_is_not_resident_and_a_dropped_plugin_leaves_no_mapping() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*ROGUE).unwrap();
    let resident_kib_of_code = || -> Option<usize> {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let is_code = |line: &&str| line.ends_with(file.path().to_str().unwrap()) && line.contains("r-xp");
        let rss = maps.lines().skip_while(|line| !is_code(line)).find_map(|line| line.strip_prefix("Rss:"))?;
        rss.trim_end_matches("kB").trim().parse().ok()
    };
    let sandbox = Sandbox::new(1).unwrap();
    let plugin = sandbox.load(file.reopen().unwrap()).await.unwrap();
    plugin.reconcile(call(), &parent(json!({})), &[]).await.result.unwrap().unwrap();
    assert!(resident_kib_of_code() > Some(0));

    plugin.release_memory();
    assert_eq!(resident_kib_of_code(), Some(0));
    drop(plugin);
    assert_eq!(resident_kib_of_code(), None);
}
