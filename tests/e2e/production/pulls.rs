//! What a pull accepts and what it refuses.

use std::{fs, sync::Arc, time::Duration};

use parking_lot::Mutex;
use pintle_artifact::{Access, limits};
use pintle_harness::{free_port, json};

use super::support::{Answer, Client, Fake, component, digest_of, image_of, open_registry, outside};

const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

#[test]
fn a_push_is_read_by_other_clients_as_the_cncf_layout_and_always_gives_one_digest() {
    let (registry, client) = (open_registry(), Client::new());
    let (image, bytes) = (format!("{}/team/plugin:1", registry.address()), component("one"));
    let digest = client.push(&image, &bytes).unwrap();

    assert_eq!(outside(&client.folder, "crane", &["digest", &image]).ok().trim(), digest);
    let manifest = outside(&client.folder, "crane", &["manifest", &image]).json();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config = outside(&client.folder, "crane", &["config", &image]).json();
    assert_eq!((&config["os"], &config["architecture"]), (&json!("wasip2"), &json!("wasm")));
    assert_eq!(config["layerDigests"], json!([digest_of(&bytes)]));
    outside(&client.folder, "oras", &["pull", "--plain-http", &image]).ok();
    assert_eq!(fs::read(client.folder.path().join("plugin.wasm")).unwrap(), bytes);

    assert_eq!(client.push(&image, &bytes).unwrap(), digest);
    assert_eq!(client.pull(&image).unwrap().digest, digest);
}

#[test]
fn a_digest_wins_over_a_tag_that_has_moved() {
    let (registry, client) = (open_registry(), Client::new());
    let image = format!("{}/plugin:stable", registry.address());
    let first = client.push(&image, &component("first")).unwrap();
    client.push(&image, &component("second")).unwrap();
    assert_eq!(client.content(&image), component("second"));
    assert_eq!(client.content(&format!("{image}@{first}")), component("first"));
}

#[test]
fn what_oras_publishes_is_pulled_with_or_without_a_media_type() {
    let (registry, client) = (open_registry(), Client::new());
    client.folder.write("README.md", "A plugin.").unwrap();
    for (tag, file) in [
        ("typed", "a.wasm:application/wasm"),
        ("untyped", "a.wasm"),
        ("older", "a.wasm:application/vnd.wasm.content.layer.v1+wasm"),
    ] {
        let image = format!("{}/plugin:{tag}", registry.address());
        client.folder.write("a.wasm", component(tag)).unwrap();
        outside(&client.folder, "oras", &["push", "--plain-http", &image, "README.md", file]).ok();
        assert_eq!(client.content(&image), component(tag));
    }
}

#[test]
fn a_component_is_found_in_an_index_and_an_ordinary_image_is_refused() {
    let (registry, client) = (open_registry(), Client::new());
    let [wasm, linux, both, images] =
        ["wasm", "linux", "both", "images"].map(|tag| format!("{}/plugin:{tag}", registry.address()));
    let crane = |args: &[&str]| outside(&client.folder, "crane", args).ok();
    client.push(&wasm, &component("indexed")).unwrap();
    client.folder.write("empty.tar", [0; 1024]).unwrap();
    crane(&["append", "--oci-empty-base", "--new_layer", "empty.tar", "--new_tag", &linux]);
    crane(&["mutate", "--set-platform", "linux/amd64", &linux]);
    crane(&["index", "append", "--manifest", &linux, "--manifest", &wasm, "--tag", &both]);
    crane(&["index", "append", "--manifest", &linux, "--tag", &images]);

    assert_eq!(client.content(&both), component("indexed"));
    assert_eq!(client.pull(&both).unwrap().digest, crane(&["digest", &both]).trim());
    assert!(client.refuses(&linux, "NotAPlugin").contains("container image"));
    assert!(client.refuses(&images, "NotAPlugin").contains("container images"));
}

#[test]
fn a_rate_limit_lasts_as_long_as_the_registry_says_in_seconds_or_as_a_date() {
    for (status, retry_after, wait) in [
        (429, "600", "in 10 min"),
        (503, "600", "in 10 min"),
        (429, "Fri, 31 Dec 9999 23:59:59 GMT", "in 1440 min"),
        (429, "soon", "in 2 min"),
    ] {
        let (fake, client) = (Fake::start(), Client::with(Access::default().with_backoff("settings")));
        fake.answer("manifests/1", Answer::with_header(status, "retry-after", retry_after));
        for _ in 0..2 {
            assert!(client.refuses(&fake.image("1"), "RegistryUnreachable").contains(wait), "{retry_after}");
        }
        assert_eq!(fake.server.requests().iter().filter(|request| request.path.contains("manifests")).count(), 1);
    }
}

