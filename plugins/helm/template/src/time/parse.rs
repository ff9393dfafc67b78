//! Reads a time by a layout.

use jiff::civil::Date;
use jiff::tz::Offset;

use super::layout::{MONTHS, WEEKDAYS, next_field};
use super::{Time, out_of_range};
use crate::Result;

/// How Go's `time` package quotes a text in an error.
pub(super) fn quote(text: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=0x7f => char::from(byte).into(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("\"{}\"", text.iter().map(escape).collect::<String>())
}

enum Problem {
    Unreadable,
    OutOfRange(&'static str),
}

use Problem::{OutOfRange, Unreadable};

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    hour: i32,
    minute: i32,
    second: i32,
    nanos: i32,
    is_afternoon: Option<bool>,
    is_utc: bool,
    offset: Option<i32>,
    zone: String,
}

impl Time {
    pub fn parse(layout: &[u8], text: &[u8]) -> Result<Self> {
        let cannot_parse = |rest: &[u8], part: &[u8]| {
            format!(
                "parsing time {} as {}: cannot parse {} as {}",
                quote(text),
                quote(layout),
                quote(rest),
                quote(part)
            )
        };
        let fail = |problem: &str| format!("parsing time {}: {problem}", quote(text));
        let mut reader = Reader { rest: text, ..Reader::default() };
        let mut remaining = layout;
        while !remaining.is_empty() {
            let (literal, field, after) = next_field(remaining);
            remaining = after;
            if !reader.literal(literal) {
                return Err(cannot_parse(reader.rest, literal).into());
            }
            let before = reader.rest;
            reader.field(field, next_field(after).1).map_err(|problem| match problem {
                Unreadable => cannot_parse(before, field.as_bytes()),
                OutOfRange(what) => fail(&format!("{what} out of range")),
            })?;
        }
        if !reader.rest.is_empty() {
            return Err(fail(&format!("extra text: {}", quote(reader.rest))).into());
        }
        reader.time(reader.date().map_err(fail)?)
    }
}

impl Reader<'_> {
    fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix.as_bytes()).inspect(|rest| self.rest = rest).is_some()
    }

    /// A run of spaces in the layout stands for any run in the text.
    fn literal(&mut self, literal: &[u8]) -> bool {
        for run in literal.chunk_by(|a, b| *a == b' ' && *b == b' ') {
            if run[0] == b' ' && self.rest.is_empty() {
                continue;
            }
            let Some(rest) = self.rest.strip_prefix(&run[..1]) else { return false };
            self.rest = rest;
            while run[0] == b' ' && self.accept(" ") {}
        }
        true
    }

    fn number(&mut self, least_digits: usize, most_digits: usize) -> Result<i32, Problem> {
        let count = self.rest.iter().take(most_digits).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest.split_off(..count).filter(|_| count >= least_digits).ok_or(Unreadable)?;
        Ok(digits.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
    }

    fn up_to(&mut self, most: i32, least_digits: usize, what: &'static str) -> Result<i32, Problem> {
        Some(self.number(least_digits, 2)?).filter(|number| *number <= most).ok_or(OutOfRange(what))
    }

    /// The position of the name that comes next. A `field` of three letters stands for short names.
    fn name(&mut self, names: &[&str], field: &str) -> Result<i32, Problem> {
        for (position, name) in (0..).zip(names) {
            let name = if field.len() == 3 { &name[..3] } else { name };
            if self.rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes())) {
                self.rest = &self.rest[name.len()..];
                return Ok(position);
            }
        }
        Err(Unreadable)
    }

    fn field(&mut self, field: &str, next_field: &str) -> Result<(), Problem> {
        for _ in field.matches('_') {
            self.accept(" ");
        }
        let least = if field.starts_with('0') { field.len() } else { 1 };
        match field {
            "" => {}
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|year| year + if year >= 69 { 1900 } else { 2000 })?,
            "January" | "Jan" => self.month = Some(self.name(&MONTHS, field)? + 1),
            "1" | "01" => match self.up_to(12, least, "month")? {
                0 => return Err(OutOfRange("month")),
                month => self.month = Some(month),
            },
            "Monday" | "Mon" => drop(self.name(&WEEKDAYS, field)?),
            "2" | "02" | "_2" => self.day = Some(self.number(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.hour = self.up_to(23, 1, "hour")?,
            "3" | "03" => self.hour = self.up_to(12, least, "hour")?,
            "4" | "04" => self.minute = self.up_to(59, least, "minute")?,
            "5" | "05" => {
                self.second = self.up_to(59, least, "second")?;
                // Seconds may have a fraction that the layout does not show.
                if !next_field.starts_with(['.', ',']) {
                    self.fraction(usize::MAX);
                }
            }
            "PM" | "pm" if self.accept(field) => self.is_afternoon = Some(true),
            "PM" | "pm" if self.accept(if field == "PM" { "AM" } else { "am" }) => self.is_afternoon = Some(false),
            "PM" | "pm" => return Err(Unreadable),
            "MST" => self.zone()?,
            _ if field.starts_with('Z') && self.accept("Z") => self.is_utc = true,
            _ if field.starts_with(['Z', '-']) => self.offset(field)?,
            _ if field.ends_with('9') => drop(self.fraction(usize::MAX)),
            _ if self.fraction(field.len() - 1) == field.len() - 1 => {}
            _ => return Err(Unreadable),
        }
        Ok(())
    }

    /// Reads a fraction of a second if one is next, and returns its count of digits.
    fn fraction(&mut self, most_digits: usize) -> usize {
        let [b'.' | b',', b'0'..=b'9', ..] = self.rest else { return 0 };
        let count = self.rest[1..].iter().take(most_digits).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest[1..=count].iter().chain(&[b'0'; 9]).take(9);
        self.nanos = digits.fold(0, |nanos, digit| nanos * 10 + i32::from(digit - b'0'));
        self.rest = &self.rest[1 + count..];
        count
    }

    fn offset(&mut self, field: &str) -> Result<(), Problem> {
        let sign = *self.rest.split_off_first().ok_or(Unreadable)?;
        let mut parts = [0; 3];
        for (position, part) in parts.iter_mut().take(field.replace(':', "").len() / 2).enumerate() {
            if position > 0 && field.contains(':') && !self.accept(":") {
                return Err(Unreadable);
            }
            *part = self.number(2, 2)?;
        }
        let seconds = match parts {
            [_, _, (61..)] => return Err(OutOfRange("time zone offset second")),
            [_, (61..), _] => return Err(OutOfRange("time zone offset minute")),
            [(25..), _, _] => return Err(OutOfRange("time zone offset hour")),
            [hours, minutes, seconds] => (hours * 60 + minutes) * 60 + seconds,
        };
        self.offset = Some(match sign {
            b'+' => seconds,
            b'-' => -seconds,
            _ => return Err(Unreadable),
        });
        Ok(())
    }

    fn zone(&mut self) -> Result<(), Problem> {
        if self.accept("UTC") {
            self.is_utc = true;
            return Ok(());
        }
        let signed_hours = |text: &[u8]| {
            let [b'+' | b'-', digits @ ..] = text else { return 0 };
            let count = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
            if String::from_utf8_lossy(&digits[..count]).parse().is_ok_and(|hours: u8| hours <= 23) {
                1 + count
            } else {
                0
            }
        };
        let length = match (self.rest, self.rest.iter().take_while(|byte| byte.is_ascii_uppercase()).count()) {
            ([] | [_] | [_, _], _) => 0,
            ([b'C', b'h', b'S', b'T', ..] | [b'M', b'e', b'S', b'T', ..], _) | ([b'W', b'I', b'T', b'A', ..], 4) => 4,
            ([b'G', b'M', b'T', after @ ..], _) => 3 + signed_hours(after),
            (_, 3) => 3,
            (name, capitals @ (4 | 5)) if name[capitals - 1] == b'T' => capitals,
            (other, _) => signed_hours(other),
        };
        let name = self.rest.split_off(..length).filter(|name| !name.is_empty()).ok_or(Unreadable)?;
        self.zone = String::from_utf8_lossy(name).into();
        Ok(())
    }

    fn date(&self) -> Result<Date, &'static str> {
        let date = |month: i32, day: i32| Date::new(self.year as i16, month as i8, day as i8);
        let Some(day_of_year) = self.day_of_year else {
            return date(self.month.unwrap_or(1), self.day.unwrap_or(1)).map_err(|_| "day out of range");
        };
        let date = date(1, 1).and_then(|first| first.with().day_of_year(day_of_year as i16).build());
        let date = date.map_err(|_| "day-of-year out of range")?;
        if self.month.is_some_and(|month| month != i32::from(date.month())) {
            return Err("day-of-year does not match month");
        }
        if self.day.is_some_and(|day| day != i32::from(date.day())) {
            return Err("day-of-year does not match day");
        }
        Ok(date)
    }

    /// Go knows the offset of no abbreviation but its own zone's, and takes the others for UTC.
    fn time(&self, date: Date) -> Result<Time> {
        let hour = match self.is_afternoon {
            Some(true) if self.hour < 12 => self.hour + 12,
            Some(false) if self.hour == 12 => 0,
            _ => self.hour,
        };
        let civil = date.at(hour as i8, self.minute as i8, self.second as i8, self.nanos);
        let offset = |seconds| Offset::from_seconds(seconds).map_err(out_of_range);
        let written = offset(self.offset.filter(|_| !self.is_utc).unwrap_or(0))?;
        let instant = written.to_timestamp(civil).map_err(out_of_range)?;
        if self.is_utc || (written.is_zero() && self.zone.is_empty()) {
            return Ok(Time::utc(instant));
        }
        let named_hours: Option<i32> = self.zone.strip_prefix("GMT").and_then(|hours| hours.parse().ok());
        let shown = offset(self.offset.unwrap_or(named_hours.unwrap_or(0) * 3600))?;
        Ok(Time { instant, offset: shown, zone: self.zone.clone() })
    }
}
