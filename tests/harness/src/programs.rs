//! Finding and running programs.

use std::{
    collections::BTreeMap,
    env,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{cluster::run_folder, component::prebuilt};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the harness is in tests/harness")
}

/// The path of a program that `scripts/tools` knows, which installs it if need be.
pub fn tool(name: &str) -> PathBuf {
    static FOUND: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    if let Some(path) = FOUND.lock().get(name) {
        return path.clone();
    }
    let path = PathBuf::from(run(Command::new(root().join("scripts/tools")).arg(name)).ok().trim_end());
    FOUND.lock().insert(name.to_owned(), path.clone());
    path
}

/// `$PINTLE_TEST_BINARY`, or else the binary that cargo built along with the running test or example.
pub fn pintle_path() -> PathBuf {
    if let Some(path) = env::var_os("PINTLE_TEST_BINARY") {
        return root().join(path);
    }
    let mut folder = env::current_exe().expect("the running program has a path");
    folder.pop();
    if folder.ends_with("deps") || folder.ends_with("examples") {
        folder.pop();
    }
    folder.join("pintle")
}

/// One for all tests, so that each plugin is compiled once.
pub(crate) fn shared_cache() -> PathBuf {
    if prebuilt() { root().join("target/test-cache") } else { run_folder().path().join("cache") }
}

/// `pintle`, blind to the developer's own settings, cluster, cache and logins.
pub fn pintle_command() -> Command {
    let mut command = Command::new(pintle_path());
    let is_setting = |name: &str| ["PINTLE_", "KUBERNETES_", "OTEL_", "RUST_LOG"].iter().any(|p| name.starts_with(p));
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting)) {
        command.env_remove(name);
    }
    command.env("PINTLE_CACHE_DIR", shared_cache()).env("DOCKER_CONFIG", run_folder().path().join("docker"));
    command.env("KUBECONFIG", "/dev/null").env("NO_COLOR", "1").current_dir(root());
    command
}

/// Runs `pintle` with no cluster, in the root of the repository.
pub fn pintle(args: &[&str]) -> Run {
    run(pintle_command().args(args))
}

pub fn run(command: &mut Command) -> Run {
    run_with_input(command, "")
}

pub fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
    let (mut stdin, input) = (child.stdin.take().expect("it was piped"), input.as_ref());
    let output = thread::scope(|scope| {
        // A program may exit without reading its input.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().expect("a child can be waited for")
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run { line, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A program that has ended.
#[derive(Clone, Debug)]
#[must_use = "check how it ended"]
pub struct Run {
    line: String,
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "the exit code of {}\n{}{}", self.line, self.stdout, self.stderr);
        self
    }

    /// The standard output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// The standard output of a success, parsed.
    #[track_caller]
    pub fn json(self) -> Value {
        let output = self.ok();
        serde_json::from_str(&output).unwrap_or_else(|error| panic!("not JSON ({error}):\n{output}"))
    }

    /// The standard error of a failure.
    #[track_caller]
    pub fn err(self) -> String {
        assert_ne!(self.code, Some(0), "{} should have failed\n{}{}", self.line, self.stdout, self.stderr);
        self.stderr
    }
}
