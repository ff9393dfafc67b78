//! Signs with the real cosign, offline.

use std::{fs, path::PathBuf};

use pintle_harness::{Scratch, run};

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// A Sigstore bundle that refers to the image.
    Bundle,
    /// A manifest under the tag `sha256-HEX.sig`.
    Tag,
}

pub struct Signer(Scratch);

impl Layout {
    pub const BOTH: [Self; 2] = [Self::Bundle, Self::Tag];
}

impl Signer {
    pub fn new() -> Self {
        let signer = Self(super::scratch());
        signer.cosign(&["generate-key-pair"]);
        signer
    }

    pub fn key_path(&self) -> PathBuf {
        self.0.path().join("cosign.pub")
    }

    pub fn key(&self) -> String {
        fs::read_to_string(self.key_path()).unwrap()
    }

    pub fn sign(&self, image: &str, layout: Layout) {
        self.offline(&["sign", &format!("--new-bundle-format={}", matches!(layout, Layout::Bundle)), image]);
    }

    /// Makes a signed statement about the image, which is not an approval of it.
    pub fn attest(&self, image: &str) {
        self.0.write("scan.json", r#"{"verdict": "unsafe"}"#).unwrap();
        self.offline(&["attest", "--predicate=scan.json", "--type=https://example.com/scan", image]);
    }

    fn offline(&self, args: &[&str]) {
        self.cosign(
            &[args, &["--yes", "--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false"]].concat(),
        );
    }

    fn cosign(&self, args: &[&str]) {
        run(super::outside_command(&self.0, "cosign").env("COSIGN_PASSWORD", "").args(args)).ok();
    }
}
