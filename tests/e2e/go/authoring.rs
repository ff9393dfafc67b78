//! From an empty folder to a running Go plugin.

use std::fs;

use pintle_harness::{Test, json, pintle_path, run};
use pintle_model::input;

use super::{command, is_formatted_and_passes_its_tests, run_in};
use crate::authoring::workshop::{Watched, Workshop};

#[test]
fn a_new_plugin_is_tested_rendered_and_follows_each_save() {
    let (t, shop) = (Test::new(), Workshop::new());
    shop.scaffold("gopher", &["--lang", "go", "--group", &format!("{}.example.com", t.ns)]);
    is_formatted_and_passes_its_tests(&shop, "gopher");
    run_in(&shop, "gopher", "pintle build --out-dir ../out").ok();
    let rendered = shop.pintle(&["render", "out/gopher.wasm", "-f", "gopher/sample.yaml", "-o", "json"]).json();
    assert_eq!(rendered["items"][0]["data"], json!({"message": "Hello"}));
    assert!(run_in(&shop, "gopher", "pintle build --out-dir ../out").exits(0).stderr.contains("unchanged"));
    run_in(&shop, "gopher", "pintle test").ok();

    let mut dev = command(&shop, "gopher", "pintle");
    dev.args(["dev", "--context=pintle-local", "--namespace", &t.host_ns, "-f", "sample.yaml"]);
    dev.args(["--set", &format!("namespaces={}", t.ns)]).env("KUBECONFIG", t.kubeconfig());
    let mut dev = Watched::start(&shop, &mut dev);
    let config = t.object("ConfigMap", "sample");
    config.wait_for(json!({"data": {"message": "Hello"}}));

    shop.edit("gopher/api/v1/types.go", "MinLength=1", "MinLength=one");
    dev.wait_for(&[".../gopher/api/v1/types.go:...", "Waiting ...the last good build keeps running"]);

    // One save changes the CRD, and the other the code.
    shop.edit("gopher/main.go", "message := parent.Spec.Message", "message := parent.Spec.Message[3:]");
    shop.edit("gopher/api/v1/types.go", "MinLength=one", "MinLength=0");
    config.wait_for(json!({"data": {"message": "lo"}}));
    shop.edit("gopher/sample.yaml", "Hello", "''");
    let line = 1 + shop.read("gopher/main.go").lines().position(|line| line.contains("[3:]")).unwrap();
    let panic = format!("panicked at main.go:{line}: runtime error: slice bounds out of range [3:0]");
    t.object("Gopher", "sample").wait_message("Reconciled", &panic);
    dev.interrupt();
}

#[test]
#[ignore = "builds and compiles one more large component: make test-slow"]
fn go_types_hold_every_field_of_a_gnarly_crd() {
    let shop = Workshop::new();
    fs::write(shop.file("crd.yaml"), include_str!("../authoring/gnarly.crd.yaml")).unwrap();
    shop.scaffold("gnarly-go", &["--from-crd", "crd.yaml", "--lang", "go"]);
    is_formatted_and_passes_its_tests(&shop, "gnarly-go");

    let full = include_str!("../authoring/gnarly.yaml");
    fs::write(shop.file("full.yaml"), full).unwrap();
    run_in(&shop, "gnarly-go", "pintle build --out-dir ../out").ok();
    let children = shop.pintle(&["render", "out/gnarly-go.wasm", "-f", "full.yaml", "-o", "json"]).json();
    let seen = input::value(children["items"][0]["data"]["spec"].as_str().unwrap(), "spec").unwrap().unwrap();
    assert_eq!(seen, input::value(full, "gnarly.yaml").unwrap().unwrap()["spec"]);
}

#[test]
fn without_go_a_build_says_what_to_install() {
    let shop = Workshop::new();
    shop.scaffold("lonely", &["--lang", "go"]);
    let error = run(shop.command(pintle_path()).args(["build", "lonely"]).env("PATH", shop.file(""))).exits(2).stderr;
    assert_eq!(error, "error: go is not on PATH; install Go 1.24 or later, from https://go.dev/dl\n");
}

#[test]
fn a_module_that_is_no_plugin_is_refused() {
    let shop = Workshop::new();
    fs::write(shop.file("go.mod"), "module example.com/plain\n\ngo 1.24\n").unwrap();
    fs::write(shop.file("main.go"), "package main\n\nfunc main() {}\n").unwrap();
    let error = run_in(&shop, "", "pintle build").exits(2).stderr;
    assert!(error.contains("is not a plugin: that is a main package that calls Serve"), "{error}");
}
