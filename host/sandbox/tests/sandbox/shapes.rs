//! Components made from WebAssembly text.

use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

const MANIFEST: &str = r#"{"name": "shape", "version": "1",
    "parent": {"apiVersion": "example.com/v1", "kind": "Shape", "plural": "shapes", "namespaced": true}}"#;

/// A plugin of the world `operator` that replies with no children, after the instructions given here.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub contract: &'a str,
    pub manifest: &'a str,
    /// Further fields of the module.
    pub fields: &'a str,
    pub describe: &'a str,
    pub reconcile: &'a str,
}

pub const PLAIN: Shape = Shape { contract: "1.0.0", manifest: MANIFEST, fields: "", describe: "", reconcile: "" };

impl Shape<'_> {
    pub fn build(self) -> Vec<u8> {
        let Self { contract, manifest, fields, describe, reconcile } = self;
        let length = manifest.len();
        // Address 0 holds what `describe` returns, and the zeroes at 64 read as an empty reply.
        let text = format!(
            r#"(module
                (import "pintle:operator/context@{contract}" "now-ms" (func $now (result i64)))
                (memory (export "memory") 1)
                (data (i32.const 1024) {manifest:?})
                {fields}
                (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 32768)
                (func (export "pintle:operator/reconciler@{contract}#describe") (result i32)
                    {describe}
                    (i32.store (i32.const 0) (i32.const 1024))
                    (i32.store (i32.const 4) (i32.const {length}))
                    i32.const 0)
                (func (export "pintle:operator/reconciler@{contract}#reconcile") (param i32 i32 i32 i32) (result i32)
                    {reconcile}
                    i32.const 64))"#
        );
        let mut module = wat::parse_str(text).unwrap();
        let mut resolve = Resolve::default();
        let wit = include_str!("../../wit/operator.wit").replace("@1.0.0", &format!("@{contract}"));
        let package = resolve.push_str("operator.wit", &wit).unwrap();
        let world = resolve.select_world(&[package], Some("operator")).unwrap();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }
}
