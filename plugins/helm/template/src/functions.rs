//! The functions that templates can call.

use foldhash::HashMap;

use crate::{Context, List, MapType, Result, Value};

/// The Go type of a parameter. A function is called only with arguments that fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Any,
    Bool,
    Int,
    Int64,
    /// Arrives as a [`Value::Uint64`].
    Uint32,
    Float,
    String,
    /// `map[string]interface{}`. A named map type arrives as the plain one.
    Map,
    /// `[]interface{}`.
    List,
    /// `[]string`.
    Strings,
    /// The type with this [`Value::type_name`].
    Named(&'static str),
}

impl Type {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Int64 => "int64",
            Self::Uint32 => "uint32",
            Self::Float => "float64",
            Self::String => "string",
            Self::Map => MapType::ANY.name,
            Self::List => List::ANY,
            Self::Strings => List::STRINGS,
            Self::Named(name) => name,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub name: &'static str,
    pub params: &'static [Type],
    pub variadic: bool,
}

/// A function or method, with its Go signature.
#[derive(Clone, Copy)]
pub struct Function {
    pub(crate) signature: Signature,
    pub(crate) body: fn(&mut Context, &[Value]) -> Result<Value>,
}

impl Function {
    pub const fn new(
        name: &'static str,
        params: &'static [Type],
        body: fn(&mut Context, &[Value]) -> Result<Value>,
    ) -> Self {
        Self { signature: Signature { name, params, variadic: false }, body }
    }

    /// Lets the last parameter be given any number of times, or not at all.
    pub const fn variadic(mut self) -> Self {
        assert!(!self.signature.params.is_empty());
        self.signature.variadic = true;
        self
    }

    /// The same function under another name.
    pub(crate) const fn named(mut self, name: &'static str) -> Self {
        self.signature.name = name;
        self
    }

    pub fn name(&self) -> &'static str {
        self.signature.name
    }
}

pub(crate) type Closure = dyn Fn(&mut Context, &[Value]) -> Result<Value>;

pub(crate) enum Body {
    Plain(fn(&mut Context, &[Value]) -> Result<Value>),
    Closure(Box<Closure>),
    /// `and` and `or`, which evaluate their arguments only up to the first whose truth is this.
    FirstThatIs(bool),
}

/// Functions by name.
pub struct Functions {
    /// Parsed templates refer to a function by its position here.
    table: Vec<(Signature, Body)>,
    positions: HashMap<&'static [u8], usize>,
}

impl Functions {
    /// Go's builtins and Sprig. As in Helm, `env` and `expandenv` are left out, and `getHostByName` finds nothing.
    pub fn sprig() -> Self {
        const ROOM: usize = 256;
        let positions = HashMap::with_capacity_and_hasher(ROOM, Default::default());
        let mut functions = Self { table: Vec::with_capacity(ROOM), positions };
        for (name, truth) in [("and", false), ("or", true)] {
            let signature = Signature { name, params: &[Type::Any, Type::Any], variadic: true };
            functions.insert(signature, Body::FirstThatIs(truth));
        }
        for function in crate::builtins::FUNCTIONS.iter().chain(crate::sprig::GROUPS.iter().copied().flatten()) {
            functions.add(*function);
        }
        functions
    }

    /// Adds a function, in place of any with its name.
    pub fn add(&mut self, function: Function) {
        self.insert(function.signature, Body::Plain(function.body));
    }

    /// Adds a function that has state, in place of any with its name.
    pub fn add_closure(
        &mut self,
        name: &'static str,
        params: &'static [Type],
        body: impl Fn(&mut Context, &[Value]) -> Result<Value> + 'static,
    ) {
        self.insert(Signature { name, params, variadic: false }, Body::Closure(Box::new(body)));
    }

    pub fn remove(&mut self, name: &str) {
        self.positions.remove(name.as_bytes());
    }

    /// Every name, sorted.
    pub fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.positions.values().map(|position| self.table[*position].0.name).collect();
        names.sort_unstable();
        names
    }

    fn insert(&mut self, signature: Signature, body: Body) {
        self.positions.insert(signature.name.as_bytes(), self.table.len());
        self.table.push((signature, body));
    }

    pub(crate) fn position(&self, name: &[u8]) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn at(&self, position: usize) -> &(Signature, Body) {
        &self.table[position]
    }
}
