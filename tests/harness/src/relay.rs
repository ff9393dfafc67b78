//! A way to the cluster's registry that a test can close, while other tests go on using the registry.

use std::net::SocketAddr;

use pintle_devtools::localstack::{block_on, runtime};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
};

use crate::{Component, Image, Test};

pub struct RegistryRelay {
    address: SocketAddr,
    is_open: watch::Sender<bool>,
    server: JoinHandle<()>,
}

impl RegistryRelay {
    pub fn start(test: &Test) -> Self {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).expect("loopback has a free port");
        let address = listener.local_addr().expect("it is bound");
        let (is_open, follower) = watch::channel(true);
        let registry = test.cluster.registry.address().to_owned();
        let server = runtime().spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, registry.clone(), follower.clone()));
            }
        });
        Self { address, is_open, server }
    }

    /// As [`Test::push`], with a reference that leads through the relay.
    #[track_caller]
    pub fn push(&self, test: &Test, component: &Component, tag: &str) -> Image {
        let Image { reference, digest } = test.push(component, tag);
        Image { reference: reference.replacen(test.cluster.registry.address(), &self.address.to_string(), 1), digest }
    }

    /// Ends every connection, and each new one until [`RegistryRelay::open`].
    pub fn close(&self) {
        self.is_open.send_replace(false);
    }

    pub fn open(&self) {
        self.is_open.send_replace(true);
    }
}

impl Drop for RegistryRelay {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn relay(mut client: TcpStream, registry: String, mut is_open: watch::Receiver<bool>) {
    let copy = async { copy_bidirectional(&mut client, &mut TcpStream::connect(registry).await?).await };
    tokio::select! {
        biased;
        _ = is_open.wait_for(|is_open| !is_open) => {}
        _ = copy => {}
    }
}
