//! Makes and reads lists.

use super::numbers::to_int;
use super::strings::to_strings;
use super::{NIL_DEREFERENCE, to_string};
use crate::Type::{Any, Int};
use crate::{Context, Function, List, Result, Value};

const LIST: Function = Function::new("list", &[Any], |_, args| Ok(args.to_vec().into())).variadic();
const APPEND: Function = Function::new("append", &[Any, Any], |_, args| {
    Ok([&items(&args[0], "Cannot push on type")?, &args[1..]].concat().into())
});
const PREPEND: Function = Function::new("prepend", &[Any, Any], |_, args| {
    Ok([&args[1..], &items(&args[0], "Cannot prepend on type")?].concat().into())
});
const FIRST: Function = Function::new("first", &[Any], |_, args| {
    Ok(items(&args[0], "Cannot find first on type")?.first().cloned().unwrap_or_default())
});
const LAST: Function = Function::new("last", &[Any], |_, args| {
    Ok(items(&args[0], "Cannot find last on type")?.last().cloned().unwrap_or_default())
});
const REST: Function =
    Function::new("rest", &[Any], |_, args| Ok(others(items(&args[0], "Cannot find rest on type")?.split_first())));
const INITIAL: Function = Function::new("initial", &[Any], |_, args| {
    Ok(others(items(&args[0], "Cannot find initial on type")?.split_last()))
});
const REVERSE: Function = Function::new("reverse", &[Any], |_, args| {
    Ok(Value::List(items(&args[0], "Cannot find reverse on type")?.iter().rev().cloned().collect()))
});
const COMPACT: Function = Function::new("compact", &[Any], |_, args| {
    Ok(Value::List(items(&args[0], "Cannot compact on type")?.iter().filter(|item| item.is_true()).cloned().collect()))
});
const HAS: Function = Function::new("has", &[Any, Any], |_, args| {
    Ok((!args[1].is_nil() && contains(&items(&args[1], "Cannot find has on type")?, &args[0])?).into())
});
const UNIQ: Function = Function::new("uniq", &[Any], unique);
const WITHOUT: Function = Function::new("without", &[Any, Any], without).variadic();
const SLICE: Function = Function::new("slice", &[Any, Any], slice).variadic();
const CHUNK: Function = Function::new("chunk", &[Int, Any], chunk);

pub(super) const FUNCTIONS: &[Function] = &[
    LIST,
    LIST.named("tuple"),
    APPEND,
    APPEND.named("mustAppend"),
    APPEND.named("push"),
    APPEND.named("mustPush"),
    PREPEND,
    PREPEND.named("mustPrepend"),
    FIRST,
    FIRST.named("mustFirst"),
    LAST,
    LAST.named("mustLast"),
    REST,
    REST.named("mustRest"),
    INITIAL,
    INITIAL.named("mustInitial"),
    REVERSE,
    REVERSE.named("mustReverse"),
    COMPACT,
    COMPACT.named("mustCompact"),
    HAS,
    HAS.named("mustHas"),
    UNIQ,
    UNIQ.named("mustUniq"),
    WITHOUT,
    WITHOUT.named("mustWithout"),
    SLICE,
    SLICE.named("mustSlice"),
    CHUNK,
    CHUNK.named("mustChunk"),
    Function::new("concat", &[Any], concat).variadic(),
    Function::new("sortAlpha", &[Any], sort),
];

/// The value's items, or else an error of `complaint` and its kind.
fn items(list: &Value, complaint: &str) -> Result<List> {
    list.items().ok_or_else(|| match list {
        Value::Nil => NIL_DEREFERENCE.into(),
        _ => format!("{complaint} {}", list.kind()).into(),
    })
}

fn others(split: Option<(&Value, &[Value])>) -> Value {
    split.map_or_else(|| List::nil(List::ANY).into(), |(_, others)| others.to_vec().into())
}

fn contains(items: &[Value], wanted: &Value) -> Result<bool> {
    for item in items {
        if item.deep_equal(wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unique(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut strings = foldhash::HashSet::default();
    let mut kept = Vec::new();
    for item in items(&args[0], "Cannot find uniq on type")?.iter() {
        let is_new = match item {
            Value::String(string) => strings.insert(string.clone()),
            _ => !contains(&kept, item)?,
        };
        if is_new {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn without(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut kept = Vec::new();
    for item in items(&args[0], "Cannot find without on type")?.iter() {
        if !contains(&args[1..], item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn slice(_: &mut Context, args: &[Value]) -> Result<Value> {
    let list = items(&args[0], "list should be type of slice or array but")?;
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |position: usize, default| match args.get(position) {
        Some(bound) => usize::try_from(to_int(bound)).unwrap_or(usize::MAX),
        None => default,
    };
    let range = bound(1, 0)..bound(2, list.len());
    let items = list.get(range.clone()).ok_or("reflect.Value.Slice: slice index out of bounds")?;
    Ok(match &args[0] {
        Value::Bytes(bytes) => Value::Bytes(bytes.slice(range)),
        _ => List::typed(list.type_name(), items.to_vec()).into(),
    })
}

fn chunk(_: &mut Context, args: &[Value]) -> Result<Value> {
    let list = items(&args[1], "Cannot chunk type")?;
    let size = args[0].int();
    let chunks = if size > 0 {
        list.chunks(usize::try_from(size).unwrap_or(usize::MAX)).map(|chunk| chunk.to_vec().into()).collect()
    } else if size < 0 && list.len() > 1 && list.len() as u64 - 1 <= size.unsigned_abs() {
        // Sprig's count of chunks comes to zero for these.
        Vec::new()
    } else if size < 0 && list.len() == 1 && size != -1 {
        vec![list.to_vec().into()]
    } else {
        return Err("runtime error: makeslice: len out of range".into());
    };
    Ok(List::typed("[][]interface {}", chunks).into())
}

fn concat(context: &mut Context, args: &[Value]) -> Result<Value> {
    let mut all = Vec::new();
    for list in args {
        let items = items(list, "Cannot concat type");
        all.extend_from_slice(
            &items.map_err(|error| if list.is_nil() { error } else { format!("{error} as list").into() })?,
        );
        context.limits().check_items(all.len())?;
    }
    Ok(if all.is_empty() { List::nil(List::ANY).into() } else { all.into() })
}

fn sort(_: &mut Context, args: &[Value]) -> Result<Value> {
    let list = if args[0].is_nil() { List::strings([to_string(&args[0])?]) } else { to_strings(&args[0])? };
    list.sort_strings();
    Ok(list.into())
}
