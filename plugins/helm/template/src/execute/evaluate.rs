//! Evaluates pipelines, variables and fields.

use super::call::Arguments;
use super::{Evaluator, Operand, Place};
use crate::parse::{Command, Expression, Number, Pipeline, Term, field_names};
use crate::value::text;
use crate::{Element, Function, Result, Value};

impl<'a> Evaluator<'a> {
    pub(super) fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Operand) -> Result<Value> {
        self.place = Place::Pipeline(pipeline);
        let _level = self.descend()?;
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(self.command(command, piped, dot)?);
        }
        let value = piped.unwrap_or_default();
        for name in &pipeline.variables {
            if pipeline.assigns {
                self.assign(name, value.clone().into())?;
            } else {
                self.variables.push((name, value.clone().into()));
            }
        }
        Ok(value)
    }

    pub(super) fn assign(&mut self, name: &[u8], operand: Operand) -> Result<()> {
        let position = self.variable(name)?;
        self.variables[position].1 = operand;
        Ok(())
    }

    fn variable(&self, name: &[u8]) -> Result<usize> {
        let position = self.variables.iter().rposition(|(declared, _)| *declared == name);
        position.ok_or_else(|| self.fail(format_args!("undefined variable: {}", text(name))))
    }

    fn command(&mut self, command: &'a Command, piped: Option<Value>, dot: &Operand) -> Result<Value> {
        let first = &command.words[0];
        let arguments = Arguments { written: &command.words[1..], piped };
        if let Term::Function { position, .. } = first.term
            && first.fields.is_empty()
        {
            self.place = Place::Expression(first);
            return self.call_function(position, Place::Command(command), arguments, dot);
        }
        if first.fields.is_empty() && !arguments.is_empty() {
            return Err(self.not_a_function(first));
        }
        if let Term::Nil = first.term {
            self.place = Place::Expression(first);
            return Err(self.fail(format_args!("nil is not a command")));
        }
        Ok(self.expression(first, arguments, dot)?.value)
    }

    #[cold]
    fn not_a_function(&mut self, word: &'a Expression) -> crate::Error {
        if let Term::Pipeline(pipeline) = &word.term {
            return self.fail(format_args!("can't give argument to non-function {pipeline}"));
        }
        self.place = Place::Expression(word);
        self.fail(format_args!("can't give argument to non-function {word}"))
    }

    /// `arguments` are for the last field, in case that is a method.
    pub(super) fn expression(
        &mut self,
        expression: &'a Expression,
        arguments: Arguments<'a>,
        dot: &Operand,
    ) -> Result<Operand> {
        self.place = Place::Expression(expression);
        let operand = match &expression.term {
            Term::Dot => dot.clone(),
            Term::Variable(name) => self.variables[self.variable(name)?].1.clone(),
            Term::Nil => Operand::default(),
            Term::Bool(value) => Value::Bool(*value).into(),
            Term::Number(number) => self.untyped_number(number)?.into(),
            Term::String { value, .. } => Value::String(value.clone()).into(),
            Term::Pipeline(pipeline) => self.pipeline(pipeline, dot)?.into(),
            Term::Function { name, position } => {
                let offset = expression.offset - if expression.fields.is_empty() { 0 } else { name.len() };
                self.place = Place::Word { offset, text: name };
                self.call_function(*position, self.place, Arguments::NONE, dot)?.into()
            }
        };
        if expression.fields.is_empty() { Ok(operand) } else { self.fields(operand, expression, arguments, dot) }
    }

    fn untyped_number(&self, number: &Number) -> Result<Value> {
        match number.int {
            _ if number.looks_like_float => Ok(Value::Float(number.float)),
            Some(int) => Ok(Value::Int(int)),
            None => Err(self.fail(format_args!("{} overflows int", number.written))),
        }
    }

    #[inline(never)]
    fn fields(
        &mut self,
        mut receiver: Operand,
        expression: &'a Expression,
        mut last_arguments: Arguments<'a>,
        dot: &Operand,
    ) -> Result<Operand> {
        let mut names = field_names(&expression.fields).peekable();
        while let Some(name) = names.next() {
            let mut arguments = Arguments::NONE;
            if names.peek().is_none() {
                std::mem::swap(&mut arguments, &mut last_arguments);
            }
            receiver = match method(&receiver.value, name) {
                Some(method) => {
                    self.call_method(method, receiver.value, Place::Expression(expression), arguments, dot)?.into()
                }
                None => self.field(&receiver, name, !arguments.is_empty())?,
            };
        }
        Ok(receiver)
    }

    fn field(&self, receiver: &Operand, name: &[u8], has_arguments: bool) -> Result<Operand> {
        match &receiver.value {
            Value::Map(_) if has_arguments => {
                return Err(self.fail(format_args!("{} is not a method but has arguments", text(name))));
            }
            Value::Map(map) => {
                let in_interface = map.map_type().element == Element::Any;
                return Ok(Operand { value: map.get_or_zero(name), in_interface });
            }
            Value::Nil if receiver.in_interface => {
                return Err(self.fail(format_args!("nil pointer evaluating interface {{}}.{}", text(name))));
            }
            Value::Nil => return Ok(Operand::default()),
            Value::Object(object) => match object.field(&text(name)) {
                Some(_) if has_arguments => {
                    let name = text(name);
                    return Err(self.fail(format_args!("{name} has arguments but cannot be invoked as function")));
                }
                Some(value) => return Ok(value.into()),
                None => {}
            },
            _ => {}
        }
        let type_name = if receiver.in_interface { "interface {}" } else { receiver.value.type_name() };
        Err(self.fail(format_args!("can't evaluate field {} in type {type_name}", text(name))))
    }
}

fn method(receiver: &Value, name: &[u8]) -> Option<&'static Function> {
    let methods = match receiver {
        Value::Map(map) => map.map_type().methods,
        Value::Object(object) => object.methods(),
        _ => &[],
    };
    methods.iter().find(|method| method.name().as_bytes() == name)
}
