//! Makes texts that match a regular expression.

use rand::{RngExt, seq::IndexedRandom};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::Random;

/// Nested repetitions multiply, so a text is given up at this length.
const MAX_BYTES: usize = 4096;

/// How often each repeated part of a pattern occurs.
#[derive(Clone, Copy)]
pub enum Repeats {
    Fewest,
    Few,
    /// As often as the pattern allows, up to this.
    Most(u32),
}

/// `None` for a pattern that only Go can compile. Anchors are ignored, so the caller must test the result.
pub fn matching(pattern: &str, repeats: Repeats, random: &mut Random) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, repeats, random, &mut text);
    Some(text)
}

fn write(part: &Hir, repeats: Repeats, random: &mut Random, text: &mut String) {
    if text.len() > MAX_BYTES {
        return;
    }
    match part.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => text.extend(member(class, random)),
        HirKind::Capture(group) => write(&group.sub, repeats, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, repeats, random, text)),
        HirKind::Alternation(parts) => write(&parts[random.random_range(..parts.len())], repeats, random, text),
        HirKind::Repetition(repetition) => {
            let wanted = match repeats {
                Repeats::Fewest => 0,
                Repeats::Few => repetition.min.saturating_add(random.random_range(0..4)),
                Repeats::Most(most) => most,
            };
            for _ in 0..wanted.clamp(repetition.min, repetition.max.unwrap_or(u32::MAX)).min(MAX_BYTES as u32) {
                write(&repetition.sub, repeats, random, text);
            }
        }
    }
}

/// Printable ASCII where the class has any, since `\d` and `\w` mean no more than that to the API server.
fn member(class: &Class, random: &mut Random) -> Option<char> {
    let ranges: Vec<_> = match class {
        Class::Unicode(class) => class.iter().map(|range| range.start()..=range.end()).collect(),
        Class::Bytes(class) => class.iter().map(|range| char::from(range.start())..=char::from(range.end())).collect(),
    };
    let printable: Vec<_> = (' '..='~').filter(|c| ranges.iter().any(|range| range.contains(c))).collect();
    printable.choose(random).or(ranges.first().map(|range| range.start())).copied()
}
