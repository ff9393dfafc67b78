use pintle_harness::{Test, assert_contains, json, pintle_path, run};

use super::workshop::{Watched, Workshop};

#[test]
fn on_a_named_context_a_broken_save_changes_nothing_and_leaving_unregisters() {
    let (t, shop) = (Test::new(), Workshop::new());
    let group = format!("{}.example.com", t.ns);
    shop.scaffold("visitor", &["--group", &group]);
    // The waits below have a time limit, which compiling the dependencies must not count against.
    shop.build("visitor");
    let command = || {
        let mut dev = shop.command(pintle_path());
        dev.args([
            "dev",
            "visitor",
            "--context",
            "pintle-local",
            "--namespace",
            &t.host_ns,
            "-f",
            "visitor/sample.yaml",
        ]);
        dev.args(["--set", &format!("namespaces={}", t.ns)]).env("KUBECONFIG", t.kubeconfig());
        dev
    };
    let mut dev = Watched::start(&shop, &mut command());
    let config = t.object("ConfigMap", "sample");
    dev.wait_for(&["Applied visitor.../sample created"]);
    config.wait_for(json!({"data": {"message": "Hello"}}));
    assert!(run(&mut command()).exits(2).stderr.contains("is running in"));

    shop.edit("visitor/src/lib.rs", "message.clone()", "message.shout()");
    dev.wait_for(&["error[E0599]: no method named `shout`...", "Waiting ...the last good build keeps running"]);
    shop.edit("visitor/sample.yaml", "Hello", "Again");
    config.wait_for(json!({"data": {"message": "Again"}}));

    shop.edit("visitor/src/lib.rs", "message.shout()", "message.to_uppercase()");
    config.wait_for(json!({"data": {"message": "AGAIN"}}));
    shop.edit("visitor/sample.yaml", "message:", "mesage:");
    dev.wait_for(&["error: ...sample.yaml:...mesage..."]);

    dev.interrupt();
    assert!(!t.registration("visitor").exists() && !t.plugin_status("visitor").exists());
    assert!(config.exists());
}

/// An object comes before its CRD, and the plugin cannot start without that CRD and the Secret.
const DOORMAN_FILES: &str = "
{apiVersion: lists.example.com/v1, kind: Guest, metadata: {name: ada}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: guests.lists.example.com}
spec:
  group: lists.example.com
  scope: Namespaced
  names: {kind: Guest, plural: guests}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: pintle-dev}}
---
{apiVersion: example.com/v1, kind: Doorman, metadata: {name: front}, spec: {message: Hello}}
---
{apiVersion: example.com/v1, kind: Doorman, metadata: {name: back}, spec: {message: Psst}}
";

const DOORMAN_MANIFEST: &str = r#"
    struct Guest;
    impl Resource for Guest {
        const KIND: Kind = Kind::namespaced("lists.example.com/v1", "Guest", "guests");
    }
    Manifest::owner(crd.column(message).also_serves(Version::<Spec, Status>::new("v2")))
        .reads::<Guest>()
        .admit(|new: &Object<Spec, Status>, _, _| match new.spec.message.as_str() {
            "Scram" => Err(Error::invalid_field("spec.message", "is rude")),
            _ => Ok(Admitted::new().label("admitted", "yes")),
        })
"#;

#[test]
fn a_private_cluster_has_webhooks_and_the_files_crds_and_keeps_what_kubectl_did() {
    let shop = Workshop::with_tools(&["kubectl"]);
    shop.scaffold("doorman", &[]);
    shop.edit("doorman/src/lib.rs", "Manifest::owner(crd.column(message))", DOORMAN_MANIFEST);
    shop.edit("doorman/src/lib.rs", "#[derive(Deserialize,", "#[derive(Serialize, Deserialize,");
    std::fs::write(shop.file("doorman/sample.yaml"), DOORMAN_FILES).unwrap();
    shop.build("doorman");
    let mut dev =
        Watched::start(&shop, shop.command(pintle_path()).args(["dev", "doorman", "--set=configSecret=keys"]));
    dev.wait_for(&[
        "Applied guest.../ada created",
        "Created ConfigMap default/front...",
        "Created ConfigMap default/back...",
    ]);

    let kubeconfig = shop.file("doorman/.pintle/kubeconfig");
    let typed = |line: &str| run(shop.command("bash").args(["-c", line]).env("KUBECONFIG", &kubeconfig));
    let front = typed("kubectl get doorman.v2.example.com front -o json").json();
    assert_contains(&front, json!({"apiVersion": "example.com/v2", "metadata": {"labels": {"admitted": "yes"}}}));
    let say = |text: &str| typed(&format!("kubectl patch doorman front --type merge -p 'spec: {{message: {text}}}'"));
    assert!(say("Scram").err().contains("spec.message: is rude"));

    assert_eq!(typed("pintle status -o json").json()["plugins"][0]["name"], "doorman");
    assert_eq!(typed("pintle status -o json -n pintle-system").json()["plugins"], json!([]));
    let explained = typed("pintle explain doorman/front -o json").json();
    assert_eq!(explained["plugins"][0]["notes"], json!([]));
    assert_eq!(explained["plugins"][0]["children"][0]["object"], "ConfigMap default/front");

    // The next build accepts what this one refuses, so its sample is applied after the swap, and after any other.
    say("Edited").ok();
    typed("kubectl delete guest ada").ok();
    shop.edit("doorman/sample.yaml", "Psst", "Scram");
    dev.wait_for(&["error: ...sample.yaml:17: ...is rude..."]);
    shop.edit("doorman/src/lib.rs", "Scram", "Begone");
    dev.wait_for(&["Applied doorman.../back configured"]);
    let message = || typed("kubectl get doorman front -o json").json()["spec"]["message"].take();
    assert_eq!(message(), "Edited");
    assert_eq!(typed("kubectl get guests -o name").ok(), "");

    shop.edit("doorman/sample.yaml", "Hello", "Welcome");
    dev.wait_for(&["Applied doorman.../front configured"]);
    assert_eq!(message(), "Welcome");
    dev.interrupt();
}

#[test]
fn a_kubeconfig_alone_does_not_choose_a_cluster() {
    let error = Workshop::new().pintle(&["dev", "--kubeconfig", "/dev/null"]).exits(2).stderr;
    assert!(error.contains("--context"), "{error}");
}

#[test]
fn the_namespace_of_a_real_host_is_refused() {
    let (t, shop) = (Test::new(), Workshop::new());
    let registration = t.register("intruder", json!({"image": "registry.example.com/intruder:1"}));
    let before = registration.get();
    shop.scaffold("intruder", &[]);
    let kubeconfig = format!("--kubeconfig={}", t.kubeconfig().display());

    let error = shop
        .pintle(&["dev", "intruder", &kubeconfig, "--context=pintle-local", "--namespace", &t.host_ns])
        .exits(2)
        .stderr;
    assert!(error.contains("another host's registration \"intruder\""), "{error}");
    assert_eq!(registration.get(), before);
}
