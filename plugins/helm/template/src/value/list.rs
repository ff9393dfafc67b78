//! Go's slices.

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

use super::{Str, Value, dismantle};

/// A slice with its Go type. A clone shares the items.
#[derive(Clone, Debug)]
pub struct List(Rc<Items>);

#[derive(Debug)]
struct Items {
    type_name: &'static str,
    is_nil: bool,
    items: Vec<Value>,
    /// Sprig's `sortAlpha` sorts a `[]string` in place, which is the one way for a template to change a slice.
    sorted: OnceCell<Vec<Value>>,
}

impl List {
    pub const ANY: &'static str = "[]interface {}";
    pub const STRINGS: &'static str = "[]string";

    pub fn typed(type_name: &'static str, items: Vec<Value>) -> Self {
        Self(Rc::new(Items { type_name, is_nil: false, items, sorted: OnceCell::new() }))
    }

    /// A nil slice, which is empty, and `null` in JSON.
    pub fn nil(type_name: &'static str) -> Self {
        Self(Rc::new(Items { type_name, is_nil: true, items: Vec::new(), sorted: OnceCell::new() }))
    }

    pub fn strings(items: impl IntoIterator<Item = impl Into<Str>>) -> Self {
        Self::typed(Self::STRINGS, items.into_iter().map(Value::string).collect())
    }

    pub fn type_name(&self) -> &'static str {
        self.0.type_name
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }

    /// Sorts a list of strings for everyone who holds it.
    pub(crate) fn sort_strings(&self) {
        self.0.sorted.get_or_init(|| {
            let mut items = self.0.items.clone();
            items.sort_by(|a, b| a.bytes().cmp(b.bytes()));
            items
        });
    }

    /// Moves the items out if nothing else holds them.
    pub(super) fn release(mut self, pending: &mut Vec<Value>) {
        if let Some(list) = Rc::get_mut(&mut self.0) {
            pending.append(&mut list.items);
        }
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        dismantle(std::mem::take(&mut self.items));
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0.sorted.get().unwrap_or(&self.0.items)
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self::typed(Self::ANY, items)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
