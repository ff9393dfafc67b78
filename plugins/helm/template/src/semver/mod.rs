//! Versions and constraints as the Masterminds library has them, which is looser than SemVer and unlike Cargo.

mod constraint;

use std::cmp::Ordering;
use std::fmt;

pub use constraint::satisfies;

use crate::Result;

const MAX_LENGTH: usize = 256;

#[derive(Clone, Debug)]
pub struct Version {
    pub(crate) numbers: [u64; 3],
    pub(crate) prerelease: String,
    pub(crate) metadata: String,
    pub(crate) original: String,
}

impl Version {
    /// Allows a leading `v`, and a missing minor or patch number.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(format!("version string is too long (max {MAX_LENGTH} bytes)").into());
        }
        let Some((written, "")) = Written::take(text, |byte| byte.is_ascii_digit()) else {
            return Err("invalid semantic version".into());
        };
        let mut numbers = [0; 3];
        for (number, digits) in numbers.iter_mut().zip(written.numbers.split('.')) {
            *number = digits.parse().map_err(|_| {
                format!("error parsing version segment: strconv.ParseUint: parsing \"{digits}\": value out of range")
            })?;
        }
        check_prerelease(written.prerelease)?;
        Ok(Self {
            numbers,
            prerelease: written.prerelease.into(),
            metadata: written.metadata.into(),
            original: text.into(),
        })
    }

    pub fn major(&self) -> u64 {
        self.numbers[0]
    }

    pub fn minor(&self) -> u64 {
        self.numbers[1]
    }

    pub fn patch(&self) -> u64 {
        self.numbers[2]
    }

    /// SemVer's precedence, in which metadata plays no part.
    pub fn compare(&self, other: &Self) -> Ordering {
        let by_release = self.prerelease.is_empty().cmp(&other.prerelease.is_empty());
        self.numbers.cmp(&other.numbers).then(by_release).then_with(|| self.identifiers().cmp(other.identifiers()))
    }

    /// Numbers order before words, as `Ok` does before `Err`.
    fn identifiers(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease.split('.').map(|identifier| identifier.parse().map_err(|_| identifier))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major(), self.minor(), self.patch())?;
        for (sign, part) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !part.is_empty() {
                write!(f, "{sign}{part}")?;
            }
        }
        Ok(())
    }
}

fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

pub(crate) fn check_prerelease(text: &str) -> Result<()> {
    check_identifiers(text, "prerelease")?;
    let has_leading_zero =
        |part: &str| part.len() > 1 && part.starts_with('0') && part.bytes().all(|b| b.is_ascii_digit());
    if text.split('.').any(has_leading_zero) { Err("version segment starts with 0".into()) } else { Ok(()) }
}

pub(crate) fn check_identifiers(text: &str, what: &str) -> Result<()> {
    if dotted(text, usize::MAX, is_identifier_byte) == text {
        Ok(())
    } else {
        Err(format!("invalid {what} string").into())
    }
}

/// The start of `text` that is up to `most` parts with dots between them.
fn dotted(text: &str, most: usize, fits: fn(u8) -> bool) -> &str {
    let (mut start, mut end) = (0, 0);
    for _ in 0..most {
        let length = text[start..].bytes().take_while(|byte| fits(*byte)).count();
        if length == 0 {
            break;
        }
        end = start + length;
        if !text[end..].starts_with('.') {
            break;
        }
        start = end + 1;
    }
    &text[..end]
}

/// The parts of a version as they are written.
struct Written<'a> {
    numbers: &'a str,
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Written<'a> {
    /// The version that starts `text`, and what follows it.
    fn take(text: &'a str, is_digit: fn(u8) -> bool) -> Option<(Self, &'a str)> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let numbers = dotted(text, 3, is_digit);
        let mut rest = &text[numbers.len()..];
        let [prerelease, metadata] = ['-', '+'].map(|sign| {
            let part = rest.strip_prefix(sign).map_or("", |after| dotted(after, usize::MAX, is_identifier_byte));
            if !part.is_empty() {
                rest = &rest[1 + part.len()..];
            }
            part
        });
        (!numbers.is_empty()).then_some((Self { numbers, prerelease, metadata }, rest))
    }
}
