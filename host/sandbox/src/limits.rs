//! The limits that no registration changes, the names of all limits, and the faults that they raise.

use pintle_budget::Reservation;
use pintle_model::call::Fault;
use wasmtime::ResourceLimiterAsync;

use crate::processors::end_poll;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// Bytes of native stack for the guest's frames.
pub const STACK: usize = MIB;
/// Each memory reserves 4 GiB of address space in every slot.
pub const MEMORIES: u32 = 4;
pub const TABLES: u32 = 8;
/// Entries of all an instance's tables together.
pub const TABLE_ELEMENTS: usize = 100_000;
/// An interpreter brings a core module for each of its shared libraries.
pub const CORE_INSTANCES: u32 = 256;
/// Bytes of wasmtime's own records for an instance, which grow with its functions and globals.
pub const INSTANCE_METADATA: usize = 4 * MIB;
/// Streams, pollables, headers and the like that a guest holds at once.
pub const HANDLES: usize = 512;
/// Bytes of one request for randomness.
pub const RANDOM_BYTES: usize = 64 * KIB;
/// Bytes of one set of HTTP headers.
pub const HTTP_HEADERS: usize = 32 * KIB;
/// Bytes that a reply may take once it is parsed. The most children that a reply may have fit, each a Deployment.
pub const REPLY_MEMORY: usize = 192 * MIB;
/// An instance with more memory than this leaves the runtime's workers, since one instruction can fill all of it.
pub const LARGE_INSTANCE: usize = 32 * MIB;

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Timeout,
    Memory,
    Stack,
    Table,
    Output,
    Children,
    Log,
    Reads,
    ReadBytes,
    HttpRequests,
    HttpBody,
    Random,
    Handles,
}

impl Limit {
    pub fn exceeded(self, detail: impl Into<String>) -> Fault {
        let limit = match self {
            Self::Timeout => "timeout",
            Self::Memory => "memoryLimit",
            Self::Stack => "stackLimit",
            Self::Table => "tableLimit",
            Self::Output => "outputLimit",
            Self::Children => "childLimit",
            Self::Log => "logLimit",
            Self::Reads => "readLimit",
            Self::ReadBytes => "readSizeLimit",
            Self::HttpRequests => "httpRequestLimit",
            Self::HttpBody => "httpBodyLimit",
            Self::Random => "randomLimit",
            Self::Handles => "handleLimit",
        };
        Fault::Limit { limit: limit.into(), detail: detail.into() }
    }
}

pub fn out_of_memory(cause: impl ToString) -> Fault {
    Fault::Limit { limit: Fault::MEMORY_BUDGET.into(), detail: cause.to_string() }
}

/// A size in the largest unit that holds it exactly.
pub fn size(bytes: usize) -> String {
    match [(MIB, "MiB"), (KIB, "KiB")].into_iter().find(|(unit, _)| bytes > 0 && bytes.is_multiple_of(*unit)) {
        Some((unit, name)) => format!("{} {name}", bytes / unit),
        None => format!("{bytes} bytes"),
    }
}

/// Limits the total size of an instance's memories, and of its tables. wasmtime's own limiter looks at each alone.
///
/// Exceeding a limit traps. If `memory.grow` only failed, the guest's allocator would crash with no word of the limit.
pub struct GrowthLimiter {
    memory_limit: usize,
    memory: usize,
    table_elements: usize,
    reservation: Reservation,
}

impl GrowthLimiter {
    pub fn new(memory_limit: usize, reservation: Reservation) -> Self {
        Self { memory_limit, memory: 0, table_elements: 0, reservation }
    }
}

#[async_trait::async_trait]
impl ResourceLimiterAsync for GrowthLimiter {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let before = self.memory;
        let Some(allowed) = grow(&mut self.memory, self.memory_limit, current, desired, maximum) else {
            let detail = format!("it needs more than {} of memory", size(self.memory_limit));
            return Err(Limit::Memory.exceeded(detail).into());
        };
        self.reservation.charge(self.memory - before).await;
        if before <= LARGE_INSTANCE && self.memory > LARGE_INSTANCE {
            end_poll().await;
        }
        Ok(allowed)
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        grow(&mut self.table_elements, TABLE_ELEMENTS, current, desired, maximum)
            .ok_or_else(|| Limit::Table.exceeded(format!("its tables need more than {TABLE_ELEMENTS} entries")).into())
    }
}

/// Returns `None` if the total would exceed `limit`, or else whether the guest's own declared `maximum` allows it.
fn grow(total: &mut usize, limit: usize, current: usize, desired: usize, maximum: Option<usize>) -> Option<bool> {
    let grown = total.checked_add(desired.saturating_sub(current)).filter(|grown| *grown <= limit)?;
    let allowed = maximum.is_none_or(|maximum| desired <= maximum);
    if allowed {
        *total = grown;
    }
    Some(allowed)
}
