//! Which kinds the cluster serves, and its version.
//!
//! The answers are shared by all plugins, and are asked for again only while something needs them. Discovery has no
//! watch, and a watch of CRDs and APIServices would take rights that every account does not have.

mod cached;
mod questions;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use pintle_model::{call::ServerVersion, id::Kind};
use serde::{Deserialize, de::DeserializeOwned};

use self::cached::Cached;
pub(crate) use self::questions::{Fact, Questions};
use crate::{Api, ApiError, api::Request, crd};

/// How often whatever waits for a change looks at the cache. Most looks cost no request.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// How old an answer may be.
#[derive(Clone, Copy, PartialEq)]
enum Freshness {
    /// A request has just contradicted the cache.
    Recheck,
    /// For whatever waits for a change.
    Poll,
    /// This is older than a poll lets an answer get, so passes make no request while anything polls.
    Pass,
}

impl Freshness {
    fn max_age(self) -> Duration {
        match self {
            Self::Recheck => Duration::from_millis(200),
            Self::Poll => Duration::from_secs(10),
            Self::Pass => Duration::from_secs(15),
        }
    }
}

type Names = BTreeSet<String>;

#[derive(Default)]
pub(crate) struct Discovery {
    api_versions: Cached<Names>,
    /// By API version. Only those that the cluster has listed get an entry, whatever plugins ask about.
    kinds: Mutex<HashMap<String, Arc<Cached<Names>>>>,
    version: Cached<ServerVersion>,
}

/// Whether the cluster serves `kind` at `api_version`, or that version at all if `kind` is empty.
///
/// In an outage, what was served counts as served still, and any other answer is an error.
pub async fn is_served(api: &Api, api_version: &str, kind: &str) -> Result<bool, ApiError> {
    serves(api, api_version, kind, Freshness::Pass).await
}

pub async fn version(api: &Api) -> Result<ServerVersion, ApiError> {
    server_version(api, Freshness::Pass).await
}

/// Whether `error` came of asking for an optional kind that the cluster does not serve. A 404 alone does not show
/// that, since a proxy or an API server that is starting may give one too.
pub(crate) async fn explains(api: &Api, kind: &Kind, error: &ApiError) -> bool {
    if !kind.optional || error.code != 404 || error.is_absent() {
        return false;
    }
    // The futures are boxed, so that the many requests that never get here do not carry room for them.
    for freshness in [Freshness::Pass, Freshness::Recheck] {
        if Box::pin(serves(api, &kind.api_version, &kind.kind, freshness)).await == Ok(false) {
            return true;
        }
    }
    false
}

pub(crate) async fn wait_until_served(api: &Api, kind: &Kind) {
    while serves(api, &kind.api_version, &kind.kind, Freshness::Poll).await != Ok(true) {
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// One list of the API versions answers for all that are absent, so waiting for many costs no more than for one.
async fn serves(api: &Api, api_version: &str, kind: &str, freshness: Freshness) -> Result<bool, ApiError> {
    let api_versions = api.discovery.api_versions.get(api, freshness, || fetch_api_versions(api)).await;
    if !api_versions.contains(api_version)? {
        return Ok(false);
    }
    if kind.is_empty() {
        return Ok(true);
    }
    let kinds = api.discovery.kinds.lock().entry(api_version.into()).or_default().clone();
    kinds.get(api, freshness, || fetch_kinds(api, api_version)).await.contains(kind)
}

async fn server_version(api: &Api, freshness: Freshness) -> Result<ServerVersion, ApiError> {
    api.discovery.version.get(api, freshness, || fetch_version(api)).await.last()
}

/// An aggregated API is in this list even while it is down.
async fn fetch_api_versions(api: &Api) -> Result<Names, ApiError> {
    #[derive(Deserialize)]
    struct Groups {
        groups: Vec<Group>,
    }
    #[derive(Deserialize)]
    struct Group {
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        group_version: String,
    }
    let Groups { groups } = fetch(api, "/apis").await?;
    let named = groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
    Ok(named.chain(["v1".to_owned()]).collect())
}

async fn fetch_kinds(api: &Api, api_version: &str) -> Result<Names, ApiError> {
    Ok(crd::served(api, api_version).await?.into_iter().map(|kind| kind.kind).collect())
}

async fn fetch_version(api: &Api) -> Result<ServerVersion, ApiError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Info {
        git_version: String,
    }
    let Info { git_version } = fetch(api, "/version").await?;
    ServerVersion::parse(&git_version).map_err(ApiError::unanswered)
}

async fn fetch<T: DeserializeOwned>(api: &Api, path: &str) -> Result<T, ApiError> {
    serde_json::from_str(&api.send(&Request::get_path(path.into())).await?).map_err(ApiError::malformed)
}
