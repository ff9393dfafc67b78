//! A child's own rule of readiness: a CEL expression over `self`.
//!
//! A plugin writes it, and it runs in the host, outside the sandbox. So the CEL library only parses it. The library's
//! interpreter has no limit on time or memory, copies an object at each field access, and panics on some valid syntax.

mod evaluate;
mod parse;
#[cfg(test)]
mod tests;
mod value;

use self::evaluate::{Error, MAX_STEPS};
use crate::{call::Health, keys, object::Object, text};

/// How many different expressions the children of one parent may have, which bounds the parsing that a pass can cause.
pub const MAX_EXPRESSIONS: usize = 32;

/// Says what is wrong with an expression, in words that follow its name.
pub fn check(source: &str) -> Result<(), String> {
    parse::cached(source).map(drop)
}

/// The health of a child by the expression that is stored on it, if there is one.
pub fn health(child: &Object) -> Option<Health> {
    let source = child.annotation(keys::READY_WHEN)?;
    Some(health_by(&source, &child.value()))
}

fn health_by(source: &str, child: &serde_json::Value) -> Health {
    let expression = match parse::cached(source) {
        Ok(expression) => expression,
        Err(cause) => return Health::Failed(format!("its readyWhen {cause}")),
    };
    match evaluate::evaluate(&expression, child) {
        Ok(true) => Health::Ready,
        Ok(false) => Health::Progressing(format!("it waits for {}", text::one_line(source, 200))),
        // A new object has no status yet.
        Err(Error::Unset(what)) => Health::Progressing(format!("its readyWhen reads {what}, which is not set")),
        Err(Error::Invalid(cause)) => Health::Failed(format!("its readyWhen cannot be evaluated: {cause}")),
        Err(Error::TooCostly) => Health::Failed(format!("its readyWhen takes more than {MAX_STEPS} steps")),
    }
}
