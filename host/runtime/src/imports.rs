//! Answers a plugin's imports from a live cluster.

use std::sync::Arc;

use pintle_cluster::{
    Api,
    own::OwnAddresses,
    reads::{Interests, Reader},
};
use pintle_engine::{reads::ReadRules, tokens};
use pintle_model::{
    call::{
        BoxFuture, Call, Circumstances, HttpError, HttpRequest, HttpResponse, Imports, Query, ReadError, ServerVersion,
    },
    credentials::{Tls, TokenRequest},
    id::{Name, ObjectId},
    reply::Problem,
    scope::NamespaceScope,
};

use crate::{
    outbound::{self, CallClients, Outbound},
    program::Program,
};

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
            requester: None,
        };
        let limits = self.program.registration.limits;
        Call { circumstances, limits, imports: Arc::new(CallImports { live: self, clients: CallClients::default() }) }
    }

    fn rules(&self) -> ReadRules<'_> {
        ReadRules { manifest: self.program.manifest(), scope: &self.scope, parent: &self.parent }
    }

    fn reader(&self) -> Reader<'_> {
        Reader { api: &self.api, rules: self.rules(), interests: self.interests.as_deref() }
    }
}

struct CallImports {
    live: LiveImports,
    clients: CallClients,
}

impl Imports for CallImports {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.live.program.secrets.0.get(key).cloned()
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move { self.live.reader().get(&id).await })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        let max_bytes = self.live.program.registration.limits.read_bytes;
        Box::pin(async move { self.live.reader().list(&query, max_bytes).await })
    }

    fn is_served(&self, api_version: String, kind: String) -> BoxFuture<'_, Result<bool, ReadError>> {
        Box::pin(async move { self.live.reader().is_served(api_version, kind).await })
    }

    fn version(&self) -> BoxFuture<'_, Result<ServerVersion, String>> {
        Box::pin(async { self.live.reader().version().await })
    }

    fn token(&self, request: TokenRequest) -> BoxFuture<'_, Result<String, ReadError>> {
        Box::pin(async move {
            let allowed = tokens::check(&self.live.rules(), &request)?;
            if self.live.dry_run {
                return Ok(tokens::PLACEHOLDER.into());
            }
            self.live.program.caches.tokens.get(&self.live.api, &allowed).await
        })
    }

    fn set_tls(&self, tls: &Tls) -> Result<(), Problem> {
        outbound::check_tls(tls)
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        let live = &self.live;
        live.api.count_outbound();
        let outbound = Outbound {
            registration: &live.program.registration,
            plugin: &live.program.caches.client,
            call: &self.clients,
            own: Some(OwnAddresses { api: &live.api, rules: live.rules() }),
            // A host that no longer leads changes no other system either.
            preview: live.dry_run || !live.api.may_write(),
        };
        Box::pin(async move { outbound.send(request).await })
    }
}
