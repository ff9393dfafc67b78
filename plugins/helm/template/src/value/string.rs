//! Go's strings.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;

/// Immutable bytes that need not be UTF-8. A clone or a part shares the buffer.
#[derive(Clone, Default)]
pub struct Str {
    buffer: Option<Rc<Vec<u8>>>,
    start: u32,
    end: u32,
}

impl Str {
    /// The string as text, with U+FFFD for what is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        text(self)
    }

    /// The bytes in `range`, which must lie within the string.
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        Self { buffer: self.buffer.clone(), start: self.start + range.start as u32, end: self.start + range.end as u32 }
    }

    /// Shares the buffer with `part` if that was borrowed from this string, and copies it otherwise.
    pub(crate) fn share(&self, part: &[u8]) -> Self {
        match part.as_ptr().addr().checked_sub(self.as_ptr().addr()) {
            Some(start) if start + part.len() <= self.len() => self.slice(start..start + part.len()),
            _ => part.into(),
        }
    }
}

/// `String::from_utf8_lossy` alone is several times slower on valid text.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| runes(bytes).map(|(rune, _)| rune).collect(), Cow::Borrowed)
}

/// Each character with its bytes. As in Go, each byte that is not UTF-8 is one U+FFFD.
pub(crate) fn runes(mut bytes: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    std::iter::from_fn(move || {
        let (rune, size) = match bstr::decode_utf8(bytes) {
            (_, 0) => return None,
            (Some(rune), size) => (rune, size),
            (None, _) => (char::REPLACEMENT_CHARACTER, 1),
        };
        Some((rune, bytes.split_off(..size)?))
    })
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.buffer {
            Some(buffer) => &buffer[self.start as usize..self.end as usize],
            None => &[],
        }
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        let end = u32::try_from(bytes.len()).expect("a string is shorter than 4 GiB");
        Self { buffer: (end > 0).then(|| Rc::new(bytes)), start: 0, end }
    }
}

impl From<&[u8]> for Str {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<&String> for Str {
    fn from(text: &String) -> Self {
        text.as_bytes().into()
    }
}

impl From<&Str> for Str {
    fn from(string: &Str) -> Self {
        string.clone()
    }
}

impl AsRef<[u8]> for Str {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Str {}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::format::quote(self))
    }
}
