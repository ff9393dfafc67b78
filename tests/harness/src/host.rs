//! A `pintle run` process, behind a fault proxy of its own.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    process::ExitStatus,
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use pintle_devtools::localstack::{Process, Scratch};
use rustix::process::Signal;
use serde_json::Value;

use crate::{
    Cluster, LogLine, Object, Proxy, Request, Response, Test, block_on, eventually, pintle_command,
    programs::shared_cache, wait_until,
};

/// Condition times count whole seconds, so a pass must come this much later to show one that is rewritten.
const TIMESTAMP_TICK: Duration = Duration::from_millis(1100);

/// How a host is started, and started again.
pub struct HostBuilder {
    cluster: Arc<Cluster>,
    scratch: Arc<Scratch>,
    logs: Arc<Mutex<Vec<PathBuf>>>,
    proxy: Proxy,
    server: String,
    token: String,
    flags: BTreeMap<String, Option<OsString>>,
    env: Vec<(String, OsString)>,
}

impl HostBuilder {
    pub(crate) fn new(test: &Test) -> Self {
        let proxy = Proxy::start(test.cluster.api());
        let builder = Self {
            cluster: test.cluster.clone(),
            scratch: test.scratch.clone(),
            logs: test.host_logs.clone(),
            server: proxy.url().to_owned(),
            proxy,
            token: test.cluster.api().token().to_owned(),
            flags: BTreeMap::new(),
            env: Vec::new(),
        };
        builder
            .flag("--namespace", &test.host_ns)
            .flag("--cache-dir", shared_cache())
            .flag("--plugin-dir", test.plugin_dir())
            .flag("--admin-addr", "127.0.0.1:0")
            .flag("--log-format", "json")
            .flag("--log-level", "debug")
    }

    /// Sets a flag that takes a value, in place of any default.
    pub fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.flags.insert(name.into(), Some(value.as_ref().into()));
        self
    }

    /// Adds a flag that takes none, such as `--leader-elect`.
    pub fn switch(mut self, name: &str) -> Self {
        self.flags.insert(name.into(), None);
        self
    }

    /// Leaves out one of the default flags.
    pub fn without(mut self, name: &str) -> Self {
        self.flags.remove(name);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Starts with an empty cache, `cache` under [`Test::dir`].
    pub fn private_cache(self) -> Self {
        let cache = self.scratch.path().join("cache");
        self.flag("--cache-dir", cache)
    }

    /// Runs as a ServiceAccount that exists, and not as the administrator.
    #[track_caller]
    pub fn service_account(mut self, namespace: &str, name: &str) -> Self {
        self.token = self.cluster.token_for(namespace, name).expect("the account exists");
        self
    }

    /// Talks TLS to the API server itself, so the proxy sees nothing.
    pub fn direct(mut self) -> Self {
        self.server = self.cluster.api().url().to_owned();
        self
    }

    /// Talks to this server in place of the proxy.
    pub fn through(mut self, url: &str) -> Self {
        self.server = url.into();
        self
    }

    /// For faults that must be there from the host's first request.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    /// Returns once the admin server listens.
    #[track_caller]
    pub fn start(self) -> Host {
        let process = Arc::new(Mutex::new(self.spawn()));
        Host { process, builder: self }
    }

    #[track_caller]
    fn spawn(&self) -> Process {
        let mut command = pintle_command();
        command.arg("run").env("KUBECONFIG", self.cluster.kubeconfig_with(&self.server, &self.token).unwrap());
        for (name, value) in &self.flags {
            command.arg(value.as_ref().map_or(name.into(), |value| [OsStr::new(name), value].join(OsStr::new("="))));
        }
        command.envs(self.env.iter().cloned());
        let mut logs = self.logs.lock();
        let mut process = self.scratch.spawn(&format!("host-{}", logs.len() + 1), &mut command).unwrap();
        logs.push(process.log_path().to_owned());
        drop(logs);
        if let Err(error) = process.wait_ready(|process| process.log().contains("admin server listening")) {
            panic!("{error}");
        }
        process
    }
}

/// Dropping it kills it, so bind it to a name: `let _host = t.host();`.
#[must_use = "dropping a host kills it"]
pub struct Host {
    process: Arc<Mutex<Process>>,
    builder: HostBuilder,
}

impl Host {
    /// It stays the same across restarts.
    pub fn proxy(&self) -> &Proxy {
        &self.builder.proxy
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().id()
    }

