//! Requests to the API server, as the host or as a plugin's account.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Response, header};
use k8s_openapi::{ClusterResourceScope, Resource};
use kube::{
    client::Body,
    core::params::{DeleteParams, Preconditions},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pintle_engine::cluster::Dependents;
use pintle_model::{
    id::{Kind, Name},
    manifest::Subresource,
    object::Object,
    plan::Eviction,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    ApiError,
    access::Denials,
    answer::{read_for_plugin, read_text},
    connect::{ConnectError, Connection, Server},
    discovery::{self, Discovery},
    fence::Fence,
    meter::Meter,
    multiplex::Multiplexed,
    written::WriteListeners,
};

/// This is above the 30 s that admission webhooks may take together.
const TIMEOUT: Duration = Duration::from_secs(40);
const ATTEMPTS: u32 = 3;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(5);
/// The verb of an eviction. To that, a 429 is the answer of a disruption budget, which no quick retry changes.
const EVICT: &str = "evict";
pub(crate) const PAGE_SIZE: usize = 250;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Is called with the verb of each write that is sent.
pub type WriteCounter = Arc<dyn Fn(&'static str) + Send + Sync>;

#[derive(Clone)]
pub struct Api {
    connection: Arc<Connection>,
    pub(crate) user: Option<Arc<str>>,
    fence: Fence,
    counter: Option<WriteCounter>,
    meter: Option<Arc<Meter>>,
    is_multiplexed: bool,
    pub(crate) denials: Arc<Denials>,
    pub(crate) discovery: Arc<Discovery>,
    pub(crate) write_listeners: Arc<WriteListeners>,
    /// Counts the restores of etcd that the watches have noticed.
    pub(crate) restores: tokio::sync::watch::Sender<u64>,
}

/// One request. It is a write unless it is a GET or a dry run.
///
/// `kube::core::Request` does not build these. It puts the namespace into the path unescaped, refuses a watch of five
/// minutes or more, and gives a finished request, whereas callers here add a dry run, a subresource or a page later.
#[derive(Clone)]
pub struct Request<'a> {
    method: Method,
    /// The verb under which a write is counted. It is `None` for a request that stores nothing.
    verb: Option<&'static str>,
    kind: Option<&'a Kind>,
    /// The one object that it is about, if any.
    name: Option<Name>,
    target: String,
    accept: &'static str,
    content_type: &'static str,
    body: Bytes,
    /// The limit on the answer to a plugin's read.
    max_answer: Option<usize>,
}

impl<'a> Request<'a> {
    pub fn get_path(path: String) -> Self {
        let json = "application/json";
        Self {
            method: Method::GET,
            verb: None,
            kind: None,
            name: None,
            target: path,
            accept: json,
            content_type: json,
            body: Bytes::new(),
            max_answer: None,
        }
    }

    /// All of a kind in a namespace, or everywhere if that is empty.
    pub fn list(kind: &'a Kind, namespace: &str) -> Self {
        let mut path = group_path(&kind.api_version);
        if kind.namespaced && !namespace.is_empty() {
            path.extend(["/namespaces/"].into_iter().chain(utf8_percent_encode(namespace, ESCAPED)));
        }
        Self { kind: Some(kind), ..Self::get_path(path) }.with_segment(&kind.plural)
    }

    pub fn get(kind: &'a Kind, name: &Name) -> Self {
        Self { name: Some(name.clone()), ..Self::list(kind, name.namespace()).with_segment(name.name()) }
    }

    pub fn create(kind: &'a Kind, namespace: &str, body: &Value) -> Self {
        let name = Name::new(namespace, body["metadata"]["name"].as_str().unwrap_or_default());
        Self { name: Some(name), ..Self::list(kind, namespace).with_body(Method::POST, "create", body) }
    }

    pub fn create_subresource(kind: &'a Kind, name: &Name, subresource: &str, body: &Value) -> Self {
        Self::get(kind, name).with_segment(subresource).with_body(Method::POST, "create", body)
    }

    pub fn replace(kind: &'a Kind, name: &Name, body: &Value) -> Self {
        Self::get(kind, name).with_body(Method::PUT, "update", body)
    }

    /// Lets a namespace that is being deleted go, as its controller does once it is empty.
    pub fn finalize_namespace(kind: &'a Kind, name: &Name) -> Self {
        let body = json!({"metadata": {"name": name.name()}, "spec": {"finalizers": []}});
        Self::get(kind, name).with_segment("finalize").with_body(Method::PUT, "update", &body)
    }

    pub fn merge(kind: &'a Kind, name: &Name, manager: &str, patch: &Value) -> Self {
        let request = Self::get(kind, name).with_body(Method::PATCH, "patch", patch).with("fieldManager", manager);
        Self { content_type: "application/merge-patch+json", ..request }
    }

    /// A server-side apply that takes the fields it names from any other manager.
    pub fn apply(kind: &'a Kind, name: &Name, manager: &str, body: &Value) -> Self {
        Self::apply_with(kind, name, manager, body, true)
    }

    /// Without `force`, it fails where it would change a field that another manager holds.
    pub fn apply_with(kind: &'a Kind, name: &Name, manager: &str, body: &Value, force: bool) -> Self {
        let mut request = Self::get(kind, name).with_body(Method::PATCH, "apply", body);
        request.body = yaml_safe(request.body);
        // An apply refuses unknown fields in any case. Validation would parse the body again, to look for repeated keys.
        let request =
            request.with("fieldManager", manager).with("force", &force.to_string()).with("fieldValidation", "Ignore");
        Self { content_type: "application/apply-patch+yaml", ..request }
    }

    /// Deletes this object as it was last seen, and no other of the same name.
    pub fn delete(kind: &'a Kind, object: &Object) -> Self {
        Self::delete_with(kind, object, Dependents::Delete)
    }

    pub fn delete_with(kind: &'a Kind, object: &Object, dependents: Dependents) -> Self {
        let preconditions =
            Preconditions { uid: Some(object.uid().into()), resource_version: Some(object.version().into()) };
        let options = match dependents {
            Dependents::Delete => DeleteParams::background().preconditions(preconditions),
            Dependents::Orphan => DeleteParams::orphan().preconditions(preconditions),
        };
        Self::get(kind, object.name()).with_body(Method::DELETE, "delete", &json!(options))
    }

    /// Deletes a Pod with no grace period, as its kubelet does once its containers have ended.
    pub fn delete_at_once(pods: &'a Kind, name: &Name) -> Self {
        Self::get(pods, name).with_body(Method::DELETE, "delete", &json!({"gracePeriodSeconds": 0}))
    }

    pub fn evict(pods: &'a Kind, Eviction { name, uid, .. }: &Eviction) -> Self {
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": name.namespace(), "name": name.name()},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        Self::get(pods, name).with_segment("eviction").with_body(Method::POST, EVICT, &body)
    }

    pub fn on_status(self) -> Self {
        self.on(Subresource::Status)
    }

    pub fn on(mut self, subresource: Subresource) -> Self {
        let end_of_path = self.target.find('?').unwrap_or(self.target.len());
        self.target.insert_str(end_of_path, &format!("/{}", subresource.as_str()));
        self
    }

    pub fn dry_run(self) -> Self {
        self.storing_nothing().with("dryRun", "All")
    }

    /// For a POST that only asks a question.
    pub fn storing_nothing(self) -> Self {
        Self { verb: None, ..self }
    }

    pub(crate) fn is_write(&self) -> bool {
        self.verb.is_some()
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn with(mut self, parameter: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.target.contains('?') { "&" } else { "?" };
            self.target.extend([separator, parameter, "="].into_iter().chain(utf8_percent_encode(value, ESCAPED)));
        }
        self
    }

    /// Makes a list answer with metadata alone.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", ..self }
    }

    /// Makes the answer count as the current call's memory, and fail once it is longer than `max_bytes`.
    pub(crate) fn for_plugin(self, max_bytes: usize) -> Self {
        Self { max_answer: Some(max_bytes), ..self }
    }

    pub(crate) fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    fn with_segment(mut self, segment: &str) -> Self {
        self.target.extend(["/"].into_iter().chain(utf8_percent_encode(segment, ESCAPED)));
        self
    }

    fn with_body(self, method: Method, verb: &'static str, body: &Value) -> Self {
        Self { method, verb: Some(verb), body: serde_json::to_vec(body).unwrap_or_default().into(), ..self }
    }
}

