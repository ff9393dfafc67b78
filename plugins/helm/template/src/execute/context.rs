//! What a function can ask of the execution that calls it.

use std::rc::Rc;

use super::{CallSite, Evaluator, Make, Place, Run, Scope};
use crate::parse::{self, Source, Term};
use crate::templates::Trees;
use crate::{Call, Limits, Location, Result, Str, Value};

/// One call that has not returned yet.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The file or defined template that makes the call.
    pub template: String,
    pub location: Location,
    /// The call as Go prints it, such as `randAlphaNum 10`. It stays the same when lines move.
    pub code: String,
    /// The text that starts the call's line, such as `password:`, or else the variable that its action sets.
    pub line_start: String,
}

pub struct Context<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) scope: &'a Scope<'a>,
    pub(super) site: CallSite<'a>,
    pub(super) function: &'static str,
    pub(crate) first_argument_in_interface: bool,
}

impl Context<'_> {
    /// Runs a template and returns its output, as Go's `ExecuteTemplate` does.
    pub fn include(&mut self, name: &str, data: &Value) -> Result<Vec<u8>> {
        let tree = self.scope.find(name.as_bytes()).ok_or_else(|| self.run.templates.missing(name))?;
        let mut out = Vec::new();
        Evaluator::execute(self.run, self.scope, Some(&self.site), tree, data.clone(), &mut out)?;
        Ok(out)
    }

    /// Parses and runs `source` as the template `name`. What it defines lasts until it returns.
    pub fn render_text(&mut self, name: &str, source: &Str, data: &Value) -> Result<Vec<u8>> {
        if memchr::memmem::find(source, b"{{").is_none() {
            return Ok(source.to_vec());
        }
        let source = Rc::new(Source { file: name.into(), text: source.clone() });
        let mut trees = Trees::default();
        let mut own = None;
        for tree in parse::file(&source, &self.run.templates.functions)?.into_iter().map(Rc::new) {
            if tree.name == source.file {
                own = Some(tree.clone());
            }
            if !tree.is_empty || self.scope.find(&tree.name).is_none() {
                trees.insert(tree.name.clone(), tree);
            }
        }
        let own = own.expect("a file is one of its own templates");
        let scope = Scope { trees: &trees, outer: Some(self.scope) };
        let mut out = Vec::new();
        Evaluator::execute(self.run, &scope, Some(&self.site), &own, data.clone(), &mut out)?;
        Ok(out)
    }

    /// The calls that led here, outermost first. The last is the call of this function.
    pub fn stack(&self) -> Vec<Frame> {
        let sites = std::iter::successors(Some(&self.site), |site| site.outer);
        let frame = |site: &CallSite| Frame {
            template: site.tree.name.to_string(),
            location: site.tree.source.location(site.place.offset()),
            code: site.place.to_string(),
            line_start: site.tree.source.line_start(site.place.offset()),
        };
        let mut frames: Vec<_> = sites.map(frame).collect();
        frames.reverse();
        frames
    }

    pub fn limits(&self) -> &Limits {
        &self.run.templates.limits
    }

    /// The first argument as Go prints it, unless it is piped in.
    pub(crate) fn first_argument_code(&self) -> Option<String> {
        let Place::Command(command) = self.site.place else { return None };
        let word = command.words.get(1)?;
        Some(match &word.term {
            Term::Pipeline(pipeline) if word.fields.is_empty() => pipeline.to_string(),
            _ => word.to_string(),
        })
    }

    /// Gets this call's result from the caller's [`Unrepeatable`](crate::Unrepeatable).
    pub(crate) fn unrepeatable(&self, args: &[Value], make: Make) -> Result<String> {
        (self.run.unrepeatable)(&Call { function: self.function, args, stack: self.stack() }, make)
    }
}
