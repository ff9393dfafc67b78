//! Turns a compiler's output into the component file that the host loads.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, bail};
use wit_component::{ComponentEncoder, DecodedWasm};

use crate::toolchain::Compiled;

/// The magic number, then version 1 and layer 0. A component has layer 1.
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// The plugin as a component, whether the compiler made a core module or a component.
pub fn encode(Compiled { name, wasm, .. }: &Compiled) -> anyhow::Result<Vec<u8>> {
    let mut bytes = fs::read(wasm).with_context(|| format!("cannot read {}", wasm.display()))?;
    if bytes.starts_with(CORE_MODULE_HEADER) {
        bytes = wrap_module(&bytes).with_context(|| {
            format!(
                "cannot make a component of {name}; if a dependency expects a browser (wasm-bindgen), turn that \
                 feature off"
            )
        })?;
    }
    if !exports_reconciler(&bytes).with_context(|| format!("cannot read the component of {name}"))? {
        bail!("{name} is not a plugin: it does not export pintle:operator/reconciler; call `pintle_sdk::export!`");
    }
    Ok(bytes)
}

fn wrap_module(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    ComponentEncoder::default().module(module)?.encode()
}

/// Decoding validates the component too.
fn exports_reconciler(component: &[u8]) -> anyhow::Result<bool> {
    let DecodedWasm::Component(resolve, world) = wit_component::decode(component)? else { return Ok(false) };
    let mut exports = resolve.worlds[world].exports.keys().map(|key| resolve.name_world_key(key));
    Ok(exports.any(|name| name.starts_with("pintle:operator/reconciler@")))
}

/// Replaces the file in one step, since a host may be reading it.
pub fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
