//! `pintle push`, `inspect` and `manifest`, with no cluster.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use pintle_harness::{Puppet, Run, Scratch, Value, assert_contains, json, pintle, pintle_command, run};
use pintle_model::input;

use super::support::{
    ALICE, Layout, PrivateRegistry, Signer, assert_no_secret, component, digest_of, open_registry, outside, scratch,
};

fn install_objects(args: &[&str]) -> Vec<Value> {
    let yaml = pintle(&[&["manifest"], args].concat()).ok();
    input::objects(&yaml, "output").unwrap().into_iter().map(|document| document.value).collect()
}

fn kinds(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["kind"].as_str().unwrap()).collect()
}

fn as_user(folder: &Scratch, args: &[&str]) -> Run {
    let path = format!("{}:{}", folder.path().display(), env::var("PATH").unwrap());
    run(pintle_command().env("DOCKER_CONFIG", folder.path()).env("PATH", path).args(args))
}

#[test]
fn push_prints_a_pinned_reference_that_inspect_describes_as_it_does_the_file() {
    let (registry, puppet, folder) = (open_registry(), Puppet::new().build(), scratch());
    let image = format!("{}/puppet:1", registry.address());
    let pinned = pintle(&["push", puppet.path(), &image, "--annotation", "team=a=b"]).ok();
    let digest = outside(&folder, "crane", &["digest", &image]).ok();
    assert_eq!(pinned, format!("{image}@{digest}"));
    let annotations = json!({"team": "a=b", "org.opencontainers.image.version": "1.0.0"});
    assert_contains(&outside(&folder, "crane", &["manifest", &image]).json()["annotations"], annotations);
    assert!(outside(&folder, "crane", &["config", &image]).ok().contains("pintle:operator/reconciler"));

    let [remote, local] =
        [pinned.trim(), puppet.path()].map(|target| pintle(&["inspect", target, "-o", "json"]).json());
    assert_contains(&remote, json!({"digest": digest.trim(), "contentDigest": digest_of(puppet.bytes())}));
    assert_eq!(remote["manifest"]["name"], "puppet");
    assert_eq!((&remote["manifest"], &remote["rules"]), (&local["manifest"], &local["rules"]));

    let text = pintle(&["inspect", &image]).ok();
    for expected in ["puppet 1.0.0", digest.trim(), "puppets.puppet.example.com/status", "not checked"] {
        assert!(text.contains(expected), "{expected} is not in:\n{text}");
    }
}

