//! Plugins written in Python. Building and compiling one takes half a minute, so the tests share two.

pub mod contract;
pub mod reach;
mod twins;

use std::{io::Write, process::Command};

use pintle_harness::{Component, guest_target_dir, pintle_command, root, run, tool};
use pintle_sandbox::{Plugin, Sandbox, precompile};

/// An interpreter that can import `tzdata`, the SDK and the modules in `folder`.
fn python(folder: &str) -> Command {
    let mut python = Command::new(tool("tzdata-python"));
    let path = std::env::join_paths([root().join("guest-sdk/python"), root().join(folder)]).unwrap();
    python.current_dir(root().join(folder)).env("PYTHONPATH", path).env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

/// Builds a folder as its author would, in a virtual environment that holds its dependencies.
pub fn build(folder: &str, name: &str) -> Component {
    let interpreter = tool("tzdata-python");
    let mut build = pintle_command();
    build.env("PINTLE_COMPONENTIZE_PY", tool("componentize-py")).env("CARGO_TARGET_DIR", guest_target_dir());
    build.env("VIRTUAL_ENV", interpreter.ancestors().nth(2).unwrap());
    let path = run(build.args(["build", folder, "--out-dir"]).arg(root().join("target/python"))).ok();
    Component::from_file(name, path.trim_end())
}

pub async fn load(component: &Component) -> Plugin {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&precompile(component.bytes()).unwrap()).unwrap();
    Sandbox::new(1).unwrap().load(file).await.unwrap()
}

#[test]
fn the_sdks_unit_tests_pass() {
    let report = run(python("guest-sdk/python/tests").args(["-m", "unittest"])).exits(0).stderr;
    assert!(!report.contains("Ran 0 tests"), "{report}");
}
