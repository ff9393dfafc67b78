//! Plugins and fixtures, built on first use.

use std::{
    collections::BTreeMap,
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::{pintle_command, pintle_path, root, run, tool};

const WASM: &str = "wasm32-unknown-unknown";

/// A component's file. Tests of bad input may hold any bytes in one.
#[derive(Clone)]
pub struct Component {
    name: String,
    path: PathBuf,
    bytes: Arc<[u8]>,
}

impl Component {
    /// `name` is the registration's and the repository's, when the component is installed.
    pub fn from_file(name: &str, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
        Self { name: name.into(), path, bytes: bytes.into() }
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Self {
        let path = crate::cluster::run_folder().path().join(format!("{}.wasm", hex::encode(Sha256::digest(bytes))));
        write_atomically(&path, bytes);
        Self { name: name.into(), path, bytes: bytes.into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// As text, since it mostly goes into a command line.
    pub fn path(&self) -> &str {
        self.path.to_str().expect("the path is UTF-8")
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// The component of `plugins/<name>`.
pub fn plugin(name: &str) -> Component {
    built(name, &format!("plugins/{name}"), "target/plugins")
}

/// The component of `tests/fixtures/<name>`.
pub fn fixture(name: &str) -> Component {
    built(name, &format!("tests/fixtures/{name}"), "target/fixtures")
}

/// The engine of Helm plugins, with no chart. `PINTLE_HELM_ENGINE` gives it to `pintle build`.
pub fn helm_engine() -> Component {
    built("helm-engine", "plugins/helm/engine", "target/helm")
}

/// The component of the Go plugin in a folder of the repository.
pub fn go_plugin(folder: &str) -> Component {
    let mut build = pintle_command();
    with_go(&mut build).env("CARGO_TARGET_DIR", guest_target_dir());
    let path = run(build.args(["build", folder, "--out-dir"]).arg(root().join("target/go"))).ok();
    Component::from_file(folder.rsplit('/').next().unwrap_or(folder), path.trim_end())
}

/// Puts Go first on a command's PATH. Every use of Go in the repository has cgo off, so that all share what is compiled.
pub fn with_go(command: &mut Command) -> &mut Command {
    let own_path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).map(Into::into);
    let inherited = own_path.or_else(|| env::var_os("PATH")).unwrap_or_default();
    let folders = tool("go").parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited));
    command.env("PATH", env::join_paths(folders).expect("PATH can be joined again")).env("CGO_ENABLED", "0")
}

/// Apart from the host's, so that neither build waits for the other's lock.
pub fn guest_target_dir() -> PathBuf {
    root().join("target/guest")
}

pub(crate) fn prebuilt() -> bool {
    env::var_os("PINTLE_TEST_PREBUILT").is_some_and(|value| !value.is_empty())
}

fn built(name: &str, source: &str, outputs: &str) -> Component {
    static BUILT: Mutex<BTreeMap<PathBuf, Arc<Mutex<Option<Component>>>>> = Mutex::new(BTreeMap::new());
    let (source, outputs) = (root().join(source), root().join(outputs));
    let slot = BUILT.lock().entry(source.clone()).or_default().clone();
    let mut slot = slot.lock();
    let component = slot.get_or_insert_with(|| {
        let file = outputs.join(format!("{name}.wasm"));
        if prebuilt() {
            assert!(file.exists(), "PINTLE_TEST_PREBUILT is set, but {} has not been built", file.display());
        } else if pintle_path().exists() {
            let mut build = pintle_command();
            build.env("PINTLE_CARGO", tool("wasm-cargo")).env("CARGO_TARGET_DIR", guest_target_dir());
            run(build.arg("build").arg(&source).arg("--out-dir").arg(&outputs)).ok();
        } else {
            write_atomically(&file, &build_without_pintle(name));
        }
        Component::from_file(name, file)
    });
    component.clone()
}

/// For the tests of a library, which cargo runs without building the binary.
fn build_without_pintle(name: &str) -> Vec<u8> {
    let cargo = tool("wasm-cargo");
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(cargo.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&inherited)));
    let mut build = Command::new(&cargo);
    build.current_dir(root()).env("PATH", path.expect("PATH can be joined again"));
    build.args(["build", "--release", "--lib", "--package", name, "--target", WASM, "--target-dir"]);
    run(build.arg(guest_target_dir())).ok();
    let module = guest_target_dir().join(WASM).join("release").join(format!("{}.wasm", name.replace('-', "_")));
    let module = fs::read(module).expect("cargo made a module");
    let encoder = wit_component::ComponentEncoder::default().validate(true).module(&module);
    encoder.and_then(|mut encoder| encoder.encode()).expect("the module makes a component")
}

/// Another test may be reading the file.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) {
    let folder = path.parent().expect("a file has a folder");
    fs::create_dir_all(folder).expect("the folder can be made");
    let mut file = tempfile::NamedTempFile::new_in(folder).expect("a file can be made");
    file.write_all(bytes).expect("the file can be written");
    file.persist(path).expect("the file can be renamed");
}