/// Escapes the characters that JSON allows in a string, but that YAML forbids or takes for line breaks.
fn yaml_safe(json: Bytes) -> Bytes {
    let is_unsafe =
        |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let Ok(text) = str::from_utf8(&json) else { return json };
    if !text.contains(is_unsafe) {
        return json;
    }
    let escaped = text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() });
    escaped.collect::<String>().into()
}

/// The kind of one of Kubernetes' own cluster-scoped types.
pub(crate) fn kind_of<K: Resource<Scope = ClusterResourceScope>>() -> Arc<Kind> {
    Arc::new(Kind::new(K::API_VERSION, K::KIND, K::URL_PATH_SEGMENT, false))
}

pub(crate) fn group_path(api_version: &str) -> String {
    [if api_version.contains('/') { "/apis/" } else { "/api/" }, api_version].concat()
}

/// One page of a list.
pub struct Page {
    pub objects: Vec<Arc<Object>>,
    pub version: String,
    /// Empty on the last page.
    pub next: String,
}

impl Api {
    pub fn connect(server: &Server) -> Result<Self, ConnectError> {
        Ok(Self {
            connection: Arc::new(Connection::open(server)?),
            user: None,
            fence: Fence::default(),
            counter: None,
            meter: None,
            is_multiplexed: false,
            denials: Arc::default(),
            discovery: Arc::default(),
            write_listeners: Arc::default(),
            restores: Default::default(),
        })
    }

