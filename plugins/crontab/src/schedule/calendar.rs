//! The five fields of a schedule.

use pintle_sdk::jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

/// Kubernetes gives up on a schedule that does not come round in this many years.
const HORIZON_YEARS: i16 = 5;

struct Field {
    name: &'static str,
    first: u64,
    last: u64,
    words: &'static [&'static str],
}

const MINUTE: Field = Field { name: "minute", first: 0, last: 59, words: &[] };
const HOUR: Field = Field { name: "hour", first: 0, last: 23, words: &[] };
const DAY: Field = Field { name: "day of the month", first: 1, last: 31, words: &[] };
const MONTH: Field = Field {
    name: "month",
    first: 1,
    last: 12,
    words: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
const WEEKDAY: Field =
    Field { name: "day of the week", first: 0, last: 6, words: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };

/// The values that one field allows.
#[derive(Clone, Copy, Default)]
struct Set {
    bits: u64,
    /// Whether it was written with a bare star, which decides how the two day fields combine.
    star: bool,
}

impl Set {
    fn has(self, value: i8) -> bool {
        (self.bits >> value) & 1 == 1
    }

    fn at_least(self, value: i8) -> Option<i8> {
        let later = self.bits >> value;
        (later != 0).then(|| value + later.trailing_zeros() as i8)
    }
}

impl Field {
    fn parse(&self, text: &str) -> Result<Set, String> {
        let mut set = Set::default();
        for range in text.split(',').filter(|range| !range.is_empty()) {
            self.add(range, &mut set).map_err(|cause| format!("in the {}, {cause}", self.name))?;
        }
        Ok(set)
    }

    fn add(&self, range: &str, set: &mut Set) -> Result<(), String> {
        let (span, step) = match range.split_once('/') {
            Some((span, step)) => {
                let parsed = number(step).filter(|&step| step > 0);
                (span, Some(parsed.ok_or_else(|| format!("the step {step:?} is not a number above 0"))?))
            }
            None => (range, None),
        };
        let (low, high) = span.split_once('-').map_or((span, None), |(low, high)| (low, Some(high)));
        // Kubernetes ignores whatever follows a star and a dash.
        let star = matches!(low, "*" | "?");
        let (low, high) = match high {
            _ if star => (self.first, self.last),
            Some(high) => (self.value(low)?, self.value(high)?),
            None if step.is_some() => (self.value(low)?, self.last),
            None => (self.value(low)?, self.value(low)?),
        };
        if low > high {
            return Err(format!("the range {span:?} runs backwards"));
        }
        let step = step.unwrap_or(1).min(64) as usize;
        set.bits |= (low..=high).step_by(step).fold(0, |bits, value| bits | (1 << value));
        set.star |= star && step == 1;
        Ok(())
    }

    fn value(&self, text: &str) -> Result<u64, String> {
        // Go lowers the dotted capital I to a plain i.
        let word = || self.words.iter().position(|word| word.eq_ignore_ascii_case(&text.replace('\u{130}', "i")));
        let value = number(text).or_else(|| Some(self.first + word()? as u64));
        value
            .filter(|value| (self.first..=self.last).contains(value))
            .ok_or_else(|| format!("{text:?} is not from {} to {}", self.first, self.last))
    }
}

fn number(text: &str) -> Option<u64> {
    text.parse::<u64>().ok().filter(|&number| i64::try_from(number).is_ok())
}

pub struct Calendar {
    minutes: Set,
    hours: Set,
    days: Set,
    months: Set,
    weekdays: Set,
}

impl Calendar {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<&str> = text.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!("it needs 5 fields (minute, hour, day, month, weekday) and has {}", fields.len()));
        };
        Ok(Self {
            minutes: MINUTE.parse(minute)?,
            hours: HOUR.parse(hour)?,
            days: DAY.parse(day)?,
            months: MONTH.parse(month)?,
            weekdays: WEEKDAY.parse(weekday)?,
        })
    }

    /// The first instant after `now` at which the zone's clocks show a time that matches. So a time that they skip
    /// is skipped, and one that they show twice runs twice.
    pub fn next(&self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut from = Timestamp::from_second((now.as_second().div_euclid(60) + 1) * 60).ok()?;
        let last_year = zone.to_datetime(from).year() + HORIZON_YEARS;
        loop {
            let offset = zone.to_offset(from);
            let found = offset.to_timestamp(self.on_the_clock(offset.to_datetime(from), last_year)?).ok()?;
            match zone.following(from).next() {
                Some(change) if change.timestamp() <= found => from = change.timestamp(),
                _ => return Some(found),
            }
        }
    }

    fn on_the_clock(&self, from: DateTime, last_year: i16) -> Option<DateTime> {
        let (mut date, mut earliest) = (from.date(), (from.hour(), from.minute()));
        while date.year() <= last_year {
            if !self.months.has(date.month()) {
                date = date.last_of_month();
            } else if self.runs_on(date)
                && let Some((hour, minute)) = self.time_from(earliest)
            {
                return Some(date.at(hour, minute, 0, 0));
            }
            (date, earliest) = (date.tomorrow().ok()?, (0, 0));
        }
        None
    }

    fn runs_on(&self, date: Date) -> bool {
        let (day, weekday) = (self.days.has(date.day()), self.weekdays.has(date.weekday().to_sunday_zero_offset()));
        if self.days.star || self.weekdays.star { day && weekday } else { day || weekday }
    }

    fn time_from(&self, (hour, minute): (i8, i8)) -> Option<(i8, i8)> {
        match self.minutes.at_least(minute) {
            Some(minute) if self.hours.has(hour) => Some((hour, minute)),
            _ => self.hours.at_least(hour + 1).zip(self.minutes.at_least(0)),
        }
    }
}
