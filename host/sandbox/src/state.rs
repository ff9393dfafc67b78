//! What the host holds for one instance, from its making to the end of its call.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_model::{
    call::{Call, Called, Fault, Limits},
    manifest::Manifest,
};
use rand::rngs::ChaCha20Rng;
use wasmtime::{Engine, Store, Trap, WasmBacktrace, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

use crate::{
    journal::Journal,
    limits::{self, Growth, Limit, size},
    wasi::Wasi,
};

// wasmtime gives these two errors no public type.
const TOO_MANY_HANDLES: &str = "store handle limit exceeded";
const TOO_MUCH_DATA: &str = "fuel allocated for hostcalls has been exhausted";

pub enum Purpose {
    /// `describe`, which may call no import of the contract.
    Describe,
    Serve(Call, Arc<Manifest>),
}

pub struct State {
    pub purpose: Purpose,
    pub limits: Limits,
    /// Shared with the standard streams and with HTTP requests in flight.
    pub journal: Arc<Mutex<Journal>>,
    pub reads: usize,
    pub read_bytes: usize,
    /// Like `wasi`, it is made on first use, since most calls need neither.
    pub random: Option<Box<ChaCha20Rng>>,
    pub wasi: Option<Box<Wasi>>,
    growth: Growth,
}

impl State {
    pub fn store(engine: &Engine, purpose: Purpose) -> Store<Self> {
        let limits = match &purpose {
            Purpose::Describe => Limits::default(),
            Purpose::Serve(call, _) => call.limits,
        };
        let journal = Arc::new(Mutex::new(Journal::new(limits)));
        let growth = Growth::new(limits.memory);
        let state = Self { purpose, limits, journal, reads: 0, read_bytes: 0, random: None, wasi: None, growth };
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.growth);
        // wasmtime charges each string and list before it copies it, so an oversized reply is never held.
        store.set_hostcall_fuel(limits.output);
        store.set_max_component_handles(limits::HANDLES);
        store
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.purpose {
            Purpose::Describe => None,
            Purpose::Serve(call, _) => Some(call),
        }
    }

    pub fn conclude<T>(&self, outcome: wasmtime::Result<T>) -> Called<T> {
        let result = outcome.map_err(|error| self.fault(&error));
        let (effects, earlier) = self.journal.lock().close();
        Called { result: earlier.map_or(result, Err), effects }
    }

    fn fault(&self, error: &wasmtime::Error) -> Fault {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return fault.clone();
        }
        let cause = error.root_cause().to_string();
        if matches!(error.downcast_ref(), Some(Trap::StackOverflow)) {
            Limit::Stack.exceeded(format!(
                "its calls nest deeper than {} of stack{}",
                size(limits::STACK),
                place(error)
            ))
        } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || cause.contains(TOO_MANY_HANDLES) {
            Limit::Handles.exceeded(format!("it holds more than {} resources at once", limits::HANDLES))
        } else if cause.contains(TOO_MUCH_DATA) {
            Limit::Output.exceeded(format!("it handed the host more than {} at once", size(self.limits.output)))
        } else {
            let cause = match error.downcast_ref() {
                Some(I32Exit(status)) => format!("it exited with status {status}"),
                None => format!("{:.500}", cause.trim_start_matches("wasm trap: ")),
            };
            Fault::Trap(match self.journal.lock().last_words() {
                // Aborting is how a panic ends, and says nothing more.
                Some(words) if matches!(error.downcast_ref(), Some(Trap::UnreachableCodeReached)) => words,
                Some(words) => format!("{words} ({cause})"),
                None => format!("{cause}{}", place(error)),
            })
        }
    }
}

/// The innermost function, where the component has kept its names.
fn place(error: &wasmtime::Error) -> String {
    let name = error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first()?.func_name());
    name.map(|name| format!(", in {name:.200}")).unwrap_or_default()
}
