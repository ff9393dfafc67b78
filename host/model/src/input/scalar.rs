//! What an unquoted scalar means to kubectl, whose YAML is 1.1 without sexagesimals and timestamps.

use serde_json::Value;

/// `None` if it is a string. An error for the numbers that JSON lacks.
pub(super) fn resolve(text: &str) -> Result<Option<Value>, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN") || matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => {
            return Err(format!("Kubernetes cannot hold the number {text}; put it in quotes if it is text"));
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let digits = text.replace('_', "");
            integer(&digits).map(Value::from).or_else(|| float(&digits))
        }
        _ if text.starts_with('.') && underscores_part_digits(text) => float(&text.replace('_', "")),
        _ => None,
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn underscores_part_digits(text: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(digit) && text[at + 1..].starts_with(digit))
}

fn integer(text: &str) -> Option<i64> {
    let body = unsigned(text);
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &body[2..]),
        [b'0', b'o' | b'O', ..] => (8, &body[2..]),
        [b'0', b'b' | b'B', ..] => (2, &body[2..]),
        [b'0', ..] => (8, body),
        _ => (10, body),
    };
    let size = i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-']))?;
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok()
}

fn float(text: &str) -> Option<Value> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(number)
}

/// kubectl sends `1.0` as `1`, which an integer field then accepts.
pub(super) fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 { (float as i64).into() } else { float.into() }
}