    /// The same connections, with every request impersonating a ServiceAccount.
    pub fn impersonating(&self, namespace: &str, account: &str) -> Self {
        Self { user: Some(format!("system:serviceaccount:{namespace}:{account}").into()), ..self.clone() }
    }

    pub fn fenced(&self, fence: Fence) -> Self {
        Self { fence, ..self.clone() }
    }

    /// The same API, over connections that many requests share.
    pub(crate) fn multiplexed(&self) -> Self {
        Self { is_multiplexed: true, ..self.clone() }
    }

    /// Whether writes would be sent now.
    pub fn may_write(&self) -> bool {
        self.fence.is_open()
    }

    pub fn counting(&self, counter: WriteCounter) -> Self {
        Self { counter: Some(counter), ..self.clone() }
    }

    /// The same API, with a new meter that counts its requests and those of its clones.
    pub fn metered(&self) -> (Self, Arc<Meter>) {
        let meter = Arc::<Meter>::default();
        (Self { meter: Some(meter.clone()), ..self.clone() }, meter)
    }

    /// Adds a request to another server to the meter.
    pub fn count_outbound(&self) {
        if let Some(meter) = &self.meter {
            meter.count_other();
        }
    }

    /// Sends a request and returns the answer's text. A lost connection or a 429 is tried again a few times,
    /// which is safe because every write that matters carries a precondition.
    pub async fn send(&self, request: &Request<'_>) -> Result<String, ApiError> {
        let exchange = async {
            let mut attempt = 1;
            loop {
                let delay = match self.exchange(request).await {
                    Ok(response) if response.status() == 429 && attempt < ATTEMPTS && request.verb != Some(EVICT) => {
                        retry_after(&response)
                    }
                    Ok(response) => {
                        let body = successful_body(response).await?;
                        return match request.max_answer {
                            Some(max_bytes) => read_for_plugin(body, max_bytes).await,
                            None => read_text(body).await,
                        };
                    }
                    Err(_) if attempt < ATTEMPTS && self.fence.is_open() => Duration::from_millis(50) * attempt,
                    Err(error) => return Err(error),
                };
                tokio::time::sleep(delay).await;
                attempt += 1;
            }
        };
        let answer = tokio::time::timeout(TIMEOUT, exchange).await.unwrap_or_else(|_| Err(timed_out()));
        // A write whose answer is lost may have landed too.
        if let Request { verb: Some(_), kind: Some(kind), name: Some(name), .. } = request {
            self.write_listeners.tell(kind, name);
        }
        answer.map_err(|error| match request.kind {
            Some(kind) if request.method != Method::GET => error.redacted_for(kind),
            _ => error,
        })
    }

    pub async fn value(&self, request: &Request<'_>) -> Result<Value, ApiError> {
        serde_json::from_str(&self.send(request).await?).map_err(ApiError::malformed)
    }

    /// Sends a request whose answer is an object of `kind`.
    pub async fn object(&self, kind: &Arc<Kind>, request: &Request<'_>) -> Result<Arc<Object>, ApiError> {
        Object::parse(kind, &self.send(request).await?).map(Arc::new).map_err(ApiError::malformed)
    }

