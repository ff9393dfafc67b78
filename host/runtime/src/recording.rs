//! Keeps the last calls for annotated parents.
//!
//! They go in Secrets in the host's namespace. A call holds what the plugin may see and its parent's owner may not,
//! so only those who could register a plugin anyway can read one.

use std::{collections::HashSet, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use pintle_cluster::{Api, ApiError, api::Request};
use pintle_engine::recording::{RecordedCall, Recording};
use pintle_model::{
    id::{Kind, Name, ObjectKey},
    keys,
    manifest::Manifest,
    object::Object,
    owner::Owner,
};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::program::Secrets;

/// On a parent.
pub const RECORD: &str = "pintle.dev/record";
/// On a Secret: the plugin whose calls it holds. It is the Secret's type too.
const RECORDING: &str = "pintle.dev/recording";
const DATA_KEY: &str = "recording.json";

const MAX_CALLS: usize = 10;
/// All that a Secret can hold.
const MAX_BYTES: usize = 1024 * 1024;
/// For one plugin. Whoever may edit a parent may annotate it, and must not be able to fill etcd.
const MAX_PARENTS: usize = 20;

pub fn is_wanted(parent: &Object) -> bool {
    parent.is_set(RECORD)
}

pub fn secret_name(plugin: &str, parent: &ObjectKey) -> String {
    format!("recording-{plugin}-{}", hex::encode(&Sha256::digest(parent.path())[..8]))
}

/// Empty if the Secret is about an earlier parent of the same name, or cannot be read.
pub fn stored_calls(secret: &Object, parent: &Object) -> Vec<RecordedCall> {
    if secret.meta().annotation(keys::PARENT_UID) != Some(parent.uid()) {
        return Vec::new();
    }
    let bytes = Secrets::of(secret).0.remove(DATA_KEY).unwrap_or_default();
    let recording = Recording::from_value(serde_json::from_slice(&bytes).unwrap_or_default(), DATA_KEY);
    recording.map_or_else(|_| Vec::new(), |recording| recording.calls)
}

/// A failure to record is logged, and never fails a pass.
pub struct Recorder {
    /// As the host, behind the fence.
    api: Api,
    secrets: Arc<Kind>,
    namespace: String,
    plugin: String,
    parents: Kind,
    /// The parents that have a Secret.
    recorded: Mutex<HashSet<Name>>,
}

impl Recorder {
    pub fn new(api: Api, namespace: &str, manifest: &Manifest) -> Self {
        Self {
            api,
            secrets: Arc::new(Kind::new("v1", "Secret", "secrets", true)),
            namespace: namespace.to_owned(),
            plugin: manifest.name.clone(),
            parents: manifest.parent.clone(),
            recorded: Mutex::default(),
        }
    }

    /// Finds the Secrets of an earlier host, and returns their parents, which may have gone or lost the annotation.
    pub async fn resume(&self) -> Vec<Name> {
        let labels = format!("{RECORDING}={}", self.plugin);
        let request = Request::list(&self.secrets, &self.namespace).with("labelSelector", &labels).metadata_only();
        let listed = self.api.list(&self.secrets, &request, |_| true).await;
        let secrets =
            listed.inspect_err(|error| tracing::debug!(%error, "cannot list the recordings")).unwrap_or_default();
        let parents: Vec<_> =
            secrets.iter().filter_map(|secret| Owner::parent_named_by(secret, &self.parents)).collect();
        self.recorded.lock().extend(parents.iter().cloned());
        parents
    }

    pub async fn keep(&self, parent: &Object, call: RecordedCall) {
        let has_room = {
            let mut recorded = self.recorded.lock();
            recorded.contains(parent.name()) || (recorded.len() < MAX_PARENTS && recorded.insert(parent.name().clone()))
        };
        let kept = match has_room {
            true => self.append(parent, call).await,
            false => Err(anyhow::anyhow!("{MAX_PARENTS} parents of this plugin are being recorded already")),
        };
        if let Err(error) = kept {
            tracing::warn!(%error, "call not recorded");
        }
    }

    /// Deletes the recording of a parent that is gone or no longer asks for one.
    pub async fn tidy(&self, name: &Name, parent: Option<&Object>) {
        if !self.recorded.lock().contains(name) || parent.is_some_and(is_wanted) {
            return;
        }
        match self.delete(name).await {
            Ok(()) => drop(self.recorded.lock().remove(name)),
            Err(error) => tracing::warn!(%error, "cannot delete the recording"),
        }
    }

    fn secret_for(&self, parent: &Name) -> Name {
        Name::new(&self.namespace, &secret_name(&self.plugin, &ObjectKey::new(&self.parents, parent)))
    }

    async fn append(&self, parent: &Object, call: RecordedCall) -> anyhow::Result<()> {
        let name = self.secret_for(parent.name());
        let calls =
            self.api.get(&self.secrets, &name).await?.map_or_else(Vec::new, |secret| stored_calls(&secret, parent));
        let mut recording = Recording { calls };
        recording.calls.push(call);
        let mut bytes = serde_json::to_vec(&recording)?;
        while recording.calls.len() > MAX_CALLS || bytes.len() > MAX_BYTES {
            anyhow::ensure!(recording.calls.len() > 1, "it is {} bytes, and the limit is {MAX_BYTES}", bytes.len());
            recording.calls.remove(0);
            bytes = serde_json::to_vec(&recording)?;
        }
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": RECORDING,
            "metadata": {
                "name": name.name(),
                "namespace": name.namespace(),
                "labels": {RECORDING: self.plugin},
                "annotations": {keys::PARENT: parent.key().path(), keys::PARENT_UID: parent.uid()},
            },
            "data": {DATA_KEY: BASE64_STANDARD.encode(bytes)},
        });
        self.api.send(&Request::apply(&self.secrets, &name, "pintle", &secret)).await?;
        Ok(())
    }

    async fn delete(&self, parent: &Name) -> Result<(), ApiError> {
        let Some(secret) = self.api.get(&self.secrets, &self.secret_for(parent)).await? else { return Ok(()) };
        self.api.send(&Request::delete(&self.secrets, &secret)).await.map(drop)
    }
}
