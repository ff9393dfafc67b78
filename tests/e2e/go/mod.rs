//! Plugins written in Go. Each build costs a compile of several megabytes of Wasm, so few tests make one.

mod authoring;
mod contract;
mod migrating;

use std::process::Command;

use pintle_harness::{Run, pintle_path, run, tool, with_go};

use crate::authoring::workshop::Workshop;

/// A program in one of the workshop's folders, with Go on its PATH.
fn command(shop: &Workshop, folder: &str, program: &str) -> Command {
    let mut command = shop.command(if program == "pintle" { pintle_path() } else { tool(program) });
    with_go(&mut command).current_dir(shop.file(folder));
    command
}

fn run_in(shop: &Workshop, folder: &str, line: &str) -> Run {
    let words: Vec<_> = line.split(' ').collect();
    run(command(shop, folder, words[0]).args(&words[1..]))
}

/// What a Go author would check of the code that `pintle new` wrote. The part of `go vet` that `go test` runs would
/// analyse every dependency again, so it is off here and in `make test`.
#[track_caller]
fn is_formatted_and_passes_its_tests(shop: &Workshop, folder: &str) {
    assert_eq!(run_in(shop, folder, "gofmt -d .").stdout, "");
    run_in(shop, folder, "go vet ./...").ok();
    let report = run_in(shop, folder, "go test -vet=off -v ./...").ok();
    assert!(report.contains("--- PASS: Test"), "{report}");
}
