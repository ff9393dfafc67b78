//! Makes a component of Go's output, which is a core module for WASI preview 1.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use crate::assets;

/// The contract with every hook, and the part of `wasi:http` that the SDKs call. The world is the same for Python.
const WIT_FILES: [&str; 4] = ["deps/io.wit", "deps/http.wit", "deps/operator.wit", "plugin.wit"];

/// The component imports only what the module does.
pub fn wrap(mut module: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    let files = assets::folder("python-sdk/wit", "");
    let mut resolve = Resolve::new();
    let mut packages = Vec::new();
    for file in WIT_FILES.iter().filter_map(|name| files.iter().find(|file| file.path == *name)) {
        packages.push(resolve.push_str(&file.path, &file.text)?);
    }
    let world = resolve.select_world(&packages[packages.len() - 1..], None)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default()
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}
