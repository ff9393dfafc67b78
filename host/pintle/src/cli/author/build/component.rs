//! Turns a compiler's output into the component file that the host loads.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, bail};
use wit_component::{ComponentEncoder, DecodedWasm};

use super::Built;

/// The magic number, then version 1 and layer 0. A component has layer 1.
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Makes `<out_dir>/<name>.wasm` of `wasm`, which is a core module or a component already.
pub fn publish(name: &str, wasm: &Path, out_dir: &Path) -> anyhow::Result<Built> {
    let mut bytes = fs::read(wasm).with_context(|| format!("cannot read {}", wasm.display()))?;
    if bytes.starts_with(CORE_MODULE_HEADER) {
        bytes = encode(&bytes).with_context(|| {
            format!(
                "cannot make a component of {name}; if a dependency expects a browser (wasm-bindgen), turn that \
                 feature off"
            )
        })?;
    }
    if !exports_reconciler(&bytes).with_context(|| format!("cannot read the component of {name}"))? {
        bail!("{name} is not a plugin: it does not export pintle:operator/reconciler; call `pintle_sdk::export!`");
    }
    let path = out_dir.join(format!("{name}.wasm"));
    let changed =
        write_if_changed(out_dir, &path, &bytes).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Built { name: name.into(), path, size: bytes.len() as u64, changed })
}

fn encode(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    ComponentEncoder::default().module(module)?.encode()
}

/// Decoding validates the component too.
fn exports_reconciler(component: &[u8]) -> anyhow::Result<bool> {
    let DecodedWasm::Component(resolve, world) = wit_component::decode(component)? else { return Ok(false) };
    let mut exports = resolve.worlds[world].exports.keys().map(|key| resolve.name_world_key(key));
    Ok(exports.any(|name| name.starts_with("pintle:operator/reconciler@")))
}

/// Replaces the file in one step, since a host may be reading it.
fn write_if_changed(dir: &Path, path: &Path, bytes: &[u8]) -> std::io::Result<bool> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(false);
    }
    fs::create_dir_all(dir)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(true)
}
