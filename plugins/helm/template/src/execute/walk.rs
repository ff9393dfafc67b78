//! Runs text, actions and blocks.

use super::{CallSite, Evaluator, Operand, Place};
use crate::parse::{Control, ControlKind, Node, Pipeline, TemplateCall};
use crate::{Element, List, Result, Value, format};

/// How a list of nodes ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Finished,
    Break,
    Continue,
}

/// The keys and elements that a `range` goes over.
type Turns = Box<dyn Iterator<Item = (Value, Operand)>>;

impl<'a> Evaluator<'a> {
    pub(super) fn nodes(&mut self, nodes: &'a [Node], dot: &Operand, out: &mut Vec<u8>) -> Result<Flow> {
        let _level = self.descend()?;
        for node in nodes {
            let mut flow = Flow::Finished;
            match node {
                Node::Text { text, .. } => out.extend_from_slice(text),
                Node::Action(pipeline) => self.action(pipeline, dot, out)?,
                Node::Template(call) => self.template(call, dot, out)?,
                Node::Control(control) => {
                    let outer_variables = self.variables.len();
                    flow = match control.kind {
                        ControlKind::Range => self.range(control, dot, out)?,
                        _ => self.choose(control, dot, out)?,
                    };
                    self.variables.truncate(outer_variables);
                }
                Node::Break => flow = Flow::Break,
                Node::Continue => flow = Flow::Continue,
            }
            self.run.templates.limits.check_bytes(out.len()).map_err(|error| self.error(error))?;
            if flow != Flow::Finished {
                return Ok(flow);
            }
        }
        Ok(Flow::Finished)
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Operand, out: &mut Vec<u8>) -> Result<()> {
        let value = self.pipeline(pipeline, dot)?;
        if pipeline.variables.is_empty() {
            format::write_printable(out, &value).map_err(|error| self.error(error))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn template(&mut self, call: &'a TemplateCall, dot: &Operand, out: &mut Vec<u8>) -> Result<()> {
        self.place = Place::Template(call);
        let Some(tree) = self.scope.find(&call.name) else {
            return Err(self.fail(format_args!("template {:?} not defined", call.name)));
        };
        // A template that only calls itself is stopped here, where the error can name the call.
        let _level = self.descend()?;
        let data = match &call.data {
            Some(pipeline) => self.pipeline(pipeline, dot)?,
            None => Value::Nil,
        };
        let site = CallSite { tree: self.tree, place: Place::Template(call), outer: self.caller };
        Evaluator::execute(self.run, self.scope, Some(&site), tree, data, out)
    }

    fn choose(&mut self, control: &'a Control, dot: &Operand, out: &mut Vec<u8>) -> Result<Flow> {
        for (condition, body) in &control.branches {
            let value = Operand::from(self.pipeline(condition, dot)?);
            if value.value.is_true() {
                return self.nodes(body, if control.kind == ControlKind::With { &value } else { dot }, out);
            }
        }
        self.nodes(&control.otherwise, dot, out)
    }

    #[inline(never)]
    fn range(&mut self, control: &'a Control, dot: &Operand, out: &mut Vec<u8>) -> Result<Flow> {
        let (pipeline, body) = &control.branches[0];
        let value = self.pipeline(pipeline, dot)?;
        let declared = self.variables.len();
        let mut has_run = false;
        for (key, element) in self.turns(&value, pipeline)? {
            has_run = true;
            self.step()?;
            match &pipeline.variables[..] {
                [] => {}
                [only] => self.assign(only, element.clone())?,
                [first, second, ..] => {
                    self.assign(first, key.into())?;
                    self.assign(second, element.clone())?;
                }
            }
            let flow = self.nodes(body, &element, out)?;
            self.variables.truncate(declared);
            if flow == Flow::Break {
                break;
            }
        }
        if has_run {
            return Ok(Flow::Finished);
        }
        // In Go, a `break` in the `else` of a range ends that range, while a `continue` reaches the one around it.
        let flow = self.nodes(&control.otherwise, dot, out)?;
        Ok(if flow == Flow::Break { Flow::Finished } else { flow })
    }

    #[inline(never)]
    fn turns(&self, value: &Value, pipeline: &Pipeline) -> Result<Turns> {
        if let Some(list) = value.items() {
            let in_interface = list.type_name() == List::ANY;
            let positions = 0..list.len();
            let turn = move |at: usize| (Value::Int(at as i64), Operand { value: list[at].clone(), in_interface });
            return Ok(Box::new(positions.map(turn)));
        }
        let printed = || value.to_text().unwrap_or_default();
        match value.plain().into_owned() {
            Value::Nil => Ok(Box::new(std::iter::empty())),
            Value::Map(map) => {
                let in_interface = map.map_type().element == Element::Any;
                let turn = move |(key, value)| (Value::String(key), Operand { value, in_interface });
                Ok(Box::new(map.entries().into_iter().map(turn)))
            }
            count if count.integer().is_none() => {
                Err(self.fail(format_args!("range can't iterate over {}", printed())))
            }
            _ if pipeline.variables.len() > 1 => {
                Err(self.fail(format_args!("can't use {} to iterate over more than one variable", printed())))
            }
            count => Ok(Box::new((0..count.int()).map(move |number| {
                let element = match count {
                    Value::Int(_) => Value::Int(number),
                    Value::Uint8(_) => Value::Uint8(number as u8),
                    Value::Uint64(_) => Value::Uint64(number as u64),
                    _ => Value::Int64(number),
                };
                (Value::Nil, element.into())
            }))),
        }
    }
}
