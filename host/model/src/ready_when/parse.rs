//! Parses an expression, and refuses all that the evaluator does not know.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    thread,
};

use kube_cel::cel::{
    common::ast::{CallExpr, Expr, IdedExpr, LiteralValue},
    parser::Parser,
};
use parking_lot::Mutex;

use crate::text;

const MAX_BYTES: usize = 1024;
/// How deep brackets may nest. The parser's time grows with that.
const MAX_BRACKETS: u16 = 12;
/// How deep operators, calls and field accesses may nest. The evaluator's stack grows with that.
const MAX_DEPTH: usize = 32;
/// The parser recurses once for each operator of a chain, with large frames. Only the pages that it touches cost memory.
const PARSER_STACK_BYTES: usize = 64 << 20;
const MAX_CACHED: usize = 256;

const FUNCTIONS: [&str; 3] = ["size", "int", "double"];
const METHODS: [&str; 3] = ["startsWith", "endsWith", "contains"];
const KNOWN: &str = "has, size, int, double, startsWith, endsWith, contains, all, exists, exists_one, filter and map";

type Parsed = Result<Arc<IdedExpr>, String>;

/// Every pass judges every child, and a plugin has few expressions.
static CACHE: LazyLock<Mutex<HashMap<Box<str>, Parsed>>> = LazyLock::new(Mutex::default);

pub(super) fn cached(source: &str) -> Parsed {
    if source.len() > MAX_BYTES {
        return Err(format!("is {} bytes long, and the limit is {MAX_BYTES}", source.len()));
    }
    if let Some(parsed) = CACHE.lock().get(source) {
        return parsed.clone();
    }
    // On a thread of its own, the parser has the stack that it needs, and a panic on bad syntax ends nothing else.
    let parsed = thread::scope(|scope| {
        let parser = thread::Builder::new().name("cel-parser".into()).stack_size(PARSER_STACK_BYTES);
        parser.spawn_scoped(scope, || parse(source)).map(|parser| parser.join())
    });
    let parsed = parsed.map_err(|error| format!("cannot be parsed now: {error}"))?;
    let parsed = parsed.unwrap_or_else(|_| Err("is not valid CEL".into()));

    let mut cache = CACHE.lock();
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.insert(source.into(), parsed.clone());
    parsed
}

fn parse(source: &str) -> Parsed {
    let expression = Parser::new().max_recursion_depth(MAX_BRACKETS).parse(source).map_err(|failure| {
        let Some(first) = failure.errors.first() else { return "is not valid CEL".to_owned() };
        if first.msg.contains("Recursion limit") {
            return format!("nests brackets more than {MAX_BRACKETS} deep");
        }
        format!("is not valid CEL at column {}: {}", first.pos.1, text::one_line(&first.msg, 200))
    })?;
    check(&expression, &["self"], 0)?;
    Ok(Arc::new(expression))
}

fn check(expression: &IdedExpr, variables: &[&str], depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err(format!("nests more than {MAX_DEPTH} deep"));
    }
    let check_inner = |inner: &IdedExpr| check(inner, variables, depth + 1);
    match &expression.expr {
        Expr::Literal(LiteralValue::Bytes(_) | LiteralValue::UInt(_)) => {
            Err("has bytes or an unsigned number, which no object holds".into())
        }
        Expr::Literal(_) => Ok(()),
        Expr::Ident(name) if variables.contains(&name.as_str()) => Ok(()),
        Expr::Ident(name) => Err(format!("names {name}, but the child is called self")),
        Expr::Select(select) => check_inner(&select.operand),
        Expr::List(list) => list.elements.iter().try_for_each(check_inner),
        Expr::Call(call) => {
            check_function(call)?;
            call.target.as_deref().into_iter().chain(&call.args).try_for_each(check_inner)
        }
        Expr::Comprehension(fold) => {
            check_inner(&fold.iter_range)?;
            let variables = [variables, &[&fold.iter_var, &fold.accu_var]].concat();
            check(&fold.loop_step, &variables, depth + 1)
        }
        Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => Err("builds a map or a message, which it may not".into()),
    }
}

fn check_function(call: &CallExpr) -> Result<(), String> {
    let name = call.func_name.as_str();
    // The parser gives operators names that no identifier has, such as `_+_`.
    let is_operator = !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_known = match (&call.target, call.args.len()) {
        _ if is_operator => true,
        (None, 1) => FUNCTIONS.contains(&name),
        (Some(_), 0) => name == "size",
        (Some(_), 1) => METHODS.contains(&name),
        _ => false,
    };
    if is_known {
        return Ok(());
    }
    Err(format!("calls {name}, which is unknown or has other arguments; it may call {KNOWN}"))
}