    pub fn is_running(&self) -> bool {
        self.process.lock().exited().is_none()
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn stop(&self) -> ExitStatus {
        self.terminate();
        self.wait_exit()
    }

    /// Sends SIGTERM and does not wait.
    pub fn terminate(&self) {
        self.process.lock().signal(Signal::TERM);
    }

    pub fn kill(&self) {
        self.process.lock().kill();
    }

    /// Freezes the process, as a stalled machine would.
    pub fn pause(&self) {
        self.process.lock().signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.process.lock().signal(Signal::CONT);
    }

    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        eventually("the host exits", || self.process.lock().exited().ok_or("it is running"))
    }

    /// Kills it if it runs, and starts it again with the same flags and a new log.
    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        self.proxy().disarm();
        let process = self.builder.spawn();
        *self.process.lock() = process;
    }

    /// Lets `count` more of the matching writes reach the API server, and kills the host before it hears the answer
    /// to the last. [`Host::restart`] calls it off.
    pub fn kill_after_writes(&self, count: usize, matches: impl Fn(&Request) -> bool + Send + 'static) {
        let process = Arc::downgrade(&self.process);
        self.proxy().arm(count, matches, move || process.upgrade().into_iter().for_each(|host| host.lock().kill()));
    }

    /// All that this run of it has printed.
    pub fn log(&self) -> String {
        self.process.lock().log()
    }

    pub fn log_lines(&self) -> Vec<LogLine> {
        let log = self.log();
        // The last line may be half written.
        log[..log.rfind('\n').unwrap_or(0)].lines().map(LogLine::parse).collect()
    }

    /// Waits for a line that holds `text` anywhere.
    #[track_caller]
    pub fn wait_log(&self, text: &str) -> LogLine {
        eventually(&format!("the host logs {text:?}"), || {
            let log = self.log();
            let line = log.split_inclusive('\n').find(|line| line.ends_with('\n') && line.contains(text));
            line.map(LogLine::parse).ok_or("")
        })
    }

    /// `127.0.0.1:PORT`. It needs the JSON log.
    #[track_caller]
    pub fn admin_address(&self) -> String {
        self.wait_log("admin server listening").field("address").as_str().expect("it has an address").to_owned()
    }

    /// A GET on the admin server. The body is always a JSON string.
    #[track_caller]
    pub fn admin(&self, path: &str) -> Response {
        let request = self.builder.cluster.api().client().get(format!("http://{}{path}", self.admin_address()));
        let answer = block_on(async {
            let response = request.timeout(Duration::from_secs(60)).send().await?;
            reqwest::Result::Ok(Response { status: response.status().as_u16(), body: response.text().await?.into() })
        });
        answer.expect("the admin server answers")
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        let Value::String(text) = self.admin("/metrics").body else { unreachable!("the body is a string") };
        text
    }

    /// How many passes over a parent this run of the host has finished.
    pub fn passes(&self, parent: &Object) -> usize {
        let (log, name) = (self.log(), parent.to_string());
        let finished = log.lines().filter(|line| line.contains("pass finished")).map(LogLine::parse);
        finished.filter(|line| *line.field("object") == *name).count()
    }

    /// Touches each parent, and waits until one more pass over it has finished.
    #[track_caller]
    pub fn force_pass(&self, parents: &[&Object]) {
        let before: Vec<usize> = parents.iter().map(|parent| self.passes(parent)).collect();
        for parent in parents {
            parent.touch();
        }
        for (parent, before) in parents.iter().zip(before) {
            wait_until(&format!("a pass over {parent} finishes"), || self.passes(parent) > before);
        }
    }

    /// Waits until the host has made no write for a second, which a write loop never allows.
    #[track_caller]
    pub fn settle(&self) {
        eventually("the host stops writing", || {
            let before = self.proxy().writes().len();
            thread::sleep(TIMESTAMP_TICK);
            let writes = self.proxy().writes();
            if writes.len() <= before { Ok(()) } else { Err(format!("it still writes {:#?}", &writes[before..])) }
        });
    }

    /// Lets the host converge, then demands that a forced pass, more than a second after its last write, makes no
    /// write request. The object counts of a PluginStatus trail behind and are let off.
    #[track_caller]
    pub fn assert_quiet(&self, parents: &[&Object]) {
        // On a busy machine a second of silence does not prove that the host has caught up; a finished pass does.
        self.force_pass(parents);
        self.settle();
        let before = self.proxy().writes().len();
        // The first pass counted may have begun before the touch, but the second cannot have.
        self.force_pass(parents);
        self.force_pass(parents);
        let mut writes = self.proxy().writes().split_off(before);
        writes.retain(|write| write.resource != "pluginstatuses");
        assert!(writes.is_empty(), "the host is not quiet: {writes:#?}");
    }
}
