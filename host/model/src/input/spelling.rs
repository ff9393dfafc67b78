//! Names as people type them.

/// `; did you mean "x"?` for the candidate nearest to `word`, or nothing if none is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    // The distance costs the product of the lengths, and no name is longer than this.
    let fold = |text: &str| text.chars().take(64).filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    let word = fold(word);
    let near = |candidate: &'a str| {
        let folded = fold(candidate);
        let distance = strsim::osa_distance(&word, &folded);
        let overlaps = word.len().min(folded.len()) >= 3 && (word.contains(&folded) || folded.contains(&word));
        (overlaps || distance <= folded.len().div_ceil(3)).then_some((distance, candidate))
    };
    let nearest = candidates.into_iter().filter_map(near).min();
    nearest.map(|(_, candidate)| format!("; did you mean {candidate:?}?")).unwrap_or_default()
}

/// Whether `name` is an RFC 1123 subdomain, as the names of most kinds must be.
pub fn is_dns_subdomain(name: &str) -> bool {
    let edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let part = |part: &str| part.starts_with(edge) && part.ends_with(edge) && part.chars().all(|c| edge(c) || c == '-');
    name.len() <= 253 && name.split('.').all(part)
}
