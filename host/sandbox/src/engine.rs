//! How wasmtime is configured.

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

use crate::limits::{self, KIB, MIB};

/// Room on a call's stack for the host's own frames, above the guest's.
const HOST_STACK: usize = MIB;
/// Once this many idle slots are mapped, one of them is reused instead of a fresh one. The pool's memory then grows
/// with the number of concurrent calls, and not with the number of plugins.
const WARM_SLOTS: u32 = 4;
/// Dirty pages are restored by copying up to this much, which is cheaper than faulting them in again.
const KEEP_RESIDENT: usize = 512 * KIB;
/// This much of a stack is cleared in place after a call. The rest goes back to the system.
const KEEP_RESIDENT_STACK: usize = 32 * KIB;

/// What becomes of a slot's memory after a call.
#[derive(Clone, Copy, PartialEq)]
pub enum AfterCall {
    /// For calls so short that faulting their pages in would be much of their time.
    KeepPages,
    /// For long calls. A burst of those fills every slot, and the pool would keep the pages of each for good.
    FreePages,
}

/// All settings that affect the generated machine code.
fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .wasm_memory64(false)
        // A recorded call must give the same reply on another processor.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // Traps are reported by function name, which needs neither of these tables.
        .generate_address_map(false)
        .native_unwind_info(false)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .max_wasm_stack(limits::STACK)
        .async_stack_size(limits::STACK + HOST_STACK);
    config
}

/// An engine that reserves nothing until it instantiates.
pub fn without_pool() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

/// An engine with a pool in which `slots` instances of any loadable component fit at once.
pub fn for_calls(slots: u32, after_call: AfterCall) -> wasmtime::Result<Engine> {
    // Otherwise each slot's stack would for ever keep the pages of its deepest call, outside the memory budget.
    Engine::new(config().async_stack_zeroing(true).allocation_strategy(pool(slots, after_call))).or_else(|error| {
        // Some kernels and `ulimit -v` allow less address space than the pool takes.
        tracing::warn!(error = format!("{error:#}"), "no instance pool can be reserved, so calls will be slower");
        without_pool()
    })
}

fn pool(slots: u32, after_call: AfterCall) -> PoolingAllocationConfig {
    // Without the scan for dirty pages, every page that is kept is rewritten after every call.
    let keeps_pages = after_call == AfterCall::KeepPages && PoolingAllocationConfig::is_pagemap_scan_available();
    let keep_resident = if keeps_pages { KEEP_RESIDENT } else { 0 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .total_core_instances(slots.saturating_mul(limits::CORE_INSTANCES))
        .max_core_instances_per_component(limits::CORE_INSTANCES)
        .max_core_instance_size(limits::INSTANCE_METADATA)
        .max_component_instance_size(limits::INSTANCE_METADATA)
        .total_memories(slots.saturating_mul(limits::MEMORIES))
        .max_memories_per_component(limits::MEMORIES)
        .max_memories_per_module(limits::MEMORIES)
        .max_memory_size(pintle_model::call::Limits::MAX_MEMORY)
        .total_tables(slots.saturating_mul(limits::TABLES))
        .max_tables_per_component(limits::TABLES)
        .max_tables_per_module(limits::TABLES)
        .table_elements(limits::TABLE_ELEMENTS)
        .max_unused_warm_slots(WARM_SLOTS)
        .linear_memory_keep_resident(keep_resident)
        .async_stack_keep_resident(KEEP_RESIDENT_STACK)
        .table_keep_resident(16 * KIB)
        .pagemap_scan(Enabled::Auto);
    pool
}
