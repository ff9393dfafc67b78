//! The patterns of `.Files.Glob` and of `.helmignore`.

use go_template::regex::Regex;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// With `**`, `{a,b}` and `[!a]`.
    Files,
    /// With `[^a]`.
    #[cfg(feature = "load")]
    Ignore,
}

/// An expression that matches the same whole paths as the pattern. It is `None` for a malformed pattern.
pub(crate) fn compile(pattern: &str, syntax: Syntax) -> Option<Regex> {
    let is_files = syntax == Syntax::Files;
    let mut expression = String::from("(?s)^");
    let mut open_braces = 0;
    let mut chars = pattern.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '*' if is_files && chars.next_if_eq(&'*').is_some() => expression.push_str(".*"),
            '*' => expression.push_str("[^/]*"),
            '?' => expression.push_str("[^/]"),
            '\\' => push_literal(&mut expression, chars.next()?),
            '[' => {
                expression.push('[');
                if chars.next_if_eq(if is_files { &'!' } else { &'^' }).is_some() {
                    expression.push('^');
                }
                loop {
                    match chars.next()? {
                        ']' => break,
                        '-' => expression.push('-'),
                        '\\' => push_literal(&mut expression, chars.next()?),
                        member => push_literal(&mut expression, member),
                    }
                }
                expression.push(']');
            }
            '{' if is_files => {
                open_braces += 1;
                expression.push_str("(?:");
            }
            ',' if open_braces > 0 => expression.push('|'),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                expression.push(')');
            }
            other => push_literal(&mut expression, other),
        }
    }
    Regex::new(&format!("{expression}{}$", ")".repeat(open_braces))).ok()
}

fn push_literal(expression: &mut String, char: char) {
    if r"\.+*?()|[]{}^$-&~".contains(char) {
        expression.push('\\');
    }
    expression.push(char);
}
