//! Trimming, joining, splitting and quoting.

use bstr::ByteSlice;

use super::{part, string, to_string};
use crate::Type::{Any, Int, String as Text};
use crate::value::runes;
use crate::{Context, Function, List, Map, MapType, Result, Str, Value, format};

const TRIM_ALL: Function = Function::new("trimAll", &[Text, Text], trim_all);

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("hello", &[], |_, _| string("Hello!")),
    Function::new("toString", &[Any], |_, args| string(to_string(&args[0])?)),
    Function::new("toStrings", &[Any], |_, args| Ok(to_strings(&args[0])?.into())),
    Function::new("trim", &[Text], |_, args| Ok(trim(&args[0], char::is_whitespace))),
    TRIM_ALL,
    TRIM_ALL.named("trimall"),
    Function::new("trimPrefix", &[Text, Text], |_, args| {
        Ok(part(&args[1], args[1].bytes().strip_prefix(args[0].bytes()).unwrap_or(args[1].bytes())))
    }),
    Function::new("trimSuffix", &[Text, Text], |_, args| {
        Ok(part(&args[1], args[1].bytes().strip_suffix(args[0].bytes()).unwrap_or(args[1].bytes())))
    }),
    Function::new("contains", &[Text, Text], |_, args| Ok(args[1].bytes().contains_str(args[0].bytes()).into())),
    Function::new("hasPrefix", &[Text, Text], |_, args| Ok(args[1].bytes().starts_with(args[0].bytes()).into())),
    Function::new("hasSuffix", &[Text, Text], |_, args| Ok(args[1].bytes().ends_with(args[0].bytes()).into())),
    Function::new("trunc", &[Int, Text], truncate),
    Function::new("substr", &[Int, Int, Text], substring),
    Function::new("repeat", &[Int, Text], |context, args| string(repeat(context, args[1].bytes(), args[0].int())?)),
    Function::new("replace", &[Text, Text, Text], replace),
    Function::new("indent", &[Int, Text], |context, args| indent(context, b"", args)),
    Function::new("nindent", &[Int, Text], |context, args| indent(context, b"\n", args)),
    Function::new("nospace", &[Text], no_space),
    Function::new("plural", &[Text, Text, Int], |_, args| Ok(args[usize::from(args[2].int() != 1)].clone())),
    Function::new("quote", &[Any], |_, args| words(args, |arg| Ok(format::quote(&to_string(arg)?).into_bytes())))
        .variadic(),
    Function::new("squote", &[Any], |_, args| words(args, |arg| Ok([b"'", &*arg.to_text()?, b"'"].concat())))
        .variadic(),
    Function::new("cat", &[Any], |_, args| words(args, |arg| Ok(arg.to_text()?.to_vec()))).variadic(),
    Function::new("join", &[Text, Any], join),
    Function::new("splitList", &[Text, Text], |context, args| {
        Ok(List::typed(List::STRINGS, split(context, &args[1], args[0].bytes(), -1)?).into())
    }),
    Function::new("split", &[Text, Text], |context, args| Ok(numbered(split(context, &args[1], args[0].bytes(), -1)?))),
    Function::new("splitn", &[Text, Int, Text], |context, args| {
        Ok(numbered(split(context, &args[2], args[0].bytes(), args[1].int())?))
    }),
];

/// A `[]string` of each item that is not nil, or of the value itself if it is no list.
pub(super) fn to_strings(value: &Value) -> Result<List> {
    let items = value.items().unwrap_or_else(|| vec![value.clone()].into());
    if items.type_name() == List::STRINGS {
        return Ok(items);
    }
    let strings: Result<Vec<Str>> = items.iter().filter(|item| !item.is_nil()).map(to_string).collect();
    Ok(List::strings(strings?))
}

fn trim(text: &Value, is_trimmed: impl Fn(char) -> bool) -> Value {
    part(text, text.bytes().trim_with(is_trimmed))
}

fn trim_all(_: &mut Context, args: &[Value]) -> Result<Value> {
    let set = args[0].text();
    Ok(trim(&args[1], |rune| set.contains(rune)))
}

fn truncate(_: &mut Context, args: &[Value]) -> Result<Value> {
    let (count, text) = (args[0].int(), args[1].bytes());
    let kept = count.unsigned_abs().min(text.len() as u64) as usize;
    Ok(part(&args[1], if count < 0 { &text[text.len() - kept..] } else { &text[..kept] }))
}

