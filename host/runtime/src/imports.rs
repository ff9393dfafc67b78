//! Answers a plugin's imports from a live cluster.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_cluster::{
    Api,
    reads::{Interests, Reader},
};
use pintle_model::{
    call::{BoxFuture, Call, Circumstances, HttpError, HttpRequest, HttpResponse, Imports, Query, ReadError},
    id::{Name, ObjectId},
    object::Object,
    redact::Redactor,
    reply::Problem,
    territory::Territory,
};

use crate::{outbound, program::Program};

/// The imports of one call.
pub struct LiveImports {
    /// As the plugin.
    pub api: Api,
    pub program: Arc<Program>,
    pub territory: Arc<Territory>,
    pub parent: Name,
    /// Where to note what is read, if a change to it should wake the parent.
    pub interests: Option<Arc<Interests>>,
    /// Whether the reply is only to be shown.
    pub dry_run: bool,
    /// The Secrets that the call has read so far.
    pub secrets_read: Mutex<Vec<String>>,
}

impl LiveImports {
    /// A call that begins now, with fresh randomness.
    pub fn call(self: &Arc<Self>, write_failures: Vec<(ObjectId, Problem)>) -> Call {
        let circumstances = Circumstances {
            now_ms: jiff::Timestamp::now().as_millisecond().unsigned_abs(),
            dry_run: self.dry_run,
            config: self.program.registration.config.clone(),
            seed: rand::random(),
            write_failures,
        };
        Call { circumstances, limits: self.program.registration.limits, imports: self.clone() }
    }

    /// Knows every secret that the call was given: its configuration, what it read, and those among `shown`.
    pub fn redactor<'a>(&self, shown: impl IntoIterator<Item = &'a Arc<Object>>) -> Redactor {
        let mut redactor = Redactor::default();
        self.program.secrets.0.values().for_each(|value| redactor.add_value(value));
        self.secrets_read.lock().iter().for_each(|secret| redactor.add_secret(secret));
        let shown = shown.into_iter().filter(|object| object.kind().is("v1", "Secret"));
        shown.for_each(|secret| redactor.add_secret(secret.json()));
        redactor
    }

    fn reader(&self) -> Reader<'_> {
        Reader {
            api: &self.api,
            manifest: self.program.manifest(),
            territory: &self.territory,
            parent: &self.parent,
            interests: self.interests.as_deref(),
        }
    }

    fn note_secrets(&self, api_version: &str, kind: &str, objects: &[String]) {
        if (api_version, kind) == ("v1", "Secret") {
            self.secrets_read.lock().extend_from_slice(objects);
        }
    }
}

impl Imports for LiveImports {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.program.secrets.0.get(key).cloned()
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move {
            let found = self.reader().get(&id).await?;
            self.note_secrets(&id.api_version, &id.kind, found.as_slice());
            Ok(found)
        })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async move {
            let found = self.reader().list(&query, self.program.registration.limits.read_bytes).await?;
            self.note_secrets(&query.api_version, &query.kind, &found);
            Ok(found)
        })
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        // A host that no longer leads changes no other system either.
        Box::pin(outbound::send(&self.program.registration, self.dry_run || !self.api.may_write(), request))
    }
}
