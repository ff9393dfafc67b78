//! Go's `path` package. The `os` functions behave as on Linux.

use bstr::ByteSlice;

use super::{part, string};
use crate::Type::String as Text;
use crate::{Context, Function, Result, Value};

const BASE: Function = Function::new("base", &[Text], base);
const DIR: Function = Function::new("dir", &[Text], |_, args| string(clean(split(args[0].bytes()).0)));
const CLEAN: Function = Function::new("clean", &[Text], |_, args| string(clean(args[0].bytes())));
const IS_ABS: Function = Function::new("isAbs", &[Text], |_, args| Ok(args[0].bytes().starts_with(b"/").into()));
const EXT: Function = Function::new("ext", &[Text], |_, args| {
    let (_, name) = split(args[0].bytes());
    Ok(part(&args[0], &name[name.rfind_byte(b'.').unwrap_or(name.len())..]))
});

pub(super) const FUNCTIONS: &[Function] = &[
    BASE,
    BASE.named("osBase"),
    DIR,
    DIR.named("osDir"),
    CLEAN,
    CLEAN.named("osClean"),
    IS_ABS,
    IS_ABS.named("osIsAbs"),
    EXT,
    EXT.named("osExt"),
];

/// Splits after the last slash.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

fn base(_: &mut Context, args: &[Value]) -> Result<Value> {
    let path = args[0].bytes();
    let name = path.rsplit(|byte| *byte == b'/').find(|name| !name.is_empty());
    string(name.unwrap_or(if path.is_empty() { b"." } else { b"/" }))
}

fn clean(path: &[u8]) -> Vec<u8> {
    let is_absolute = path.starts_with(b"/");
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split(|byte| *byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if is_absolute || names.last().is_some_and(|last| *last != b"..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let start: &[u8] = match (is_absolute, names.is_empty()) {
        (true, _) => b"/",
        (false, true) => b".",
        (false, false) => b"",
    };
    [start, &names.join(&b'/')].concat()
}