#[test]
fn push_refuses_what_is_no_plugin_before_the_registry_hears_of_it() {
    let (registry, folder) = (open_registry(), scratch());
    let image = format!("{}/plugin:1", registry.address());
    for (content, expected) in [
        (b"hello".to_vec(), "not a WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "core WebAssembly module"),
        (component("exports nothing"), "pintle:operator"),
    ] {
        let file = folder.write("a.wasm", content).unwrap();
        let error = pintle(&["push", file.to_str().unwrap(), &image]).exits(2).stderr;
        assert!(error.contains(expected) && error.contains("a.wasm"), "{error}");
    }
    assert!(pintle(&["push", "absent.wasm", &image]).err().contains("absent.wasm: cannot read it"));
    assert!(pintle(&["push", &image, "target/plugins/a.wasm"]).err().contains("give the file first"));
    assert!(pintle(&["inspect", "target/absent.wasm"]).err().contains("cannot read it"));
    assert!(!registry.log().contains("/v2/"));
}

#[test]
fn logins_come_from_dockers_configuration_and_its_helpers() {
    let (registry, puppet, folder) = (PrivateRegistry::basic(), Puppet::new().build(), scratch());
    let (image, ca) =
        (format!("{}/puppet:1", registry.address), format!("--registry-ca={}", registry.ca_path().display()));
    assert!(as_user(&folder, &["push", puppet.path(), &image, &ca]).err().contains("docker login"));
    folder.write("config.json", registry.docker_config(ALICE)).unwrap();
    as_user(&folder, &["push", puppet.path(), &image, &ca]).ok();

    folder.write("config.json", json!({"credHelpers": {&registry.address: "test"}}).to_string()).unwrap();
    let helper = |exit: u8| {
        let answer = json!({"Username": ALICE.name, "Secret": ALICE.password});
        let script =
            format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {}' ] && echo '{answer}'\nexit {exit}\n", registry.address);
        fs::set_permissions(folder.write("docker-credential-test", script).unwrap(), Permissions::from_mode(0o755))
    };
    helper(0).unwrap();
    as_user(&folder, &["inspect", &image, &ca]).ok();
    helper(1).unwrap();
    let error = as_user(&folder, &["inspect", &image, &ca]).err();
    assert!(error.contains("docker-credential-test get"), "{error}");
    assert_no_secret(&error);
}

#[test]
fn manifest_grants_no_wildcard_and_confines_rights_to_the_given_namespaces() {
    let puppet = Puppet::new().build();
    let everywhere = install_objects(&[puppet.path()]);
    assert_eq!(kinds(&everywhere), ["ServiceAccount", "ClusterRole", "ClusterRoleBinding", "ConfigMap"]);
    assert!(!json!(everywhere).to_string().contains('*'));
    assert_eq!(pintle(&["manifest", puppet.path(), "-o", "json"]).json()["items"], json!(everywhere));

    let confined = install_objects(&[
        puppet.path(),
        "--namespaces",
        "b,a",
        "--crd",
        "--host-namespace",
        "hosts",
        "--shard",
        "east",
    ]);
    assert_eq!(kinds(&confined)[4..], ["Role", "RoleBinding", "Role", "RoleBinding", "ConfigMap"]);
    assert_eq!(confined[0]["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    let only_crd = json!({"resourceNames": ["puppets.puppet.example.com"], "verbs": ["get"]});
    assert_contains(&confined[2], json!({"kind": "ClusterRole", "rules": [only_crd]}));
    assert_contains(&confined[5], json!({"metadata": {"namespace": "a"}, "subjects": [{"namespace": "hosts"}]}));
    let labels = json!({"pintle.dev/plugin": "true", "pintle.dev/shard": "east"});
    let data = json!({"serviceAccount": "plugin-puppet", "installCRD": "false", "namespaces": "b,a"});
    assert_contains(&confined[8], json!({"metadata": {"namespace": "hosts", "labels": labels}, "data": data}));
}

#[test]
fn manifest_verifies_and_pins_what_it_registers_and_refuses_bad_keys() {
    let (registry, signer) = (open_registry(), Signer::new());
    let image = format!("{}/puppet:1", registry.address());
    let pinned = pintle(&["push", Puppet::new().build().path(), &image]).ok();
    let key = format!("--public-key={}", signer.key_path().display());
    assert!(pintle(&["manifest", &image, &key]).exits(2).stderr.contains("has no signature"));
    signer.sign(pinned.trim(), Layout::Bundle);
    let registration = install_objects(&[&image, &key, "--pin", "--set", "timeout=5s"]).pop().unwrap();
    assert_contains(&registration["data"], json!({"image": pinned.trim(), "publicKey": signer.key(), "timeout": "5s"}));

    for (flag, expected) in [
        ("--set=pollIntervall=5m", "pollInterval"),
        ("--set=serviceAccount=pintle", "has a value already"),
        ("--namespaces=pintle-system", "the host's namespace"),
        ("--namespaces=Shop", "lower-case"),
    ] {
        let refusal = pintle(&["manifest", &image, flag]).exits(2);
        assert!(refusal.stderr.contains(expected) && refusal.stdout.is_empty(), "{refusal:?}");
    }
}

#[test]
fn a_plugins_own_words_cannot_steer_the_terminal() {
    let puppet = Puppet::new().manifest(json!({"description": "harmless\u{1b}[8m\u{9b}2J\rhidden"})).build();
    let text =
        run(pintle_command().env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").args(["inspect", puppet.path()])).ok();
    assert!(text.contains("harmless\u{fffd}[8m\u{fffd}2J\u{fffd}hidden"), "{text:?}");
}

#[test]
fn an_endless_file_is_refused_with_the_flag_that_named_it() {
    let (puppet, registry, folder) = (Puppet::new().build(), open_registry(), scratch());
    let image = format!("{}/puppet:1", registry.address());
    let new = folder.path().join("new");
    let render = ["render", puppet.path(), "-f", "/dev/null"];
    let cases: [(&[&str], &str); 10] = [
        (&["inspect", &image], "--public-key"),
        (&["inspect", &image], "--registry-ca"),
        (&["push", puppet.path(), &image], "--registry-ca"),
        (&render, "--filename"),
        (&render, "--observed"),
        (&render, "--config"),
        (&render, "--config-secret"),
        (&["new", new.to_str().unwrap()], "--from-crd"),
        (&["dev"], "--filename"),
        (&["dev", "--context", "absent"], "--kubeconfig"),
    ];
    for (command, flag) in cases {
        let error = pintle(&[command, &[flag, "/dev/zero"]].concat()).exits(2).stderr;
        assert_eq!(error, format!("error: {flag}: cannot read /dev/zero: it is larger than the limit of 32 MiB\n"));
    }
    assert!(pintle(&["replay", "/dev/zero"]).err().contains("RECORDING: cannot read /dev/zero: it is larger"));
}

#[test]
fn a_certificate_that_notepad_saved_is_trusted() {
    let (registry, puppet, folder) = (PrivateRegistry::basic(), Puppet::new().build(), scratch());
    let ca = folder
        .write("ca.pem", format!("\u{FEFF}{}", fs::read_to_string(registry.ca_path()).unwrap().replace('\n', "\r\n")))
        .unwrap();
    folder.write("config.json", registry.docker_config(ALICE)).unwrap();
    let image = format!("{}/puppet:1", registry.address);
    as_user(&folder, &["push", puppet.path(), &image, "--registry-ca", ca.to_str().unwrap()]).ok();
}
