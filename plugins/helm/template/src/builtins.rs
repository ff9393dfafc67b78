//! The functions of `text/template` itself. The evaluator has `and` and `or`, and Sprig replaces `slice`.

use std::cmp::Ordering;
use std::rc::Rc;

use crate::Type::{Any, String as Text};
use crate::value::runes;
use crate::{Context, Function, Result, Value, format};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("not", &[Any], |_, args| Ok((!args[0].is_true()).into())),
    Function::new("len", &[Any], length),
    Function::new("index", &[Any, Any], index).variadic(),
    Function::new("call", &[Any, Any], call).variadic(),
    Function::new("eq", &[Any, Any], equals_any).variadic(),
    Function::new("ne", &[Any, Any], |_, args| Ok((!equal(&args[0], &args[1])?).into())),
    Function::new("lt", &[Any, Any], |_, args| Ok((order(args)? == Some(Ordering::Less)).into())),
    Function::new("le", &[Any, Any], |_, args| Ok(order(args)?.is_some_and(Ordering::is_le).into())),
    // Go defines these two as the opposites of the two above, so they hold for NaN.
    Function::new("gt", &[Any, Any], |_, args| Ok(order(args)?.is_none_or(Ordering::is_gt).into())),
    Function::new("ge", &[Any, Any], |_, args| Ok(order(args)?.is_none_or(Ordering::is_ge).into())),
    Function::new("print", &[Any], |_, args| Ok(Value::string(format::sprint(args)?))).variadic(),
    Function::new("println", &[Any], |_, args| Ok(Value::string(format::sprintln(args)?))).variadic(),
    Function::new("printf", &[Text, Any], |_, args| Ok(Value::string(format::sprintf(args[0].bytes(), &args[1..])?)))
        .variadic(),
    Function::new("html", &[Any], html).variadic(),
    Function::new("js", &[Any], js).variadic(),
    Function::new("urlquery", &[Any], urlquery).variadic(),
];

fn length(context: &mut Context, args: &[Value]) -> Result<Value> {
    let length = match &*args[0].plain() {
        Value::String(bytes) | Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        Value::Nil if context.first_argument_in_interface => return Err("len of nil pointer".into()),
        Value::Nil => return Err("reflect: call of reflect.Value.Type on zero Value".into()),
        _ => return Err(format!("len of type {}", args[0].type_name().trim_start_matches('*')).into()),
    };
    Ok(Value::Int(length as i64))
}

fn index(_: &mut Context, args: &[Value]) -> Result<Value> {
    if args[0].is_nil() {
        return Err("index of untyped nil".into());
    }
    let mut item = args[0].clone();
    for key in &args[1..] {
        item = match (&*item.plain(), key) {
            (Value::Map(map), Value::String(key)) => map.get_or_zero(key),
            (Value::Map(_), Value::Nil) => return Err("value is nil; should be of type string".into()),
            (Value::Map(_), _) => return Err(format!("value has type {}; should be string", key.type_name()).into()),
            (Value::List(list), _) => list[position(key, list.len(), "slice")?].clone(),
            (Value::Bytes(bytes), _) => Value::Uint8(bytes[position(key, bytes.len(), "slice")?]),
            (Value::String(bytes), _) => Value::Uint8(bytes[position(key, bytes.len(), "string")?]),
            (Value::Nil, _) => return Err("index of nil pointer".into()),
            _ => return Err(format!("can't index item of type {}", item.type_name().trim_start_matches('*')).into()),
        };
    }
    Ok(item)
}

fn position(index: &Value, length: usize, kind: &str) -> Result<usize> {
    let Some(number) = index.plain().integer() else {
        let what = if index.is_nil() { "nil".into() } else { format!("type {}", index.type_name()) };
        return Err(format!("cannot index slice/array with {what}").into());
    };
    match usize::try_from(number) {
        Ok(position) if position < length => Ok(position),
        Ok(position) if position == length => Err(format!("reflect: {kind} index out of range").into()),
        _ => Err(format!("index out of range: {number}").into()),
    }
}

/// No value is a function, so this can only fail.
fn call(context: &mut Context, args: &[Value]) -> Result<Value> {
    if args[0].is_nil() {
        return Err("call of nil".into());
    }
    let name = context.first_argument_code().unwrap_or_else(|| match &args[0] {
        Value::String(string) => string.to_string(),
        other => format!("<{} Value>", other.type_name()),
    });
    Err(format!("non-function {name} of type {}", args[0].type_name()).into())
}

