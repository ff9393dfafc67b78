//! Reads from an old text what stands in the places that random values have in a new one.

use super::fields::from_base64;

/// Each of `values` that is in `ours`, with what `theirs` has in its place. Both may be in base64, even twice over.
pub fn counterparts<'v>(ours: &str, theirs: &str, values: &[&'v str]) -> Vec<(&'v str, String)> {
    let values_in = |text: &str| values.iter().any(|value| text.contains(value));
    if !values_in(ours) {
        return match (from_base64(ours), from_base64(theirs)) {
            (Some(inner), Some(theirs)) if !inner.is_empty() => counterparts(&inner, &theirs, values),
            _ => Vec::new(),
        };
    }
    if let Some(found) = fit(ours, theirs, values) {
        return found;
    }
    // A file of settings may differ in other lines too.
    let mut found = Vec::new();
    for line in ours.lines().filter(|line| values_in(line)) {
        let mut fits: Vec<_> = theirs.lines().filter_map(|other| fit(line, other, values)).collect();
        fits.dedup();
        if let [only] = fits.as_mut_slice() {
            found.append(only);
        }
    }
    found
}

/// `None` unless `theirs` is `ours` with other texts in the places of the values.
fn fit<'v>(mut ours: &str, mut theirs: &str, values: &[&'v str]) -> Option<Vec<(&'v str, String)>> {
    let first_in = |text: &str| values.iter().filter_map(|&value| Some((text.find(value)?, value))).min();
    let mut found = Vec::new();
    while let Some((start, value)) = first_in(ours) {
        theirs = theirs.strip_prefix(&ours[..start])?;
        ours = &ours[start + value.len()..];
        let length = match first_in(ours) {
            None => theirs.strip_suffix(ours)?.len(),
            // The old value is most likely as long as the new one, and may hold the text that follows it.
            Some((next, _)) if theirs.get(value.len()..).is_some_and(|rest| rest.starts_with(&ours[..next])) => {
                value.len()
            }
            Some((next, _)) => theirs.find(&ours[..next])?,
        };
        let (old, rest) = theirs.split_at(length);
        if old.is_empty() || old.contains('\n') != value.contains('\n') {
            return None;
        }
        found.push((value, old.to_owned()));
        theirs = rest;
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};

    use super::*;

    fn found(ours: &str, theirs: &str) -> Vec<String> {
        let pairs = counterparts(ours, theirs, &["AAAAAA", "BBBBBB"]);
        pairs.into_iter().map(|(new, old)| format!("{}={old}", &new[..1])).collect()
    }

    #[test]
    fn a_value_is_read_from_its_place_whatever_surrounds_it() {
        assert_eq!(found("AAAAAA", "old"), ["A=old"]);
        assert_eq!(found("db://AAAAAA:BBBBBB@host", "db://me:p@ss@host"), ["A=me", "B=p@ss"]);
        assert_eq!(found("AAAAAA:BBBBBB", "ab:cde:é"), ["A=ab:cde", "B=é"]);
        assert_eq!(found("AAAAAABBBBBB", "123456abcdef"), ["A=123456", "B=abcdef"]);
        assert_eq!(found("port 1\npass AAAAAA\n", "port 2\nmode x\npass old\n"), ["A=old"]);
        let twice = |text: &str| BASE64_STANDARD.encode(BASE64_STANDARD.encode(text));
        assert_eq!(found(&twice("AAAAAA"), &twice("older")), ["A=older"]);
    }

    #[test]
    fn nothing_is_read_from_a_text_that_does_not_fit_or_fits_twice() {
        for (ours, theirs) in [
            ("db://AAAAAA@host", "db://old@other"),
            ("AAAAAA", ""),
            ("x\npass AAAAAA", "pass one\npass two"),
            ("plain", "other"),
        ] {
            assert_eq!(found(ours, theirs), [""; 0], "{ours:?} in {theirs:?}");
        }
    }
}
