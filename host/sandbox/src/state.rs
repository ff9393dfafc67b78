//! The host's data for one instance, which lives for one call.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_budget::Reservation;
use pintle_model::{
    call::{Call, Called, Fault, Limits},
    manifest::Manifest,
};
use rand::rngs::ChaCha20Rng;
use wasmtime::{Engine, Store, Trap, WasmBacktrace, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

use crate::{
    attachments::Attachments,
    journal::Journal,
    limits::{self, GrowthLimiter, Limit, size},
    wasi::Wasi,
};

// wasmtime gives these two errors no public type.
const TOO_MANY_HANDLES: &str = "store handle limit exceeded";
const TOO_MUCH_DATA: &str = "fuel allocated for hostcalls has been exhausted";

#[allow(clippy::large_enum_variant, reason = "nearly every call is of the large kind")]
pub enum CallKind {
    /// `describe`, which may call no import of the contract but `attachments`.
    Describe,
    Serve(Call, Arc<Manifest>),
}

pub struct State {
    pub kind: CallKind,
    pub attachments: Option<Arc<Attachments>>,
    pub limits: Limits,
    /// The call's part of the host's memory budget.
    pub memory: Reservation,
    /// Shared with the standard streams and with HTTP requests in flight.
    pub journal: Arc<Mutex<Journal>>,
    pub reads: usize,
    pub read_bytes: usize,
    /// Like `wasi`, it is made on first use, since most calls need neither.
    pub random: Option<Box<ChaCha20Rng>>,
    pub wasi: Option<Box<Wasi>>,
    limiter: GrowthLimiter,
}

impl State {
    pub fn store(engine: &Engine, kind: CallKind, memory: Reservation) -> Store<Self> {
        let limits = match &kind {
            CallKind::Describe => Limits::default(),
            CallKind::Serve(call, _) => call.limits,
        };
        let journal = Arc::new(Mutex::new(Journal::new(limits)));
        let limiter = GrowthLimiter::new(limits.memory, memory.clone());
        let state = Self {
            kind,
            attachments: None,
            limits,
            memory,
            journal,
            reads: 0,
            read_bytes: 0,
            random: None,
            wasi: None,
            limiter,
        };
        let mut store = Store::new(engine, state);
        store.limiter_async(|state| &mut state.limiter);
        // wasmtime charges each string and list before it copies it, so an oversized reply is never held.
        store.set_hostcall_fuel(limits.output);
        store.set_max_component_handles(limits::HANDLES);
        store
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.kind {
            CallKind::Describe => None,
            CallKind::Serve(call, _) => Some(call),
        }
    }

    pub fn finish<T>(&self, outcome: wasmtime::Result<T>) -> Called<T> {
        let result = outcome.map_err(|error| self.fault(&error));
        let (effects, earlier_fault) = self.journal.lock().close();
        match earlier_fault {
            Some(fault) => Called { result: Err(fault), effects },
            None => Called { result, effects },
        }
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
                trap_location(error)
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
            Fault::Trap(match self.journal.lock().last_error() {
                // A panic ends in an `unreachable` trap, which adds nothing to its message.
                Some(message) if matches!(error.downcast_ref(), Some(Trap::UnreachableCodeReached)) => message,
                Some(message) => format!("{message} ({cause})"),
                None => format!("{cause}{}", trap_location(error)),
            })
        }
    }
}

/// Names the innermost function, unless the component's names were stripped.
fn trap_location(error: &wasmtime::Error) -> String {
    let name = error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first()?.func_name());
    name.map(|name| format!(", in {name:.200}")).unwrap_or_default()
}
