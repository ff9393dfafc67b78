//! Times and durations.

use super::numbers::parse_decimal;
use super::string;
use crate::Type::{Any, String as Text};
use crate::time::{SECOND, Time, duration};
use crate::{Context, ErrorKind, Function, Result, Value};

const HTML_DATE: &[u8] = b"2006-01-02";

const DATE_IN_ZONE: Function = Function::new("dateInZone", &[Text, Any, Text], |context, args| {
    format(context, args[0].bytes(), &args[1], &args[2].text())
});
const DATE_MODIFY: Function = Function::new("dateModify", &[Text, Time::TYPE], |_, args| {
    Ok(Value::object(Time::of(&args[1])?.add(duration::parse(&args[0].text()).unwrap_or(0))?))
});
const MUST_DATE_MODIFY: Function = Function::new("mustDateModify", &[Text, Time::TYPE], |_, args| {
    Ok(Value::object(Time::of(&args[1])?.add(duration::parse(&args[0].text())?)?))
});

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("now", &[], |context, _| now(context).map(Value::object)),
    Function::new("date", &[Text, Any], |context, args| format(context, args[0].bytes(), &args[1], "")),
    DATE_IN_ZONE,
    DATE_IN_ZONE.named("date_in_zone"),
    Function::new("htmlDate", &[Any], |context, args| format(context, HTML_DATE, &args[0], "")),
    Function::new("htmlDateInZone", &[Any, Text], |context, args| {
        format(context, HTML_DATE, &args[0], &args[1].text())
    }),
    DATE_MODIFY,
    DATE_MODIFY.named("date_modify"),
    MUST_DATE_MODIFY,
    MUST_DATE_MODIFY.named("must_date_modify"),
    Function::new("toDate", &[Text, Text], |_, args| match Time::parse(args[0].bytes(), args[1].bytes()) {
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        time => Ok(Value::object(time.unwrap_or_else(|_| Time::zero()))),
    }),
    Function::new("mustToDate", &[Text, Text], |_, args| {
        Time::parse(args[0].bytes(), args[1].bytes()).map(Value::object)
    }),
    Function::new("unixEpoch", &[Time::TYPE], |_, args| string(Time::of(&args[0])?.unix().to_string())),
    Function::new("ago", &[Any], ago),
    Function::new("duration", &[Any], seconds),
    Function::new("durationRound", &[Any], largest_unit),
];

fn now(context: &Context) -> Result<Time> {
    let nanos = context.unrepeatable(&[], &|entropy| Ok(entropy.unix_nanos.to_string()))?;
    Time::from_unix(0, nanos.parse().map_err(|_| format!("the remembered time {nanos:?} is not a number"))?)
}

/// The time in a value. An integer counts seconds, and Sprig takes any other type, even a float, for the present.
fn time(value: &Value) -> Option<Result<Time>> {
    match value {
        Value::Int(seconds) | Value::Int64(seconds) => Some(Time::from_unix(*seconds, 0)),
        _ => value.downcast().cloned().map(Ok),
    }
}

fn format(context: &Context, layout: &[u8], value: &Value, zone: &str) -> Result<Value> {
    string(time(value).unwrap_or_else(|| now(context))?.in_zone(zone).format(layout))
}

fn ago(context: &mut Context, args: &[Value]) -> Result<Value> {
    let Some(then) = time(&args[0]).transpose()? else { return string("0s") };
    let nanos = now(context)?.since(&then);
    let rest = nanos % SECOND;
    let rounded = (nanos - rest).saturating_add(if rest.abs() * 2 < SECOND { 0 } else { rest.signum() * SECOND });
    string(duration::format(rounded))
}

/// Sprig reads only strings and `int64`, so a constant counts as 0.
fn seconds(_: &mut Context, args: &[Value]) -> Result<Value> {
    let seconds = if let Value::Int64(seconds) = args[0] { seconds } else { parse_decimal(&string_only(&args[0])) };
    string(duration::format(seconds.wrapping_mul(SECOND)))
}

fn string_only(value: &Value) -> String {
    value.as_str().map(ToString::to_string).unwrap_or_default()
}

fn largest_unit(context: &mut Context, args: &[Value]) -> Result<Value> {
    const DAY: u64 = 24 * 3600;
    let nanos = match (&args[0], args[0].downcast::<Time>()) {
        (Value::Int64(nanos), _) => *nanos,
        (_, Some(then)) => now(context)?.since(then),
        (other, None) => duration::parse(&string_only(other)).unwrap_or(0),
    };
    let size = nanos.unsigned_abs();
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let unit = units.map(|(seconds, name)| (seconds * SECOND as u64, name)).into_iter().find(|(unit, _)| size > *unit);
    string(unit.map_or("0s".into(), |(unit, name)| format!("{}{name}", size / unit)))
}
