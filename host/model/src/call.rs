//! One call into a plugin: what goes in, what it may ask for, and what comes out besides its reply.

use std::{pin::Pin, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{id::ObjectId, reply::Problem};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

const MIB: usize = 1024 * 1024;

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
    /// Calls of `cluster.get` and `cluster.list`.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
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
}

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
    pub fn cause_mut(&mut self) -> &mut String {
        match self {
            Self::Trap(cause) | Self::Limit { detail: cause, .. } | Self::Unavailable(cause) => cause,
        }
    }

    pub fn problem(&self) -> Problem {
        let reason = match self {
            Self::Trap(_) => "PluginTrapped",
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
