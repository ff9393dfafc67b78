//! Times a fresh instance and one CronTab call: `cargo bench -p pintle-sandbox [-- COMPONENT.wasm]`.
//! Without a file it builds plugins/crontab.

use std::{
    error::Error,
    io::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use pintle_model::{
    call::{BoxFuture, Call, Circumstances, HttpError, HttpRequest, HttpResponse, Imports, Limits, Query, ReadError},
    id::ObjectId,
};
use pintle_sandbox::{Sandbox, precompile};

const CRONTAB: &str = r#"{"apiVersion":"stable.example.com/v1","kind":"CronTab",
"metadata":{"name":"my-new-cron-object","namespace":"default","uid":"6f1c1f0e-5a54-4c1b-9f0e-0d3c1f6f2a11",
"resourceVersion":"1234","generation":1,"creationTimestamp":"2026-01-01T00:00:00Z"},
"spec":{"cronSpec":"* * * * */5","image":"my-awesome-cron-image"}}"#;
const MEASURE_FOR: Duration = Duration::from_secs(3);

struct Nothing;

impl Imports for Nothing {
    fn secret(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn get(&self, _: ObjectId) -> BoxFuture<'_, Result<Option<String>, ReadError>> {
        Box::pin(async { Ok(None) })
    }

    fn list(&self, _: Query) -> BoxFuture<'_, Result<Vec<String>, ReadError>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn http(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>> {
        Box::pin(async { Err(HttpError::Denied(request.url)) })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let wasm = match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(path) => std::fs::read(path)?,
        None => pintle_harness::plugin("crontab").bytes().to_vec(),
    };
    let start = Instant::now();
    let code = precompile(&wasm)?;
    println!("compile: {:.2?} for {} KiB, giving {} KiB", start.elapsed(), wasm.len() / 1024, code.len() / 1024);
    if let Ok(status) = std::fs::read_to_string("/proc/self/status") {
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        println!("peak memory while compiling: {}", peak.unwrap_or("unknown").trim());
    }

    let mut file = tempfile::tempfile()?;
    file.write_all(&code)?;
    let sandbox = Sandbox::new(64)?;
    let start = Instant::now();
    let plugin = sandbox.load(file).await?;
    println!("load: {:.2?}", start.elapsed());

    let circumstances = Circumstances { now_ms: 1_767_225_600_000, ..Circumstances::default() };
    let call = Call { circumstances, limits: Limits::default(), imports: Arc::new(Nothing) };
    let (mut times, begun) = (Vec::new(), Instant::now());
    while begun.elapsed() < MEASURE_FOR {
        let start = Instant::now();
        let reply = plugin.reconcile(call.clone(), CRONTAB, &[]).await.result?;
        times.push(start.elapsed());
        assert!(matches!(&reply, Ok(desired) if desired.children.len() == 1), "{reply:?}");
    }
    let first = times[0];
    times.sort_unstable();
    let (count, median, p99) = (times.len(), times[times.len() / 2], times[times.len() * 99 / 100]);
    println!("instance and call: median {median:.1?}, p99 {p99:.1?}, first {first:.1?}, over {count} calls");

    let mut tight = call;
    for mib in 1.. {
        tight.limits.memory = mib << 20;
        if plugin.reconcile(tight.clone(), CRONTAB, &[]).await.result.is_ok() {
            println!("smallest memoryLimit: {mib} MiB");
            break;
        }
    }
    Ok(())
}
