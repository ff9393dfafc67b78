//! How much a registry may send, and how long it may take.

use std::time::Duration;

const MIB: u64 = 1024 * 1024;

/// A component. One that embeds CPython takes 18 MB.
pub const COMPONENT_BYTES: u64 = 128 * MIB;
/// A manifest or an index, as the distribution specification advises. Also a signature or a token.
pub const DOCUMENT_BYTES: u64 = 4 * MIB;
/// Manifests on the way to a component: an index, an index inside it, and the image.
pub const MANIFEST_DEPTH: usize = 3;
/// Signatures tried in each layout.
pub const SIGNATURES: usize = 64;
/// Redirects followed for one request.
pub const REDIRECTS: usize = 5;
/// Opening a connection, TLS included.
pub const CONNECT: Duration = Duration::from_secs(10);
/// How long a registry may send nothing while a request is open.
pub const STALL: Duration = Duration::from_secs(15);
/// A whole pull or push, even one that still makes progress.
pub const TRANSFER: Duration = Duration::from_secs(600);
