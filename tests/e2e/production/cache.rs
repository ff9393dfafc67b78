//! The cache on disk, and the plugin folder.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    thread,
    time::{Duration, SystemTime},
};

use pintle_artifact::{Artifact, Store};
use pintle_harness::{Puppet, Test, block_on, json, pintle_command, run};
use pintle_model::reply::Problem;

use super::support::{Answer, Client, Fake, component, digest_of, image_of, open_registry, scratch};

fn save(
    client: &Client,
    artifact: &Artifact,
    code: &'static str,
    outcome: Result<(), Problem>,
) -> Result<File, Problem> {
    let (store, artifact) = (client.store.clone(), artifact.clone());
    let write = async move |mut file: File| {
        file.write_all(code.as_bytes()).unwrap();
        outcome
    };
    block_on(async move { store.save_compiled(&artifact, "compiler 1", write).await })
}

fn open_to_all(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
}

#[test]
fn a_cached_digest_needs_no_registry() {
    let (registry, client) = (open_registry(), Client::new());
    let image = format!("{}/plugin:1", registry.address());
    client.push(&image, &component("kept")).unwrap();
    let artifact = client.pull(&image).unwrap();
    drop(registry);
    assert_eq!(client.fetch(&image, &artifact.digest).as_ref(), Ok(&artifact));
    assert_eq!(client.pull(&format!("{image}@{}", artifact.digest)), Ok(artifact));
}

#[test]
fn a_corrupt_file_is_never_served_and_is_pulled_afresh() {
    let (fake, client, bytes) = (Fake::start(), Client::new(), component("sound"));
    let image = fake.publish("1", &bytes, Answer::ok(bytes.clone()));
    let artifact = client.pull(&image).unwrap();
    let corrupt = || client.cached("blobs").iter().for_each(|path| fs::write(path, component("other")).unwrap());

    corrupt();
    assert_eq!(client.content(&image), bytes);
    corrupt();
    assert_eq!(client.store.open_component(&artifact).unwrap_err().reason, "CacheFailed");
    assert_eq!(client.content(&image), bytes);
}

#[test]
fn native_code_is_served_only_whole_unaltered_and_to_the_same_compiler() {
    let client = Client::new();
    client.folder.write("plugins/a.wasm", component("a")).unwrap();
    let artifact = client.pull("file://a.wasm").unwrap();
    let code =
        |fingerprint| client.store.compiled(&artifact, fingerprint).map(|file| io::read_to_string(file).unwrap());

    assert!(save(&client, &artifact, "half", Err(Problem::new("CompileFailed", "killed"))).is_err());
    assert_eq!((code("compiler 1"), client.cached("staging").len()), (None, 0));

    assert_eq!(io::read_to_string(save(&client, &artifact, "code", Ok(())).unwrap()).unwrap(), "code");
    assert_eq!(code("compiler 1").as_deref(), Some("code"));
    assert_eq!(code("compiler 2"), None);

    fs::write(&client.cached("compiled")[0], "c0de").unwrap();
    assert_eq!(code("compiler 1"), None);
}

#[test]
fn stores_that_share_a_cache_do_not_disturb_each_other() {
    let (fake, shared, bytes) = (Fake::start(), scratch(), component(&"x".repeat(500_000)));
    let image = fake.publish("1", &bytes, Answer::ok(bytes.clone()));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let client = Client { store: Store::open(shared.path(), None).unwrap(), ..Client::new() };
                assert!(client.content(&image) == bytes);
                client.store.trim(&[], 0);
                assert!(client.content(&image) == bytes);
            });
        }
    });
}

#[test]
fn trimming_drops_the_least_recently_used_and_spares_all_that_a_kept_plugin_needs() {
    let (fake, client) = (Fake::start(), Client::new());
    let publish = |mark: &str| {
        let bytes = component(&mark.repeat(10_000));
        fake.publish(mark, &bytes, Answer::ok(bytes.clone()));
        let index = json!({"manifests": [{"digest": digest_of(image_of(&bytes).to_string())}]});
        client.pull(&fake.manifest(mark, &index)).unwrap()
    };
    let age_all = || {
        for path in ["blobs", "compiled", "staging"].iter().flat_map(|section| client.cached(section)) {
            let file = File::open(path).unwrap();
            let used: SystemTime = file.metadata().unwrap().modified().unwrap();
            file.set_modified(used - Duration::from_secs(86_400)).unwrap();
        }
    };
    let [kept, used, unused] = ["k", "u", "n"].map(publish);
    save(&client, &kept, "code", Ok(())).unwrap();
    client.folder.write("cache/staging/abandoned", "half").unwrap();
    age_all();
    client.store.read(&used).unwrap();
    age_all();

    assert!(client.store.trim(std::slice::from_ref(&kept), 25_000) <= 25_000);
    assert!(client.store.read(&unused).is_err() && client.store.read(&used).is_ok());
    assert!(client.cached("staging").is_empty());

    age_all();
    client.store.trim(std::slice::from_ref(&kept), 0);
    let image = fake.image("k");
    drop(fake);
    assert_eq!(client.fetch(&image, &kept.digest).as_ref(), Ok(&kept));
    assert!(client.store.compiled(&kept, "compiler 1").is_some() && client.store.read(&used).is_err());
}

