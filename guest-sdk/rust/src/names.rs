//! Names and label values that Kubernetes accepts, whatever they are made from.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::resource::{Kind, Resource};

const HASH_LENGTH: usize = 8;
const LABEL_LENGTH: usize = 63;

/// `base` followed by `suffix`, if that is a legal name for the kind. If not, `base` is cut and cleaned, and a
/// hash of it keeps different bases apart. The result never changes between releases.
///
/// ```
/// # use pintle_sdk::{k8s::{batch::v1::CronJob, core::v1::Service}, safe_name};
/// assert_eq!(safe_name::<Service>("shop", "-db"), "shop-db");
/// assert!(safe_name::<Service>("shop.example", "-db").starts_with("shop-example-"));
/// assert_eq!(safe_name::<CronJob>(&"x".repeat(53), "").len(), 52);
/// ```
pub fn safe_name<K: Resource>(base: &str, suffix: &str) -> String {
    Rules::of(&K::KIND).name(base, suffix)
}

/// `text` if it is a legal label value, or else a cut and cleaned form with a hash. A name may be four times as
/// long as a label value, so pass the parent's through this.
pub fn label_value(text: &str) -> String {
    let inner = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let trimmed = text.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    if text.len() <= LABEL_LENGTH && trimmed == text && text.chars().all(inner) {
        return text.into();
    }
    Rules { length: LABEL_LENGTH, dots: false, digit_first: true }.mend(text, "")
}

/// The first `length` hex digits of the SHA-256.
pub(crate) fn digest(text: &str, length: usize) -> String {
    Sha256::digest(text).iter().take(length / 2).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

struct Rules {
    length: usize,
    dots: bool,
    digit_first: bool,
}

impl Rules {
    fn of(kind: &Kind) -> Self {
        let (length, dots, digit_first) = match (kind.group(), kind.kind) {
            // Their controllers add 11 characters, and put the result in a label.
            ("batch", "CronJob") => (52, true, true),
            ("apps", "StatefulSet") => (52, false, true),
            ("batch", "Job") => (LABEL_LENGTH, true, true),
            ("", "Namespace") => (LABEL_LENGTH, false, true),
            ("", "Service") => (LABEL_LENGTH, false, false),
            _ => (253, true, true),
        };
        Self { length, dots, digit_first }
    }

    fn name(&self, base: &str, suffix: &str) -> String {
        let name = [base, suffix].concat();
        if self.allow(&name) { name } else { self.mend(base, suffix) }
    }

    fn allow(&self, name: &str) -> bool {
        let is_label = |part: &[u8]| {
            part.iter().all(|&c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
                && [part.first(), part.last()].iter().all(|end| end.is_some_and(|&c| c != b'-'))
        };
        name.len() <= self.length
            && name.as_bytes().split(|&c| self.dots && c == b'.').all(is_label)
            && (self.digit_first || !name.as_bytes()[0].is_ascii_digit())
    }

    fn mend(&self, base: &str, suffix: &str) -> String {
        let tail = format!("-{}{suffix}", digest(base, HASH_LENGTH));
        if !suffix.is_empty() && !self.allow(&format!("x{tail}")) {
            // The suffix is itself too long or illegal, so it cannot be kept whole.
            return self.mend(&[base, suffix].concat(), "");
        }
        let clean = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
        let mut head: String = base.chars().map(clean).skip_while(|&c| c == '-').collect();
        if head.is_empty() || (!self.digit_first && head.as_bytes()[0].is_ascii_digit()) {
            head.insert(0, 'x');
        }
        head.truncate(self.length - tail.len());
        [head.trim_end_matches('-'), &tail].concat()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{batch::v1::CronJob, core::v1::Service};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn mended_names_never_change() {
        assert_eq!(safe_name::<Service>("a.b", "-db"), "a-b-2e7336dc-db");
        assert_eq!(safe_name::<Service>("1", ""), "x1-6b86b273");
        assert_eq!(safe_name::<CronJob>("1.b", ""), "1.b");
        assert_eq!(label_value("Shop_1.b"), "Shop_1.b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn names_are_legal_and_keep_bases_apart(base in "[a-c0-2.éA_-]{0,80}", suffix in "|-db|[a.A-]{0,70}") {
            let legal = regex::Regex::new("^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$").unwrap();
            let name = safe_name::<Service>(&base, &suffix);
            prop_assert!(legal.is_match(&name), "{name}");
            prop_assert_ne!(name, safe_name::<Service>(&format!("{base}z"), &suffix));
        }

        #[test]
        fn label_values_are_legal(text in "[a-c0-2.éA_ -]{0,80}") {
            let legal = regex::Regex::new("^([[:alnum:]]([[:alnum:]._-]{0,61}[[:alnum:]])?)?$").unwrap();
            prop_assert!(legal.is_match(&label_value(&text)));
        }
    }
}
