//! Durations, in nanoseconds, to and from texts such as `1h30m`.

use super::SECOND;
use super::parse::quote;
use crate::Result;

pub fn format(nanos: i64) -> String {
    let decimal = |size: u64, places: usize| {
        let unit = 10u64.pow(places as u32);
        format!("{}.{:0places$}", size / unit, size % unit).trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let (sign, size) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let minute = 60 * SECOND as u64;
    let (minutes, seconds) = (size / minute, decimal(size % minute, 9));
    match size {
        1..1_000 => format!("{sign}{size}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(size, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

pub fn parse(text: &str) -> Result<i64> {
    let fail = |problem: &str| format!("time: {problem} {}", quote(text.as_bytes()));
    let invalid = || fail("invalid duration");
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0i128;
    loop {
        let whole = take(&mut rest, |rune| rune.is_ascii_digit());
        let mut fraction = "";
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            fraction = take(&mut rest, |rune| rune.is_ascii_digit());
        }
        let count = if whole.is_empty() && !fraction.is_empty() { Ok(0) } else { whole.parse::<u64>() };
        let count = count.map_err(|_| invalid())?;
        let unit = match take(&mut rest, |rune| !rune.is_ascii_digit() && rune != '.') {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            "" => return Err(fail("missing unit in duration").into()),
            unit => return Err(fail(&format!("unknown unit {} in duration", quote(unit.as_bytes()))).into()),
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let part = fraction.parse().unwrap_or(0.0) * (unit as f64 / 10f64.powi(fraction.len() as i32));
        total += i128::from(count) * i128::from(unit) + part as i128;
        let nanos = i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| invalid())?;
        if rest.is_empty() {
            return Ok(nanos);
        }
    }
}

fn take<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|rune| !wanted(rune)).unwrap_or(rest.len()));
    *rest = after;
    taken
}
