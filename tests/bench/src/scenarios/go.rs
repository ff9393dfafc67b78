//! Plugins in Go: a call with and without k8s.io/api, and how soon a save is live in `pintle dev`.

use std::{fs, io::Write, sync::Arc, time::Instant};

use pintle_harness::{Scratch, Test, go_plugin, json, pintle_command, run as run_program, with_go};
use pintle_model::{
    call::{BoxFuture, Call, Circumstances, HttpError, HttpRequest, HttpResponse, Imports, Limits, Query, ReadError},
    id::ObjectId,
};
use pintle_sandbox::{Sandbox, precompile};
use serde_json::Value;

use super::{GROUP, cron_tab, milliseconds, seconds};
use crate::{
    Options,
    contestant::Contestant::Pintle,
    results::{Results, Target::AtMost, percentile},
};

const CALLS: usize = 300;

pub fn run(options: &Options, results: &mut Results) {
    let memcached = json!({
        "apiVersion": "cache.example.com/v1alpha1",
        "kind": "Memcached",
        "metadata": {"name": "sessions", "namespace": "default"},
        "spec": {"size": 2, "port": 11211},
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    runtime.block_on(calls("crontab", "Go", cron_tab(GROUP, "tab"), 1.5, options, results));
    runtime.block_on(calls("memcached", "Go with k8s.io/api", memcached, 12.0, options, results));
    saves(options, results);
}

/// Each call has a fresh instance and the default limits, as under the host.
async fn calls(example: &str, label: &str, parent: Value, target: f64, options: &Options, results: &mut Results) {
    let component = go_plugin(&format!("guest-sdk/go/examples/{example}"));
    results.row(&format!("{label}: component"), "MiB").add(Pintle, component.bytes().len() as f64 / f64::from(1 << 20));

    let (began, mut file) = (Instant::now(), tempfile::tempfile().expect("a file can be made"));
    file.write_all(&precompile(component.bytes()).expect("it compiles")).expect("the file can be written");
    results.row(&format!("{label}: compile"), "s").add(Pintle, seconds(began, Instant::now()));

    let sandbox = Sandbox::new(64).expect("the sandbox starts");
    let plugin = sandbox.load(file).await.expect("it loads");
    let circumstances = Circumstances { now_ms: 1_767_225_600_000, ..Circumstances::default() };
    let (call, parent) =
        (Call { circumstances, limits: Limits::default(), imports: Arc::new(Nothing) }, parent.to_string());
    for _ in 0..options.rounds {
        let mut times = Vec::new();
        for _ in 0..CALLS {
            let began = Instant::now();
            let reply = plugin.reconcile(call.clone(), &parent, &[]).await.result;
            times.push(milliseconds(began, Instant::now()));
            assert!(matches!(&reply, Ok(Ok(desired)) if !desired.children.is_empty()), "{reply:?}");
        }
        results.row(&format!("{label}: a call"), "ms").target(AtMost(target)).add(Pintle, percentile(&times, 50));
    }
}

/// From writing main.go of a new plugin until its child has changed.
fn saves(options: &Options, results: &mut Results) {
    let (t, scratch) = (Test::private(), Scratch::new().expect("a folder can be made"));
    let folder = scratch.path().join("greeting");
    run_program(pintle_command().args(["new", "--lang=go"]).arg(&folder)).ok();
    let mut dev = t.pintle_command();
    dev.args(["dev", "--context=pintle-local", "--namespace", &t.host_ns, "-f", "sample.yaml"]);
    let _dev = scratch.spawn("dev", with_go(&mut dev).current_dir(&folder)).expect("pintle dev starts");
    let config = t.object("ConfigMap", "sample");
    config.wait_for(json!({"data": {"message": "Hello"}}));

    let source = fs::read_to_string(folder.join("main.go")).expect("the plugin has a main.go");
    for _ in 0..options.rounds {
        // No cache has seen this code.
        let mark = jiff::Timestamp::now().to_string();
        let edited = source.replace("parent.Spec.Message", &format!("parent.Spec.Message + {mark:?}"));
        let began = Instant::now();
        fs::write(folder.join("main.go"), edited).expect("the file can be written");
        config.wait_for(json!({"data": {"message": format!("Hello{mark}")}}));
        let row = results.row("Go: a save is live in pintle dev", "s");
        row.target(AtMost(10.0)).add(Pintle, seconds(began, Instant::now()));
    }
}

/// Neither example reads or sends anything.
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
