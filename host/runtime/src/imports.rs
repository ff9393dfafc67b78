//! Answers a plugin's imports from a live cluster.

use std::sync::Arc;

use pintle_cluster::{
    Api,
    reads::{Interests, Reader},
};
use pintle_engine::reads::ReadRules;
use pintle_model::{
    call::{BoxFuture, Call, Circumstances, HttpError, HttpRequest, HttpResponse, Imports, Query, ReadError},
    id::{Name, ObjectId},
    scope::NamespaceScope,
};

use crate::{outbound, program::Program};

/// The imports of one call.
pub struct LiveImports {
    /// Acts as the plugin.
    pub api: Api,
    pub program: Arc<Program>,
    pub scope: Arc<NamespaceScope>,
    pub parent: Name,
    /// Where to note what is read, if a change to it should wake the parent.
    pub interests: Option<Arc<Interests>>,
    /// Whether the reply is only to be shown.
    pub dry_run: bool,
}

impl LiveImports {
    /// A call that begins now, with fresh randomness.
    pub fn into_call(self) -> Call {
        let circumstances = Circumstances {
            now_ms: jiff::Timestamp::now().as_millisecond().unsigned_abs(),
            dry_run: self.dry_run,
            config: self.program.registration.config.clone(),
            seed: rand::random(),
            write_failures: Vec::new(),
        };
        Call { circumstances, limits: self.program.registration.limits, imports: Arc::new(self) }
    }

    fn reader(&self) -> Reader<'_> {
        let rules = ReadRules { manifest: self.program.manifest(), scope: &self.scope, parent: &self.parent };
        Reader { api: &self.api, rules, interests: self.interests.as_deref() }
    }
}

impl Imports for LiveImports {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.program.secrets.0.get(key).cloned()
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move { self.reader().get(&id).await })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async move { self.reader().list(&query, self.program.registration.limits.read_bytes).await })
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        // A host that no longer leads changes no other system either.
        Box::pin(outbound::send(&self.program.registration, self.dry_run || !self.api.may_write(), request))
    }
}
