//! Conversions, arithmetic and sequences. Integers wrap, as in Go.

use super::string;
use crate::Type::{Any, Float, Int, String as Text};
use crate::parse::literal;
use crate::{Context, Function, List, Result, Value};

const MAX: Function = Function::new("max", &[Any, Any], |_, args| fold(args, i64::max)).variadic();

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("int", &[Any], |_, args| Ok(Value::Int(to_int(&args[0])))),
    Function::new("int64", &[Any], |_, args| Ok(Value::Int64(to_int(&args[0])))),
    Function::new("float64", &[Any], |_, args| Ok(to_float(&args[0]).into())),
    Function::new("atoi", &[Text], |_, args| Ok(Value::Int(parse_decimal(&args[0].text())))),
    Function::new("toDecimal", &[Any], |_, args| {
        Ok(Value::Int64(i64::from_str_radix(&args[0].to_text()?.text(), 8).unwrap_or(0)))
    }),
    Function::new("add1", &[Any], |_, args| Ok(Value::Int64(to_int(&args[0]).wrapping_add(1)))),
    Function::new("add", &[Any], |_, args| fold(args, i64::wrapping_add)).variadic(),
    Function::new("sub", &[Any, Any], |_, args| fold(args, i64::wrapping_sub)),
    Function::new("mul", &[Any, Any], |_, args| fold(args, i64::wrapping_mul)).variadic(),
    Function::new("div", &[Any, Any], |_, args| divide(args, i64::wrapping_div)),
    Function::new("mod", &[Any, Any], |_, args| divide(args, i64::wrapping_rem)),
    MAX,
    MAX.named("biggest"),
    Function::new("min", &[Any, Any], |_, args| fold(args, i64::min)).variadic(),
    Function::new("maxf", &[Any, Any], |_, args| Ok(greatest(args.iter().map(to_float)).into())).variadic(),
    Function::new("minf", &[Any, Any], |_, args| Ok((-greatest(args.iter().map(|arg| -to_float(arg)))).into()))
        .variadic(),
    Function::new("floor", &[Any], |_, args| Ok(to_float(&args[0]).floor().into())),
    Function::new("ceil", &[Any], |_, args| Ok(to_float(&args[0]).ceil().into())),
    Function::new("round", &[Any, Int, Float], round).variadic(),
    Function::new("until", &[Int], |context, args| int_list(context, 0, args[0].int(), args[0].int().signum())),
    Function::new("untilStep", &[Int, Int, Int], |context, args| {
        int_list(context, args[0].int(), args[1].int(), args[2].int())
    }),
    Function::new("seq", &[Int], sequence).variadic(),
];

/// Sprig's conversion, which gives 0 for whatever it cannot read.
pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Bool(value) => i64::from(*value),
        // Go on amd64 gives the least integer for a number that is out of range.
        Value::Float(number) if number.abs() < 2f64.powi(63) => *number as i64,
        Value::Float(_) => i64::MIN,
        Value::String(text) => {
            let text = text.text();
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
            literal::integer(whole.unwrap_or(&text)).and_then(|number| number.try_into().ok()).unwrap_or(0)
        }
        Value::Object(_) if matches!(value.type_name(), "time.Month" | "time.Weekday") => value.plain().int(),
        _ => value.int(),
    }
}

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Uint64(number) => *number as f64,
        Value::String(text) => literal::float(&text.text()).unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}

/// Go's `strconv.Atoi` without its error: the nearest integer for one that is out of range, and otherwise 0.
pub(super) fn parse_decimal(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn fold(args: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::Int64(args.iter().map(to_int).reduce(operation).unwrap_or(0)))
}

fn divide(args: &[Value], operation: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(&args[1]) == 0 {
        return Err("runtime error: integer divide by zero".into());
    }
    fold(args, operation)
}

/// Go's `math.Max`, where infinity beats NaN, and NaN beats the rest.
fn greatest(numbers: impl Iterator<Item = f64>) -> f64 {
    let rank = |number: &f64| (*number == f64::INFINITY, number.is_nan());
    numbers.max_by(|a, b| rank(a).cmp(&rank(b)).then(a.total_cmp(b))).unwrap_or(0.0)
}

fn round(_: &mut Context, args: &[Value]) -> Result<Value> {
    let scale = 10f64.powi(args[1].int().clamp(-400, 400) as i32);
    let scaled = scale * to_float(&args[0]);
    let rounds_up = scaled.fract() >= args.get(2).map_or(0.5, to_float);
    Ok((if rounds_up { scaled.ceil() } else { scaled.floor() } / scale).into())
}

/// From `start` up to but not including `stop`. A step that leads away from `stop` gives nothing.
fn steps(context: &Context, start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let leads_there = step != 0 && (stop < start) == (step < 0);
    let count = if leads_there { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    context.limits().check_items(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(move |turn| start.wrapping_add(turn.wrapping_mul(step))))
}

fn int_list(context: &Context, start: i64, stop: i64, step: i64) -> Result<Value> {
    Ok(List::typed("[]int", steps(context, start, stop, step)?.map(Value::Int).collect()).into())
}

fn sequence(context: &mut Context, args: &[Value]) -> Result<Value> {
    let (start, step, end) = match args {
        [end] => (1, None, end.int()),
        [start, end] => (start.int(), None, end.int()),
        [start, step, end] => (start.int(), Some(step.int()), end.int()),
        _ => return string(""),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(context, start, end.wrapping_add(direction), step.unwrap_or(direction))?;
    string(numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" "))
}
