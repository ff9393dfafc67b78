//! Does what docs/migrating.md says of a Kubebuilder project.

use std::fs;

use pintle_harness::{Object, Test, Value, condition, json, root, run, tool, with_go};

use super::{is_formatted_and_passes_its_tests, run_in};
use crate::authoring::workshop::{Watched, Workshop, is_like};

const EXAMPLES: &str = "guest-sdk/go/examples";
const HEADING: &str = "## Example: the Memcached operator\n";

fn example(path: &str) -> String {
    fs::read_to_string(root().join(EXAMPLES).join(path)).unwrap()
}

fn workshop() -> Workshop {
    let shop = Workshop::with_tools(&["kubectl"]);
    run(shop.command("cp").arg("-R").arg(root().join(EXAMPLES).join("memcached-operator")).arg(".")).ok();
    shop
}

/// The section's blocks in a language.
fn blocks(language: &str) -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/migrating.md")).unwrap();
    let section = page.split_once(HEADING).unwrap().1.split("\n## ").next().unwrap();
    let fenced = section.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(&format!("{language}\n"))).map(Into::into).collect()
}

/// Runs the commands of a `console` block, and finds its other lines in their output.
fn types(t: &Test, shop: &Workshop, image: &str, block: &str) {
    let (commands, expected): (Vec<_>, Vec<_>) = block.lines().partition(|line| line.starts_with("$ "));
    let script: Vec<_> = commands.iter().map(|line| &line[2..]).collect();
    let mut shell = shop.command("bash");
    with_go(&mut shell).env("KUBECONFIG", t.kubeconfig()).env("IMAGE", image);
    shell.env("PINTLE_NAMESPACE", &t.host_ns);
    let output = run(shell.args(["-eo", "pipefail", "-c", &format!("exec 2>&1\n{}", script.join("\n"))])).ok();
    for pattern in expected {
        assert!(output.lines().any(|line| is_like(line, pattern)), "{script:?} should print {pattern}:\n{output}");
    }
}

#[test]
#[ignore = "builds and compiles one more large component: make test-slow"]
fn the_memcached_operator_is_taken_over_with_no_child_recreated() {
    let (t, shop) = (Test::private(), workshop());
    let image = format!("{}/memcached:0.1.0", t.cluster.registry.address());
    let [start, compare, switch] = blocks("console").try_into().unwrap();
    let [before, after] = blocks("go").try_into().unwrap();
    assert!(example("memcached-operator/internal/controller/memcached_controller.go").contains(&before));
    assert!(example("memcached/memcached_controller.go").contains(&after));

    // It is built where it lies, since Go's cache goes by the folder.
    let mut build = shop.command(tool("go"));
    with_go(&mut build).current_dir(root().join(EXAMPLES).join("memcached-operator"));
    run(build.args(["build", "-ldflags=-s -w", "-o"]).arg(shop.file("manager")).arg("./cmd")).ok();
    let crd = t.apply_yaml(&example("memcached-operator/config/crd/bases/cache.example.com_memcacheds.yaml"));
    crd.wait_condition("Established", "True");
    let cache = t.apply_yaml(&example("memcached-operator/config/samples/cache_v1alpha1_memcached.yaml"));
    let mut operator = Watched::start(&shop, shop.command(shop.file("manager")).env("KUBECONFIG", t.kubeconfig()));
    let children = [t.object("Deployment", "sessions"), t.object("Service", "sessions")];
    cache.wait_reason("Ready", "Starting");
    let identity = |child: &Object| -> Value { json!([child.uid(), child.get()["spec"]]) };
    let original = children.each_ref().map(identity);

    types(&t, &shop, &image, &start);
    is_formatted_and_passes_its_tests(&shop, "memcached");
    let declarations = example("memcached/memcached_controller.go");
    for line in declarations.split("var memcachedKind").nth(1).unwrap().split("func ").next().unwrap().lines() {
        assert!(shop.read("memcached/memcached_controller.go").contains(line), "the new plugin lacks {line}");
    }
    for file in ["memcached_controller.go", "resources.go"] {
        fs::write(shop.file("memcached").join(file), example(&format!("memcached/{file}"))).unwrap();
    }
    types(&t, &shop, &image, &compare);
    run_in(&shop, "memcached", "pintle test").ok();

    operator.interrupt();
    let host = t.host();
    types(&t, &shop, &image, &switch);
    let taken_over = cache.wait_condition("Reconciled", "True");
    assert_eq!(condition(&taken_over, "Ready")["reason"], "ChildrenNotReady");
    for child in &children {
        child.wait_for(json!({"metadata": {"labels": {"pintle.dev/managed-by": "memcached"}}}));
    }
    host.assert_quiet(&[&cache]);
    assert_eq!(children.each_ref().map(identity), original);

    cache.patch(json!({"spec": {"size": 3}}));
    children[0].wait_for(json!({"spec": {"replicas": 3}}));
    children[0].patch_status(json!({"replicas": 3, "readyReplicas": 1}));
    cache.wait_for(json!({"status": {"readyReplicas": 1}}));
    cache.delete();
    cache.wait_gone();
}

