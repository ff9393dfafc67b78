//! A request as the proxy saw it.

use std::{collections::BTreeMap, fmt, time::Instant};

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// The plural, such as `cronjobs`. This and the next three are empty where the path has none.
    pub resource: String,
    pub namespace: String,
    /// From the path, or from the body of a create.
    pub name: String,
    pub subresource: String,
    /// The `Impersonate-User` header.
    pub impersonated: Option<String>,
    /// Null if there is none.
    pub body: Value,
    pub received: Instant,
    /// The status of the answer, once there is one.
    pub status: Option<u16>,
}

impl Request {
    pub(super) fn new(head: &http::request::Parts, body: &[u8]) -> Self {
        let path = head.uri.path();
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let rest = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let segment = |index: usize| rest.get(index).copied();
        let header = |name| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        Self {
            method: head.method.to_string(),
            path: path.into(),
            query: url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            resource: segment(0).unwrap_or_default().into(),
            namespace: namespace.into(),
            name: segment(1).or(body["metadata"]["name"].as_str()).unwrap_or_default().into(),
            subresource: segment(2).unwrap_or_default().into(),
            impersonated: header("impersonate-user"),
            body,
            received: Instant::now(),
            status: None,
        }
    }

    /// Whether it would change what is stored. Dry runs, access reviews and the Lease's renewals do not count.
    pub fn is_write(&self) -> bool {
        let dry_run = self.query.contains_key("dryRun") || (self.method == "DELETE" && self.body["dryRun"].is_array());
        self.method != "GET" && !dry_run && !self.is_lease() && !self.resource.ends_with("reviews")
    }

    pub fn is_watch(&self) -> bool {
        self.query.get("watch").is_some_and(|watch| watch == "true" || watch == "1")
    }

    pub fn is_list(&self) -> bool {
        self.method == "GET" && !self.resource.is_empty() && self.name.is_empty() && !self.is_watch()
    }

    pub fn is_lease(&self) -> bool {
        self.resource == "leases"
    }

    /// Such as `PATCH crontabs/nightly/status`, to compare lists of requests.
    pub fn summary(&self) -> String {
        let parts = [&self.resource, &self.name, &self.subresource].map(String::as_str);
        let target = if self.resource.is_empty() { self.path.clone() } else { parts.join("/") };
        format!("{} {}", if self.is_watch() { "WATCH" } else { &self.method }, target.trim_end_matches('/'))
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.summary(), self.status.map_or("no answer".into(), |status| status.to_string()))?;
        if self.body.is_null() { Ok(()) } else { write!(f, " {:.400}", self.body.to_string()) }
    }
}
