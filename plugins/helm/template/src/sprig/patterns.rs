//! Regular expressions.

use std::rc::Rc;

use super::{part, string};
use crate::Type::{Int, String as Text};
use crate::regex::{Match, Regex};
use crate::{Context, Function, List, Result, Value, format};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("regexMatch", &[Text, Text], |_, args| match compile(args) {
        Err(error) if error.kind() == crate::ErrorKind::Limit => Err(error),
        regex => Ok(regex.is_ok_and(|regex| regex.is_match(args[1].bytes())).into()),
    }),
    Function::new("mustRegexMatch", &[Text, Text], |_, args| Ok(compile(args)?.is_match(args[1].bytes()).into())),
    Function::new("regexFind", &[Text, Text], |_, args| find(&*compile_or_panic(args)?, args)),
    Function::new("mustRegexFind", &[Text, Text], |_, args| find(&*compile(args)?, args)),
    Function::new("regexFindAll", &[Text, Text, Int], |context, args| {
        find_all(context, &*compile_or_panic(args)?, args)
    }),
    Function::new("mustRegexFindAll", &[Text, Text, Int], |context, args| find_all(context, &*compile(args)?, args)),
    Function::new("regexSplit", &[Text, Text, Int], |context, args| split(context, &*compile_or_panic(args)?, args)),
    Function::new("mustRegexSplit", &[Text, Text, Int], |context, args| split(context, &*compile(args)?, args)),
    Function::new("regexReplaceAll", &[Text, Text, Text], |_, args| replace(&*compile_or_panic(args)?, args, expand)),
    Function::new("mustRegexReplaceAll", &[Text, Text, Text], |_, args| replace(&*compile(args)?, args, expand)),
    Function::new("regexReplaceAllLiteral", &[Text, Text, Text], |_, args| {
        replace(&*compile_or_panic(args)?, args, literal)
    }),
    Function::new("mustRegexReplaceAllLiteral", &[Text, Text, Text], |_, args| {
        replace(&*compile(args)?, args, literal)
    }),
    Function::new("regexQuoteMeta", &[Text], quote_meta),
];

fn compile(args: &[Value]) -> Result<Rc<Regex>> {
    Regex::cached(args[0].bytes())
}

/// Go's `regexp.MustCompile`.
fn compile_or_panic(args: &[Value]) -> Result<Rc<Regex>> {
    compile(args).or_else(|error| {
        let quoted = Value::string(format::sprintf(b"%#q", &args[..1])?);
        Err(error.wrap(format!("regexp: Compile({})", quoted.text())))
    })
}

fn find(regex: &Regex, args: &[Value]) -> Result<Value> {
    let text = args[1].bytes();
    Ok(part(&args[1], regex.matches(text).next().map_or(b"", |found| &text[found.range()])))
}

/// How many results the third argument allows. One past the limit is enough for the evaluator to refuse the list.
fn most(context: &Context, args: &[Value]) -> usize {
    usize::try_from(args[2].int()).unwrap_or(usize::MAX).min(context.limits().items.saturating_add(1))
}

fn strings_or_nil(strings: Vec<Value>) -> Result<Value> {
    Ok(if strings.is_empty() { List::nil(List::STRINGS) } else { List::typed(List::STRINGS, strings) }.into())
}

fn find_all(context: &Context, regex: &Regex, args: &[Value]) -> Result<Value> {
    let text = args[1].bytes();
    strings_or_nil(
        regex.matches(text).take(most(context, args)).map(|found| part(&args[1], &text[found.range()])).collect(),
    )
}

fn split(context: &Context, regex: &Regex, args: &[Value]) -> Result<Value> {
    let (text, most) = (args[1].bytes(), most(context, args));
    if most == 0 {
        return strings_or_nil(Vec::new());
    }
    let mut parts = Vec::new();
    let mut last = 0..0;
    for found in regex.matches(text).take(most).map(|found| found.range()) {
        if parts.len() + 1 == most {
            break;
        }
        if found.end > 0 {
            parts.push(part(&args[1], &text[last.end..found.start]));
        }
        last = found;
    }
    if last.start < text.len() || (text.is_empty() && !args[0].bytes().is_empty()) {
        parts.push(part(&args[1], &text[last.end..]));
    }
    Ok(List::typed(List::STRINGS, parts).into())
}

type Substitute = fn(&Regex, &Match, &[Value], &mut Vec<u8>);

fn replace(regex: &Regex, args: &[Value], substitute: Substitute) -> Result<Value> {
    let text = args[1].bytes();
    let mut out = Vec::new();
    let mut copied = 0;
    for found in regex.matches(text) {
        out.extend_from_slice(&text[copied..found.range().start]);
        substitute(regex, &found, args, &mut out);
        format::check_length(&out)?;
        copied = found.range().end;
    }
    out.extend_from_slice(&text[copied..]);
    string(out)
}

fn literal(_: &Regex, _: &Match, args: &[Value], out: &mut Vec<u8>) {
    out.extend_from_slice(args[2].bytes());
}

/// Replaces `$1`, `$name` and `${name}`. A name is as long as it can be, so `$1x` is the group `1x`.
fn expand(regex: &Regex, found: &Match, args: &[Value], out: &mut Vec<u8>) {
    let mut rest = args[2].bytes();
    while let Some(dollar) = memchr::memchr(b'$', rest).filter(|_| out.len() <= format::MAX_BYTES) {
        out.extend_from_slice(&rest[..dollar]);
        rest = &rest[dollar + 1..];
        let (inner, close): (_, &[u8]) = rest.strip_prefix(b"{").map_or((rest, b""), |inner| (inner, b"}"));
        let (name, after) = inner.split_at(crate::parse::word_length(inner));
        match after.strip_prefix(close).filter(|_| !name.is_empty()) {
            Some(after) => {
                out.extend_from_slice(regex.group(found, name).map_or(b"", |range| &args[1].bytes()[range]));
                rest = after;
            }
            None => {
                out.push(b'$');
                rest = rest.strip_prefix(b"$").unwrap_or(rest);
            }
        }
    }
    out.extend_from_slice(rest);
}

fn quote_meta(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut out = Vec::new();
    for byte in args[0].bytes() {
        if br"\.+*?()|[]{}^$".contains(byte) {
            out.push(b'\\');
        }
        out.push(*byte);
    }
    string(out)
}
