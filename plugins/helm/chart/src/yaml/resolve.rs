//! What a scalar without quotes means. In YAML 1.1, `no` is false and `0644` is 420.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Plain {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text,
}

pub(super) fn resolve(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Plain::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Plain::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Plain::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Plain::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Plain::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') && !underscores_join_digits(text) => Plain::Text,
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            let text = text.replace('_', "");
            let float = || text.parse().ok().filter(|number: &f64| number.is_finite());
            integer(&text).map(Plain::Int).or_else(|| float().map(Plain::Float)).unwrap_or(Plain::Text)
        }
        _ => Plain::Text,
    }
}

fn underscores_join_digits(text: &str) -> bool {
    let is_digit = |char: char| char.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

/// An integer as Go writes one, if it fits in 64 bits.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let number = if text.starts_with('-') { -magnitude } else { magnitude };
    let has_sign = unsigned.len() < text.len();
    (!has_sign || i64::try_from(number).is_ok()).then_some(number)
}

/// Whether some reader of YAML 1.1 would take the text, without quotes, for something other than a string.
pub(super) fn needs_quotes(text: &str) -> bool {
    resolve(text) != Plain::Text || is_base_60(text) || timestamp(text).is_some()
}

/// Such as `12:30` or `-1:02:03.5`.
fn is_base_60(text: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let Some((first, rest)) = whole.split_once(':') else { return false };
    let is_below_60 = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    is_digits(first) && is_digits(fraction) && rest.split(':').all(is_below_60)
}

/// It is `Some` for a date, a date and time with a zone after `T`, and one without a zone after a space.
fn timestamp(text: &str) -> Option<()> {
    let mut rest = text;
    let year = number(&mut rest, 4, 4, "-")?;
    let month = number(&mut rest, 1, 2, "-")?;
    let day = number(&mut rest, 1, 2, "")?;
    if day == 0 || day > days_in_month(year, month) {
        return None;
    }
    if rest.is_empty() {
        return Some(());
    }
    let has_zone = !rest.starts_with(' ');
    rest = if has_zone { rest.strip_prefix(['T', 't'])? } else { rest.trim_start_matches(' ') };
    if number(&mut rest, 1, 2, ":")? > 23 || number(&mut rest, 1, 2, ":")? > 59 || number(&mut rest, 1, 2, "")? > 59 {
        return None;
    }
    if let Some(fraction) = rest.strip_prefix(['.', ',']) {
        let is_digit = |char: char| char.is_ascii_digit();
        rest = fraction.strip_prefix(is_digit)?.trim_start_matches(is_digit);
    }
    if has_zone && rest == "Z" {
        return Some(());
    }
    if has_zone {
        rest = rest.strip_prefix(['+', '-'])?;
        if number(&mut rest, 2, 2, ":")? > 24 || number(&mut rest, 2, 2, "")? > 60 {
            return None;
        }
    }
    rest.is_empty().then_some(())
}

/// Takes a number of so many digits, and then `separator`, from the start of `rest`.
fn number(rest: &mut &str, fewest: usize, most: usize, separator: &str) -> Option<u32> {
    let length = rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
    if length < fewest {
        return None;
    }
    let (digits, after) = rest.split_at(length);
    *rest = after.strip_prefix(separator)?;
    digits.parse().ok()
}

/// It is 0 for a month that does not exist.
pub(crate) fn days_in_month(year: u32, month: u32) -> u32 {
    match month {
        2 if year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => 0,
    }
}