fn equals_any(_: &mut Context, args: &[Value]) -> Result<Value> {
    if args.len() == 1 {
        return Err("missing argument for comparison".into());
    }
    for other in &args[1..] {
        if equal(&args[0], other)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn is_basic(value: &Value) -> bool {
    !matches!(value, Value::Nil | Value::Bytes(_) | Value::List(_) | Value::Map(_) | Value::Object(_))
}

fn incompatible(a: &Value, b: &Value) -> crate::Error {
    format!("incompatible types for comparison: {} and {}", a.type_name(), b.type_name()).into()
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        // An empty `[]byte` comes from a missing file, where Go has nil.
        Value::Bytes(bytes) => bytes.is_empty(),
        _ => value.is_nil(),
    };
    let as_string = |value: &Value| {
        let printed = format::sprintf(b"%s", std::slice::from_ref(value));
        printed.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    match (&*a.plain(), &*b.plain()) {
        (Value::String(x), Value::String(y)) => Ok(x == y),
        (Value::Bool(x), Value::Bool(y)) => Ok(x == y),
        (Value::Float(x), Value::Float(y)) => Ok(x == y),
        (x, y) if x.integer().is_some() && y.integer().is_some() => Ok(x.integer() == y.integer()),
        (Value::Nil, other) | (other, Value::Nil) => Ok(is_nil(other)),
        (x, y) if is_basic(x) || is_basic(y) => Err(incompatible(a, b)),
        _ if a.kind() != b.kind() => {
            let (first, second) = (a.type_name(), b.type_name());
            Err(format!("non-comparable types {}: {first}, {second}: {}", as_string(a)?, b.to_text()?).into())
        }
        (x, y) if is_nil(x) || is_nil(y) => Ok(is_nil(x) == is_nil(y)),
        (Value::Object(x), Value::Object(y)) if a.kind() == "ptr" => Ok(Rc::ptr_eq(x, y)),
        (Value::Object(_), Value::Object(_)) => a.deep_equal(b),
        _ => Err(format!("non-comparable type {}: {}", as_string(b)?, b.type_name()).into()),
    }
}

fn order(args: &[Value]) -> Result<Option<Ordering>> {
    const INVALID: &str = "invalid type for comparison";
    match (&*args[0].plain(), &*args[1].plain()) {
        (Value::String(x), Value::String(y)) => Ok(x.partial_cmp(y)),
        (Value::Float(x), Value::Float(y)) => Ok(x.partial_cmp(y)),
        (x, y) if x.integer().is_some() && y.integer().is_some() => Ok(x.integer().partial_cmp(&y.integer())),
        (Value::Bool(_), Value::Bool(_)) => Err(INVALID.into()),
        (x, y) if is_basic(x) && is_basic(y) => Err(incompatible(&args[0], &args[1])),
        _ => Err(INVALID.into()),
    }
}

/// The text that an escaping function works on.
fn unescaped(args: &[Value]) -> Result<Vec<u8>> {
    let printable = |value: &Value| if value.is_nil() { format::NO_VALUE.into() } else { value.clone() };
    format::sprint(&args.iter().map(printable).collect::<Vec<_>>())
}

fn html(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut out = Vec::new();
    for byte in unescaped(args)? {
        match byte {
            0 => out.extend("\u{FFFD}".bytes()),
            b'"' => out.extend(b"&#34;"),
            b'\'' => out.extend(b"&#39;"),
            b'&' => out.extend(b"&amp;"),
            b'<' => out.extend(b"&lt;"),
            b'>' => out.extend(b"&gt;"),
            _ => out.push(byte),
        }
    }
    Ok(Value::string(out))
}

fn js(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut out = Vec::new();
    for (rune, bytes) in runes(&unescaped(args)?) {
        if matches!(rune, '\\' | '\'' | '"') {
            out.extend([b'\\', bytes[0]]);
        } else if matches!(rune, '<' | '>' | '&' | '=') || (rune != '\x7f' && !format::is_printable(rune)) {
            out.extend(format!("\\u{:04X}", u32::from(rune)).bytes());
        } else {
            out.extend(bytes);
        }
    }
    Ok(Value::string(out))
}

fn urlquery(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut out = Vec::new();
    for byte in unescaped(args)? {
        match byte {
            b' ' => out.push(b'+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => out.push(byte),
            _ => out.extend(format!("%{byte:02X}").bytes()),
        }
    }
    Ok(Value::string(out))
}
