//! A set of templates that can call one another.

use std::rc::Rc;

use foldhash::HashMap;

use crate::parse::{self, Source, Tree};
use crate::{Error, Functions, Result, Str, Unrepeatable, Use, Value, execute, format, uses};

/// What one execution may use. Past any of these it fails with [`ErrorKind::Limit`](crate::ErrorKind::Limit).
#[derive(Clone, Debug)]
pub struct Limits {
    /// Levels of templates, blocks and parentheses, counted together. The default fits in 1 MiB of stack.
    pub depth: usize,
    /// The length of an output or a string.
    pub output_bytes: usize,
    /// The length of a list.
    pub items: usize,
    /// Turns of loops and calls of templates, counted together.
    pub steps: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: 400, output_bytes: format::MAX_BYTES, items: 1_000_000, steps: 10_000_000 }
    }
}

impl Limits {
    pub(crate) fn check_bytes(&self, bytes: usize) -> Result<()> {
        if bytes > self.output_bytes {
            return Err(Error::limit(format!("the text is longer than the limit of {} bytes", self.output_bytes)));
        }
        Ok(())
    }

    pub(crate) fn check_items(&self, items: usize) -> Result<()> {
        if items > self.items {
            return Err(Error::limit(format!("the list is longer than the limit of {} items", self.items)));
        }
        Ok(())
    }
}

pub(crate) type Trees = HashMap<Str, Rc<Tree>>;

/// Templates by name. A missing key gives the zero value, as with Go's `missingkey=zero`.
pub struct Templates {
    /// The name of the set in errors.
    pub name: String,
    pub limits: Limits,
    pub(crate) functions: Functions,
    pub(crate) trees: Trees,
}

impl Templates {
    pub fn new(functions: Functions) -> Self {
        Self { name: "gotpl".into(), limits: Limits::default(), functions, trees: Trees::default() }
    }

    /// Adds `source` as the template `name`, and each template that it defines. One that is not empty replaces an
    /// earlier one of its name.
    pub fn parse(&mut self, name: &str, source: impl Into<Str>) -> Result<()> {
        let source = Rc::new(Source { file: name.into(), text: source.into() });
        self.add(parse::file(&source, &self.functions)?);
        Ok(())
    }

    /// Like [`Self::parse`], but parses each template only when it first runs, so an error in one that never runs
    /// goes unseen. Use it for a source that `parse` has accepted before.
    pub fn parse_lazily(&mut self, name: &str, source: impl Into<Str>) -> Result<()> {
        let source = Rc::new(Source { file: name.into(), text: source.into() });
        match parse::outline(&source) {
            Some(trees) => self.add(trees),
            None => self.add(parse::file(&source, &self.functions)?),
        }
        Ok(())
    }

    fn add(&mut self, trees: Vec<Tree>) {
        for tree in trees {
            if !tree.is_empty || !self.trees.contains_key(&tree.name) {
                self.trees.insert(tree.name.clone(), Rc::new(tree));
            }
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.trees.contains_key(name.as_bytes())
    }

    /// The names of all files and defined templates, sorted.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.trees.keys().map(Str::to_string).collect();
        names.sort_unstable();
        names
    }

    /// Runs a template with `data` as its dot. Nil prints as `<no value>`.
    pub fn execute(&self, name: &str, data: &Value, unrepeatable: &mut dyn Unrepeatable) -> Result<Vec<u8>> {
        execute::run(self, name, data, unrepeatable)
    }

    /// The text, constants, fields, functions and templates in one template, in the order of its source.
    pub fn uses(&self, name: &str) -> Result<Vec<Use>> {
        let tree = self.trees.get(name.as_bytes()).ok_or_else(|| self.missing(name))?;
        Ok(uses::list(&tree.source, tree.body(&self.functions)?))
    }

    pub(crate) fn missing(&self, name: &str) -> Error {
        let (name, set) = (format::quote(name.as_bytes()), format::quote(self.name.as_bytes()));
        Error::new(format!("template: no template {name} associated with template {set}"))
    }
}