fn substring(_: &mut Context, args: &[Value]) -> Result<Value> {
    let (start, end, text) = (args[0].int(), args[1].int(), args[2].bytes());
    let length = text.len() as i64;
    let (start, end) = if start < 0 { (0, end) } else { (start, if end < 0 { length } else { end.min(length) }) };
    let bounds = match end {
        ..0 => format!("[:{end}]"),
        _ if end > length => format!("[:{end}] with length {length}"),
        _ if start > end => format!("[{start}:{end}]"),
        _ => return Ok(part(&args[2], &text[start as usize..end as usize])),
    };
    Err(format!("runtime error: slice bounds out of range {bounds}").into())
}

fn repeat(context: &Context, text: &[u8], count: i64) -> Result<Vec<u8>> {
    if count < 0 {
        return Err("strings: negative Repeat count".into());
    }
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    context.limits().check_bytes(text.len().saturating_mul(count))?;
    Ok(if text.is_empty() { Vec::new() } else { text.repeat(count) })
}

fn replace(context: &mut Context, args: &[Value]) -> Result<Value> {
    let (old, new, text) = (args[0].bytes(), args[1].bytes(), args[2].bytes());
    if old.is_empty() {
        let pieces = [&b""[..]].into_iter().chain(runes(text).map(|(_, bytes)| bytes)).chain([&b""[..]]);
        return joined(context, pieces, new);
    }
    joined(context, text.split_str(old), new)
}

fn joined<'a>(context: &Context, pieces: impl Iterator<Item = &'a [u8]>, separator: &[u8]) -> Result<Value> {
    let mut out = Vec::new();
    for (position, piece) in pieces.enumerate() {
        if position > 0 {
            out.extend_from_slice(separator);
        }
        out.extend_from_slice(piece);
        context.limits().check_bytes(out.len())?;
    }
    string(out)
}

fn indent(context: &Context, first: &[u8], args: &[Value]) -> Result<Value> {
    let (padding, text) = (repeat(context, b" ", args[0].int())?, args[1].bytes());
    let lines = 1 + memchr::memchr_iter(b'\n', text).count();
    let length = padding.len().saturating_mul(lines).saturating_add(first.len() + text.len());
    context.limits().check_bytes(length)?;
    let mut out = Vec::with_capacity(length);
    out.extend_from_slice(first);
    out.extend_from_slice(&padding);
    for line in text.lines_with_terminator() {
        out.extend_from_slice(line);
        if line.ends_with(b"\n") {
            out.extend_from_slice(&padding);
        }
    }
    string(out)
}

/// Sprig takes each byte for a character, which spoils text that is not ASCII once it has a space.
fn no_space(_: &mut Context, args: &[Value]) -> Result<Value> {
    let characters = || args[0].bytes().iter().copied().map(char::from);
    if !characters().any(char::is_whitespace) {
        return Ok(args[0].clone());
    }
    string(characters().filter(|character| !character.is_whitespace()).collect::<String>())
}

/// The arguments that are not nil, with spaces between them.
fn words(args: &[Value], word: impl Fn(&Value) -> Result<Vec<u8>>) -> Result<Value> {
    let mut words = args.iter().filter(|arg| !arg.is_nil()).map(word);
    let mut out = words.next().transpose()?.unwrap_or_default();
    for word in words {
        out.push(b' ');
        out.extend(word?);
        format::check_length(&out)?;
    }
    string(out)
}

fn join(context: &mut Context, args: &[Value]) -> Result<Value> {
    joined(context, to_strings(&args[1])?.iter().map(Value::bytes), args[0].bytes())
}

/// Go's `strings.SplitN`.
fn split(context: &Context, text: &Value, separator: &[u8], most: i64) -> Result<Vec<Value>> {
    let most = usize::try_from(most).unwrap_or(usize::MAX).min(context.limits().items.saturating_add(1));
    let bytes = text.bytes();
    let mut parts = Vec::new();
    if separator.is_empty() {
        let mut rest = bytes;
        for (position, (_, rune)) in runes(bytes).take(most).enumerate() {
            parts.push(part(text, if position + 1 == most { rest } else { rune }));
            rest = &rest[rune.len()..];
        }
    } else {
        parts.extend(bytes.splitn_str(most, separator).map(|piece| part(text, piece)));
    }
    context.limits().check_items(parts.len())?;
    Ok(parts)
}

fn numbered(parts: Vec<Value>) -> Value {
    let entries = parts.into_iter().enumerate().map(|(position, part)| (format!("_{position}"), part));
    entries.collect::<Map>().with_type(MapType::STRINGS).into()
}
