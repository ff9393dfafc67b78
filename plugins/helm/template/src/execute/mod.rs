//! Runs templates.

mod call;
mod context;
mod evaluate;
mod walk;

use std::cell::{Cell, RefCell};
use std::fmt;

pub use context::{Context, Frame};

use crate::parse::{Command, Expression, Pipeline, TemplateCall, Tree};
use crate::templates::Trees;
use crate::{Call, Entropy, Error, ErrorKind, Result, Str, Templates, Unrepeatable, Value};

pub(crate) fn run(
    templates: &Templates,
    name: &str,
    data: &Value,
    unrepeatable: &mut dyn Unrepeatable,
) -> Result<Vec<u8>> {
    let unrepeatable = RefCell::new(unrepeatable);
    let run = Run {
        templates,
        unrepeatable: &|call, make| unrepeatable.borrow_mut().result(call, make),
        depth: Cell::new(0),
        steps: Cell::new(0),
    };
    let scope = Scope { trees: &templates.trees, outer: None };
    let tree = scope.find(name.as_bytes()).ok_or_else(|| templates.missing(name))?;
    let mut out = Vec::new();
    Evaluator::execute(&run, &scope, None, tree, data.clone(), &mut out)?;
    Ok(out)
}

type Make<'a> = &'a dyn Fn(&Entropy) -> Result<String>;

/// What all the templates of one execution share.
struct Run<'a> {
    templates: &'a Templates,
    unrepeatable: &'a dyn Fn(&Call, Make) -> Result<String>,
    depth: Cell<usize>,
    steps: Cell<usize>,
}

/// The templates that can be called: those of a text that is being rendered, then those around it.
struct Scope<'a> {
    trees: &'a Trees,
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    fn find(&self, name: &[u8]) -> Option<&'a Tree> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer);
        scopes.find_map(|scope| scope.trees.get(name)).map(|tree| &**tree)
    }
}

/// The part of a template that an error names.
#[derive(Clone, Copy)]
enum Place<'a> {
    Start,
    Expression(&'a Expression),
    Command(&'a Command),
    Pipeline(&'a Pipeline),
    Template(&'a TemplateCall),
    Word { offset: usize, text: &'a Str },
}

impl Place<'_> {
    fn offset(self) -> usize {
        match self {
            Self::Start => 0,
            Self::Expression(expression) => expression.offset,
            Self::Command(command) => command.offset,
            Self::Pipeline(pipeline) => pipeline.offset,
            Self::Template(call) => call.offset,
            Self::Word { offset, .. } => offset,
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => Ok(()),
            Self::Expression(expression) => expression.fmt(f),
            Self::Command(command) => command.fmt(f),
            Self::Pipeline(pipeline) => pipeline.fmt(f),
            Self::Template(call) => call.fmt(f),
            Self::Word { text, .. } => text.fmt(f),
        }
    }
}

/// A call of a function or template that has not returned yet.
struct CallSite<'a> {
    tree: &'a Tree,
    place: Place<'a>,
    outer: Option<&'a CallSite<'a>>,
}

/// A value as Go's evaluator holds it.
#[derive(Clone, Default)]
struct Operand {
    value: Value,
    /// Whether it is still inside an `interface{}`, as what comes from a map or a list is until it leaves a pipeline.
    /// This is why `.a.b` fails where `a` is missing, and `(.a).b` does not.
    in_interface: bool,
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self { value, in_interface: false }
    }
}

/// The state of one call of one template.
struct Evaluator<'a> {
    run: &'a Run<'a>,
    scope: &'a Scope<'a>,
    caller: Option<&'a CallSite<'a>>,
    tree: &'a Tree,
    /// What was evaluated last, which is where Go reports an error.
    place: Place<'a>,
    variables: Vec<(&'a [u8], Operand)>,
}

impl<'a> Evaluator<'a> {
    fn execute(
        run: &'a Run<'a>,
        scope: &'a Scope<'a>,
        caller: Option<&'a CallSite<'a>>,
        tree: &'a Tree,
        data: Value,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let body = tree.body(&run.templates.functions)?;
        let dot = Operand::from(data);
        let variables = vec![(&b"$"[..], dot.clone())];
        let mut evaluator = Self { run, scope, caller, tree, place: Place::Start, variables };
        evaluator.step()?;
        evaluator.nodes(body, &dot, out).map(drop)
    }

    #[cold]
    #[inline(never)]
    fn error(&self, error: Error) -> Error {
        let location = self.tree.source.location(self.place.offset());
        let heading = format!("template: {location}: executing {:?} at <{}>: ", self.tree.name, self.place);
        error.located(ErrorKind::Execute, location, &heading)
    }

    /// Formats out of line, which keeps the frames of the recursive functions small.
    #[cold]
    #[inline(never)]
    fn fail(&self, message: fmt::Arguments) -> Error {
        self.error(message.to_string().into())
    }

    #[cold]
    #[inline(never)]
    fn past_limit(&self, what: &str, limit: usize) -> Error {
        self.error(Error::limit(format!("{what} the limit of {limit}")))
    }

    fn step(&self) -> Result<()> {
        let limit = self.run.templates.limits.steps;
        if self.run.steps.replace(self.run.steps.get() + 1) >= limit {
            return Err(self.past_limit("loops and templates have run more times than", limit));
        }
        Ok(())
    }

    /// Counts one level of recursion until the result is dropped.
    fn descend(&self) -> Result<Level<'a>> {
        let (depth, limit) = (&self.run.depth, self.run.templates.limits.depth);
        if depth.get() >= limit {
            return Err(self.past_limit("templates, blocks and parentheses nest deeper than", limit));
        }
        depth.set(depth.get() + 1);
        Ok(Level(depth))
    }
}

struct Level<'a>(&'a Cell<usize>);

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}
