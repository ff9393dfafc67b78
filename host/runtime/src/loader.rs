//! From a cached component to a plugin that can be called.
//!
//! Compiling takes hundreds of MiB for a moment, so it happens in a short-lived, capped child process.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use pintle_artifact::{Artifact, Store};
use pintle_model::{reply::Problem, text};
use pintle_sandbox::{Plugin, Sandbox};
use rustix::process::{Resource, Rlimit};
use tokio::{process::Command, sync::Semaphore};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
const COMPILE_MEMORY: u64 = 4 << 30;
/// There is more than one, so that a huge component does not hold up every other.
const PARALLEL_COMPILES: usize = 2;
const MEMORY_POLL: Duration = Duration::from_millis(10);
const COMPILE_NICENESS: i32 = 5;

pub struct Loader {
    pub store: Store,
    sandbox: Sandbox,
    fingerprint: String,
    compiles: Semaphore,
}

impl Loader {
    /// `slots` is how many calls may be under way at once.
    pub fn new(store: Store, slots: u32) -> Result<Self, Problem> {
        let (sandbox, fingerprint) = (Sandbox::new(slots)?, pintle_sandbox::fingerprint());
        Ok(Self { store, sandbox, fingerprint, compiles: Semaphore::new(PARALLEL_COMPILES) })
    }

    pub async fn load(&self, artifact: &Artifact) -> Result<Plugin, Problem> {
        let (wanted, fingerprint) = (artifact.clone(), self.fingerprint.clone());
        if let Some(compiled) = self.store.blocking(move |store| Ok(store.compiled(&wanted, &fingerprint))).await? {
            match self.sandbox.load(compiled).await {
                Err(problem) if problem.reason == "CorruptCache" => tracing::warn!(%problem, "compiling again"),
                loaded => return loaded,
            }
        }
        self.sandbox.load(self.compile(artifact).await?).await
    }

    async fn compile(&self, artifact: &Artifact) -> Result<File, Problem> {
        let _permit = self.compiles.acquire().await;
        tracing::info!(digest = artifact.digest, "compiling");
        let wanted = artifact.clone();
        let component = self.store.blocking(move |store| store.open_component(&wanted)).await?;
        self.store.save_compiled(artifact, &self.fingerprint, |output| run_compiler(component, output)).await
    }
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    Problem::new("CompilerFailed", format!("the plugin could not be compiled: {cause}"))
}

async fn run_compiler(component: File, output: File) -> Result<(), Problem> {
    // The link still leads to this very build after an upgrade has replaced the file.
    let this_program = if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe().map_err(failed)?
    };
    let mut command = Command::new(this_program);
    command.arg("precompile").env_clear().stdin(component).stdout(output).stderr(Stdio::piped()).kill_on_drop(true);
    let finished = tokio::time::timeout(COMPILE_TIMEOUT, command.spawn().map_err(failed)?.wait_with_output()).await;
    let finished =
        finished.map_err(|_| failed(format!("it took over {} s", COMPILE_TIMEOUT.as_secs())))?.map_err(failed)?;
    if finished.status.success() {
        return Ok(());
    }
    Err(serde_json::from_slice(&finished.stderr).unwrap_or_else(|_| {
        let stderr = text::one_line(&String::from_utf8_lossy(&finished.stderr), 300);
        failed(format!("the compiler ended with {}, most likely for lack of memory. {stderr}", finished.status))
    }))
}

/// Runs in the child process. It reads a component from standard input, and writes native code to standard output.
pub fn precompile_standard_input() -> Result<(), Problem> {
    // Where a limit cannot be set, the one in force is lower, or the system has no such limit.
    let limit = Rlimit { current: Some(COMPILE_MEMORY), maximum: Some(COMPILE_MEMORY) };
    let _ = rustix::process::setrlimit(Resource::Data, limit);
    let _ = rustix::process::nice(COMPILE_NICENESS);
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    if let Some(budget) = share_of_container_memory() {
        std::thread::spawn(move || exit_beyond(budget));
    }

    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component).map_err(failed)?;
    let code = pintle_sandbox::precompile(&component)?;
    let mut output = io::stdout().lock();
    output.write_all(&code).and_then(|()| output.flush()).map_err(failed)
}

/// A container that runs out of memory is killed whole, so the compilers together keep to three quarters of it.
fn share_of_container_memory() -> Option<u64> {
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limit: u64 = limits.iter().find_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok())?;
    Some(limit / 4 * 3 / PARALLEL_COMPILES as u64).filter(|share| *share < COMPILE_MEMORY)
}

/// Ends the process once it uses more than `budget` bytes. A limit on address space would not do, since the
/// allocator reserves far more than it touches.
fn exit_beyond(budget: u64) {
    let resident = || {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.trim().strip_suffix("kB")?;
        kib.trim().parse::<u64>().ok().map(|kib| kib << 10)
    };
    while resident().is_none_or(|bytes| bytes <= budget) {
        std::thread::sleep(MEMORY_POLL);
    }
    let message =
        format!("compiling it takes over {} MiB; raise the memory limit of the host's container", budget >> 20);
    eprintln!("{}", serde_json::json!(Problem::new("CompileFailed", message)));
    std::process::exit(1);
}
