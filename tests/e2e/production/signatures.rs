//! Signatures by the real cosign, in both its layouts.

use pintle_artifact::Access;
use pintle_harness::Scratch;

use super::support::{Answer, Client, Layout, Server, Signer, component, digest_of, open_registry, outside, scratch};

fn demanding(key: String) -> Client {
    Client::with(Access { public_key: Some(key), ..Access::default() })
}

/// Pushes a component and returns its reference by digest.
fn publish(address: &str, mark: &str) -> String {
    let digest = Client::new().push(&format!("{address}/plugin:{mark}"), &component(mark)).unwrap();
    format!("{address}/plugin@{digest}")
}

/// The tag under which a layout keeps the signatures of `image`.
fn signature_tag(image: &str, layout: Layout) -> String {
    image.replace("@sha256:", ":sha256-") + if matches!(layout, Layout::Tag) { ".sig" } else { "" }
}

fn copy_signatures(folder: &Scratch, from: &str, to: &str, layout: Layout) {
    outside(folder, "crane", &["copy", &signature_tag(from, layout), &signature_tag(to, layout)]).ok();
}

#[test]
fn only_a_signature_by_the_key_and_for_the_digest_counts() {
    let (registry, ours, theirs, folder) = (open_registry(), Signer::new(), Signer::new(), scratch());
    for layout in Layout::BOTH {
        let [signed, other] =
            ["signed", "other"].map(|mark| publish(registry.address(), &format!("{mark}-{layout:?}")));
        let client = demanding(ours.key());
        client.refuses(&signed, "SignatureMissing");
        theirs.sign(&signed, layout);
        client.refuses(&signed, "SignatureInvalid");
        let content = digest_of(component(&format!("signed-{layout:?}")));
        assert!(!registry.log().contains(&format!("GET /v2/plugin/blobs/{content}")), "it was downloaded unverified");

        ours.sign(&signed, layout);
        assert_eq!(client.pull(&signed).unwrap().content_digest, content);
        copy_signatures(&folder, &signed, &other, layout);
        client.refuses(&other, "SignatureInvalid");
    }
}

#[test]
fn a_verified_signature_is_remembered_for_its_key_alone_and_any_listed_key_will_do() {
    let (registry, old, new) = (open_registry(), Signer::new(), Signer::new());
    let image = publish(registry.address(), "one");
    let mut client = Client::new();
    client.pull(&image).unwrap();
    let pasted = format!("{}{}", new.key(), old.key()).replace('\n', "\r\n    ");
    client.access.public_key = Some(pasted);
    client.refuses(&image, "SignatureMissing");
    old.sign(&image, Layout::Bundle);
    client.pull(&image).unwrap();

    drop(registry);
    client.access.public_key = Some(old.key());
    client.pull(&image).unwrap();
    client.access.public_key = Some(new.key());
    client.refuses(&image, "RegistryUnreachable");
}

#[test]
fn a_bundle_is_found_through_the_referrers_api_and_an_attestation_is_no_signature() {
    let (folder, signer) = (scratch(), Signer::new());
    let upstream = open_registry();
    let image = publish(upstream.address(), "one");
    signer.attest(&image);
    demanding(signer.key()).refuses(&image, "SignatureMissing");
    signer.sign(&image, Layout::Bundle);

    // Neither registry at hand has that API, so the list that cosign keeps under a tag is served in its place.
    let list = outside(&folder, "crane", &["manifest", &signature_tag(&image, Layout::Bundle)]).ok();
    let origin = upstream.address().to_owned();
    let modern = Server::start(None, move |request| match &request.path {
        path if path.contains("/referrers/") => Answer::ok(list.clone()),
        path if path.contains("/sha256-") => Answer::status(404),
        path => Answer::with_header(307, "location", format!("http://{origin}{path}")),
    });
    assert_eq!(demanding(signer.key()).content(&image.replace(upstream.address(), &modern.address)), component("one"));
}

#[test]
fn a_file_and_a_key_that_is_none_are_refused() {
    let signer = Signer::new();
    let client = demanding(signer.key());
    client.folder.write("plugins/a.wasm", component("a")).unwrap();
    client.refuses("file://a.wasm", "SignatureMissing");

    let registry = open_registry();
    let image = publish(registry.address(), "one");
    let ed25519 = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().public_key_pem();
    for key in ["", &ed25519, "cosign.pub", "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----"] {
        demanding(key.into()).refuses(&image, "InvalidPublicKey");
    }
}
