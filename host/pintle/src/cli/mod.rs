//! The command line.

mod admin;
mod author;
mod cluster;
mod files;
mod format;
mod preview;
mod publish;

use std::{env, process::ExitCode, thread};

use clap::{CommandFactory, Parser};

use crate::allocator;

/// One host for any number of Kubernetes operators, each a WebAssembly component.
#[derive(Parser)]
#[command(name = "pintle", version)]
enum Command {
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Preview(preview::Command),
    #[command(flatten)]
    Publish(publish::Command),
    #[command(flatten)]
    Admin(admin::Command),
}

/// As with clap's own errors. 1 is kept for a command that worked and found something.
const EXIT_ERROR: u8 = 2;

/// The whole command line, for completions.
pub fn command() -> clap::Command {
    Command::command()
}

pub fn main() -> ExitCode {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // Long calls run beside the workers, on the other half. More workers would mostly wake each other.
    if env::var_os("TOKIO_WORKER_THREADS").is_none() {
        runtime.worker_threads(thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)));
    }
    runtime.thread_keep_alive(pintle_sandbox::THREAD_KEEP_ALIVE);
    let runtime = runtime.enable_all().on_thread_park(allocator::give_back).build();
    runtime.expect("threads can be started").block_on(run())
}

async fn run() -> ExitCode {
    crate::tls::install_provider();
    let outcome = match Command::parse() {
        Command::Author(command) => command.run().await,
        Command::Preview(command) => command.run().await,
        Command::Publish(command) => command.run().await,
        Command::Admin(command) => command.run().await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(EXIT_ERROR)
    })
}
