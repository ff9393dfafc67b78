//! What a running host makes of moving tags, logins, signatures and bad images.

use std::fs;

use pintle_harness::{Component, Host, Image, Object, Puppet, Test, Value, condition, config_map, json, wait_until};

use super::support::{
    ALICE, ALICE_ROTATED, Answer, BOB, Client, Fake, Layout, PrivateRegistry, Signer, User, assert_no_secret,
    component, image_of,
};

fn version(number: &str) -> Component {
    Puppet::new().version(number).build()
}

/// A parent whose child shows which version of the plugin reconciled it last.
struct Witness {
    parent: Object,
    child: Object,
}

impl Witness {
    fn new(t: &Test) -> Self {
        let spec = json!({"children": [config_map("witness", json!({"version": "${/version}"}))]});
        Self { parent: t.apply(Puppet::new().parent("parent", spec)), child: t.object("ConfigMap", "witness") }
    }

    /// The child is deleted first, so only a plugin that runs now can pass.
    #[track_caller]
    fn sees(&self, version: &str) {
        self.parent.reconciled();
        self.child.wait_exists();
        self.child.delete();
        self.child.wait_for(json!({"data": {"version": version}}));
    }
}

fn push_as(registry: &PrivateRegistry, user: User, path: &str, component: &Component) -> Image {
    let reference = format!("{}/{path}", registry.address);
    Image { digest: Client::with(registry.access(Some(user))).push(&reference, component.bytes()).unwrap(), reference }
}

fn pull_secret(t: &Test, name: &str, config: String) {
    t.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson",
        "metadata": {"name": name, "namespace": t.host_ns},
        "stringData": {".dockerconfigjson": config},
    }));
}

#[track_caller]
fn wait_refusal(t: &Test, image: &str, reason: &str) {
    t.plugin_status("puppet").wait(&format!("refuses {image} for {reason}"), |status| {
        let loaded = condition(status, "Loaded");
        loaded["reason"] == reason && loaded["message"].as_str().is_some_and(|message| message.starts_with(image))
    });
}

#[track_caller]
fn assert_nothing_leaked(t: &Test, host: &Host) {
    assert_no_secret(&host.log());
    assert_no_secret(&host.metrics());
    assert_no_secret(&t.kubectl(&["get", "plugins,events", "-n", &t.host_ns, "-o", "json"]).ok());
}

#[test]
fn a_moved_tag_is_taken_only_after_an_edit_even_when_the_host_fails_over() {
    let t = Test::new();
    let leader = t.host_with().switch("--leader-elect").start();
    let first = t.push(&version("1.0.0"), "stable");
    t.register("puppet", json!({"image": first.reference}));
    t.wait_running("puppet", &first);
    let witness = Witness::new(&t);
    witness.sees("1.0.0");

    let second = t.push(&version("2.0.0"), "stable");
    let standby = t.host_with().switch("--leader-elect").private_cache().start();
    assert!(leader.stop().success());
    standby.wait_log("became the leader");
    witness.sees("1.0.0");
    t.wait_running("puppet", &first);

    t.registration("puppet").annotate("pintle.dev/reload", "now");
    t.wait_running("puppet", &second);
    witness.sees("2.0.0");
}

#[test]
fn poll_interval_follows_a_tag_and_outlives_a_bad_push() {
    let t = Test::new();
    let _host = t.host();
    let first = t.push(&version("1.0.0"), "stable");
    t.register("puppet", json!({"image": first.reference, "pollInterval": "1s"}));
    t.wait_running("puppet", &first);
    let witness = Witness::new(&t);

    Client::new().push(&first.reference, &component("no plugin")).unwrap();
    t.plugin_status("puppet").wait_reason("Loaded", "WrongWorld");
    witness.sees("1.0.0");

    let second = t.push(&version("2.0.0"), "stable");
    t.wait_running("puppet", &second);
    witness.sees("2.0.0");
}

#[test]
fn each_bad_image_is_refused_by_name_while_the_last_good_one_runs() {
    let (t, fake) = (Test::new(), Fake::start());
    let _host = t.host();
    let good = t.install(&version("1.0.0"));
    let witness = Witness::new(&t);
    let mut oversized = image_of(b"");
    oversized["layers"][0]["size"] = (1_u64 << 40).into();
    let mut ordinary = image_of(b"");
    ordinary["layers"][0]["mediaType"] = "application/vnd.oci.image.layer.v1.tar+gzip".into();
    let module = wat::parse_str("(module)").unwrap();

    for (image, reason) in [
        (fake.publish("altered", &component("one"), Answer::ok(component("two"))), "DigestMismatch"),
        (fake.manifest("oversized", &oversized), "TooLarge"),
        (fake.manifest("ordinary", &ordinary), "NotAPlugin"),
        (fake.publish("module", &module, Answer::ok(module.clone())), "NotAPlugin"),
        (fake.image("absent"), "ImageNotFound"),
        (fake.publish("stalled", &component("slow"), Answer::Stall(Vec::new())), "PullStalled"),
    ] {
        t.register("puppet", json!({"image": image}));
        wait_refusal(&t, &image, reason);
        t.plugin_status("puppet").wait_for(json!({"status": {"image": good.reference, "digest": good.digest}}));
        witness.sees("1.0.0");
    }
}

