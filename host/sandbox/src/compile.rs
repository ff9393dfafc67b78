//! From a component to the file that [`Sandbox::load`](crate::Sandbox::load) maps.

use std::hash::{DefaultHasher, Hash, Hasher};

use pintle_model::reply::Problem;

use crate::{engine, image};

/// Raise this when the file's layout changes, so that files in existing caches are compiled again.
const FORMAT: u32 = 1;

/// Compiles a component to machine code for this machine. It takes seconds and hundreds of MiB, so a long-lived
/// process should leave it to a child. It reserves no instance pool.
///
/// The reasons for a refusal are `NotAComponent` and `CompileFailed`.
pub fn precompile(wasm: &[u8]) -> Result<Vec<u8>, Problem> {
    check_header(wasm)?;
    engine::without_pool()
        .and_then(|engine| engine.precompile_component(wasm))
        .map(image::append_checksum)
        .map_err(|error| Problem::new("CompileFailed", format!("the component does not compile: {error:#}")))
}

/// A short cache key that is safe in a file name. It changes whenever earlier output of [`precompile`] can no longer be
/// loaded, that is with the version of wasmtime, its settings and the processor's features.
pub fn fingerprint() -> String {
    let mut hasher = DefaultHasher::new();
    FORMAT.hash(&mut hasher);
    // Without an engine nothing can be compiled or loaded either, and those calls say why.
    if let Ok(engine) = engine::without_pool() {
        engine.precompile_compatibility_hash().hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

/// The header is a magic number, a version, and a layer that tells modules from components.
fn check_header(wasm: &[u8]) -> Result<(), Problem> {
    let message = match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            "the file is a core WebAssembly module, not a component; build it with `pintle build`, \
             or wrap it with `wasm-tools component new`"
        }
        [] => "the file is empty; a plugin is the .wasm file that `pintle build` writes",
        _ => "the file is not a WebAssembly component; a plugin is the .wasm file that `pintle build` writes",
    };
    Err(Problem::new("NotAComponent", message))
}
