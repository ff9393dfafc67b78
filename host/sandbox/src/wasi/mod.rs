//! WASI 0.2 with nothing behind it: no files, sockets, names or environment, and no answer that a replay could not
//! give again.

mod clock;
mod http;
mod stdio;

use pintle_model::{call::Circumstances, credentials::Tls};
use rand::{Rng, SeedableRng, rngs::ChaCha20Rng};
use wasmtime::{
    Result,
    component::{HasSelf, Linker, ResourceTable},
};
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView,
    p2::bindings::{
        clocks::monotonic_clock,
        random::{insecure, insecure_seed, random},
    },
};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use self::{clock::Clock, http::Outbound, stdio::Output};
use crate::{imports::take_random_bytes, journal::Stream, limits, state::State};

/// WASI's randomness is a separate stream from the contract's `random-bytes`, which is stream 0. A plugin's passwords
/// then replay the same however many random bytes its language's runtime takes.
const RANDOM_STREAM: u64 = 1;

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Wasi>>(linker, State::wasi)?;
    random::add_to_linker::<_, HasSelf<Wasi>>(linker, State::wasi)?;
    insecure::add_to_linker::<_, HasSelf<Wasi>>(linker, State::wasi)?;
    insecure_seed::add_to_linker::<_, HasSelf<Wasi>>(linker, State::wasi)?;
    http::cap_methods(linker)?;
    linker.allow_shadowing(false);
    Ok(())
}

pub struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    clock: Clock,
    random: ChaCha20Rng,
    http: WasiHttpCtx,
    outbound: Outbound,
}

impl Wasi {
    fn new(state: &State) -> Self {
        let defaults = Circumstances::default();
        let circumstances = state.call().map_or(&defaults, |call| &call.circumstances);
        let context = WasiCtx::builder()
            .stdout(Output::new(Stream::Stdout, &state.journal))
            .stderr(Output::new(Stream::Stderr, &state.journal))
            .wall_clock(clock::FrozenClock::at(circumstances.now_ms))
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits::HANDLES);
        let mut random = ChaCha20Rng::from_seed(circumstances.seed);
        random.set_stream(RANDOM_STREAM);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(limits::HTTP_HEADERS);
        Self { context, table, clock: Clock::default(), random, http, outbound: Outbound::new(state) }
    }
}

impl State {
    /// Applies to the requests that the guest sends from now on.
    pub fn use_tls(&mut self, tls: Tls) {
        self.wasi().outbound.tls = Some(tls.into());
    }

    fn wasi(&mut self) -> &mut Wasi {
        let wasi = self.wasi.take().unwrap_or_else(|| Box::new(Wasi::new(self)));
        self.wasi.insert(wasi)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi();
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let wasi = self.wasi();
        WasiHttpCtxView { ctx: &mut wasi.http, table: &mut wasi.table, hooks: &mut wasi.outbound }
    }
}

impl random::Host for Wasi {
    fn get_random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        take_random_bytes(&mut self.random, count)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.random.next_u64())
    }
}

impl insecure::Host for Wasi {
    fn get_insecure_random_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        take_random_bytes(&mut self.random, count)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        Ok(self.random.next_u64())
    }
}

impl insecure_seed::Host for Wasi {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((self.random.next_u64(), self.random.next_u64()))
    }
}
