//! Go's structs and named types.

use std::any::Any;
use std::fmt;

use super::{Str, Value};
use crate::Function;

/// A struct, a pointer to one, or a named slice, string or number.
pub trait Object: Any {
    /// What `%T` prints. A leading `*` makes the object a pointer.
    fn type_name(&self) -> &str;

    /// The exported fields, under their Go names and in their order.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    fn field(&self, name: &str) -> Option<Value> {
        self.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// Each gets the object as its first argument.
    fn methods(&self) -> &'static [Function] {
        &[]
    }

    /// The result of the type's `String` method, if it has one.
    fn string(&self) -> Option<Str> {
        None
    }

    /// The slice, string or number that a named type stands for.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// Whether `if` takes its first branch, for an object that can say so without its underlying value.
    fn is_true(&self) -> Option<bool> {
        None
    }

    /// The fields that `encoding/json` writes, in its order, if their tags differ from their names.
    fn json_fields(&self) -> Option<Vec<(&'static str, Value)>> {
        None
    }

    /// What `encoding/json` sees.
    fn to_json(&self) -> Value {
        let fields = || self.json_fields().unwrap_or_else(|| self.fields());
        self.underlying().unwrap_or_else(|| Value::Map(fields().into_iter().collect()))
    }
}

impl fmt::Debug for dyn Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.type_name())
    }
}
