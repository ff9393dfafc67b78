//! Writes YAML that kubectl, and YAML 1.2 readers too, read back as the same value.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// The no-break space, and the characters that reorder text on a terminal. serde-saphyr would write them as they are.
const INVISIBLE: [char; 10] = [
    '\u{A0}', '\u{202A}', '\u{202B}', '\u{202C}', '\u{202D}', '\u{202E}', '\u{2066}', '\u{2067}', '\u{2068}',
    '\u{2069}',
];

/// One document with sorted keys, in kubectl's layout and with no `---`. It holds no control character.
pub fn to_yaml(value: &Value) -> String {
    // Long lines are not folded, so that a diff or grep sees each value whole.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    let mut yaml = serde_saphyr::to_string_with_options(&Styled(value), options).expect("JSON can be written as YAML");
    for c in INVISIBLE {
        if yaml.contains(c) {
            yaml = yaml.replace(&format!("\\uFFFE{c}"), &format!("\\u{:04X}", u32::from(c)));
        }
    }
    yaml
}

/// Several documents, separated by `---`.
pub fn to_yaml_documents<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

/// Sorts the keys, and chooses which strings are quoted beyond those that YAML requires.
struct Styled<'a>(&'a Value);

impl Serialize for Styled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => {
                let sorted: BTreeMap<_, _> = fields.iter().collect();
                serializer.collect_map(sorted.into_iter().map(|(key, value)| (mark_invisible(key), Styled(value))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Styled)),
            Value::String(text) if has_fragile_whitespace(text) => {
                DoubleQuoted(mark_invisible(text)).serialize(serializer)
            }
            Value::String(text) => serializer.serialize_str(&mark_invisible(text)),
            other => other.serialize(serializer),
        }
    }
}

/// Puts U+FFFE before each invisible character. That is the only way to make serde-saphyr double-quote a key, and
/// [`to_yaml`] then replaces each pair with the character's own escape.
fn mark_invisible(text: &str) -> String {
    let mut marked = String::with_capacity(text.len());
    for c in text.chars() {
        if INVISIBLE.contains(&c) {
            marked.push('\u{FFFE}');
        }
        marked.push(c);
    }
    marked
}

/// Whether a block scalar would hold whitespace that a reader cannot see, or that trimming the output would lose.
fn has_fragile_whitespace(text: &str) -> bool {
    text.contains('\t')
        || text.starts_with(char::is_whitespace)
        || text.ends_with("\n\n")
        || text.split('\n').any(|line| line.ends_with(char::is_whitespace))
}
