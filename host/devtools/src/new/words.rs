//! Converts names between styles, such as camelCase and snake_case.

/// Splits at punctuation and at changes of case: `externalIPs` is `external` and `IPs`. Keeps only ASCII.
fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()) {
        let bytes = part.as_bytes();
        let is_lower = |index: usize| bytes.get(index).is_some_and(u8::is_ascii_lowercase);
        // One small letter after capitals is a plural or a version, as in `IPs` and `IPv6`.
        let is_suffix = |index: usize| matches!(bytes[index], b's' | b'v') && !is_lower(index + 1);
        let begins_word = |&index: &usize| {
            bytes[index].is_ascii_uppercase()
                && (!bytes[index - 1].is_ascii_uppercase() || (is_lower(index + 1) && !is_suffix(index + 1)))
        };
        let mut start = 0;
        for end in (1..bytes.len()).filter(begins_word).chain([bytes.len()]) {
            words.push(&part[start..end]);
            start = end;
        }
    }
    words
}

pub fn snake_case(name: &str) -> String {
    words(name).join("_").to_ascii_lowercase()
}

pub fn pascal_case(name: &str) -> String {
    words(name).into_iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..].to_ascii_lowercase()).collect()
}

/// What serde's `camelCase`, and the Python SDK, make of a field's name.
pub fn camel_case(snake: &str) -> String {
    let mut parts = snake.split('_').filter(|part| !part.is_empty());
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |name, part| name + &part[..1].to_ascii_uppercase() + &part[1..])
}

/// The usual English plural of a word in lower case.
pub fn plural(word: &str) -> String {
    match word.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if word.ends_with(['s', 'x', 'z']) || word.ends_with("ch") || word.ends_with("sh") => format!("{word}es"),
        None => format!("{word}s"),
    }
}

/// A guess, good enough to name the type of a list's items.
pub fn singular(word: &str) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    match word.strip_suffix("ies") {
        Some(stem) if !stem.is_empty() => format!("{stem}y"),
        _ if ends(&["sses", "tuses", "iases", "ches", "shes", "xes"]) => word[..word.len() - 2].into(),
        _ if word.len() > 3 && ends(&["s"]) && !ends(&["ss", "us", "is"]) => word[..word.len() - 1].into(),
        _ => word.into(),
    }
}

/// A description, wrapped, with nothing in it that could end or disguise a comment.
pub fn comment_lines(description: &str, width: usize) -> Vec<String> {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let mut lines: Vec<String> = Vec::new();
    for word in description.split_whitespace().map(|word| word.replace(is_hidden, "")) {
        // At the start of a line these would begin a Markdown list or quotation.
        let is_marker = word.starts_with('>') || !word.contains(char::is_alphabetic);
        match lines.last_mut() {
            Some(line) if is_marker || line.len() + word.len() < width => line.extend([" ", &word]),
            _ => lines.push(word),
        }
    }
    lines
}

/// `wanted`, or else the first of `wanted2`, `wanted3` and so on that is free.
pub fn unique(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut count = 1;
    while is_taken(&name) {
        count += 1;
        name = format!("{wanted}{count}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acronyms_stay_one_word() {
        let names = ["externalIPs", "caBundleURL", "TLSConfig", "enableIPv6", "x-key.name", "s3Bucket", "ü"];
        let snakes = ["external_ips", "ca_bundle_url", "tls_config", "enable_ipv6", "x_key_name", "s3_bucket", ""];
        assert_eq!(names.map(snake_case), snakes);
    }

    #[test]
    fn plurals_and_singulars_are_english() {
        let (ones, many) = (
            ["policy", "gateway", "class", "match", "status"],
            ["policies", "gateways", "classes", "matches", "statuses"],
        );
        assert_eq!(ones.map(plural), many);
        assert_eq!(many.map(singular), ones);
    }

    #[test]
    fn a_comment_is_wrapped_and_hides_nothing() {
        assert_eq!(comment_lines("\none\r\ntwo\u{202e} - three", 8), ["one two -", "three"]);
    }
}
