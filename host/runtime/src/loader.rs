//! From a cached component to a plugin that can be called.
//!
//! Compiling takes hundreds of MiB for a moment, so it happens in a short-lived, capped child process.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::PathBuf,
    process::{Output, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use pintle_artifact::{Artifact, Store};
use pintle_budget::{Account, Budget, Purpose};
use pintle_model::{
    call::{Limits, MEMORY_BUDGET_EXCEEDED},
    reply::Problem,
    text,
};
use pintle_sandbox::{Attachments, Plugin, Sandbox};
use rustix::process::{Resource, Rlimit};
use tokio::{process::Command, sync::Semaphore};

const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
const COMPILE_MEMORY: usize = 4 << 30;
/// There is more than one, so that a huge component does not hold up every other.
const PARALLEL_COMPILES: usize = 2;
/// About how many bytes compiling takes for each of the component's.
const MEMORY_PER_BYTE: usize = 18;
/// Tells the child how many bytes it may use.
const MEMORY_VARIABLE: &str = "PINTLE_COMPILE_MEMORY";
/// The child's exit status when that was not enough.
const OUT_OF_MEMORY: i32 = 3;
const MEMORY_POLL: Duration = Duration::from_millis(10);
const COMPILE_NICENESS: i32 = 5;

pub struct Loader {
    pub store: Store,
    pub sandbox: Sandbox,
    pub budget: Budget,
    fingerprint: String,
    compiles: Semaphore,
    compile_memory: Account,
}

impl Loader {
    /// `slots` is how many calls may be under way at once.
    pub fn new(store: Store, slots: u32) -> Result<Self, Problem> {
        Self::within(store, slots, Budget::detect())
    }

    pub fn within(store: Store, slots: u32, budget: Budget) -> Result<Self, Problem> {
        Ok(Self {
            store,
            sandbox: Sandbox::within(slots, budget.clone())?,
            fingerprint: pintle_sandbox::fingerprint(),
            compiles: Semaphore::new(PARALLEL_COMPILES),
            compile_memory: budget.account("", Purpose::Compiles),
            budget,
        })
    }

    /// Refuses a `memoryLimit` that no call could ever reach. The default passes, since it states no need.
    pub fn check_fits(&self, limits: &Limits) -> Result<(), Problem> {
        let largest = self.budget.largest_call();
        if limits.memory <= largest.max(Limits::default().memory) {
            return Ok(());
        }
        let [wanted, total, largest] = [limits.memory, self.budget.total(), largest].map(|bytes| bytes >> 20);
        let message = format!(
            "memoryLimit is {wanted}Mi, but the host's memory budget of {total}Mi has at most {largest}Mi for one call; \
             lower memoryLimit, or raise the memory limit of the host's container or its --memory-budget"
        );
        Err(Problem::new(MEMORY_BUDGET_EXCEEDED, message))
    }

    pub async fn load(&self, artifact: &Artifact) -> Result<Plugin, Problem> {
        let whole = artifact.clone();
        let (code, attachments) = self.store.blocking(move |store| part_from_attachments(&store, whole)).await?;
        let mut permit = None;
        let mut cached = self.cached(&code).await?;
        if cached.is_none() {
            // While this one waits for its turn, another plugin with the same code may be compiled.
            permit = Some(self.compiles.acquire().await);
            cached = self.cached(&code).await?;
        }
        if let Some(compiled) = cached {
            permit = None;
            match self.sandbox.load_with(compiled, attachments.clone()).await {
                Err(problem) if problem.reason == "CorruptCache" => tracing::warn!(%problem, "compiling again"),
                loaded => return loaded,
            }
        }
        if permit.is_none() {
            permit = Some(self.compiles.acquire().await);
        }
        tracing::info!(digest = artifact.digest, "compiling");
        let compiled =
            self.store.save_compiled(&code, &self.fingerprint, |output| self.compile_to(&code, output)).await?;
        drop(permit);
        self.sandbox.load_with(compiled, attachments).await
    }

    async fn cached(&self, code: &Artifact) -> Result<Option<File>, Problem> {
        let (code, fingerprint) = (code.clone(), self.fingerprint.clone());
        self.store.blocking(move |store| Ok(store.compiled(&code, &fingerprint))).await
    }

    /// Most components compile in a part of what the budget has for compiles. One that does not is given all of it.
    async fn compile_to(&self, artifact: &Artifact, output: File) -> Result<(), Problem> {
        let most = self.budget.largest_compile().min(COMPILE_MEMORY);
        let part = (self.budget.largest_compile() / PARALLEL_COMPILES).min(most);
        let wanted = artifact.clone();
        let mut component = self.store.blocking(move |store| store.open_component(&wanted)).await?;
        let expected = (component.metadata().map_err(failed)?.len() as usize).saturating_mul(MEMORY_PER_BYTE);
        let attempts = if expected < part && part < most { vec![part, most] } else { vec![most] };
        for memory in attempts {
            let reservation = self.compile_memory.reserve_nothing();
            reservation.settle_at(memory).await.map_err(failed)?;
            component.rewind().map_err(failed)?;
            let (input, output) = (component.try_clone().map_err(failed)?, output.try_clone().map_err(failed)?);
            let finished = run_compiler(input, output, memory).await?;
            if finished.status.code() != Some(OUT_OF_MEMORY) {
                return outcome_of(&finished);
            }
        }
        let message = format!(
            "compiling it takes over {} MiB; raise the memory limit of the host's container, or its --memory-budget",
            most >> 20
        );
        Err(Problem::new("CompileFailed", message))
    }
}

/// The component's code, which is all that is compiled, and its attachments.
fn part_from_attachments(store: &Store, whole: Artifact) -> Result<(Artifact, Option<Arc<Attachments>>), Problem> {
    match Attachments::find(store.open_component(&whole)?)? {
        Some(attachments) => Ok((store.shortened(&whole, attachments.code_length())?, Some(Arc::new(attachments)))),
        None => Ok((whole, None)),
    }
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    Problem::new("CompilerFailed", format!("the plugin could not be compiled: {cause}"))
}

async fn run_compiler(component: File, output: File, memory: usize) -> Result<Output, Problem> {
    // The link still leads to this very build after an upgrade has replaced the file.
    let this_program = if cfg!(target_os = "linux") {
        PathBuf::from("/proc/self/exe")
    } else {
        std::env::current_exe().map_err(failed)?
    };
    let mut command = Command::new(this_program);
    command.arg("precompile").env_clear().env(MEMORY_VARIABLE, memory.to_string());
    command.stdin(component).stdout(output).stderr(Stdio::piped()).kill_on_drop(true);
    let finished = tokio::time::timeout(COMPILE_TIMEOUT, command.spawn().map_err(failed)?.wait_with_output()).await;
    finished.map_err(|_| failed(format!("it took over {} s", COMPILE_TIMEOUT.as_secs())))?.map_err(failed)
}

fn outcome_of(finished: &Output) -> Result<(), Problem> {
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
    let limit = Rlimit { current: Some(COMPILE_MEMORY as u64), maximum: Some(COMPILE_MEMORY as u64) };
    let _ = rustix::process::setrlimit(Resource::Data, limit);
    let _ = rustix::process::nice(COMPILE_NICENESS);
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let memory = std::env::var(MEMORY_VARIABLE).ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(COMPILE_MEMORY);
    let watchdog = Watchdog::start(memory);

    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component).map_err(failed)?;
    let code = pintle_sandbox::precompile(&component)?;
    // Another attempt writes to the same file, so this one must not be ended once it has begun to.
    watchdog.stop();
    let mut output = io::stdout().lock();
    output.write_all(&code).and_then(|()| output.flush()).map_err(failed)
}

/// Ends the process once it uses too much memory. A limit on address space would not do, since the allocator reserves
/// far more than it touches.
struct Watchdog {
    stop: mpsc::Sender<()>,
    thread: thread::JoinHandle<()>,
}

impl Watchdog {
    fn start(memory: usize) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(MEMORY_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                if resident_bytes().is_some_and(|bytes| bytes > memory) {
                    std::process::exit(OUT_OF_MEMORY);
                }
            }
        });
        Self { stop, thread }
    }

    fn stop(self) {
        drop(self.stop);
        let _ = self.thread.join();
    }
}

fn resident_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.trim().strip_suffix("kB")?;
    kib.trim().parse::<usize>().ok().map(|kib| kib << 10)
}
