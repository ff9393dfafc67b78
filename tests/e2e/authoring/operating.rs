//! Types the commands of the guides that need a cluster, one page after the other.

use std::fs;

use pintle_harness::{Test, json, plugin, root, run, wait_until};
use regex::bytes::Regex;

use super::workshop::{Workshop, assert_prints};

/// Each goes on from where the one before has left the cluster.
pub const PAGES: [&str; 3] = ["docs/install.md", "docs/guides/gitops.md", "docs/guides/upgrade.md"];

/// Each command of a page's `console` blocks, with the lines that the page shows of its output.
fn exchanges(page: &str) -> Vec<(String, Vec<String>)> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("console"));
    let exchange = |text: &str| {
        let mut lines: Vec<_> = text.replace("\\\n", "").lines().map(str::to_owned).collect();
        (lines.remove(0), lines)
    };
    blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(exchange).collect()
}

#[test]
fn an_operator_is_installed_pinned_and_upgraded_as_the_guides_show() {
    let (t, shop) = (Test::private(), Workshop::with_tools(&["kubectl"]));
    t.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pintle-system"}}));
    let _host = t.host_with().flag("--namespace", "pintle-system").start();
    t.object("CustomResourceDefinition", "pluginstatuses.pintle.dev").wait_condition("Established", "True");
    for folder in ["target/plugins", "examples", "plugins", "tests"] {
        fs::create_dir_all(shop.file(folder)).unwrap();
    }
    let crontab = plugin("crontab");
    fs::write(shop.file("target/plugins/crontab.wasm"), crontab.bytes()).unwrap();
    fs::copy(root().join("examples/crontab.yaml"), shop.file("examples/crontab.yaml")).unwrap();

    // The next version gives the container another name. One of the same length needs no compiler.
    let next = shop.file("next.wasm");
    fs::write(&next, Regex::new("main").unwrap().replace_all(crontab.bytes(), b"task")).unwrap();
    let registry = t.cluster.registry.address();
    t.pintle(&["push", next.to_str().unwrap(), &format!("{registry}/plugins/crontab:1.1.0")]).ok();

    for page in PAGES {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let exchanges = exchanges(&text.replace("registry.example.com", registry).replace("dwell: 2m", "dwell: 1s"));
        assert!(!exchanges.is_empty(), "{page} shows no output");
        for (command, expected) in exchanges {
            // A person types slowly enough for the host to have stored the recording.
            if command.starts_with("pintle explain") {
                let secrets = || t.kubectl(&["-n", "pintle-system", "get", "secrets", "-o", "name"]).ok();
                wait_until("a call is recorded", || secrets().contains("recording"));
            }
            let mut shell = shop.command("bash");
            shell.env("KUBECONFIG", t.cluster.kubeconfig());
            let ran = run(shell.args(["-o", "pipefail", "-c", &format!("exec 2>&1\n{command}")]));
            // These two exit with 1 when they find a difference.
            let differs = command.starts_with("pintle diff") || command.starts_with("pintle replay");
            assert_prints(&command, &ran.exits(differs.into()).stdout, expected.iter().map(String::as_str));
        }
    }
}
