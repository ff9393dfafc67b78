//! Answers a plugin's imports from the in-memory cluster.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use pintle_model::{
    call::{
        BoxFuture, Call, Circumstances, HttpError, HttpRequest, HttpResponse, Imports, Limits, Query, ReadError,
        ServerVersion, User,
    },
    credentials::TokenRequest,
    id::{Name, ObjectId, ObjectKey},
    manifest::Manifest,
    object::Object,
    scope::NamespaceScope,
    selector::FieldSelector,
};

use super::{Discovery, MemoryCluster, store::Store};
use crate::{
    reads::{ReadRules, is_absent, malformed},
    tokens,
};

pub type HttpHandler = Arc<dyn Fn(HttpRequest) -> BoxFuture<'static, Result<HttpResponse, HttpError>> + Send + Sync>;

/// What a registration and the world outside the cluster give a call.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub config: Option<Arc<str>>,
    pub secrets: BTreeMap<String, Vec<u8>>,
    pub limits: Limits,
    pub scope: NamespaceScope,
    pub dry_run: bool,
    pub requester: Option<User>,
    /// With none, every request is denied.
    pub http: Option<HttpHandler>,
}

struct MemoryImports {
    store: Arc<Mutex<Store>>,
    manifest: Arc<Manifest>,
    discovery: Discovery,
    parent: Name,
    surroundings: Surroundings,
}

impl MemoryCluster {
    /// A call on a parent, at the cluster's time.
    pub fn call(&self, parent: &ObjectKey, surroundings: &Surroundings, seed: [u8; 32]) -> Call {
        let circumstances = Circumstances {
            now_ms: self.now().as_millisecond().unsigned_abs(),
            dry_run: surroundings.dry_run,
            config: surroundings.config.clone(),
            seed,
            write_failures: Vec::new(),
            requester: surroundings.requester.clone(),
        };
        let imports = MemoryImports {
            store: self.store.clone(),
            manifest: self.manifest.clone(),
            discovery: self.discovery.clone(),
            parent: parent.to_name(),
            surroundings: surroundings.clone(),
        };
        Call { circumstances, limits: surroundings.limits, imports: Arc::new(imports) }
    }
}

impl MemoryImports {
    fn rules(&self) -> ReadRules<'_> {
        ReadRules { manifest: &self.manifest, scope: &self.surroundings.scope, parent: &self.parent }
    }

    fn show(&self, object: &Object) -> String {
        if self.manifest.reads_only_metadata(object.kind()) {
            object.metadata_only().json().to_string()
        } else {
            object.json().to_string()
        }
    }
}

impl Imports for MemoryImports {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        self.surroundings.secrets.get(key).cloned()
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move {
            let (kind, name) = self.rules().check_get(&id)?;
            if is_absent(self, &kind).await {
                return Ok(None);
            }
            let store = self.store.lock();
            Ok(store.objects.get(&ObjectKey::new(&kind, &name)).map(|stored| self.show(&stored.object)))
        })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async move {
            let list = self.rules().check_list(&query)?;
            let fields = FieldSelector::parse(&query.field_selector).map_err(malformed)?;
            if is_absent(self, &list.kind).await {
                return Ok(Vec::new());
            }
            let store = self.store.lock();
            let found = (store.objects.values().map(|stored| &stored.object))
                .filter(|object| object.kind().is(&list.kind.api_version, &list.kind.kind))
                .filter(|object| list.namespace.is_empty() || object.name().namespace() == list.namespace)
                .filter(|object| list.labels.matches(&object.meta().labels) && fields.matches(object));
            Ok(found.map(|object| self.show(object)).collect())
        })
    }

    fn is_served(&self, api_version: String, kind: String) -> BoxFuture<'_, Result<bool, ReadError>> {
        Box::pin(async move { Ok(self.discovery.serves(&self.manifest, &self.store.lock(), &api_version, &kind)) })
    }

    fn version(&self) -> BoxFuture<'_, Result<ServerVersion, String>> {
        Box::pin(async { Ok(self.discovery.version.clone()) })
    }

    fn token(&self, request: TokenRequest) -> BoxFuture<'_, Result<String, ReadError>> {
        Box::pin(async move { tokens::check(&self.rules(), &request).map(|_| tokens::PLACEHOLDER.into()) })
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        match &self.surroundings.http {
            Some(send) => send(request),
            None => Box::pin(async { Err(HttpError::Denied("no host is allowed".into())) }),
        }
    }
}