#[test]
fn each_kind_of_a_project_gets_its_versions_and_what_its_markers_name() {
    let shop = workshop();
    let write = |path: &str, text: &str| {
        let path = shop.file("memcached-operator").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let crd = example("memcached-operator/config/crd/bases/cache.example.com_memcacheds.yaml");
    let pools = crd.replace("Memcached", "Pool").replace("memcached", "pool").replace("Namespaced", "Cluster");
    write("config/crd/bases/pools.yaml", &format!("\u{feff}{}", pools.replace('\n', "\r\n")));
    let sample = example("memcached-operator/config/samples/cache_v1alpha1_memcached.yaml");
    write("config/samples/cache_v1_memcached.yaml", &sample.replace("v1alpha1", "v1"));
    write("api/v1alpha1/pool.go", POOL);
    write("api/v1alpha1/pool_webhook.go", "package v1alpha1\n\n// +kubebuilder:webhook\nvar _ = NewWebhookManagedBy\n");
    write("api/v1beta1/pool.go", OLD_POOL);
    write("internal/limits/limits.go", "package limits\n\ntype Limits struct{}\n");
    write("internal/controller/pool_controller.go", POOL_CONTROLLER);

    let notes = run_in(&shop, "", "pintle new both --from-kubebuilder memcached-operator").exits(0).stderr;
    assert!(notes.contains("the operator of Pool may get certificates of cert-manager.io; add it"), "{notes}");
    assert!(notes.contains("move their Default and Validate methods into Admit"), "{notes}");
    is_formatted_and_passes_its_tests(&shop, "both");
    let source = shop.read("both/pool_controller.go");
    for line in [
        "ClusterScoped: true,",
        "Children: []pintle.Kind{kinds.Namespace, memcachedKind},",
        "Reads: []pintle.Kind{kinds.ConfigMap, kinds.Node, kinds.Secret},",
        "Patches: []pintle.Patchable{{Kind: kinds.Node}},",
        "return spoke.ConvertTo(hub)",
    ] {
        assert!(source.lines().any(|own| is_like(own, line)), "it lacks {line}:\n{source}");
    }
    assert!(!shop.read("both/memcached_controller.go").contains("kinds.Node"));
    assert_eq!(shop.read("both/sample.yaml"), sample);

    for (flags, fix) in [
        ("--kind Other", "defines Memcached in cache.example.com, Pool in cache.example.com; choose"),
        ("--lang rust", "leave out --lang"),
    ] {
        let error = run_in(&shop, "", &format!("pintle new a --from-kubebuilder memcached-operator {flags}")).err();
        assert!(error.contains(fix), "{error}");
    }
    assert!(run_in(&shop, "", "pintle new a --from-kubebuilder both").err().contains("run `make manifests`"));
    assert!(!shop.file("a").exists());
}

const POOL: &str = r#"package v1alpha1

import "example.com/memcached-operator/internal/limits"

type Pool struct{ Limits limits.Limits }

func (*Pool) Hub() {}
"#;

const OLD_POOL: &str = r#"// +groupName=cache.example.com
package v1beta1

type Pool struct{}

func (p *Pool) ConvertTo(hub any) error { return nil }

func (p *Pool) ConvertFrom(hub any) error { return nil }
"#;

const POOL_CONTROLLER: &str = r#"package controller

import cachev1alpha1 "example.com/memcached-operator/api/v1alpha1"

//+kubebuilder:rbac:groups=cache.example.com,resources=pools;pools/status;memcacheds,verbs=*
// +kubebuilder:rbac:groups="",resources={secrets,configmaps},verbs={get,list}
// +kubebuilder:rbac:groups=core,resources=namespaces;events,verbs=create
// +kubebuilder:rbac:verbs=get;patch,groups=core,resources=nodes
// +kubebuilder:rbac:groups=cert-manager.io,resources=certificates,verbs=get
var _ = builder.For(&cachev1alpha1.Pool{})
"#;
