//! Runs `go build`, with the plugin's CRDs linked in.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::{SDK, component, crds, go, packages};
use crate::{report, toolchain::Compiled, tools::setting};

/// Compiles the main package in `folder`.
pub async fn plugin(folder: &Path) -> anyhow::Result<Compiled> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let packages = packages::list(folder).await?;
    let Some(main) = packages.last().filter(|main| main.name == "main" && main.deps.iter().any(|path| path == SDK))
    else {
        bail!("{} is not a plugin: that is a main package that calls Serve of {SDK}", folder.display());
    };

    report::step("Compiling", format_args!("{name} ({})", folder.display()));
    let target_dir = setting("CARGO_TARGET_DIR").map_or_else(|| main.module.dir.join("target"), PathBuf::from);
    let work = std::path::absolute(target_dir.join("go").join(&name))?;
    fs::create_dir_all(&work).with_context(|| format!("cannot write in {}", target_dir.display()))?;
    let lock = fs::File::create(work.join("lock"))?;
    tokio::task::block_in_place(|| lock.lock())?;

    // The overlay adds a file to the main package for this build alone.
    let (added, overlay) = (work.join("crds.go.txt"), work.join("overlay.json"));
    fs::write(&added, source_with(&crds::generate(&packages, &work).await?))?;
    let virtual_path = main.dir.join("zz_pintle_crds.go").to_string_lossy().into_owned();
    fs::write(&overlay, json!({"Replace": {virtual_path: added.to_string_lossy()}}).to_string())?;

    let module = work.join("module.wasm");
    let (overlay, output) = (format!("-overlay={}", overlay.display()), format!("-o={}", module.display()));
    // The SDK takes memory for the host from the Go runtime's own variables, which the linker would otherwise refuse.
    let link = format!("-ldflags=-s -w -checklinkname=0 -X {SDK}/internal/abi.mainModule={}", main.module.path);
    go(folder, &["build", "-trimpath", "-buildvcs=false", "-buildmode=c-shared", &link, &overlay, &output]).await?;

    let wasm = work.join("component.wasm");
    let bytes = component::wrap(fs::read(&module)?).with_context(|| format!("cannot make a component of {name}"))?;
    // Another build may be reading the last one.
    let partial = work.join("component.partial");
    fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, &wasm))?;
    Ok(Compiled { name, wasm, target_dir })
}

fn source_with(crds: &str) -> String {
    // A JSON string is a Go string, except that Go allows a byte order mark only at the start of a file.
    let literal = Value::from(crds).to_string().replace('\u{feff}', "\\ufeff");
    format!(
        "package main\n\nimport _ \"unsafe\"\n\n//go:linkname pintleCRDs {SDK}.generatedCRDs\nvar pintleCRDs string\n\n\
         func init() {{ pintleCRDs = {literal} }}\n"
    )
}
