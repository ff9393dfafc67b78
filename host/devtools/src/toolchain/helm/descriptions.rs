//! Reads from the comments of `values.yaml` what each value is for.

use std::collections::BTreeMap;

/// By path, such as `image.tag`. A comment above a key describes it, and so does a line `## @param image.tag TEXT`.
pub fn read(values_yaml: &str) -> BTreeMap<String, String> {
    let mut descriptions = BTreeMap::new();
    let mut comment: Vec<&str> = Vec::new();
    // The keys that lead to this line, each with its indentation.
    let mut keys: Vec<(usize, &str)> = Vec::new();
    for line in values_yaml.trim_start_matches('\u{feff}').lines() {
        let content = line.trim();
        if let Some(text) = content.strip_prefix('#') {
            let text = text.trim_start_matches('#').trim();
            if let Some((path, text)) = text.strip_prefix("@param ").and_then(|rest| rest.split_once(' ')) {
                descriptions.insert(path.to_owned(), text.trim().to_owned());
            } else if let Some(text) = text.strip_prefix("-- ") {
                // This is how helm-docs marks where a description begins.
                comment = vec![text];
            } else if !text.is_empty() && !text.starts_with(['@', '+']) {
                comment.push(text);
            }
            continue;
        }
        let key = content.split_once(':').map(|(key, _)| key.trim_matches(['"', '\'']));
        if let Some(key) = key.filter(|key| !key.starts_with('-') && !key.contains(' ')) {
            let indentation = line.len() - line.trim_start().len();
            keys.retain(|(outer, _)| *outer < indentation);
            keys.push((indentation, key));
            if !comment.is_empty() {
                let path = keys.iter().map(|(_, key)| *key).collect::<Vec<_>>().join(".");
                descriptions.entry(path).or_insert_with(|| comment.join(" "));
            }
        }
        comment.clear();
    }
    descriptions
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_style_of_comment_describes_its_key() {
        let yaml = "# A header.\n\n# How many\n# to run.\nreplicas: 1\n## @param image.tag The tag\n##\nimage:\n  \
                    # other: x\n  # -- Where from\n  # @default -- x\n  name: a\n  tag: b\nbare: 1\n";
        let read: Vec<_> = super::read(yaml).into_iter().map(|(path, text)| format!("{path}={text}")).collect();
        assert_eq!(read, ["image.name=Where from", "image.tag=The tag", "replicas=How many to run."]);
    }
}
