//! Constants in Go's syntax, as `strconv` reads them.

use super::Number;
use crate::value::runes;
use crate::{Str, format};

const INVALID: &str = "invalid syntax";

/// The value of a string constant, given with its quotes.
pub(crate) fn string(written: &Str) -> Result<Str, String> {
    let inner = written.slice(1..written.len() - 1);
    if written[0] == b'`' {
        if !inner.contains(&b'\r') {
            return Ok(inner);
        }
        return Ok(inner.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<_>>().into());
    }
    if inner.iter().all(|byte| byte.is_ascii() && *byte != b'\\') {
        return Ok(inner);
    }
    let mut rest = &*inner;
    let mut out = Vec::with_capacity(rest.len());
    while !rest.is_empty() {
        match character(&mut rest, b'"').ok_or(INVALID)? {
            Character::Byte(byte) => out.push(byte),
            Character::Rune(rune) => format::push_rune(&mut out, rune),
        }
    }
    Ok(out.into())
}

enum Character {
    Byte(u8),
    Rune(char),
}

/// Takes one character or escape off `rest`.
fn character(rest: &mut &[u8], quote: u8) -> Option<Character> {
    let (rune, bytes) = runes(rest).next()?;
    *rest = &rest[bytes.len()..];
    if rune != '\\' {
        return (rune != char::from(quote)).then_some(Character::Rune(rune));
    }
    let escape = *rest.first()?;
    let (skip, digits, radix) = match escape {
        b'0'..=b'7' => (0, 3, 8),
        b'x' => (1, 2, 16),
        b'u' => (1, 4, 16),
        b'U' => (1, 8, 16),
        _ => (1, 0, 0),
    };
    let digits = &rest.split_off(..skip + digits)?[skip..];
    let code = digits.iter().try_fold(0, |code, digit| Some(code * radix + char::from(*digit).to_digit(radix)?))?;
    Some(Character::Byte(match escape {
        b'u' | b'U' => return char::from_u32(code).map(Character::Rune),
        b'0'..=b'7' | b'x' => u8::try_from(code).ok()?,
        b'a' => 7,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        _ if escape == b'\\' || escape == quote => escape,
        _ => return None,
    }))
}

/// The value of a number or a character constant.
pub(super) fn number(written: Str) -> Result<Number, String> {
    let whole = |written, number: i128| Number {
        written,
        int: number.try_into().ok(),
        uint: number.try_into().ok(),
        float: number as f64,
        looks_like_float: false,
    };
    if let Some(mut rest) = written.strip_prefix(b"'") {
        let code = match character(&mut rest, b'\'').ok_or(INVALID)? {
            Character::Byte(byte) => u32::from(byte),
            Character::Rune(rune) => u32::from(rune),
        };
        if rest != b"'" {
            return Err(format!("malformed character constant: {written}"));
        }
        return Ok(whole(written, code.into()));
    }

    let text = written.text();
    if text.ends_with('i') {
        return Err(format!("the complex constant {text} is not supported"));
    }
    if let Some(number) = integer(&text).filter(|number| (i64::MIN.into()..=u64::MAX.into()).contains(number)) {
        return Ok(whole(written, number));
    }
    let Some(float) = float(&text) else { return Err(format!("illegal number syntax: {written:?}")) };
    if !text.contains(['.', 'e', 'E', 'p', 'P']) {
        return Err(format!("integer overflow: {written:?}"));
    }
    let is_whole = float.fract() == 0.0;
    let int = i64::try_from(float as i128).ok().filter(|_| is_whole);
    let uint = u64::try_from(float as i128).ok().filter(|_| is_whole);
    Ok(Number { written, int, uint, float, looks_like_float: true })
}

/// Whether the number is negative, and its text without the sign.
fn unsigned(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// Whether each underscore stands between digits, or between a base prefix and a digit.
fn underscores_fit(text: &str) -> bool {
    let is_hex = matches!(text.as_bytes(), [b'0', b'x' | b'X', ..]);
    let is_digit = |byte: &u8| if is_hex { byte.is_ascii_hexdigit() } else { byte.is_ascii_digit() };
    let bytes = text.as_bytes();
    text.match_indices('_').all(|(at, _)| {
        let follows_prefix = matches!(bytes[..at], [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B']);
        (follows_prefix || bytes[..at].last().is_some_and(is_digit)) && bytes.get(at + 1).is_some_and(is_digit)
    })
}

/// Go's `strconv.ParseInt` with the base taken from the prefix. The caller checks the range.
pub(crate) fn integer(text: &str) -> Option<i128> {
    let (is_negative, text) = unsigned(text);
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o' | b'O', ..] => (8, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    if digits.is_empty() || !underscores_fit(text) {
        return None;
    }
    let mut number = 0u64;
    for digit in digits.chars().filter(|digit| *digit != '_') {
        number = number.checked_mul(radix.into())?.checked_add(digit.to_digit(radix)?.into())?;
    }
    Some(if is_negative { -i128::from(number) } else { number.into() })
}

/// Go's `strconv.ParseFloat`. A number that is too large is none.
pub(crate) fn float(text: &str) -> Option<f64> {
    let (is_negative, digits) = unsigned(text);
    if !underscores_fit(digits) || digits.starts_with(['+', '-']) {
        return None;
    }
    let digits = digits.replace('_', "").to_ascii_lowercase();
    let number = match digits.as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" if text.len() == 3 => f64::NAN,
        _ => match digits.strip_prefix("0x") {
            Some(digits) => hex_float(digits),
            None => digits.parse().ok(),
        }
        .filter(|number: &f64| number.is_finite())?,
    };
    Some(if is_negative { -number } else { number })
}

fn hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    Some(mantissa as f64 * 2f64.powi(exponent))
}
