//! One call into a plugin: what goes in, what it may ask for, and what comes out besides its reply.

use std::{pin::Pin, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    credentials::{Tls, TokenRequest},
    id::ObjectId,
    reply::Problem,
};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

const MIB: usize = 1024 * 1024;

/// The reason for a call or a registration that the host has no memory for.
pub const MEMORY_BUDGET_EXCEEDED: &str = "MemoryBudgetExceeded";

/// The caps on one call. A call that passes one fails by its name, unless it says otherwise here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time, including time spent waiting in imports.
    pub timeout: Duration,
    /// Bytes of all the instance's memories together.
    pub memory: usize,
    /// Bytes of the reply.
    pub output: usize,
    /// Entries in each of the reply's `children`, `keep` and `remove`.
    pub children: usize,
    /// Bytes of log, standard output, standard error and Events together.
    pub log_bytes: usize,
    /// Events recorded. Later ones are dropped.
    pub events: usize,
    /// Calls of the imports of `cluster`, `discovery` and `credentials`.
    pub reads: usize,
    /// Bytes that those calls return together.
    pub read_bytes: usize,
    /// Outbound HTTP requests.
    pub http_requests: usize,
    /// Bytes in the body of one HTTP request or response.
    pub http_body: usize,
}

impl Limits {
    /// The most that a registration's `memoryLimit` may ask for.
    pub const MAX_MEMORY: usize = 2048 * MIB;
    /// The most that a registration's `timeout` may ask for.
    pub const MAX_TIMEOUT: Duration = Duration::from_secs(300);
    /// The most that a registration's `httpRequestLimit` may ask for.
    pub const MAX_HTTP_REQUESTS: usize = 1024;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            memory: 128 * MIB,
            output: 16 * MIB,
            children: 5000,
            log_bytes: 256 * 1024,
            events: 10,
            reads: 100,
            read_bytes: 32 * MIB,
            http_requests: 32,
            http_body: 4 * MIB,
        }
    }
}

/// The contract's `health`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Ready,
    Progressing(String),
    Failed(String),
    Terminating,
}

/// A child as the plugin is shown it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub id: ObjectId,
    pub object: Arc<str>,
    pub health: Health,
}

/// The answers that are fixed before a call begins. With those of [`Imports`], they decide its reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Circumstances {
    /// The answer of `now-ms` and of the WASI wall clock.
    pub now_ms: u64,
    pub dry_run: bool,
    pub config: Option<Arc<str>>,
    /// Keys the ChaCha20 stream behind `random-bytes` and WASI's random numbers.
    pub seed: [u8; 32],
    pub write_failures: Vec<(ObjectId, Problem)>,
    /// Only `admit` has one.
    pub requester: Option<User>,
}

/// Who makes an admission request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub uid: String,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerVersion {
    pub major: u32,
    pub minor: u32,
    pub git_version: String,
}

impl ServerVersion {
    /// Reads a server's `gitVersion`, such as `v1.34.1-eks-1a2b`, or a short form such as `1.34`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let mut numbers = bare.split(['.', '-', '+']).map(str::parse);
        let (Some(Ok(major)), Some(Ok(minor))) = (numbers.next(), numbers.next()) else {
            return Err(format!("{text:?} is not a version such as v1.34.1"));
        };
        let patch = if numbers.next().is_none() { ".0" } else { "" };
        Ok(Self { major, minor, git_version: format!("v{bare}{patch}") })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    ParentNamespace,
    InNamespace(String),
    All,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub scope: Scope,
    pub label_selector: String,
    pub field_selector: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReadError {
    /// A denial or a malformed request, which the plugin is told of.
    Refused(Problem),
    /// An outage. It aborts the call, so that it never looks like absence.
    Unavailable(String),
}

impl ReadError {
    /// The answer was not read to its end, since it passes the call's limit. The sandbox ends the call on this refusal.
    pub fn too_large() -> Self {
        Self::Refused(Problem::new("LimitExceeded", "the answer passes the readSizeLimit"))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
    /// What the call last gave to `set-tls`, if that was accepted.
    pub tls: Option<Arc<Tls>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpError {
    /// The host is not allowed, or the method is not in a preview.
    Denied(String),
    TooLarge,
    Timeout,
    Failed(String),
}

/// The answers that a plugin asks for during a call: from a cluster, from files or from a recording.
pub trait Imports: Send + Sync {
    fn secret(&self, key: &str) -> Option<Vec<u8>>;
    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>>;
    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>>;
    /// The implementation decides which hosts and methods are allowed, and follows no redirect.
    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>>;

    /// With an empty `kind`, whether the version is served at all.
    fn is_served(&self, _api_version: String, _kind: String) -> BoxFuture<'_, Result<bool, ReadError>> {
        Box::pin(async { Err(ReadError::Unavailable(NO_CLUSTER.into())) })
    }

    /// An error is an outage, which aborts the call.
    fn version(&self) -> BoxFuture<'_, Result<ServerVersion, String>> {
        Box::pin(async { Err(NO_CLUSTER.into()) })
    }

    fn token(&self, _request: TokenRequest) -> BoxFuture<'_, Result<String, ReadError>> {
        Box::pin(async { Err(ReadError::Unavailable(NO_CLUSTER.into())) })
    }

    /// Only checks the settings. The guest's side puts them on its later requests, so that they end with the call.
    fn set_tls(&self, tls: &Tls) -> Result<(), Problem> {
        tls.check()
    }
}

const NO_CLUSTER: &str = "this call has no cluster to ask";

/// Everything that a call needs besides its arguments.
#[derive(Clone)]
pub struct Call {
    pub circumstances: Circumstances,
    pub limits: Limits,
    pub imports: Arc<dyn Imports>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum EventType {
    Normal,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Event {
    pub r#type: EventType,
    pub reason: String,
    pub message: String,
}

/// What a plugin reported during a call. The caller decides what becomes of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    pub logs: Vec<(Level, String)>,
    pub events: Vec<Event>,
    /// The last value set for each name.
    pub gauges: Vec<(String, f64)>,
}

impl Effects {
    /// The log lines and the Events' messages.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let lines = self.logs.iter_mut().map(|(_, line)| line);
        lines.chain(self.events.iter_mut().map(|event| &mut event.message))
    }
}

/// Why a call gave no reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// With the panic's message and source line, where the plugin gave them.
    #[error("the plugin crashed: {0}")]
    Trap(String),
    /// `limit` is the cap's name, such as `timeout` or `memoryLimit`.
    #[error("the plugin exceeded its {limit}: {detail}")]
    Limit { limit: String, detail: String },
    #[error("a read that the plugin made failed: {0}")]
    Unavailable(String),
}

impl Fault {
    /// The `limit` of a call that the host had no memory for.
    pub const MEMORY_BUDGET: &str = "memoryBudget";

    pub fn cause_mut(&mut self) -> &mut String {
        match self {
            Self::Trap(cause) | Self::Limit { detail: cause, .. } | Self::Unavailable(cause) => cause,
        }
    }

    pub fn problem(&self) -> Problem {
        let reason = match self {
            Self::Trap(_) => "PluginTrapped",
            Self::Limit { limit, .. } if limit == Self::MEMORY_BUDGET => MEMORY_BUDGET_EXCEEDED,
            Self::Limit { .. } => "LimitExceeded",
            Self::Unavailable(_) => "ReadFailed",
        };
        Problem::new(reason, self)
    }
}

/// The outcome of a call. The effects are there even when it ended in a fault.
#[derive(Debug)]
pub struct Called<T> {
    pub result: Result<T, Fault>,
    pub effects: Effects,
}
