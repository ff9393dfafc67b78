//! Runs Pintle plugins as limited WebAssembly components.
//!
//! [`precompile`] turns a component into machine code once, [`Sandbox::load`] maps that code, and every call of the
//! resulting [`Plugin`] runs in an instance of its own. The futures need a Tokio runtime with timers.

mod attachments;
mod compile;
mod contract;
mod engine;
mod exports;
mod footprint;
mod guest;
mod image;
mod imports;
mod instance;
mod journal;
mod limits;
mod plugin;
mod processors;
mod replies;
mod schedule;
mod state;
mod ticker;
mod wasi;

use std::{fs::File, sync::Arc};

use pintle_budget::{Budget, Purpose};
use pintle_model::reply::Problem;
use tokio::sync::Semaphore;
use wasmtime::component::{HasSelf, Linker};

pub use crate::{
    attachments::Attachments,
    compile::{fingerprint, precompile},
    plugin::Plugin,
    processors::THREAD_KEEP_ALIVE,
    replies::with_replies,
};
use crate::{
    engine::AfterCall,
    image::{Image, SharedImages},
    processors::CpuShare,
    schedule::Scheduler,
    state::State,
};

/// How many plugins may be mapped at once. Each mapping takes a thread, whose heap stays as long as the plugin does.
const PARALLEL_MAPPINGS: usize = 2;

/// The engines and the instance pools that all plugins share. Clones are handles to the same one.
#[derive(Clone)]
pub struct Sandbox {
    linker: Arc<Linker<State>>,
    /// For plugins that have attachments. They interpret those, as a Helm plugin does its chart, so their calls are long.
    for_long_calls: Arc<Linker<State>>,
    scheduler: Arc<Scheduler>,
    mappings: Arc<Semaphore>,
    shared_images: Arc<SharedImages>,
    /// For work on webhook requests that is no plugin's.
    requests: Arc<CpuShare>,
}

impl Sandbox {
    /// A sandbox in which no call waits for memory.
    pub fn new(slots: u32) -> Result<Self, Problem> {
        Self::within(slots, Budget::new(Budget::MAX))
    }

    /// Makes room for `slots` calls at once, and for a quarter as many of hooks beside them; further ones wait. An unused
    /// slot costs address space and no memory.
    pub fn within(slots: u32, budget: Budget) -> Result<Self, Problem> {
        Self::start(slots.max(1), budget)
            .map_err(|error| Problem::new("SandboxFailed", format!("the sandbox cannot start: {error:#}")))
    }

    fn start(slots: u32, budget: Budget) -> wasmtime::Result<Self> {
        let new_linker = |after_call| {
            let mut linker = Linker::new(&engine::for_calls(slots + schedule::hook_slots(slots), after_call)?);
            wasi::add_to_linker(&mut linker)?;
            contract::FullOperator::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
            wasmtime::Result::<_>::Ok(Arc::new(linker))
        };
        let (linker, for_long_calls) = (new_linker(AfterCall::KeepPages)?, new_linker(AfterCall::FreePages)?);
        let engines = vec![linker.engine().clone(), for_long_calls.engine().clone()];
        let scheduler = Arc::new(Scheduler::new(engines, slots, budget)?);
        Ok(Self {
            linker,
            for_long_calls,
            requests: scheduler.share("", Purpose::Hooks).cpu,
            scheduler,
            mappings: Arc::new(Semaphore::new(PARALLEL_MAPPINGS)),
            shared_images: Arc::default(),
        })
    }

    /// Maps a file that holds the output of [`precompile`], links it and reads its manifest.
    ///
    /// The file is machine code that this process will run. It must come from a place that only the host can write,
    /// and must not be changed in place while the plugin lives; renaming over it or deleting it is fine.
    ///
    /// The reasons for a refusal are `CorruptCache`, `WrongWorld`, `InvalidManifest` and `LimitExceeded`.
    pub async fn load(&self, precompiled: File) -> Result<Plugin, Problem> {
        self.load_with(precompiled, None).await
    }

    /// Like [`Sandbox::load`]. Plugins that have attachments and the same code share one mapping of it.
    pub async fn load_with(&self, precompiled: File, attachments: Option<Arc<Attachments>>) -> Result<Plugin, Problem> {
        let shares = attachments.is_some();
        let linker = if shares { &self.for_long_calls } else { &self.linker };
        let (engine, shared) = (linker.engine().clone(), self.shared_images.clone());
        let map = move || {
            if shares { shared.map(&engine, &precompiled) } else { Image::map(&engine, &precompiled).map(Arc::new) }
        };
        let permit = self.mappings.acquire().await;
        let image = tokio::task::spawn_blocking(map).await.map_err(|error| {
            Problem::new("CorruptCache", format!("the compiled plugin cannot be mapped: {error}"))
        })??;
        drop(permit);
        Plugin::link(image, attachments, linker, &self.scheduler).await
    }

    /// Runs long work on a webhook request off the runtime's workers.
    pub async fn run_beside<F: Future<Output: Send> + Send + 'static>(&self, work: F) -> F::Output {
        self.requests.run_beside(Box::pin(work)).await
    }
}
