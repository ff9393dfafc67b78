//! Go's `encoding/json`. Its output feeds checksums and its errors reach templates, so both must match to the byte.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::{Style, encode, encode_with};
