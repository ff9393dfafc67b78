//! Times and durations as templates see them.

use jiff::Span;
use jiff::civil::DateTime;

use super::layout::{MONTHS, WEEKDAYS};
use super::{SECOND, Time, duration, out_of_range};
use crate::Type::{Int, Named, String as Text};
use crate::{Context, Function, Object, Result, Str, Type, Value};

const TIME: &[Type] = &[Time::TYPE];
const DURATION: &[Type] = &[Named("time.Duration")];

const STRING: Function = Function::new("String", &[], |_, args| Ok(args[0].to_text()?.into()));
const UTC: Function = Function::new("UTC", &[], |_, args| Ok(Value::object(Time::utc(Time::of(&args[0])?.instant))));

const TIME_METHODS: &[Function] = &[
    STRING,
    UTC,
    UTC.named("Local"),
    Function::new("Format", &[Text], |_, args| Ok(Value::string(Time::of(&args[0])?.format(args[1].bytes())))),
    Function::new("Unix", &[], |_, args| unix(args, SECOND)),
    Function::new("UnixMilli", &[], |_, args| unix(args, 1_000_000)),
    Function::new("UnixMicro", &[], |_, args| unix(args, 1_000)),
    Function::new("UnixNano", &[], |_, args| unix(args, 1)),
    Function::new("Year", &[], |_, args| part(args, DateTime::year)),
    Function::new("YearDay", &[], |_, args| part(args, DateTime::day_of_year)),
    Function::new("Day", &[], |_, args| part(args, DateTime::day)),
    Function::new("Hour", &[], |_, args| part(args, DateTime::hour)),
    Function::new("Minute", &[], |_, args| part(args, DateTime::minute)),
    Function::new("Second", &[], |_, args| part(args, DateTime::second)),
    Function::new("Nanosecond", &[], |_, args| part(args, DateTime::subsec_nanosecond)),
    Function::new("Month", &[], |_, args| Ok(Value::object(Number::Month(Time::of(&args[0])?.civil().month())))),
    Function::new("Weekday", &[], |_, args| {
        Ok(Value::object(Number::Weekday(Time::of(&args[0])?.civil().weekday().to_sunday_zero_offset())))
    }),
    Function::new("IsZero", &[], |_, args| Ok((Time::of(&args[0])?.instant == Time::zero().instant).into())),
    Function::new("Before", TIME, |_, args| Ok((difference(args)? < 0).into())),
    Function::new("After", TIME, |_, args| Ok((difference(args)? > 0).into())),
    Function::new("Equal", TIME, |_, args| Ok((difference(args)? == 0).into())),
    Function::new("Compare", TIME, |_, args| Ok(Value::Int(difference(args)?.signum()))),
    Function::new("Sub", TIME, |_, args| Ok(Value::object(Number::Duration(difference(args)?)))),
    Function::new("Add", DURATION, |_, args| Ok(Value::object(Time::of(&args[0])?.add(args[1].plain().int())?))),
    Function::new("AddDate", &[Int, Int, Int], add_date),
];

const DURATION_METHODS: &[Function] = &[
    STRING,
    Function::new("Hours", &[], |_, args| in_units(args, 3600 * SECOND)),
    Function::new("Minutes", &[], |_, args| in_units(args, 60 * SECOND)),
    Function::new("Seconds", &[], |_, args| in_units(args, SECOND)),
    Function::new("Milliseconds", &[], |_, args| Ok(Value::Int64(args[0].plain().int() / 1_000_000))),
    Function::new("Microseconds", &[], |_, args| Ok(Value::Int64(args[0].plain().int() / 1_000))),
    Function::new("Nanoseconds", &[], |_, args| Ok(args[0].plain().into_owned())),
];

impl Time {
    pub const TYPE: Type = Named("time.Time");

    /// The time in an argument of that type.
    pub fn of(value: &Value) -> Result<&Self> {
        value.downcast().ok_or_else(|| format!("{} is not a time", value.type_name()).into())
    }
}

impl Object for Time {
    fn type_name(&self) -> &str {
        Self::TYPE.name()
    }

    fn methods(&self) -> &'static [Function] {
        TIME_METHODS
    }

    fn string(&self) -> Option<Str> {
        Some(self.format(b"2006-01-02 15:04:05.999999999 -0700 MST").into())
    }

    fn to_json(&self) -> Value {
        Value::string(self.format(b"2006-01-02T15:04:05.999999999Z07:00"))
    }
}

fn unix(args: &[Value], unit: i64) -> Result<Value> {
    Ok(Value::Int64(Time::of(&args[0])?.instant.as_nanosecond().div_euclid(unit.into()) as i64))
}

fn part<T: Into<i64>>(args: &[Value], get: fn(DateTime) -> T) -> Result<Value> {
    Ok(Value::Int(get(Time::of(&args[0])?.civil()).into()))
}

fn difference(args: &[Value]) -> Result<i64> {
    Ok(Time::of(&args[0])?.since(Time::of(&args[1])?))
}

fn in_units(args: &[Value], unit: i64) -> Result<Value> {
    let nanos = args[0].plain().int();
    Ok(((nanos / unit) as f64 + (nanos % unit) as f64 / unit as f64).into())
}

/// A day that the new month lacks runs over into the next, so a month after 31 January is in March.
fn add_date(_: &mut Context, args: &[Value]) -> Result<Value> {
    let time = Time::of(&args[0])?;
    let civil = time.civil();
    let months = args[1].int().saturating_mul(12).saturating_add(args[2].int());
    let days = args[3].int().saturating_add(i64::from(civil.day()) - 1);
    let add = || {
        let month = civil.first_of_month().checked_add(Span::new().try_months(months)?)?;
        time.offset.to_timestamp(month.checked_add(Span::new().try_days(days)?)?)
    };
    Ok(Value::object(Time { instant: add().map_err(out_of_range)?, ..time.clone() }))
}

/// The named integer types.
enum Number {
    Month(i8),
    Weekday(i8),
    Duration(i64),
}

impl Object for Number {
    fn type_name(&self) -> &str {
        match self {
            Self::Month(_) => "time.Month",
            Self::Weekday(_) => "time.Weekday",
            Self::Duration(_) => "time.Duration",
        }
    }

    fn methods(&self) -> &'static [Function] {
        if let Self::Duration(_) = self { DURATION_METHODS } else { &[STRING] }
    }

    fn string(&self) -> Option<Str> {
        Some(match *self {
            Self::Month(month) => MONTHS[month as usize - 1].into(),
            Self::Weekday(day) => WEEKDAYS[day as usize].into(),
            Self::Duration(nanos) => duration::format(nanos).into(),
        })
    }

    fn underlying(&self) -> Option<Value> {
        Some(match *self {
            Self::Month(number) | Self::Weekday(number) => Value::Int(number.into()),
            Self::Duration(nanos) => Value::Int64(nanos),
        })
    }
}
