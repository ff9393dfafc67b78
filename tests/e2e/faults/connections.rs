//! Watches share connections, and survive the death of one.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use parking_lot::Mutex;

use super::support::*;

/// Passes TLS on to the API server as it is.
struct Wire {
    url: String,
    /// For each connection that was made, and while it is open: whether it is dead.
    connections: Arc<Mutex<Vec<Weak<AtomicBool>>>>,
}

impl Wire {
    fn start(t: &Test) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Self { url: format!("https://{}", listener.local_addr().unwrap()), connections: Arc::default() };
        let address = t.cluster.api().url().trim_start_matches("https://").to_owned();
        let connections = wire.connections.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, is_dead) = (TcpStream::connect(&address).unwrap(), Arc::<AtomicBool>::default());
                connections.lock().push(Arc::downgrade(&is_dead));
                copy(client.try_clone().unwrap(), server.try_clone().unwrap(), is_dead.clone());
                copy(server, client, is_dead);
            }
        });
        wire
    }

    fn open(&self) -> Vec<Arc<AtomicBool>> {
        self.connections.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// A dead connection loses all that is sent on it, and neither end is told.
fn copy(mut from: TcpStream, mut to: TcpStream, is_dead: Arc<AtomicBool>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if !is_dead.load(Ordering::Relaxed) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

#[test]
fn watches_in_200_namespaces_take_at_most_20_connections() {
    let t = Test::private();
    let wire = Wire::start(&t);
    let _host = t.host_with().through(&wire.url).start();
    // With its own kind, two kinds of children and two that it reads, the puppet has 1,000 watches.
    let others = (1..200).map(|index| format!("{}-{index:03}", t.ns));
    let namespaces: Vec<_> = others.chain([t.ns.clone()]).collect();
    t.install_with(&Puppet::new().build(), json!({"namespaces": namespaces.join(",")}));
    t.apply(Puppet::new().parent("parent", json!({"children": [note("child")]}))).reconciled();
    t.object("ConfigMap", "child").delete();
    t.object("ConfigMap", "child").wait_exists();

    eventually("the connections of the writes have been closed", || match wire.open().len() {
        0..=20 => Ok(()),
        open => Err(format!("{open} are open")),
    });
    assert!(wire.connections.lock().len() < 100, "{} were made", wire.connections.lock().len());
}

#[test]
fn a_shared_connection_that_dies_without_a_word_is_replaced() {
    let t = Test::new();
    let wire = Wire::start(&t);
    // So no check of a single watch can be what notices.
    let _host = t.host_with().through(&wire.url).flag("--watch-idle-timeout", "1h").start();
    puppet().start(&t, json!({"children": [note("child")]})).reconciled();

    wire.open().iter().for_each(|is_dead| is_dead.store(true, Ordering::Relaxed));
    t.object("ConfigMap", "child").delete();
    t.object("ConfigMap", "child").wait_exists();
}
