//! Calls functions and methods, with Go's checks on their arguments.

use super::{CallSite, Context, Evaluator, Operand, Place};
use crate::functions::{Body, Closure, Signature};
use crate::parse::{Expression, Term};
use crate::{Element, Error, ErrorKind, Function, List, Map, MapType, Result, Type, Value};

pub(super) struct Arguments<'a> {
    pub written: &'a [Expression],
    /// The result of the command before, which comes last.
    pub piped: Option<Value>,
}

impl Arguments<'_> {
    pub const NONE: Self = Self { written: &[], piped: None };

    fn len(&self) -> usize {
        self.written.len() + usize::from(self.piped.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn call_function(
        &mut self,
        position: usize,
        call: Place<'a>,
        arguments: Arguments<'a>,
        dot: &Operand,
    ) -> Result<Value> {
        let (signature, body) = self.run.templates.functions.at(position);
        self.check_count(signature, &arguments)?;
        let body: &Closure = match body {
            Body::Plain(body) => body,
            Body::Closure(body) => body,
            Body::FirstThatIs(truth) => return self.first_that_is(*truth, arguments, dot),
        };
        self.call(signature, body, Vec::with_capacity(arguments.len()), call, arguments, dot)
    }

    pub(super) fn call_method(
        &mut self,
        method: &Function,
        receiver: Value,
        call: Place<'a>,
        arguments: Arguments<'a>,
        dot: &Operand,
    ) -> Result<Value> {
        self.check_count(&method.signature, &arguments)?;
        self.call(&method.signature, &method.body, vec![receiver], call, arguments, dot)
    }

    fn check_count(&self, signature: &Signature, arguments: &Arguments) -> Result<()> {
        let wanted = signature.params.len() - usize::from(signature.variadic);
        let (at_least, got) = match signature.variadic {
            true if arguments.len() < wanted => ("at least ", arguments.written.len()),
            false if arguments.len() != wanted => ("", arguments.len()),
            _ => return Ok(()),
        };
        Err(self.fail(format_args!("wrong number of args for {}: want {at_least}{wanted} got {got}", signature.name)))
    }

    fn first_that_is(&mut self, truth: bool, arguments: Arguments<'a>, dot: &Operand) -> Result<Value> {
        let mut last = Value::Nil;
        for argument in arguments.written {
            last = self.expression(argument, Arguments::NONE, dot)?.value;
            if last.is_true() == truth {
                return Ok(last);
            }
        }
        Ok(arguments.piped.unwrap_or(last))
    }

    /// `values` holds the receiver, if there is one.
    fn call(
        &mut self,
        signature: &Signature,
        body: &Closure,
        mut values: Vec<Value>,
        call: Place<'a>,
        arguments: Arguments<'a>,
        dot: &Operand,
    ) -> Result<Value> {
        let param = |position: usize| signature.params[position.min(signature.params.len() - 1)];
        let mut first_argument_in_interface = false;
        for (position, argument) in arguments.written.iter().enumerate() {
            let wanted = param(position);
            let is_constant =
                matches!(argument.term, Term::Nil | Term::Bool(_) | Term::Number(_) | Term::String { .. });
            if is_constant && wanted != Type::Any {
                values.push(self.constant(argument, wanted)?);
                continue;
            }
            let operand = self.expression(argument, Arguments::NONE, dot)?;
            first_argument_in_interface |= position == 0 && operand.in_interface;
            values.push(self.convert(operand, wanted)?);
        }
        if let Some(piped) = arguments.piped {
            values.push(self.convert(piped.into(), param(arguments.written.len()))?);
        }

        let site = CallSite { tree: self.tree, place: call, outer: self.caller };
        let function = signature.name;
        let mut context = Context { run: self.run, scope: self.scope, site, function, first_argument_in_interface };
        let result = body(&mut context, &values).and_then(|value| self.within_limits(value));
        result.map_err(|error| self.call_failed(function, call, error))
    }

    fn within_limits(&self, value: Value) -> Result<Value> {
        match &value {
            Value::String(string) => self.run.templates.limits.check_bytes(string.len())?,
            Value::List(list) => self.run.templates.limits.check_items(list.len())?,
            _ => {}
        }
        Ok(value)
    }

    #[cold]
    #[inline(never)]
    fn call_failed(&mut self, function: &str, call: Place<'a>, error: Error) -> Error {
        // Runaway recursion would otherwise repeat one line of the message hundreds of times.
        let location = self.tree.source.location(call.offset());
        if error.kind() == ErrorKind::Limit && error.locations().contains(&location) {
            return error;
        }
        self.place = call;
        self.error(error.wrap(format!("error calling {function}")))
    }

    /// An untyped constant takes the type of its parameter.
    #[inline(never)]
    fn constant(&mut self, constant: &'a Expression, wanted: Type) -> Result<Value> {
        self.place = Place::Expression(constant);
        let value = match (&constant.term, wanted) {
            (Term::String { value, .. }, Type::String) => Some(Value::String(value.clone())),
            (Term::Bool(value), Type::Bool) => Some(Value::Bool(*value)),
            (Term::Number(number), Type::Int) => number.int.map(Value::Int),
            (Term::Number(number), Type::Int64 | Type::Named(DURATION)) => number.int.map(Value::Int64),
            (Term::Number(number), Type::Uint32) => number.uint.map(|number| Value::Uint64((number as u32).into())),
            (Term::Number(number), Type::Float) => Some(Value::Float(number.float)),
            (Term::Nil, _) => {
                return nil(wanted).ok_or_else(|| self.fail(format_args!("cannot assign nil to {}", wanted.name())));
            }
            _ => None,
        };
        value.ok_or_else(|| {
            let expected = match wanted {
                Type::Bool => "bool",
                Type::String => "string",
                Type::Int | Type::Int64 | Type::Named(DURATION) => "integer",
                Type::Uint32 => "unsigned integer",
                Type::Float => "float",
                _ => return self.fail(format_args!("can't handle {constant} for arg of type {}", wanted.name())),
            };
            self.fail(format_args!("expected {expected}; found {constant}"))
        })
    }

    /// Any other value must be assignable to its parameter.
    #[inline(never)]
    fn convert(&self, operand: Operand, wanted: Type) -> Result<Value> {
        let name = wanted.name();
        let got = match (&operand.value, wanted) {
            (_, Type::Any) | (Value::String(_), Type::String) => return Ok(operand.value),
            (Value::Map(map), Type::Map) if map.map_type().element == Element::Any => {
                return Ok(map.with_type(MapType::ANY).into());
            }
            (Value::Nil, _) if operand.in_interface => "interface {}",
            (Value::Nil, _) => {
                return nil(wanted).ok_or_else(|| self.fail(format_args!("invalid value; expected {name}")));
            }
            (value, _) if value.type_name() == name => return Ok(operand.value),
            (value, Type::List | Type::Strings) if value.plain().type_name() == name => {
                return Ok(value.plain().into_owned());
            }
            (value, _) => value.type_name(),
        };
        Err(self.fail(format_args!("wrong type for value; expected {name}; got {got}")))
    }
}

/// The one named integer type among the parameters of Sprig's objects.
const DURATION: &str = "time.Duration";

/// The nil of a type that has one.
fn nil(of: Type) -> Option<Value> {
    match of {
        Type::Any => Some(Value::Nil),
        Type::Map => Some(Map::nil().into()),
        Type::List | Type::Strings => Some(List::nil(of.name()).into()),
        Type::Named(name) if name.starts_with('*') => Some(Value::Nil),
        _ => None,
    }
}