#[test]
fn a_stalled_download_holds_up_neither_another_plugin_nor_its_own_correction() {
    let (t, fake) = (Test::new(), Fake::start());
    let _host = t.host();
    let downloads = || fake.server.requests().iter().filter(|request| request.path.contains("blobs")).count();
    let stalled = fake.publish("1", &component("slow"), Answer::Stall(Vec::new()));
    let good = t.push(&version("1.0.0"), "1");
    for name in ["other", "puppet"] {
        t.register(name, json!({"image": stalled}));
    }
    wait_until("both downloads have begun", || downloads() >= 2);
    t.register("puppet", json!({"image": good.reference}));
    t.wait_running("puppet", &good);
    Witness::new(&t).sees("1.0.0");
}

#[test]
fn a_restart_survives_a_corrupt_cache_and_a_sound_cache_survives_the_registry() {
    let (t, fake, puppet) = (Test::new(), Fake::start(), version("1.0.0"));
    let host = t.host_with().private_cache().start();
    t.register("puppet", json!({"image": fake.publish("1", puppet.bytes(), Answer::ok(puppet.bytes()))}));
    let witness = Witness::new(&t);
    witness.sees("1.0.0");

    host.kill();
    for entry in ["blobs", "compiled"].iter().flat_map(|it| fs::read_dir(t.dir().join("cache").join(it)).unwrap()) {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    host.restart();
    witness.sees("1.0.0");
    assert_eq!(fake.server.requests().iter().filter(|request| request.path.contains("blobs")).count(), 2);

    drop(fake);
    host.restart();
    witness.sees("1.0.0");
    assert!(!host.log().contains("compiling"));
}

#[test]
fn a_pull_secret_is_read_for_each_pull() {
    let (t, registry) = (Test::new(), PrivateRegistry::basic());
    let first = push_as(&registry, ALICE, "puppet:stable", &version("1.0.0"));
    let status = || t.plugin_status("puppet");
    t.register("puppet", json!({"image": first.reference, "pullSecret": "login", "pollInterval": "1s"}));
    let distrustful = t.host();
    status().wait_reason("Loaded", "SecretMissing");
    pull_secret(&t, "login", registry.docker_config(ALICE));
    status().wait_reason("Loaded", "BadCertificate");
    assert_nothing_leaked(&t, &distrustful);
    drop(distrustful);

    let host = t.host_with().flag("--registry-ca", registry.ca_path()).flag("--log-level", "trace").start();
    t.wait_running("puppet", &first);
    registry.admit_only(ALICE_ROTATED);
    let second = push_as(&registry, ALICE_ROTATED, "puppet:stable", &version("2.0.0"));
    status().wait_reason("Loaded", "Unauthorized");
    assert_nothing_leaked(&t, &host);
    Witness::new(&t).sees("1.0.0");

    pull_secret(&t, "login", format!("{{\"auths\": \"{}\"}}", ALICE_ROTATED.password));
    status().wait_reason("Loaded", "InvalidPullSecret");
    assert_nothing_leaked(&t, &host);
    pull_secret(&t, "login", registry.docker_config(ALICE_ROTATED));
    t.wait_running("puppet", &second);
}

#[test]
fn a_refused_pull_is_left_alone_until_an_edit() {
    let t = Test::new();
    let _host = t.host();
    let [ordinary, limited, locked, down] = [(); 4].map(|()| Fake::start());
    let mut container_image = image_of(b"");
    container_image["layers"][0]["mediaType"] = "application/vnd.oci.image.layer.v1.tar+gzip".into();
    ordinary.manifest("1", &container_image);
    limited.answer("manifests/1", Answer::with_header(429, "retry-after", "3000"));
    locked.answer("manifests/1", Answer::with_header(401, "www-authenticate", "Basic realm=\"registry\""));
    down.answer("manifests/1", Answer::status(503));
    let login = json!({"auths": {&locked.server.address: {"username": "me", "password": "stale"}}});
    pull_secret(&t, "login", login.to_string());
    let attempts = |fake: &Fake| fake.server.requests().iter().filter(|request| request.path == "/v2/").count();

    let refused = [
        ("ordinary", &ordinary, "NotAPlugin"),
        ("limited", &limited, "RegistryUnreachable"),
        ("locked", &locked, "Unauthorized"),
    ];
    let before = refused.map(|(name, fake, reason)| {
        t.register(name, json!({"image": fake.image("1"), "pullSecret": "login"}));
        t.plugin_status(name).wait_reason("Loaded", reason);
        attempts(fake)
    });
    // An outage is tried again soon, so it shows when the others would have been.
    t.register("down", json!({"image": down.image("1")}));
    wait_until("the registry that is down has been tried five times", || attempts(&down) >= 5);
    assert_eq!(refused.map(|(_, fake, _)| attempts(fake)), before);
    t.plugin_status("limited").wait_message("Loaded", "50 min");

    for ((name, fake, _), before) in refused.into_iter().zip(before) {
        t.registration(name).annotate("pintle.dev/reload", "now");
        wait_until("the edit is tried", || attempts(fake) > before);
    }
}

#[test]
fn two_plugins_on_one_registry_never_share_a_login() {
    let (t, registry) = (Test::new(), PrivateRegistry::bearer());
    let host = t.host_with().flag("--registry-ca", registry.ca_path()).flag("--log-level", "trace").start();
    let images = [(ALICE, version("1.0.0")), (BOB, Puppet::new().named("other").parent_kind("Other").build())].map(
        |(user, plugin)| {
            let image = push_as(&registry, user, &format!("{}/plugin:1", user.name), &plugin);
            pull_secret(&t, user.name, registry.docker_config(user));
            t.register(user.name, json!({"image": image.reference, "pullSecret": user.name}));
            image
        },
    );
    t.wait_running(ALICE.name, &images[0]);
    t.wait_running(BOB.name, &images[1]);

    for (name, secret) in [("borrower", json!(BOB.name)), ("anonymous", Value::Null)] {
        t.register(name, json!({"image": images[0].reference, "pullSecret": secret}));
        t.plugin_status(name).wait_reason("Loaded", "Unauthorized");
    }
    assert_nothing_leaked(&t, &host);
}

#[test]
fn nothing_is_compiled_until_its_signature_holds_and_a_late_signature_is_picked_up() {
    let (t, ours, theirs) = (Test::new(), Signer::new(), Signer::new());
    let host = t.host_with().switch("--require-signatures").private_cache().start();
    let [first, second] = ["1.0.0", "2.0.0"].map(|number| t.push(&version(number), number));
    let status = t.plugin_status("puppet");
    t.register("puppet", json!({"image": first.reference}));
    status.wait_reason("Loaded", "SignatureRequired");
    t.register("puppet", json!({"image": first.reference, "publicKey": ours.key()}));
    status.wait_reason("Loaded", "SignatureMissing");
    theirs.sign(&first.reference, Layout::Bundle);
    status.wait_reason("Loaded", "SignatureInvalid");
    assert!(!host.log().contains("compiling"));

    ours.sign(&first.reference, Layout::Bundle);
    t.wait_running("puppet", &first);
    let witness = Witness::new(&t);
    t.register("puppet", json!({"image": second.reference, "publicKey": ours.key()}));
    status.wait_reason("Loaded", "SignatureMissing");
    witness.sees("1.0.0");
    ours.sign(&second.reference, Layout::Tag);
    t.wait_running("puppet", &second);
    witness.sees("2.0.0");
}

#[test]
fn a_registry_outside_the_allowed_ones_is_never_contacted() {
    let (t, fake) = (Test::new(), Fake::start());
    let allowed = format!("registry.example.com,{}/{}", t.cluster.registry.address(), t.ns);
    let _host = t.host_with().flag("--allowed-registries", allowed).start();
    let good = t.install(&version("1.0.0"));
    for image in [fake.image("1"), good.reference.replace(&t.ns, &format!("{}-other", t.ns))] {
        t.register("puppet", json!({"image": image}));
        wait_refusal(&t, &image, "RegistryNotAllowed");
    }
    assert!(fake.server.requests().is_empty());
}

#[test]
fn a_host_restarted_with_a_stricter_policy_does_not_run_what_it_remembers() {
    let t = Test::new();
    let lax = t.host();
    t.install(&version("1.0.0"));
    let witness = Witness::new(&t);
    witness.sees("1.0.0");
    drop(lax);
    witness.child.delete();

    let builders = [
        (t.host_with().switch("--require-signatures"), "publicKey"),
        (t.host_with().flag("--allowed-registries", "registry.example.com"), "--allowed-registries"),
    ];
    for (builder, complaint) in builders {
        let strict = builder.start();
        t.plugin_status("puppet").wait_message("Loaded", complaint);
        wait_until("the host is ready", || strict.admin("/readyz").status == 200);
        strict.settle();
        assert_eq!(condition(&t.plugin_status("puppet").get(), "Ready")["status"], "False");
        assert!(!witness.child.exists());
    }
}
