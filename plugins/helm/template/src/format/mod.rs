//! Go's `fmt` and `strconv`, for the types that a [`Value`] can have.

mod number;
mod printer;
mod printf;
mod quote;

use printer::{Printer, Spec};
pub use printf::sprintf;
pub use quote::quote;
pub(crate) use quote::{code_point, is_printable};

use crate::{Error, Result, Value};

/// The most that one value may print as, whatever the limits of the execution.
pub(crate) const MAX_BYTES: usize = 32 << 20;

pub(crate) const NO_VALUE: &str = "<no value>";

pub(crate) fn check_length(out: &[u8]) -> Result<()> {
    if out.len() > MAX_BYTES {
        return Err(Error::limit(format!("the text is longer than the limit of {MAX_BYTES} bytes")));
    }
    Ok(())
}

pub(crate) fn push_rune(out: &mut Vec<u8>, rune: char) {
    out.extend_from_slice(rune.encode_utf8(&mut [0; 4]).as_bytes());
}

/// What `%v` prints for a `float64`.
pub fn float(number: f64) -> String {
    number::float(number, &Spec::default())
}

/// Appends what `%v` prints.
pub(crate) fn write_value(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    Printer::new(out, Spec::default()).argument(value)
}

/// Appends what an action prints. Unlike `%v`, it follows a pointer.
pub(crate) fn write_printable(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    match value {
        Value::String(string) => out.extend_from_slice(string),
        Value::Nil => out.extend_from_slice(NO_VALUE.as_bytes()),
        _ => Printer::new(out, Spec::default()).pointee(value)?,
    }
    Ok(())
}

pub(crate) fn sprint(args: &[Value]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (position, arg) in args.iter().enumerate() {
        if position > 0 && arg.kind() != "string" && args[position - 1].kind() != "string" {
            out.push(b' ');
        }
        write_value(&mut out, arg)?;
    }
    Ok(out)
}

pub(crate) fn sprintln(args: &[Value]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (position, arg) in args.iter().enumerate() {
        if position > 0 {
            out.push(b' ');
        }
        write_value(&mut out, arg)?;
    }
    out.push(b'\n');
    Ok(out)
}
