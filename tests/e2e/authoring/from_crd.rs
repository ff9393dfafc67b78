use std::fs;

use pintle_harness::{Value, json, pintle_path, run, run_with_input};
use pintle_model::input;

use super::workshop::Workshop;

const CRD: &str = include_str!("gnarly.crd.yaml");
const FULL: &str = include_str!("gnarly.yaml");

fn workshop() -> Workshop {
    let shop = Workshop::new();
    fs::write(shop.file("crd.yaml"), CRD).unwrap();
    fs::write(shop.file("full.yaml"), FULL).unwrap();
    shop
}

/// The scaffolded plugin writes the spec, as its types hold it, into a ConfigMap.
fn spec_seen_by(shop: &Workshop, component: &str, parent: &str) -> Value {
    let children = shop.pintle(&["render", component, "-f", parent, "-o", "json"]).json();
    serde_json::from_str(children["items"][0]["data"]["spec"].as_str().unwrap()).unwrap()
}

fn full_spec() -> Value {
    input::value(FULL, "gnarly.yaml").unwrap().unwrap()["spec"].take()
}

#[test]
fn rust_types_hold_every_field_of_a_gnarly_crd() {
    let shop = workshop();
    shop.scaffold("gnarly", &["--from-crd", "crd.yaml"]);
    let built = shop.pintle(&["build", "gnarly", "--out-dir", "out"]).exits(0);
    assert!(!built.stderr.contains("warning"), "{}", built.stderr);

    assert_eq!(spec_seen_by(&shop, "out/gnarly.wasm", "full.yaml"), full_spec());
    let least = json!({"type": "round-robin", "size": 1, "self": "1s", "from": 3, "byName": "exampleexa", "routes": [{"weight": 15}]});
    assert_eq!(spec_seen_by(&shop, "out/gnarly.wasm", "gnarly/sample.yaml"), least);
    shop.pintle(&["test", "gnarly", "--plugin", "out/gnarly.wasm"]).ok();
}

#[test]
#[ignore = "builds and compiles one more large component: make test-slow"]
fn python_types_hold_every_field_of_a_gnarly_crd() {
    let shop = workshop();
    shop.scaffold("gnarly-py", &["--from-crd", "crd.yaml", "--lang", "python"]);
    run(shop.command("python3").args(["-m", "unittest"]).current_dir(shop.file("gnarly-py"))).ok();

    let component = shop.build("gnarly-py");
    assert_eq!(spec_seen_by(&shop, &component, "full.yaml"), full_spec());
    shop.pintle(&["test", "gnarly-py", "--plugin", &component]).ok();
    let first = fs::read(&component).unwrap();
    assert!(fs::read(shop.build("gnarly-py")).unwrap() == first, "it was built again with no change");
}

#[test]
fn a_crd_is_chosen_from_a_bundle_and_cleaned_of_what_a_cluster_added() {
    let shop = Workshop::new();
    let other = CRD.replace("kind: Option", "kind: Other").replace("options", "others");
    let bundle =
        format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: a}}\n---\n{CRD}---\n{other}").replace('\n', "\r\n");
    let new = |flags: &[&str]| {
        run_with_input(shop.command(pintle_path()).args(["new", "a", "--from-crd", "-"]).args(flags), &bundle)
    };

    let error = new(&[]).exits(2).stderr;
    assert!(
        error.contains("Option in gnarly.example.com, Other in gnarly.example.com; choose one with --kind"),
        "{error}"
    );
    let error = new(&["--kind", "Other", "--version", "v2"]).exits(2).stderr;
    assert!(error.contains(r#"give --version one of ["v1", "v1alpha1"]"#), "{error}");

    new(&["--kind", "other", "--version", "v1alpha1"]).ok();
    assert_eq!(
        shop.read("a/sample.yaml"),
        "apiVersion: gnarly.example.com/v1alpha1\nkind: Other\nmetadata:\n  name: sample\n"
    );
    let crd: Value = serde_json::from_str(&shop.read("a/crd.json")).unwrap();
    assert_eq!((&crd["metadata"], &crd["status"]), (&json!({"name": "others.gnarly.example.com"}), &Value::Null));
}

#[test]
fn a_crd_that_the_host_would_refuse_is_refused_with_the_fix() {
    let shop = Workshop::new();
    for (text, fix) in [
        (
            CRD.replace("apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1"),
            "use apiVersion apiextensions.k8s.io/v1",
        ),
        (CRD.replace("  scope: Cluster\n", ""), "add \"scope: Namespaced\""),
        (CRD.replace(", plural: options", ""), "crd.yaml:11: spec.names.plural: a CRD needs this"),
        (CRD.replace("kind: Option", "kind: 'A\"; evil()'"), "is not a name that Kubernetes allows"),
        (CRD.replace("scope: Cluster", "scope: cluster"), "crd.yaml:10: spec.scope: must be Namespaced or Cluster"),
        (CRD.replace("{type: number}", "{type: Number}"), "ratio.type: must be one of"),
        (CRD.replace("minItems: 1", "minItems: '1'"), "routes.minItems: must be a number"),
        (FULL.into(), "`kubectl get crd NAME -o yaml`"),
    ] {
        fs::write(shop.file("crd.yaml"), text).unwrap();
        let error = shop.pintle(&["new", "a", "--from-crd", "crd.yaml"]).exits(2).stderr;
        assert!(error.contains(fix), "{error}");
        assert!(!shop.file("a").exists());
    }
}
