//! Named data that follows a component's code, in custom sections at the end of its file.
//!
//! Plugins that differ only in their attachments have the same code, which a host compiles and maps once.

/// An attachment's section has this in front of its name.
pub const SECTION_PREFIX: &str = "pintle-attachment:";
/// For one component. A chart may bring a hundred CRDs.
pub const MAX_COUNT: usize = 512;
/// For one attachment, which a call reads whole.
pub const MAX_BYTES: u64 = 32 * 1024 * 1024;

/// The name of the attachment that holds one of the manifest's `crds`, as JSON.
pub fn of_crd(crd: &str) -> String {
    format!("crds/{crd}")
}

/// Adds an attachment to the end of a component.
pub fn append(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    const CUSTOM_SECTION: u8 = 0;
    let name = format!("{SECTION_PREFIX}{name}");
    let header = [leb128(name.len()), name.into_bytes()].concat();
    component.push(CUSTOM_SECTION);
    component.extend(leb128(header.len() + data.len()));
    component.extend(header);
    component.extend(data);
}

fn leb128(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
