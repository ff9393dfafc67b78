use std::fs;

use pintle_harness::{pintle, root, run};

use super::workshop::Workshop;

#[test]
fn the_kind_is_named_after_the_plugin_unless_flags_name_it() {
    let shop = Workshop::new();
    shop.scaffold("deep/backup-policy-operator", &[]);
    assert!(
        shop.read("deep/backup-policy-operator/src/lib.rs")
            .contains(r#""example.com/v1", "BackupPolicy", "backuppolicies""#)
    );

    shop.scaffold("shop", &["--group", "shop.example.org", "--version", "v1alpha1", "--kind", "IPClass"]);
    assert!(shop.read("shop/src/lib.rs").contains(r#""shop.example.org/v1alpha1", "IPClass", "ipclasses""#));
    assert!(shop.read("shop/sample.yaml").starts_with("apiVersion: shop.example.org/v1alpha1\nkind: IPClass\n"));
}

#[test]
fn a_bad_name_is_refused_with_the_fix_and_nothing_is_written() {
    let shop = Workshop::new();
    for (args, fix) in [
        (&["My_Shop"][..], "such as my-shop"),
        (&["1st"], "with a letter first"),
        (&["type"], "try type-operator"),
        (&["a", "--group", "shop"], "such as shop.example.com"),
        (&["a", "--group", "apps.k8s.io"], "a domain of your own"),
        (&["a", "--version", "1.0"], "such as v1"),
        (&["a", "--kind", "A\"; evil()"], "such as CronTab"),
    ] {
        let error = shop.pintle(&[&["new"], args].concat()).exits(2).stderr;
        assert!(error.contains(fix), "{args:?}: {error}");
    }
    assert_eq!(fs::read_dir(shop.file("")).unwrap().count(), 0);
}

#[test]
fn nothing_of_the_users_is_overwritten() {
    let shop = Workshop::new();
    fs::create_dir(shop.file("mine")).unwrap();
    fs::write(shop.file("mine/sample.yaml"), "precious").unwrap();
    assert!(shop.pintle(&["new", "mine"]).exits(2).stderr.contains("sample.yaml exists already"));
    assert_eq!(shop.read("mine/sample.yaml"), "precious");
    assert_eq!(fs::read_dir(shop.file("mine")).unwrap().count(), 1);
}

#[test]
fn a_workspace_around_the_plugin_keeps_working() {
    let shop = Workshop::new();
    let members = |folder: &str| {
        let metadata = run(shop.command("cargo").args(["metadata", "--no-deps"]).current_dir(shop.file(folder))).json();
        metadata["packages"].as_array().unwrap().iter().map(|package| package["name"].clone()).collect::<Vec<_>>()
    };
    let workspace = "[workspace]\nresolver = '3'\nmembers = ['plugins/*']\n";
    fs::write(shop.file("Cargo.toml"), workspace).unwrap();
    shop.scaffold("apart", &[]);
    assert_eq!(members("apart"), ["apart"]);
    assert!(shop.pintle(&["new", "plugins/member"]).exits(2).stderr.contains("[workspace.dependencies]"));

    let with_sdk = format!("{workspace}exclude = ['apart']\ndependencies.pintle-sdk.path = 'apart/sdk'\n");
    fs::write(shop.file("Cargo.toml"), with_sdk).unwrap();
    shop.scaffold("plugins/member", &[]);
    assert_eq!(members(""), ["member"]);
}

#[test]
fn a_python_plugin_passes_its_own_test() {
    let shop = Workshop::new();
    shop.scaffold("snake", &["--lang", "python"]);
    let report = run(shop.command("python3").args(["-m", "unittest"]).current_dir(shop.file("snake"))).exits(0).stderr;
    assert!(report.contains("Ran 1 test"), "{report}");
    assert!(shop.pintle(&["test", "snake"]).ok().contains("1 passed"));
}

#[test]
fn completions_offer_commands_and_flags() {
    let shop = Workshop::new();
    fs::write(shop.file("completions"), pintle(&["completions", "bash"]).ok()).unwrap();
    let script =
        "source completions; COMP_WORDS=(pintle new --from); COMP_CWORD=2; _pintle pintle --from new; echo $COMPREPLY";
    assert_eq!(run(shop.command("bash").args(["-c", script])).ok(), "--from-crd\n");
}

#[test]
fn a_project_of_the_first_release_builds_and_passes_its_tests_with_this_sdk() {
    let shop = Workshop::new();
    shop.scaffold("released", &[]);
    for file in ["Cargo.toml", "sample.yaml", "src/lib.rs"] {
        fs::copy(root().join("tests/compatibility/0.1.0.project").join(file), shop.file("released").join(file))
            .unwrap();
    }
    shop.build("released");
    let report = run(shop.command("cargo").arg("test").current_dir(shop.file("released"))).ok();
    assert!(report.contains("1 passed"), "{report}");
}
