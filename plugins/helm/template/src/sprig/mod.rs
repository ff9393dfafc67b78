//! The functions of Sprig 3.3. Where Sprig panics, these fail with the text of the panic, as Go's evaluator does.

mod case;
mod certificates;
mod crypto;
mod dates;
mod decimal;
mod defaults;
mod dicts;
mod encoding;
mod keys;
mod lists;
mod numbers;
mod paths;
mod patterns;
mod random;
mod strings;
mod urls;
mod versions;
mod wrapping;

use crate::{Function, Result, Str, Value};

pub(crate) const GROUPS: &[&[Function]] = &[
    case::FUNCTIONS,
    certificates::FUNCTIONS,
    crypto::FUNCTIONS,
    dates::FUNCTIONS,
    decimal::FUNCTIONS,
    defaults::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    numbers::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    random::FUNCTIONS,
    strings::FUNCTIONS,
    urls::FUNCTIONS,
    versions::FUNCTIONS,
    wrapping::FUNCTIONS,
];

const NIL_DEREFERENCE: &str = "runtime error: invalid memory address or nil pointer dereference";

fn string(string: impl Into<Str>) -> Result<Value> {
    Ok(Value::string(string))
}

/// A part of a string argument, without a copy.
fn part(whole: &Value, part: &[u8]) -> Value {
    Value::String(whole.as_str().map_or_else(|| part.into(), |whole| whole.share(part)))
}

/// Sprig's `toString`, which differs from `%v` for bytes.
fn to_string(value: &Value) -> Result<Str> {
    if let Value::Bytes(bytes) = value { Ok(bytes.clone()) } else { value.to_text() }
}
