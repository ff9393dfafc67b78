//! Lists what a template holds, for callers that must know before it runs.

use crate::parse::{Expression, Node, Pipeline, Source, Term, field_names};
use crate::{Location, Str};

#[derive(Clone, Debug)]
pub struct Use {
    pub location: Location,
    pub what: Used,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Used {
    /// Text outside actions, after trimming.
    Text(Str),
    /// A string constant.
    String(Str),
    /// A call, with each argument that is a string constant. One that is piped in comes last.
    Function { name: String, args: Vec<Option<Str>> },
    /// A `template` or `block` action.
    Template(String),
    /// `A` and `B` of `.A.B`, `$x.A.B` or `(…).A.B`.
    Field(Vec<String>),
    /// An action prints here. What it uses follows.
    Output,
}

pub(crate) fn list(source: &Source, body: &[Node]) -> Vec<Use> {
    let mut found = Found(Vec::new());
    found.nodes(body);
    let lines = source.lines();
    found.0.into_iter().map(|(offset, what)| Use { location: lines(offset), what }).collect()
}

struct Found(Vec<(usize, Used)>);

impl Found {
    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Text { offset, text } => self.0.push((*offset, Used::Text(text.clone()))),
                Node::Action(pipeline) => {
                    if pipeline.variables.is_empty() {
                        self.0.push((pipeline.offset, Used::Output));
                    }
                    self.pipeline(pipeline);
                }
                Node::Control(control) => {
                    for (pipeline, body) in &control.branches {
                        self.pipeline(pipeline);
                        self.nodes(body);
                    }
                    self.nodes(&control.otherwise);
                }
                Node::Template(call) => {
                    self.0.push((call.offset, Used::Template(call.name.to_string())));
                    call.data.iter().for_each(|pipeline| self.pipeline(pipeline));
                }
                Node::Break | Node::Continue => {}
            }
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        let mut piped = None;
        for command in &pipeline.commands {
            let (first, rest) = (&command.words[0], &command.words[1..]);
            self.expression(first, rest.iter().map(constant).chain(piped).collect());
            rest.iter().for_each(|word| self.expression(word, Vec::new()));
            piped = Some(constant(first));
        }
    }

    fn expression(&mut self, expression: &Expression, args: Vec<Option<Str>>) {
        let offset = expression.offset;
        match &expression.term {
            Term::Function { name, .. } => {
                let args = if expression.fields.is_empty() { args } else { Vec::new() };
                self.0.push((offset, Used::Function { name: name.to_string(), args }));
            }
            Term::String { value, .. } => self.0.push((offset, Used::String(value.clone()))),
            Term::Pipeline(pipeline) => self.pipeline(pipeline),
            _ => {}
        }
        if !expression.fields.is_empty() {
            let names = field_names(&expression.fields).map(|name| String::from_utf8_lossy(name).into_owned());
            self.0.push((offset, Used::Field(names.collect())));
        }
    }
}

fn constant(expression: &Expression) -> Option<Str> {
    if let Term::String { value, .. } = &expression.term { Some(value.clone()) } else { None }
}
