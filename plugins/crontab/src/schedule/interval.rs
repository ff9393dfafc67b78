//! The argument of `@every`: a duration as Go spells it.

const SECOND: u64 = 1_000_000_000;
/// Go's durations are signed 64-bit counts of nanoseconds.
const LIMIT: u64 = 1 << 63;

/// The whole seconds in the duration. Anything under one, even below zero, counts as one.
pub fn seconds(text: &str) -> Option<u64> {
    let negative = text.starts_with('-');
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total: u64 = 0;
    if rest != "0" {
        loop {
            total = total.checked_add(term(&mut rest)?).filter(|&total| total <= LIMIT)?;
            if rest.is_empty() {
                break;
            }
        }
    }
    if negative { Some(1) } else { (total < LIMIT).then(|| (total / SECOND).max(1)) }
}

/// Takes one number and its unit, and gives their nanoseconds.
fn term(rest: &mut &str) -> Option<u64> {
    let whole = take(rest, |c| c.is_ascii_digit());
    let mut fraction = "";
    if let Some(after) = rest.strip_prefix('.') {
        *rest = after;
        fraction = take(rest, |c| c.is_ascii_digit());
    }
    let unit = match take(rest, |c| c != '.' && !c.is_ascii_digit()) {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    };
    let whole = if whole.is_empty() { 0 } else { whole.parse::<u64>().ok()? };
    let part = fraction.bytes().rev().fold(0, |part, digit| (part + u64::from(digit - b'0') * unit) / 10);
    whole.checked_mul(unit)?.checked_add(part)
}

fn take<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    taken
}
