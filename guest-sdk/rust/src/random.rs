//! Gives `getrandom`, and so `rand` and the RustCrypto crates, the call's randomness.
//!
//! This target has no source of its own, and `getrandom` looks for one under a symbol's name. That takes `unsafe`.
#![allow(unsafe_code, reason = "getrandom has no safe way to name a backend")]

use crate::wasm::bindings::pintle::operator::context;

/// The most that the host gives at once.
const CHUNK: usize = 64 * 1024;

fn random_bytes(count: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(count);
    while bytes.len() < count {
        bytes.extend(context::random_bytes((count - bytes.len()).min(CHUNK) as u32));
    }
    bytes
}

fn fill(buffer: &mut [u8]) -> Result<(), getrandom02::Error> {
    buffer.copy_from_slice(&random_bytes(buffer.len()));
    Ok(())
}

getrandom02::register_custom_getrandom!(fill);

/// The backend of getrandom 0.3 and 0.4, which both look for this name. The error is a non-zero `i32` in both, and none
/// is ever returned. Naming either one's type would have this crate depend on it, and so fail to compile wherever the
/// flag that chooses this backend is not set.
///
/// # Safety
///
/// `buffer` must be valid for writes of `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(buffer: *mut u8, length: usize) -> Result<(), std::num::NonZeroI32> {
    let bytes = random_bytes(length);
    // SAFETY: The caller vouches for `buffer`, and `bytes` is a new allocation of that length.
    unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr(), length) };
    Ok(())
}
