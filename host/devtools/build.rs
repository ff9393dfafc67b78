//! Lists the files under `assets/`, so that an installed binary needs no checkout.
//!
//! They are links into the repository, which `cargo package` replaces with copies. None is called Cargo.toml, since
//! cargo leaves a folder with one out of the package.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=assets");
    let mut names = Vec::new();
    list(Path::new("assets"), &mut names)?;
    names.sort();
    let entry = |name| format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))),\n");
    let out_dir = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    embed_helm_engine(&Path::new(&out_dir).join("helm-engine.wasm"))?;
    fs::write(Path::new(&out_dir).join("assets.rs"), format!("&[{}]", names.iter().map(entry).collect::<String>()))
}

/// A release names a built engine, so that its users need no compiler. Any other build gets an empty file.
fn embed_helm_engine(destination: &Path) -> io::Result<()> {
    const VARIABLE: &str = "PINTLE_EMBED_HELM_ENGINE";
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let Some(engine) = env::var_os(VARIABLE) else { return fs::write(destination, "") };
    println!("cargo::rerun-if-changed={}", engine.display());
    fs::copy(engine, destination).map(drop)
}

fn list(folder: &Path, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || name.ends_with('~') || name == "__pycache__" {
            continue;
        }
        if path.is_dir() {
            list(&path, names)?;
        } else {
            names.push(path.to_string_lossy().into_owned());
        }
    }
    Ok(())
}
