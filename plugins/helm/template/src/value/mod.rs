//! The values that templates work on, with Go's types.

mod list;
mod map;
mod object;
mod string;

use std::any::Any;
use std::borrow::Cow;
use std::rc::Rc;

pub use list::List;
pub use map::{Element, Map, MapType};
pub use object::Object;
pub use string::Str;
pub(crate) use string::{runes, text};

use crate::{Error, Result};

/// How deep a value may nest to be printed, copied or compared. A map that holds itself has no other end.
pub const MAX_VALUE_DEPTH: usize = 200;

/// How many values one walk may visit. Lists that share their items can stand for billions.
const MAX_VISITS: usize = 4_000_000;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    /// Go's `int`.
    Int(i64),
    Int64(i64),
    Uint8(u8),
    Uint64(u64),
    Float(f64),
    String(Str),
    /// Go's `[]byte`.
    Bytes(Str),
    List(List),
    Map(Map),
    Object(Rc<dyn Object>),
}

impl Value {
    pub fn string(string: impl Into<Str>) -> Self {
        Self::String(string.into())
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// What `%T` prints.
    pub fn type_name(&self) -> &str {
        match self {
            Self::Nil => "<nil>",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.type_name(),
            Self::Map(map) => map.map_type().name,
            Self::Object(object) => object.type_name(),
            _ => self.kind(),
        }
    }

    /// The name of the value's `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint8(_) => "uint8",
            Self::Uint64(_) => "uint64",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.type_name().starts_with('*') => "ptr",
            Self::Object(object) => object.underlying().map_or("struct", |value| value.kind()),
        }
    }

    /// Whether `if` takes its first branch.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(number) | Self::Int64(number) => *number != 0,
            Self::Uint8(number) => *number != 0,
            Self::Uint64(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::String(bytes) | Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => {
                object.is_true().unwrap_or_else(|| object.underlying().is_none_or(|value| value.is_true()))
            }
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn as_str(&self) -> Option<&Str> {
        if let Self::String(string) = self { Some(string) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn downcast<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        (&**object as &dyn Any).downcast_ref()
    }

    /// The bytes of a string or `[]byte`, and none for any other value.
    pub fn bytes(&self) -> &[u8] {
        if let Self::String(bytes) | Self::Bytes(bytes) = self { bytes } else { &[] }
    }

    /// [`Self::bytes`] as text, with U+FFFD for what is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        text(self.bytes())
    }

    /// An integer's value, and 0 for any other value.
    pub fn int(&self) -> i64 {
        self.integer().unwrap_or(0) as i64
    }

    /// A map's handle, and a nil map for any other value.
    pub fn map(&self) -> Map {
        self.as_map().cloned().unwrap_or_else(Map::nil)
    }

    pub(crate) fn integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) | Self::Int64(number) => Some(number.into()),
            Self::Uint8(number) => Some(number.into()),
            Self::Uint64(number) => Some(number.into()),
            _ => None,
        }
    }

    /// The value as reflection sees it: a named type gives what it stands for.
    pub(crate) fn plain(&self) -> Cow<'_, Self> {
        match self {
            Self::Object(object) => object.underlying().map_or(Cow::Borrowed(self), Cow::Owned),
            _ => Cow::Borrowed(self),
        }
    }

    /// The items of a slice of any type.
    pub(crate) fn items(&self) -> Option<List> {
        match &*self.plain() {
            Self::List(list) => Some(list.clone()),
            Self::Bytes(bytes) => Some(List::typed("[]uint8", bytes.iter().copied().map(Self::Uint8).collect())),
            _ => None,
        }
    }

    /// What `%v` prints.
    pub fn to_text(&self) -> Result<Str> {
        if let Self::String(string) = self {
            return Ok(string.clone());
        }
        let mut out = Vec::new();
        crate::format::write_value(&mut out, self)?;
        Ok(out.into())
    }

    /// A copy that shares no map with this value.
    pub fn deep_copy(&self) -> Result<Self> {
        self.copy(&mut Walk::default(), 0)
    }

    fn copy(&self, walk: &mut Walk, depth: usize) -> Result<Self> {
        walk.visit(depth)?;
        Ok(match self {
            Self::List(list) if !list.is_nil() => {
                let items = list.iter().map(|item| item.copy(walk, depth + 1));
                List::typed(list.type_name(), items.collect::<Result<_>>()?).into()
            }
            Self::Map(map) if !map.is_nil() => {
                let mut entries = map.borrow().clone();
                for value in entries.values_mut() {
                    *value = value.copy(walk, depth + 1)?;
                }
                Map::from(entries).with_type(map.map_type()).into()
            }
            _ => self.clone(),
        })
    }

    /// Go's `reflect.DeepEqual`.
    pub fn deep_equal(&self, other: &Self) -> Result<bool> {
        self.equal(other, &mut Walk::default(), 0)
    }

    fn equal(&self, other: &Self, walk: &mut Walk, depth: usize) -> Result<bool> {
        walk.visit(depth)?;
        let mut all_equal = |pairs: &mut dyn Iterator<Item = (&Self, &Self)>| {
            for (a, b) in pairs {
                if !a.equal(b, walk, depth + 1)? {
                    return Ok(false);
                }
            }
            Ok::<_, Error>(true)
        };
        Ok(match (self, other) {
            (Self::String(a), Self::String(b)) | (Self::Bytes(a), Self::Bytes(b)) => a == b,
            _ if self.type_name() != other.type_name() => false,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::List(a), Self::List(b)) => {
                a.is_nil() == b.is_nil() && a.len() == b.len() && all_equal(&mut a.iter().zip(b.iter()))?
            }
            (Self::Map(a), Self::Map(b)) if a.ptr_eq(b) => true,
            (Self::Map(a), Self::Map(b)) => {
                a.is_nil() == b.is_nil()
                    && a.borrow().keys().eq(b.borrow().keys())
                    && all_equal(&mut a.borrow().values().zip(b.borrow().values()))?
            }
            (Self::Object(a), Self::Object(b)) => {
                a.string() == b.string() && a.to_json().equal(&b.to_json(), walk, depth + 1)?
            }
            _ => self.integer() == other.integer(),
        })
    }
}

/// Bounds one recursive walk over a value.
#[derive(Default)]
pub(crate) struct Walk {
    visits: usize,
}

impl Walk {
    pub fn visit(&mut self, depth: usize) -> Result<()> {
        self.visits += 1;
        if depth > MAX_VALUE_DEPTH {
            return Err(Error::limit(format!(
                "a value holds itself, or nests more than {MAX_VALUE_DEPTH} levels deep"
            )));
        }
        if self.visits > MAX_VISITS {
            return Err(Error::limit(format!("a value has more than {MAX_VISITS} parts")));
        }
        Ok(())
    }
}

/// Drops values without recursion, since a loop can nest them deeper than the stack goes.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(value) = pending.pop() {
        match value {
            Value::List(list) => list.release(&mut pending),
            Value::Map(map) => map.release(&mut pending),
            _ => {}
        }
    }
}

macro_rules! convert {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(bool => Bool, i64 => Int, f64 => Float, &str => String, String => String, Str => String);
convert!(Vec<Value> => List, List => List, Map => Map);
