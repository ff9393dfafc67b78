//! Changes the case of letters and the joints between words.

use super::string;
use crate::Type::String as Text;
use crate::{Context, Function, Result, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("upper", &[Text], |_, args| each(&args[0], |_, rune| upper(rune))),
    Function::new("lower", &[Text], |_, args| each(&args[0], |_, rune| lower(rune))),
    Function::new("title", &[Text], |_, args| {
        each(&args[0], |before, rune| if separates_words(before) { upper(rune) } else { rune })
    }),
    Function::new("untitle", &[Text], |_, args| {
        each(&args[0], |before, rune| if before.is_whitespace() { lower(rune) } else { rune })
    }),
    Function::new("swapcase", &[Text], |_, args| {
        each(&args[0], |_, rune| if rune.is_lowercase() { upper(rune) } else { lower(rune) })
    }),
    Function::new("initials", &[Text], initials),
    Function::new("camelcase", &[Text], camel_case),
    Function::new("snakecase", &[Text], |_, args| string(joined_by(&args[0].text(), '_'))),
    Function::new("kebabcase", &[Text], |_, args| string(joined_by(&args[0].text(), '-'))),
];

/// Go maps one character to one, so `ß` stays.
fn upper(rune: char) -> char {
    let mut mapped = rune.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(rune) } else { rune }
}

fn lower(rune: char) -> char {
    rune.to_lowercase().next().unwrap_or(rune)
}

fn separates_words(rune: char) -> bool {
    if rune.is_ascii() { !rune.is_ascii_alphanumeric() && rune != '_' } else { rune.is_whitespace() }
}

/// Maps each character, given the one before it. A space stands before the first.
fn each(text: &Value, map: impl Fn(char, char) -> char) -> Result<Value> {
    let mut before = ' ';
    string(text.text().chars().map(|rune| map(std::mem::replace(&mut before, rune), rune)).collect::<String>())
}

/// Sprig takes each byte for a character.
fn initials(_: &mut Context, args: &[Value]) -> Result<Value> {
    let words = args[0].bytes().split(|byte| char::from(*byte).is_whitespace());
    string(words.filter_map(|word| word.first().copied().map(char::from)).collect::<String>())
}

fn is_joint(rune: char) -> bool {
    rune == '-' || rune == '_' || rune.is_whitespace()
}

fn camel_case(_: &mut Context, args: &[Value]) -> Result<Value> {
    let text = args[0].text();
    let words = text.trim_start_matches(is_joint);
    let mut out = text[..text.len() - words.len()].to_owned();
    if words.is_empty() {
        // Sprig writes the last joint twice when there is no word.
        out.extend(text.chars().last());
    }
    let mut starts_word = true;
    // Capitals that run on from a word's first letter are lowered.
    let mut in_capitals = false;
    for rune in words.chars() {
        if is_joint(rune) {
            out.push(rune);
            starts_word = true;
        } else if starts_word {
            // The last joint before a word goes, unless the word is the first.
            if out.len() > text.len() - words.len() {
                out.pop();
            }
            out.push(upper(rune));
            in_capitals = rune.is_uppercase();
            starts_word = false;
        } else {
            in_capitals &= rune.is_uppercase();
            out.push(if in_capitals { lower(rune) } else { rune });
        }
    }
    string(out)
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Joint,
    Punctuation,
    Capitalized,
    Lower,
    Number,
    Other,
}

fn is_punctuation(rune: char) -> bool {
    match rune {
        '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~' => false,
        '¡' | '§' | '«' | '¶' | '·' | '»' | '¿' | '\u{2010}'..='\u{2027}' | '\u{3001}'..='\u{3003}' => true,
        _ => rune.is_ascii_punctuation(),
    }
}

/// A letter, but no Chinese character.
fn is_letter(rune: char) -> bool {
    rune.is_alphabetic()
        && !matches!(rune, '\u{3400}'..='\u{4D85}' | '\u{4E00}'..='\u{9FCC}' | '\u{20000}'..='\u{2B81D}')
}

fn words(mut rest: &str) -> Vec<(Word, &str)> {
    let is_lower = |rune: char| is_letter(rune) && !rune.is_uppercase();
    let is_other = |rune: char| !(is_joint(rune) || is_letter(rune) || rune.is_numeric() || is_punctuation(rune));
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next() {
        let tail = &rest[first.len_utf8()..];
        let (kind, after) = match first {
            _ if is_joint(first) => (Word::Joint, tail.trim_start_matches(is_joint)),
            _ if is_punctuation(first) => (Word::Punctuation, tail.trim_start_matches(is_punctuation)),
            _ if first.is_uppercase() && tail.starts_with(char::is_uppercase) => {
                // In `HTTPServer`, the last capital starts the next word.
                let after = tail.trim_start_matches(char::is_uppercase);
                let last = tail[..tail.len() - after.len()].char_indices().last().map_or(0, |(at, _)| at);
                (Word::Capitalized, if after.starts_with(is_letter) { &tail[last..] } else { after })
            }
            _ if first.is_uppercase() => (Word::Capitalized, tail.trim_start_matches(is_lower)),
            _ if is_letter(first) => (Word::Lower, tail.trim_start_matches(is_lower)),
            _ if first.is_numeric() => (Word::Number, tail.trim_start_matches(char::is_numeric)),
            _ => (Word::Other, tail.trim_start_matches(is_other)),
        };
        words.push((kind, &rest[..rest.len() - after.len()]));
        rest = after;
    }
    words
}

/// A number goes with the lower-case letters after it (`http_2xx`), or else with the word before it (`bld4_floor`).
fn joined_by(text: &str, joint: char) -> String {
    let words = words(text);
    let is_word = |kind| !matches!(kind, Word::Joint | Word::Punctuation);
    let mut out = String::new();
    let mut after_number = false;
    for (position, &(kind, word)) in words.iter().enumerate() {
        let follows_word = position > 0 && is_word(words[position - 1].0);
        let continues = after_number && matches!(kind, Word::Lower | Word::Number);
        let ends_word = kind == Word::Number && words.get(position + 1).is_none_or(|(next, _)| *next != Word::Lower);
        if follows_word && is_word(kind) && !continues && !ends_word {
            out.push(joint);
        }
        after_number = continues || kind == Word::Number;
        match kind {
            Word::Joint => out.extend(word.chars().map(|_| joint)),
            Word::Capitalized => out.extend(word.chars().map(lower)),
            _ => out.push_str(word),
        }
    }
    out
}
