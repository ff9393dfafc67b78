//! Ports for servers that cannot be handed an open socket.

use std::{collections::BTreeSet, io, net::TcpListener, ops::Range};

use parking_lot::Mutex;

use super::{Error, Result};

/// Below the ephemeral ports of Linux and macOS, so no outgoing connection takes one while its server restarts.
const PORTS: Range<u16> = 12000..30000;

/// A loopback port that is free now and that this process has not given out before.
pub fn free_port() -> Result<u16> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock();
    (0..1000)
        .map(|_| rand::random_range(PORTS))
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok() && given.insert(port))
        .ok_or_else(|| Error::io("find a free loopback port")(io::ErrorKind::AddrInUse.into()))
}

/// Starts a server on a free port, and on another if some other process took that one first.
pub(super) fn on_free_port<T>(mut start: impl FnMut(u16) -> Result<T>) -> Result<T> {
    for _ in 0..3 {
        match start(free_port()?) {
            Err(Error::NotReady { log, .. }) if log.contains("address already in use") => {}
            outcome => return outcome,
        }
    }
    start(free_port()?)
}
