//! Runs componentize-py, which puts a plugin and a Python interpreter into one component.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, ensure};
use tokio::process::Command;

use crate::{
    file, report,
    sources::Snapshot,
    tools::{self, setting},
};

/// Returns the component, which is kept under `target_dir`.
pub async fn component(root: &Path, name: &str, target_dir: &Path) -> anyhow::Result<PathBuf> {
    ensure!(
        root.join("plugin.py").is_file(),
        "{} has a pyproject.toml but no plugin.py, which must define `operator`",
        root.display()
    );
    let folder = target_dir.join("python").join(name);
    let component = folder.join("component.wasm");
    // Holds a hash of all that the component was built from.
    let stamp = folder.join("stamp");
    fs::create_dir_all(&folder).with_context(|| format!("cannot write in {}", target_dir.display()))?;
    let lock = fs::File::create(folder.join("lock"))?;
    tokio::task::block_in_place(|| lock.lock())?;

    let program = match setting("PINTLE_COMPONENTIZE_PY") {
        Some(program) => program.into(),
        None => tools::locate(["componentize-py"]).await.map(|[program]| program)?,
    };
    // No two builds give the same bytes, so only the source can tell that there is nothing to do.
    let own_sdk = super::sdk_files();
    let mut inputs = DefaultHasher::new();
    (Snapshot::of(&[root.to_owned()])?, &own_sdk, &program, installed_packages()).hash(&mut inputs);
    let inputs = inputs.finish().to_string();
    if component.is_file() && fs::read_to_string(&stamp).is_ok_and(|built_from| built_from == inputs) {
        return Ok(component);
    }
    fs::write(&stamp, "")?;

    report::step("Compiling", format_args!("{name} ({})", root.display()));
    let scratch = tempfile::tempdir()?;
    let mut search_path = vec![root];
    let mut sdk_parent = root;
    if !root.join("pintle/wit").is_dir() {
        file::write_all(scratch.path(), &own_sdk)?;
        sdk_parent = scratch.path();
        search_path.push(sdk_parent);
    }
    let mut command = Command::new(&program);
    command.args(["--quiet", "--world=plugin", "--wit-path"]).arg(sdk_parent.join("pintle/wit"));
    command.args(["componentize", "pintle._component", "--output"]).arg(&component);
    for folder in search_path {
        command.arg("--python-path").arg(folder);
    }
    // Standard output is for the paths of components.
    let status = command.env("RUST_BACKTRACE", "0").stdout(std::io::stderr()).kill_on_drop(true).status().await;
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(status.success(), "componentize-py failed ({status}); its messages are above");
    fs::write(&stamp, inputs)?;
    Ok(component)
}

/// When packages were last added to the active virtual environment, or removed. componentize-py imports from there.
fn installed_packages() -> Option<Vec<SystemTime>> {
    let versions = fs::read_dir(Path::new(&setting("VIRTUAL_ENV")?).join("lib")).ok()?.flatten();
    Some(versions.filter_map(|version| version.path().join("site-packages").metadata().ok()?.modified().ok()).collect())
}
