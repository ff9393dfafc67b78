//! Evaluates a parsed expression, and counts the steps. All work that grows with a value's size is paid for first.

use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, LiteralValue, operators};
use serde_json::{Map, Value as Json};

use super::value::Value::{self, Bool, Double, Int, List, Null, Text};

/// About what it costs to parse a large child, so an expression cannot make a pass much slower than its children do.
pub(super) const MAX_STEPS: usize = 10_000;

/// None of these quotes a value of the child, which may be a Secret.
#[derive(Clone, Debug)]
pub(super) enum Error {
    Unset(String),
    Invalid(String),
    TooCostly,
}

type Evaluated<'a> = Result<Value<'a>, Error>;

pub(super) fn evaluate(expression: &IdedExpr, child: &Json) -> Result<bool, Error> {
    let mut evaluator = Evaluator { steps: 0, variables: Vec::new() };
    let child = evaluator.load(child);
    evaluator.variables.push(("self", child));
    evaluator.condition(expression)
}

struct Evaluator<'a> {
    steps: usize,
    /// The innermost is last. A loop's result so far may be an error, which a later item can still overrule.
    variables: Vec<(&'a str, Evaluated<'a>)>,
}

impl<'a> Evaluator<'a> {
    /// Once this has failed it always does, so no operator can overrule it.
    fn spend(&mut self, steps: usize) -> Result<(), Error> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS { Err(Error::TooCostly) } else { Ok(()) }
    }

    fn load(&mut self, json: &'a Json) -> Evaluated<'a> {
        self.spend(1)?;
        Ok(match json {
            Json::Null => Null,
            Json::Bool(flag) => Bool(*flag),
            Json::Number(number) => number.as_i64().map_or(Double(number.as_f64().unwrap_or_default()), Int),
            Json::String(text) => Text(text),
            Json::Array(items) => List(items.iter().map(|item| self.load(item)).collect::<Result<_, _>>()?),
            Json::Object(members) => Value::Map(members),
        })
    }

    fn condition(&mut self, expression: &'a IdedExpr) -> Result<bool, Error> {
        match self.value(expression)? {
            Bool(holds) => Ok(holds),
            other => Err(Error::Invalid(format!("it has a value of type {} for a condition", other.type_name()))),
        }
    }

    fn value(&mut self, expression: &'a IdedExpr) -> Evaluated<'a> {
        self.spend(1)?;
        match &expression.expr {
            Expr::Literal(LiteralValue::Null) => Ok(Null),
            Expr::Literal(LiteralValue::Boolean(flag)) => Ok(Bool(*flag.inner())),
            Expr::Literal(LiteralValue::Int(number)) => Ok(Int(*number.inner())),
            Expr::Literal(LiteralValue::Double(number)) => Ok(Double(*number.inner())),
            Expr::Literal(LiteralValue::String(text)) => Ok(Text(text.inner())),
            Expr::Ident(name) => match self.variables.iter().rfind(|(known, _)| known == name) {
                Some((_, value)) => value.clone(),
                None => Err(Error::Invalid(format!("{name} is not declared"))),
            },
            Expr::Select(select) => {
                let field = match self.value(&select.operand)? {
                    Value::Map(members) => members.get(&select.field),
                    Null => None,
                    other => return Err(misfit(&format!(".{}", select.field), &[other])),
                };
                if select.test {
                    return Ok(Bool(field.is_some()));
                }
                self.load(field.ok_or_else(|| Error::Unset(select.field.clone()))?)
            }
            Expr::List(list) => Ok(List(list.elements.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?)),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(fold) => self.fold(fold),
            _ => Err(Error::Invalid("it uses syntax that is not supported".into())),
        }
    }

    /// The parser turns `all`, `exists`, `exists_one`, `filter` and `map` into this one loop.
    fn fold(&mut self, fold: &'a ComprehensionExpr) -> Evaluated<'a> {
        let items = match self.value(&fold.iter_range)? {
            List(items) => items,
            Value::Map(members) => {
                self.spend(members.len())?;
                members.keys().map(|key| Text(key)).collect()
            }
            other => return Err(misfit("a loop", &[other])),
        };
        let initial = self.value(&fold.accu_init);
        let slot = self.variables.len();
        self.variables.push((&fold.accu_var, initial));
        for item in items.iter() {
            if !matches!(self.condition(&fold.loop_cond), Ok(true)) {
                break;
            }
            self.variables.push((&fold.iter_var, Ok(item.clone())));
            let so_far = self.value(&fold.loop_step);
            self.variables.pop();
            self.variables[slot].1 = so_far;
        }
        let result = self.value(&fold.result);
        self.variables.pop();
        result
    }

    fn call(&mut self, call: &'a CallExpr) -> Evaluated<'a> {
        match (call.func_name.as_str(), &call.args[..]) {
            (operators::LOGICAL_AND, [left, right]) => self.either_is(false, left, right),
            (operators::LOGICAL_OR, [left, right]) => self.either_is(true, left, right),
            (operators::NOT_STRICTLY_FALSE, [inner]) => Ok(Bool(self.condition(inner).unwrap_or(true))),
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                let branch = if self.condition(condition)? { then } else { otherwise };
                self.value(branch)
            }
            (name, args) => {
                let args = call.target.as_deref().into_iter().chain(args).map(|arg| self.value(arg));
                let args = args.collect::<Result<Vec<_>, _>>()?;
                self.spend(args.iter().map(Value::cost).sum())?;
                self.apply(name, &args)
            }
        }
    }

    /// In CEL, the side that decides `&&` or `||` overrules an error on the other, whichever comes first.
    fn either_is(&mut self, decisive: bool, left: &'a IdedExpr, right: &'a IdedExpr) -> Evaluated<'a> {
        let left = self.condition(left);
        if matches!(left, Ok(holds) if holds == decisive) || self.condition(right)? == decisive {
            return Ok(Bool(decisive));
        }
        left.map(Bool)
    }

    fn apply(&mut self, name: &str, args: &[Value<'a>]) -> Evaluated<'a> {
        match (name, args) {
            (operators::EQUALS, [a, b]) => self.equal(a, b).map(Bool),
            (operators::NOT_EQUALS, [a, b]) => self.equal(a, b).map(|is_equal| Bool(!is_equal)),
            (operators::IN, [Text(key), Value::Map(members)]) => Ok(Bool(members.contains_key(*key))),
            (operators::IN, [wanted, List(items)]) => {
                for item in items.iter() {
                    if self.equal(wanted, item)? {
                        return Ok(Bool(true));
                    }
                }
                Ok(Bool(false))
            }
            (operators::INDEX, [Value::Map(members), Text(key)]) => {
                self.load(members.get(*key).ok_or_else(|| Error::Unset("a key of a map".into()))?)
            }
            (operators::INDEX, [List(items), Int(index)]) => {
                let item = usize::try_from(*index).ok().and_then(|index| items.get(index));
                item.cloned().ok_or_else(|| Error::Unset("an item of a list".into()))
            }
            _ => compute(name, args).ok_or_else(|| misfit(name, args)),
        }
    }

    fn equal(&mut self, a: &Value<'a>, b: &Value<'a>) -> Result<bool, Error> {
        self.spend(1 + a.cost().min(b.cost()))?;
        match (a, b) {
            (Null, Null) => Ok(true),
            (List(a), List(b)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !self.equal(a, b)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Value::Map(a), Value::Map(b)) if a.len() == b.len() => self.has_all_members(a, b),
            _ => Ok(a.compare(b).is_some_and(|order| order.is_eq())),
        }
    }

    fn has_all_members(&mut self, map: &'a Map<String, Json>, wanted: &'a Map<String, Json>) -> Result<bool, Error> {
        for (key, wanted) in wanted {
            self.spend(Text(key).cost())?;
            let Some(found) = map.get(key) else { return Ok(false) };
            let (found, wanted) = (self.load(found)?, self.load(wanted)?);
            if !self.equal(&found, &wanted)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The functions whose cost is that of their arguments. `None` if there is no result for these, as on an overflow.
fn compute<'a>(name: &str, args: &[Value<'a>]) -> Option<Value<'a>> {
    let count = |count: usize| i64::try_from(count).ok().map(Int);
    match (name, args) {
        (operators::LOGICAL_NOT, [Bool(flag)]) => Some(Bool(!flag)),
        (operators::LESS, [a, b]) => Some(Bool(a.compare(b)?.is_lt())),
        (operators::LESS_EQUALS, [a, b]) => Some(Bool(a.compare(b)?.is_le())),
        (operators::GREATER, [a, b]) => Some(Bool(a.compare(b)?.is_gt())),
        (operators::GREATER_EQUALS, [a, b]) => Some(Bool(a.compare(b)?.is_ge())),

        (operators::NEGATE, [Int(a)]) => a.checked_neg().map(Int),
        (operators::ADD, [Int(a), Int(b)]) => a.checked_add(*b).map(Int),
        (operators::SUBSTRACT, [Int(a), Int(b)]) => a.checked_sub(*b).map(Int),
        (operators::MULTIPLY, [Int(a), Int(b)]) => a.checked_mul(*b).map(Int),
        (operators::DIVIDE, [Int(a), Int(b)]) => a.checked_div(*b).map(Int),
        (operators::MODULO, [Int(a), Int(b)]) => a.checked_rem(*b).map(Int),
        (operators::NEGATE, [Double(a)]) => Some(Double(-a)),
        (operators::ADD, [Double(a), Double(b)]) => Some(Double(a + b)),
        (operators::SUBSTRACT, [Double(a), Double(b)]) => Some(Double(a - b)),
        (operators::MULTIPLY, [Double(a), Double(b)]) => Some(Double(a * b)),
        (operators::DIVIDE, [Double(a), Double(b)]) => Some(Double(a / b)),
        (operators::ADD, [List(a), List(b)]) => Some(List(a.iter().chain(b.iter()).cloned().collect())),

        ("size", [Text(text)]) => count(text.chars().count()),
        ("size", [List(items)]) => count(items.len()),
        ("size", [Value::Map(members)]) => count(members.len()),
        ("int", [Int(number)]) => Some(Int(*number)),
        ("int", [Double(number)]) if number.abs() < i64::MAX as f64 => Some(Int(*number as i64)),
        ("int", [Text(text)]) => text.parse().ok().map(Int),
        ("double", [Text(text)]) => text.parse().ok().map(Double),
        ("double", [number]) => number.as_double().map(Double),
        ("startsWith", [Text(text), Text(part)]) => Some(Bool(text.starts_with(part))),
        ("endsWith", [Text(text), Text(part)]) => Some(Bool(text.ends_with(part))),
        ("contains", [Text(text), Text(part)]) => Some(Bool(text.contains(part))),
        _ => None,
    }
}

fn misfit(operation: &str, args: &[Value]) -> Error {
    let types: Vec<_> = args.iter().map(Value::type_name).collect();
    Error::Invalid(format!("{} has no result for this {}", operation.trim_matches(['_', '@']), types.join(" and ")))
}