#[test]
fn a_cache_that_is_emptied_or_removed_fills_again() {
    let (fake, client) = (Fake::start(), Client::new());
    for removed in ["cache/blobs", "cache/staging", "cache"] {
        fs::remove_dir_all(client.folder.path().join(removed)).unwrap();
        let bytes = component(removed);
        let image = fake.publish("1", &bytes, Answer::ok(bytes.clone()));
        assert_eq!(client.content(&image), bytes);
        save(&client, &client.pull(&image).unwrap(), "code", Ok(())).unwrap();
    }
}

#[test]
fn native_code_in_a_folder_that_others_may_write_is_never_served() {
    let client = Client::new();
    client.folder.write("plugins/a.wasm", component("a")).unwrap();
    let artifact = client.pull("file://a.wasm").unwrap();
    save(&client, &artifact, "code", Ok(())).unwrap();
    open_to_all(&client.folder.path().join("cache/compiled"));
    assert!(client.store.compiled(&artifact, "compiler 1").is_none());
    assert_eq!(client.content("file://a.wasm"), component("a"));
}

#[test]
fn a_cache_that_others_may_write_gives_way_to_a_private_folder_which_is_named() {
    let (t, temporary) = (Test::new(), scratch());
    let (cache, user) = (t.dir().join("cache"), rustix::process::geteuid().as_raw());
    open_to_all(&cache.join("compiled"));
    let host = t.host_with().private_cache().start();
    let image = t.install(&Puppet::new().build());
    let inside = cache.join(format!("private-{user}"));
    host.wait_log(inside.to_str().unwrap());
    assert_eq!(fs::read_dir(cache.join("compiled")).unwrap().count(), 0);
    drop(host);

    // Some network volumes give every folder this mode.
    open_to_all(&inside.join("compiled"));
    let mut inspect = pintle_command();
    inspect.env("TMPDIR", temporary.path()).args(["inspect", &image.reference, "--cache-dir"]).arg(&cache);
    let outside = temporary.path().join(format!("pintle-{user}"));
    assert!(run(&mut inspect).exits(0).stderr.contains(outside.to_str().unwrap()));
    assert_eq!(fs::read_dir(outside.join("compiled")).unwrap().count(), 1);

    open_to_all(&outside.join("compiled"));
    assert!(run(&mut inspect).err().contains("cannot use the cache"));
}

#[test]
fn a_file_keeps_the_bytes_that_it_was_resolved_to() {
    let client = Client::new();
    client.folder.write("plugins/a.wasm", component("old")).unwrap();
    let old = client.pull("file://a.wasm").unwrap();
    assert_eq!(old.digest, digest_of(component("old")));

    client.folder.write("plugins/a.wasm", component("new")).unwrap();
    assert_eq!(client.store.read(&client.fetch("file://a.wasm", &old.digest).unwrap()).unwrap(), component("old"));
    assert_eq!(client.content("file://a.wasm"), component("new"));
    assert_eq!(client.fetch("file://a.wasm", &digest_of("never seen")).unwrap_err().reason, "DigestMismatch");
}

#[test]
fn only_components_inside_the_plugin_folder_are_read() {
    let client = Client::new();
    let plugins = client.folder.path().join("plugins");
    let outside = client.folder.write("outside.wasm", component("outside")).unwrap();
    symlink(outside, plugins.join("leaving.wasm")).unwrap();
    client.refuses("file://leaving.wasm", "ImageNotFound");
    client.refuses("file://absent.wasm", "ImageNotFound");

    // As the kubelet lays out a volume.
    fs::create_dir(plugins.join("..data")).unwrap();
    client.folder.write("plugins/..data/a.wasm", component("mounted")).unwrap();
    symlink("..data/a.wasm", plugins.join("a.wasm")).unwrap();
    assert_eq!(client.content("file://a.wasm"), component("mounted"));
    client.refuses("file://..data", "NotAPlugin");

    client.folder.write("plugins/text.wasm", "version https://example.com/spec/v1").unwrap();
    client.refuses("file://text.wasm", "NotAPlugin");
    File::create(plugins.join("huge.wasm")).unwrap().set_len(1 << 30).unwrap();
    client.refuses("file://huge.wasm", "TooLarge");
}
