//! A registry that misbehaves as no real one can be made to.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Answer, Server};

pub fn digest_of(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The manifest of an image with this one layer.
pub fn image_of(component: &[u8]) -> Value {
    let layer = json!({"mediaType": "application/wasm", "digest": digest_of(component), "size": component.len()});
    json!({"schemaVersion": 2, "layers": [layer]})
}

/// It has one repository, `plugin`.
pub struct Fake {
    pub server: Server,
    routes: Arc<Mutex<HashMap<String, Answer>>>,
}

impl Fake {
    pub fn start() -> Self {
        let routes: Arc<Mutex<HashMap<String, Answer>>> = Arc::default();
        let known = routes.clone();
        let server = Server::start(None, move |request| {
            let path = request.path.trim_start_matches("/v2/plugin/");
            known.lock().get(path).cloned().unwrap_or(Answer::status(404))
        });
        Self { server, routes }
    }

    /// `path` is under the repository, as in `blobs/sha256:…`.
    pub fn answer(&self, path: impl Into<String>, answer: Answer) {
        self.routes.lock().insert(path.into(), answer);
    }

    pub fn image(&self, tag: &str) -> String {
        format!("{}/plugin:{tag}", self.server.address)
    }

    /// Serves a manifest by tag and by digest, and returns the image.
    pub fn manifest(&self, tag: &str, manifest: &Value) -> String {
        let text = manifest.to_string();
        for name in [tag, &digest_of(&text)] {
            self.answer(format!("manifests/{name}"), Answer::ok(text.clone()));
        }
        self.image(tag)
    }

    /// Serves an honest manifest for `component`, and `layer` in place of the component.
    pub fn publish(&self, tag: &str, component: &[u8], layer: Answer) -> String {
        self.answer(format!("blobs/{}", digest_of(component)), layer);
        self.manifest(tag, &image_of(component))
    }
}
