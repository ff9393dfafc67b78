//! The order in which go-yaml writes keys: `a2` before `a10`, and other characters before letters.

use super::Style;

/// The comparison is not transitive for every set of keys, and the standard sort may panic on such a one.
pub(super) fn sort<T>(entries: &mut [(String, T)], style: Style) {
    for next in 1..entries.len() {
        let key = &entries[next].0;
        if is_before(key, &entries[next - 1].0, style) {
            let place = entries[..next].partition_point(|(earlier, _)| !is_before(key, earlier, style));
            entries[place..=next].rotate_right(1);
        }
    }
}

fn is_before(a: &str, b: &str, style: Style) -> bool {
    let difference = a.char_indices().zip(b.chars()).find(|((_, in_a), in_b)| in_a != in_b);
    let Some(((at, in_a), in_b)) = difference else { return a.len() < b.len() };
    let shared_digits = &a[a[..at].trim_end_matches(|char: char| char.is_ascii_digit()).len()..at];
    match (in_a.is_alphabetic(), in_b.is_alphabetic()) {
        (true, true) => in_a < in_b,
        (false, false) => {
            // In the middle of a number, a zero is no leading zero.
            let start = i64::from((in_a == '0' || in_b == '0') && shared_digits.contains(|digit| digit != '0'));
            (leading_number(&a[at..], start), in_a) < (leading_number(&b[at..], start), in_b)
        }
        (a_is_letter, _) if style == Style::Pretty && !shared_digits.is_empty() => a_is_letter,
        (_, b_is_letter) => b_is_letter,
    }
}

/// The value and the length of the digits at the start of the text.
fn leading_number(text: &str, start: i64) -> (i64, usize) {
    let digits = text.bytes().take_while(u8::is_ascii_digit);
    digits.fold((start, 0), |(number, length), digit| {
        (number.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), length + 1)
    })
}
