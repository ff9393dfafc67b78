//! The engine as a component. A release's binary holds one, and any other compiles it once from the source that it holds.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use sha2::{Digest, Sha256};

use crate::{
    assets,
    build::{Project, component},
    file::{self, File},
    report,
    toolchain::{
        Compiled,
        rust::sdk::{self, WORKSPACE_MANIFEST, standalone},
    },
    tools::setting,
};

/// A core module or a component, or nothing. See `build.rs`.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/helm-engine.wasm"));
const WORKSPACE: &str =
    "[workspace]\nresolver = \"3\"\nmembers = [\"engine\"]\nexclude = [\"sdk\", \"chart\", \"template\"]\n";

pub async fn component() -> anyhow::Result<Vec<u8>> {
    if let Some(path) = setting("PINTLE_HELM_ENGINE") {
        return encode(path.into());
    }
    if !EMBEDDED.is_empty() {
        let file = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        fs::write(&file, EMBEDDED).context("cannot write a temporary file")?;
        return encode(file.path().into());
    }
    let sources = sources();
    let folder = cache_folder()?.join(digest(&sources));
    let engine = folder.join("engine.wasm");
    fs::create_dir_all(&folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    let lock = fs::File::create(folder.join("lock"))?;
    tokio::task::block_in_place(|| lock.lock())?;
    if !engine.is_file() {
        report::step("Compiling", "the Helm engine, once; a binary from a release has it built in");
        let bytes = compile(&folder.join("source"), &sources).await.context("cannot build the Helm engine")?;
        component::replace(&engine, &bytes).with_context(|| format!("cannot write {}", engine.display()))?;
    }
    encode(engine)
}

fn encode(wasm: PathBuf) -> anyhow::Result<Vec<u8>> {
    component::encode(&Compiled { name: "the Helm engine".into(), wasm, target_dir: PathBuf::new() })
}

async fn compile(folder: &Path, sources: &[File]) -> anyhow::Result<Vec<u8>> {
    file::write_all(folder, sources)?;
    let project = Project::around(&folder.join("engine"))?;
    let compiled = project.toolchain.compile(&[&project]).await?;
    let bytes = component::encode(compiled.first().context("cargo made no plugin")?)?;
    fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(bytes)
}

/// A workspace of the engine, the two crates under it and the SDK, with the versions that this binary was built with.
fn sources() -> Vec<File> {
    let mut files = assets::folder("helm-engine", "");
    for file in &mut files {
        if file.path == "workspace.lock" {
            file.path = "Cargo.lock".into();
        } else if let Some(folder) = file.path.strip_suffix("/manifest.toml") {
            let manifest = standalone(&file.text, WORKSPACE_MANIFEST);
            file.text = manifest.replace("\"plugins/helm/", "\"../").replace("\"guest-sdk/rust\"", "\"../sdk\"");
            file.path = format!("{folder}/Cargo.toml");
        }
    }
    files.extend(sdk::files());
    files.push(File::new("Cargo.toml", WORKSPACE));
    files
}

fn digest(files: &[File]) -> String {
    let mut hasher = Sha256::new();
    for File { path, text } in files {
        hasher.update(format!("{path} {}\n{text}", text.len()));
    }
    hex::encode(&hasher.finalize()[..8])
}

fn cache_folder() -> anyhow::Result<PathBuf> {
    let cache = setting("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache
        .context("there is no home folder to keep the Helm engine in; set XDG_CACHE_HOME")?
        .join("pintle/helm-engine"))
}