#[test]
fn a_missing_image_and_a_missing_registry_are_told_apart() {
    let (registry, client) = (open_registry(), Client::new());
    client.refuses(&format!("{}/plugin:1", registry.address()), "ImageNotFound");
    client.refuses(&format!("{}/plugin@{}", registry.address(), digest_of("")), "ImageNotFound");
    client.refuses(&format!("127.0.0.1:{}/plugin:1", free_port().unwrap()), "RegistryUnreachable");

    let fake = Fake::start();
    let throttled = json!({"errors": [{"message": "slow \u{1b}[2J down"}]}).to_string();
    fake.answer("manifests/1", Answer::Whole(429, Vec::new(), throttled.into()));
    assert!(client.refuses(&fake.image("1"), "RegistryUnreachable").contains("429 Too Many Requests (slow  [2J down)"));
}

#[test]
fn what_is_no_component_is_refused_and_not_cached() {
    let (fake, client) = (Fake::start(), Client::new());
    let module = fake.publish("module", CORE_MODULE, Answer::ok(CORE_MODULE));
    assert!(client.refuses(&module, "NotAPlugin").contains("core WebAssembly module"));
    client.refuses(&fake.publish("empty", b"", Answer::ok("")), "NotAPlugin");
    client.refuses(&fake.manifest("garbage", &json!("<html>")), "NotAPlugin");

    let mut two = image_of(&component("a"));
    two["layers"] = json!([two["layers"][0], image_of(&component("b"))["layers"][0]]);
    assert!(client.refuses(&fake.manifest("two", &two), "NotAPlugin").contains("2 WebAssembly layers"));

    let mut escaping = image_of(&component("a"));
    escaping["layers"][0]["digest"] = "sha256:../../../outside".into();
    client.refuses(&fake.manifest("escaping", &escaping), "InvalidImage");
    assert!(client.cached("blobs").iter().all(|path| fs::read(path).unwrap() != CORE_MODULE));
}

#[test]
fn indexes_nested_without_end_are_refused() {
    let (fake, client) = (Fake::start(), Client::new());
    let mut document = image_of(&component("deep"));
    for _ in 0..limits::MANIFEST_DEPTH {
        fake.manifest("deep", &document);
        document = json!({"manifests": [{"digest": digest_of(document.to_string())}]});
    }
    assert!(client.refuses(&fake.manifest("deep", &document), "NotAPlugin").contains("nested"));
}

#[test]
fn content_that_does_not_match_its_digest_is_refused() {
    let (fake, client) = (Fake::start(), Client::new());
    let (good, evil) = (component("good"), component("evil"));
    let image = fake.publish("1", &good, Answer::ok(evil.clone()));
    client.refuses(&image, "DigestMismatch");
    client.refuses(&fake.publish("1", &good, Answer::ok(&good[..8])), "DigestMismatch");

    let asked = digest_of("another manifest");
    fake.answer(format!("manifests/{asked}"), Answer::ok(image_of(&evil).to_string()));
    client.refuses(&format!("{image}@{asked}"), "DigestMismatch");

    fake.publish("1", &good, Answer::ok(good.clone()));
    assert_eq!(client.content(&image), good);
}

#[test]
fn nothing_is_read_past_its_limit() {
    let (fake, client) = (Fake::start(), Client::new());
    let mut huge = image_of(&component("huge"));
    huge["layers"][0]["size"] = (limits::COMPONENT_BYTES + 1).into();
    assert!(client.refuses(&fake.manifest("huge", &huge), "TooLarge").contains("128 MiB"));
    assert!(fake.server.requests().iter().all(|request| !request.path.contains("blobs")));

    client.refuses(&fake.publish("lying", &component("small"), Answer::Flood), "TooLarge");
    fake.answer("manifests/endless", Answer::Flood);
    client.refuses(&fake.image("endless"), "TooLarge");
}

#[test]
fn a_stalled_download_is_given_up() {
    let (fake, bytes) = (Fake::start(), component("slow"));
    let client = Client::with(Access { stall_timeout: Some(Duration::from_millis(500)), ..Access::default() });
    client.refuses(&fake.publish("1", &bytes, Answer::Stall(bytes[..8].into())), "PullStalled");
}

#[test]
fn progress_counts_up_to_the_size_of_the_component_both_ways() {
    let (registry, bytes) = (open_registry(), component(&"x".repeat(300_000)));
    let (image, size) = (format!("{}/plugin:1", registry.address()), bytes.len() as u64);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let progress = Arc::new(move |done, total| record.lock().push((done, total)));
    let client = Client::with(Access { progress: Some(progress), ..Access::default() });
    let check = || {
        let steps = std::mem::take(&mut *seen.lock());
        assert!(steps.len() > 1 && steps.is_sorted(), "{steps:?}");
        assert_eq!(steps.last(), Some(&(size, size)));
    };
    client.push(&image, &bytes).unwrap();
    check();
    client.pull(&image).unwrap();
    check();
}
