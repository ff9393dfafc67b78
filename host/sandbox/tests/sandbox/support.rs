use std::{
    fs::File,
    io::Write,
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::Mutex;
use pintle_model::{
    call::{BoxFuture, Call, Called, Fault, HttpError, HttpRequest, HttpResponse, Imports, Limits, Query, ReadError},
    id::ObjectId,
    reply::{Desired, Failure, Problem},
};
use pintle_sandbox::{Plugin, Sandbox, precompile};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

pub const MIB: usize = 1024 * 1024;

pub type Reconciled = Called<Result<Desired, Failure>>;

/// The fixture with its hooks switched on, compiled once for all tests.
pub static ROGUE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut wasm = pintle_harness::fixture("rogue").bytes().to_vec();
    let at = wasm.windows(7).position(|bytes| bytes == br#""spare""#).expect("the manifest has a spare key");
    wasm[at..at + 7].copy_from_slice(br#""hooks""#);
    precompile(&wasm).unwrap()
});

pub fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file
}

pub async fn load(wasm: &[u8]) -> Result<Plugin, Problem> {
    Sandbox::new(1).unwrap().load(file_of(&precompile(wasm)?)).await
}

pub async fn rogue_in(sandbox: &Sandbox) -> Arc<Plugin> {
    Arc::new(sandbox.load(file_of(&ROGUE)).await.unwrap())
}

pub async fn rogue() -> Arc<Plugin> {
    rogue_in(&Sandbox::new(1).unwrap()).await
}

pub fn parent(spec: Value) -> String {
    json!({"metadata": {"name": "one"}, "spec": spec}).to_string()
}

/// A call that a busy machine cannot time out.
pub fn call() -> Call {
    call_in(&Arc::default())
}

pub fn call_in(world: &Arc<World>) -> Call {
    let limits = Limits { timeout: Duration::from_secs(120), ..Limits::default() };
    Call { circumstances: Default::default(), limits, imports: world.clone() }
}

pub fn limited(change: impl FnOnce(&mut Limits)) -> Call {
    let mut call = call();
    change(&mut call.limits);
    call
}

pub async fn run(call: Call, spec: Value) -> Reconciled {
    rogue().await.reconcile(call, &parent(spec), &[]).await
}

#[track_caller]
pub fn saw(called: Reconciled) -> Value {
    let status = called.result.unwrap().unwrap().status.unwrap();
    serde_json::from_str::<Value>(&status).unwrap()["saw"].take()
}

/// The name of the limit that ended the call, or `None` if it replied.
#[track_caller]
pub fn exceeded<T>(called: &Called<T>) -> Option<&str> {
    match &called.result {
        Ok(_) => None,
        Err(Fault::Limit { limit, .. }) => Some(limit),
        Err(other) => panic!("expected a limit or a reply, got: {other}"),
    }
}

/// Answers imports by the name that is asked for, and touches no network.
pub struct World {
    pub requests: Mutex<Vec<HttpRequest>>,
    /// Gains a permit whenever a call begins to read `gate`.
    pub arrived: Semaphore,
    /// Each permit lets one such read return.
    pub gate: Semaphore,
}

impl Default for World {
    fn default() -> Self {
        Self { requests: Mutex::default(), arrived: Semaphore::new(0), gate: Semaphore::new(0) }
    }
}

impl Imports for World {
    fn secret(&self, key: &str) -> Option<Vec<u8>> {
        (key == "token").then(|| vec![0, 255])
    }

    fn get(&self, id: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async move {
            match id.name.as_str() {
                "absent" => Ok(None),
                "denied" => Err(ReadError::Refused(Problem::new("Forbidden", "not for you"))),
                "outage" => Err(ReadError::Unavailable("the API server is down".into())),
                "gate" => {
                    self.arrived.add_permits(1);
                    self.gate.acquire().await.unwrap().forget();
                    Ok(None)
                }
                _ => Ok(Some(id.to_string())),
            }
        })
    }

    fn list(&self, query: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async move { Ok(vec![query.kind, format!("{:?}", query.scope), query.label_selector]) })
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        let host = request.url.split('/').nth(2).unwrap().to_owned();
        self.requests.lock().push(request);
        Box::pin(async move {
            match host.as_str() {
                "denied.test" => Err(HttpError::Denied("denied.test is not in allowedHosts".into())),
                "broken.test" => Err(HttpError::Failed("connection refused".into())),
                "huge.test" => Err(HttpError::TooLarge),
                "silent.test" => std::future::pending().await,
                _ => {
                    let headers = vec![("retry-after".into(), b"7".to_vec())];
                    Ok(HttpResponse { status: 429, headers, body: b"later".to_vec() })
                }
            }
        })
    }
}
