//! Makes, reads and changes maps.

use super::to_string;
use crate::Type::{Any, Map as Dict, String as Text};
use crate::value::Walk;
use crate::{Context, Element, Error, Function, List, Map, MapType, Result, Value};

const MERGE: Function = Function::new("merge", &[Dict, Dict], |_, args| merge(args, Winner::Destination)).variadic();
const MERGE_OVERWRITE: Function =
    Function::new("mergeOverwrite", &[Dict, Dict], |_, args| merge(args, Winner::Source)).variadic();
const DEEP_COPY: Function = Function::new("deepCopy", &[Any], |_, args| match &args[0] {
    Value::Nil => Err("reflect: call of reflect.Value.Type on zero Value".into()),
    value => value.deep_copy(),
});

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("dict", &[Any], dict).variadic(),
    Function::new("get", &[Dict, Text], |_, args| Ok(args[0].map().get(args[1].bytes()).unwrap_or_else(|| "".into()))),
    Function::new("set", &[Dict, Text, Any], set),
    Function::new("unset", &[Dict, Text], |_, args| {
        args[0].map().remove(args[1].bytes());
        Ok(args[0].clone())
    }),
    Function::new("hasKey", &[Dict, Text], |_, args| Ok(args[0].map().contains_key(args[1].bytes()).into())),
    Function::new("pluck", &[Text, Dict], |_, args| {
        Ok(Value::List(args[1..].iter().filter_map(|dict| dict.map().get(args[0].bytes())).collect()))
    })
    .variadic(),
    // Go gives keys and values in a random order. Here they come in order of key.
    Function::new("keys", &[Dict], |_, args| {
        Ok(List::strings(args.iter().flat_map(|dict| dict.map().entries()).map(|(key, _)| key)).into())
    })
    .variadic(),
    Function::new("values", &[Dict], |_, args| Ok(Value::List(args[0].map().borrow().values().cloned().collect()))),
    Function::new("pick", &[Dict, Text], pick).variadic(),
    Function::new("omit", &[Dict, Text], omit).variadic(),
    Function::new("dig", &[Any], dig).variadic(),
    MERGE,
    MERGE.named("mustMerge"),
    MERGE_OVERWRITE,
    MERGE_OVERWRITE.named("mustMergeOverwrite"),
    DEEP_COPY,
    DEEP_COPY.named("mustDeepCopy"),
];

fn dict(_: &mut Context, args: &[Value]) -> Result<Value> {
    let dict = Map::new();
    for pair in args.chunks(2) {
        dict.insert(to_string(&pair[0])?, pair.get(1).cloned().unwrap_or_else(|| "".into()));
    }
    Ok(dict.into())
}

fn set(context: &mut Context, args: &[Value]) -> Result<Value> {
    let dict = args[0].map();
    if dict.is_nil() {
        return Err("assignment to entry in nil map".into());
    }
    dict.insert(to_string(&args[1])?, args[2].clone());
    context.limits().check_items(dict.len())?;
    Ok(dict.into())
}

fn pick(_: &mut Context, args: &[Value]) -> Result<Value> {
    let dict = args[0].map();
    Ok(Value::Map(args[1..].iter().filter_map(|key| Some((key.as_str()?, dict.get(key.bytes())?))).collect()))
}

fn omit(_: &mut Context, args: &[Value]) -> Result<Value> {
    let mut entries = args[0].map().borrow().clone();
    for key in &args[1..] {
        entries.remove(key.bytes());
    }
    Ok(Map::from(entries).into())
}

/// Go's type assertion, which a named type does not pass.
fn assert_type(value: &Value, wanted: &str) -> Result<()> {
    match value.type_name() {
        name if name == wanted => Ok(()),
        name => {
            let name = if value.is_nil() { "nil" } else { name };
            Err(format!("interface conversion: interface {{}} is {name}, not {wanted}").into())
        }
    }
}

fn dig(_: &mut Context, args: &[Value]) -> Result<Value> {
    let [keys @ .., default, dict] = args else { return Err(too_few_to_dig()) };
    if keys.is_empty() {
        return Err(too_few_to_dig());
    }
    assert_type(dict, MapType::ANY.name)?;
    keys.iter().try_for_each(|key| assert_type(key, "string"))?;
    let mut found = dict.clone();
    for key in keys {
        assert_type(&found, MapType::ANY.name)?;
        let Some(inner) = found.map().get(key.bytes()) else { return Ok(default.clone()) };
        found = inner;
    }
    Ok(found)
}

fn too_few_to_dig() -> Error {
    "dig needs at least three arguments".into()
}

/// Whose value stays when both maps have one that is not empty.
#[derive(Clone, Copy, PartialEq)]
enum Winner {
    Destination,
    Source,
}

fn merge(args: &[Value], winner: Winner) -> Result<Value> {
    let mut destination = args[0].map();
    for source in args[1..].iter().map(Value::map) {
        if destination.is_nil() && !source.is_nil() {
            destination = Map::new();
        }
        merge_into(&destination, &source, winner, &mut Walk::default(), 0)?;
    }
    Ok(destination.into())
}

/// A nested map that only the source has is shared with it, not copied.
fn merge_into(destination: &Map, source: &Map, winner: Winner, walk: &mut Walk, depth: usize) -> Result<()> {
    for (key, new) in source.entries() {
        walk.visit(depth)?;
        let old = destination.get(&key).unwrap_or_default();
        let replaces = match (&old, &new) {
            (_, Value::Nil) => winner == Winner::Source,
            (Value::Map(old), Value::Map(new)) => {
                if !old.is_nil() {
                    merge_into(old, new, winner, walk, depth + 1)?;
                }
                old.is_empty()
            }
            _ => winner == Winner::Source || !old.is_true(),
        };
        if !replaces {
            continue;
        }
        let element = destination.map_type().element;
        if element != Element::Any && element != source.map_type().element {
            let wanted = if element == Element::String { "string" } else { "[]uint8" };
            let message = format!("value of type interface {{}} is not assignable to type {wanted}");
            return Err(format!("reflect.Value.SetMapIndex: {message}").into());
        }
        destination.insert(key, new);
    }
    Ok(())
}
