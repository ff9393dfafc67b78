//! What a plugin may read, whichever cluster answers.

use std::sync::Arc;

use pintle_model::{
    call::{Imports, Query, ReadError, Scope},
    id::{Kind, Name, ObjectId, is_dns_label, is_path_segment, version_of},
    manifest::{KindScope, Manifest},
    reply::Problem,
    scope::NamespaceScope,
    selector::Selector,
};

use crate::ApiError;

/// The limits on the reads of a call on one parent.
pub struct ReadRules<'a> {
    pub manifest: &'a Manifest,
    pub scope: &'a NamespaceScope,
    pub parent: &'a Name,
}

/// A list that is allowed.
pub struct AllowedList {
    pub kind: Arc<Kind>,
    /// Empty for all namespaces, or for a kind that has none.
    pub namespace: String,
    pub labels: Selector,
}

impl ReadRules<'_> {
    /// The kind at the version asked for, and the name to read.
    pub fn check_get(&self, id: &ObjectId) -> Result<(Arc<Kind>, Name), ReadError> {
        let scope = match id.namespace.as_deref() {
            None | Some("") => Scope::ParentNamespace,
            Some(namespace) => Scope::InNamespace(namespace.into()),
        };
        let (kind, namespace) = self.check(&id.api_version, &id.kind, &scope)?;
        if !is_path_segment(&id.name) {
            return Err(malformed(format!("{:?} cannot be the name of a {}", id.name, id.kind)));
        }
        if self.scope.hides(&kind, &namespace, &id.name) {
            return Err(denied(format!("{id} is the host's own, which plugins cannot read")));
        }
        Ok((kind, Name::new(&namespace, &id.name)))
    }

    pub fn check_list(&self, query: &Query) -> Result<AllowedList, ReadError> {
        let (kind, namespace) = self.check(&query.api_version, &query.kind, &query.scope)?;
        Ok(AllowedList { kind, namespace, labels: Selector::parse(&query.label_selector).map_err(malformed)? })
    }

    fn check(&self, api_version: &str, kind: &str, scope: &Scope) -> Result<(Arc<Kind>, String), ReadError> {
        let Some(readable) = self.manifest.readable(api_version, kind) else {
            return Err(denied(format!("the manifest does not list {kind} ({api_version}) among its reads")));
        };
        if !is_dns_label(version_of(api_version)) || api_version.starts_with('/') {
            return Err(malformed(format!("{api_version:?} is not an apiVersion")));
        }
        let home = self.parent.namespace();
        let namespace = match scope {
            _ if !readable.kind.namespaced => "",
            Scope::All => "",
            Scope::ParentNamespace if home.is_empty() => {
                return Err(malformed(format!("a read of {kind} must name a namespace, since the parent has none")));
            }
            Scope::ParentNamespace => home,
            Scope::InNamespace(namespace) if is_dns_label(namespace) => namespace,
            Scope::InNamespace(namespace) => {
                return Err(malformed(format!("{namespace:?} cannot be a namespace's name")));
            }
        };
        if readable.scope == KindScope::ParentNamespace && namespace != home {
            return Err(denied(format!("the manifest allows reads of {kind} only in the parent's namespace")));
        }
        if self.scope.hides(&readable.kind, namespace, "") {
            return Err(denied(format!("the namespace {namespace} is the host's own, which plugins cannot read")));
        }
        Ok((Arc::new(Kind { api_version: api_version.into(), ..readable.kind.clone() }), namespace.into()))
    }
}

/// Whether a kind is optional and the cluster does not serve it. The parent gets a pass when that changes.
///
/// In an outage it is false, so that a write is tried and fails with the cause.
pub async fn is_absent(imports: &dyn Imports, kind: &Kind) -> bool {
    kind.optional && imports.is_served(kind.api_version.clone(), kind.kind.clone()).await == Ok(false)
}

/// Why an object of an absent kind is not written.
pub fn not_served(kind: &Kind) -> String {
    format!("it waits for the cluster to serve {kind}")
}

pub(crate) const READS_CHANGED: &str = "something that the plugin read has changed";

pub(crate) fn unconfirmed_reads(error: &ApiError) -> Problem {
    Problem::new("ReadFailed", format!("what the plugin read cannot be confirmed: {error}"))
}

pub fn denied(message: String) -> ReadError {
    ReadError::Refused(Problem::new("ReadDenied", message))
}

pub fn malformed(message: String) -> ReadError {
    ReadError::Refused(Problem::new("MalformedRead", message))
}
