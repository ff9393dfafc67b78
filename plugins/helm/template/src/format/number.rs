//! Numbers under each verb, before they are padded with spaces.

use super::printer::Spec;

fn sign(is_negative: bool, spec: &Spec) -> &'static str {
    match is_negative {
        true => "-",
        false if spec.plus => "+",
        false if spec.space => " ",
        false => "",
    }
}

fn pad_with_zeros(digits: &str, length: usize) -> String {
    "0".repeat(length.saturating_sub(digits.len())) + digits
}

pub(super) fn integer(number: i128, spec: &Spec) -> String {
    if spec.precision == Some(0) && number == 0 {
        return String::new();
    }
    let (sign, size) = (sign(number < 0, spec), number.unsigned_abs() as u64);
    let (prefix, digits) = match spec.verb {
        'b' => ("0b", format!("{size:b}")),
        'o' | 'O' => ("0", format!("{size:o}")),
        'x' => ("0x", format!("{size:x}")),
        'X' => ("0X", format!("{size:X}")),
        _ if spec.is_plain() && number >= 0 => return size.to_string(),
        _ => ("", size.to_string()),
    };
    let least = if spec.pads_with_zeros() { spec.width.saturating_sub(sign.len()) } else { 0 };
    let digits = pad_with_zeros(&digits, spec.precision.unwrap_or(least));
    let has_prefix = spec.sharp && !(prefix == "0" && digits.starts_with('0'));
    [sign, if spec.verb == 'O' { "0o" } else { "" }, if has_prefix { prefix } else { "" }, &digits].concat()
}

pub(super) fn float(number: f64, spec: &Spec) -> String {
    if number.is_nan() {
        return format!("{}NaN", sign(false, spec));
    }
    let sign = sign(number.is_sign_negative(), spec);
    if number.is_infinite() {
        return format!("{}Inf", if sign.is_empty() { "+" } else { sign });
    }
    let size = number.abs();
    let mut digits = match spec.verb {
        'f' | 'F' => fixed(size, spec.precision.unwrap_or(6)),
        'e' | 'E' => {
            let (digits, exponent) = decimal_digits(size, Some(spec.precision.unwrap_or(6) + 1));
            scientific(&digits, exponent)
        }
        'b' => {
            let (mantissa, exponent) = binary_parts(size);
            format!("{mantissa}p{exponent:+}")
        }
        'x' | 'X' => hexadecimal(size, spec.precision),
        _ => compact(size, spec.precision),
    };
    if spec.sharp && spec.verb != 'b' {
        digits = keep_point_and_zeros(&digits, spec);
    }
    if matches!(spec.verb, 'E' | 'G' | 'X') {
        digits.make_ascii_uppercase();
    }
    let least = if spec.pads_with_zeros() { spec.width.saturating_sub(sign.len()) } else { 0 };
    sign.to_owned() + &pad_with_zeros(&digits, least)
}

/// No `float64` has more digits than this that are not zero, and Rust refuses a precision as large as Go allows.
const MAX_DIGITS: usize = 1100;

fn fixed(size: f64, precision: usize) -> String {
    let exact = precision.min(MAX_DIGITS);
    format!("{size:.exact$}") + &"0".repeat(precision - exact)
}

/// The first `count` digits, or else the fewest that identify the number, and the power of ten of the first.
fn decimal_digits(size: f64, count: Option<usize>) -> (String, i32) {
    let text = match count {
        Some(count) => format!("{size:.0$e}", count.min(MAX_DIGITS) - 1),
        None => format!("{size:e}"),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let zeros = "0".repeat(count.unwrap_or(0).saturating_sub(MAX_DIGITS));
    (mantissa.replace('.', "") + &zeros, exponent.parse().unwrap_or(0))
}

fn scientific(digits: &str, exponent: i32) -> String {
    let (first, rest) = digits.split_at(1);
    format!("{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}

/// `%g`, and `%v`.
fn compact(size: f64, precision: Option<usize>) -> String {
    if size == 0.0 {
        return "0".into();
    }
    let precision = precision.map(|precision| precision.max(1));
    let (digits, exponent) = decimal_digits(size, precision);
    let digits = digits.trim_end_matches('0');
    let whole_digits = exponent + 1;
    if exponent < -4 || exponent >= precision.unwrap_or(6) as i32 {
        scientific(digits, exponent)
    } else if whole_digits <= 0 {
        format!("0.{}{digits}", "0".repeat(-whole_digits as usize))
    } else if digits.len() <= whole_digits as usize {
        digits.to_owned() + &"0".repeat(whole_digits as usize - digits.len())
    } else {
        let (whole, fraction) = digits.split_at(whole_digits as usize);
        format!("{whole}.{fraction}")
    }
}

/// The number as an integer and a power of two.
fn binary_parts(size: f64) -> (u64, i32) {
    let (fraction, exponent) = (size.to_bits() & ((1 << 52) - 1), (size.to_bits() >> 52) as i32);
    if exponent == 0 { (fraction, -1074) } else { (fraction | (1 << 52), exponent - 1075) }
}

fn hexadecimal(size: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = binary_parts(size);
    if mantissa == 0 {
        exponent = 0;
    } else {
        let shift = mantissa.leading_zeros() - 11;
        mantissa <<= shift;
        exponent += 52 - shift as i32;
    }
    if let Some(kept @ 0..13) = precision {
        let unit = 1 << (52 - 4 * kept);
        let is_odd = u64::from(mantissa & unit != 0);
        mantissa = (mantissa + unit / 2 - 1 + is_odd) & !(unit - 1);
        if mantissa >> 53 == 1 {
            mantissa >>= 1;
            exponent += 1;
        }
    }
    let mut fraction = format!("{:013x}", mantissa & ((1 << 52) - 1)).trim_end_matches('0').to_owned();
    fraction += &"0".repeat(precision.unwrap_or(0).saturating_sub(fraction.len()));
    format!("0x{}{}{fraction}p{exponent:+03}", mantissa >> 52, if fraction.is_empty() { "" } else { "." })
}

/// The `#` flag.
fn keep_point_and_zeros(text: &str, spec: &Spec) -> String {
    let is_hex = matches!(spec.verb, 'x' | 'X');
    let (mantissa, exponent) = text.split_at(text.find(if is_hex { 'p' } else { 'e' }).unwrap_or(text.len()));
    let wanted = if matches!(spec.verb, 'v' | 'g' | 'G' | 'x') { spec.precision.unwrap_or(6) } else { 0 };
    let significant = mantissa.bytes().filter(|byte| *byte != b'.').skip_while(|byte| *byte == b'0').count();
    let zeros = "0".repeat(wanted.saturating_sub(significant + usize::from(mantissa == "0")));
    [mantissa, if mantissa.contains('.') { "" } else { "." }, &zeros, exponent].concat()
}