    /// Reads an object live. `None` only when the server says that it does not exist, or that its optional kind does not.
    pub async fn get(&self, kind: &Arc<Kind>, name: &Name) -> Result<Option<Arc<Object>>, ApiError> {
        match self.object(kind, &Request::get(kind, name)).await {
            Err(error) if error.is_absent() || discovery::explains(self, kind, &error).await => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// The page of a consistent list that follows the token `after`, or the first if that is empty.
    pub async fn page(&self, kind: &Arc<Kind>, list: &Request<'_>, after: &str) -> Result<Page, ApiError> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: Value,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let limit = if list.target.contains("limit=") { String::new() } else { PAGE_SIZE.to_string() };
        let text = self.send(&list.clone().with("limit", &limit).with("continue", after)).await?;
        let List { metadata, items } = serde_json::from_str(&text).map_err(ApiError::malformed)?;
        let objects = items.into_iter().flatten().map(|item| Object::parse(kind, item.get()).map(Arc::new));
        let field = |name| metadata[name].as_str().unwrap_or_default().to_owned();
        Ok(Page {
            objects: objects.collect::<Result<_, _>>().map_err(ApiError::malformed)?,
            version: field("resourceVersion"),
            next: field("continue"),
        })
    }

    /// The objects of a list for which `keep` holds. Only those are ever in memory together.
    pub async fn list(
        &self,
        kind: &Arc<Kind>,
        list: &Request<'_>,
        keep: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let (mut kept, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.page(kind, list, &after).await?;
            kept.extend(page.objects.into_iter().filter(|object| keep(object)));
            if page.next.is_empty() {
                return Ok(kept);
            }
            after = page.next;
        }
    }

    /// Opens a watch.
    pub(crate) async fn stream(&self, request: &Request<'_>) -> Result<Body, ApiError> {
        let open = async { successful_body(self.exchange(request).await?).await };
        tokio::time::timeout(TIMEOUT, open).await.unwrap_or_else(|_| Err(timed_out()))
    }

    async fn exchange(&self, request: &Request<'_>) -> Result<Response<Body>, ApiError> {
        let mut head = http::Request::builder()
            .method(&request.method)
            .uri(&request.target)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, concat!("pintle/", env!("CARGO_PKG_VERSION")));
        if !request.body.is_empty() {
            head = head.header(header::CONTENT_TYPE, request.content_type);
        }
        if let Some(user) = &self.user {
            head = head.header("Impersonate-User", &**user);
        }
        if self.is_multiplexed {
            head = head.extension(Multiplexed);
        }
        let message = head.body(Body::from(request.body.clone())).map_err(|error| ApiError::transport(&error))?;
        let client = self.connection.client()?;
        if let Some(verb) = request.verb {
            if !self.fence.is_open() {
                return Err(ApiError::unanswered("this host is no longer the leader"));
            }
            if let Some(count) = &self.counter {
                count(verb);
            }
        }
        let is_event = request.kind.is_some_and(|kind| kind.is("v1", "Event"));
        match &self.meter {
            Some(meter) if request.verb.is_some() && !is_event => meter.count_write(),
            Some(meter) => meter.count_other(),
            None => {}
        }
        client.send(message).await.map_err(|error| ApiError::transport(&error))
    }
}

fn timed_out() -> ApiError {
    ApiError::unanswered(format!("the API server did not answer within {} s", TIMEOUT.as_secs()))
}

fn retry_after(response: &Response<Body>) -> Duration {
    let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1)).min(MAX_RETRY_AFTER)
}

async fn successful_body(response: Response<Body>) -> Result<Body, ApiError> {
    match response.status() {
        status if status.is_success() => Ok(response.into_body()),
        status => Err(ApiError::answered(status.as_u16(), &read_text(response.into_body()).await?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_selectors_stay_inside_their_part_of_the_url() {
        let kind = Kind::new("apps/v1", "Deployment", "deployments", true);
        let request = Request::apply(&kind, &Name::new("n", "a?b#c"), "pintle/p", &Value::Null).on_status();
        let expected = "/apis/apps/v1/namespaces/n/deployments/a%3Fb%23c/status?fieldManager=pintle%2Fp&force=true";
        assert_eq!(request.target, format!("{expected}&fieldValidation=Ignore"));
        assert_eq!(Request::list(&kind, "a/b").target, "/apis/apps/v1/namespaces/a%2Fb/deployments");
        assert_eq!(
            Request::list(&kind, "").with("labelSelector", "a&b").target,
            "/apis/apps/v1/deployments?labelSelector=a%26b"
        );
    }
}
