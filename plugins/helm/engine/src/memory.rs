//! Gives a template the random value, key or time that the same place was given before.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use go_template::{Call, Entropy, Error, Frame, Unrepeatable};

use crate::digest;

/// An RSA key can take seconds. A call that has made this many stores them, and the next one goes on.
const KEYS_PER_CALL: usize = 2;

pub struct Memory<'a> {
    pub values: BTreeMap<String, String>,
    /// The keys that the last render asked for.
    pub used: BTreeSet<String>,
    /// The keys whose values no object has had yet.
    pub fresh: BTreeSet<String>,
    /// Whether a render was ended since the call had made enough keys.
    pub is_exhausted: bool,
    keys_left: usize,
    /// How often each place has asked in this render.
    counts: HashMap<String, usize>,
    entropy: &'a dyn Fn() -> Entropy,
}

impl<'a> Memory<'a> {
    pub fn new(values: BTreeMap<String, String>, entropy: &'a dyn Fn() -> Entropy) -> Self {
        let (used, fresh, counts) = Default::default();
        Self { values, used, fresh, is_exhausted: false, keys_left: KEYS_PER_CALL, counts, entropy }
    }

    /// A preview has only one call in which to show everything.
    pub fn make_all_keys_at_once(&mut self) {
        self.keys_left = usize::MAX;
    }

    pub fn begin_render(&mut self) {
        self.used.clear();
        self.counts.clear();
    }

    /// The key has no line numbers, so that it outlasts a new version of the chart.
    ///
    /// It leaves out the frames above the last file. So a file that is included for its checksum gets the values that
    /// it has as an object.
    fn key(&mut self, call: &Call) -> String {
        let is_file = |frame: &Frame| frame.template == frame.location.file && frame.template.contains("/templates/");
        let (above, within) = call.stack.split_at(call.stack.iter().rposition(is_file).unwrap_or(0));
        let words = within.iter().flat_map(|frame| [&frame.template, &frame.line_start, &frame.code]);
        let place = format!("{}{}", family(call), digest(words.map(String::as_str)));
        let inclusion: Vec<_> = above.iter().map(|frame| frame.location.to_string()).collect();
        let count = self.counts.entry(format!("{place} {}", inclusion.join(" "))).or_default();
        *count += 1;
        format!("{place}.{count}")
    }

    /// A certificate with the same arguments from another place, as after a new version of the chart has moved it.
    fn moved_certificate(&self, call: &Call) -> Option<String> {
        let family = family(call);
        let is_free = |key: &String| key.starts_with(&family) && !self.used.contains(key) && !self.fresh.contains(key);
        self.values.iter().find(|(key, _)| is_free(key)).map(|(_, value)| value.clone())
    }
}

impl Unrepeatable for Memory<'_> {
    fn result(&mut self, call: &Call, make: &dyn Fn(&Entropy) -> Result<String, Error>) -> Result<String, Error> {
        let key = self.key(call);
        let mut known = self.values.get(&key).cloned();
        if known.is_none() && is_certificate(&key) {
            known = self.moved_certificate(call);
        }
        let value = match known {
            Some(value) => value,
            None => {
                if is_generated_key(&key) {
                    self.is_exhausted = self.keys_left == 0;
                    self.keys_left = self.keys_left.checked_sub(1).ok_or("this call has made enough keys")?;
                }
                self.fresh.insert(key.clone());
                make(&(self.entropy)())?
            }
        };
        self.values.insert(key.clone(), value.clone());
        self.used.insert(key);
        Ok(value)
    }
}

/// The start of the keys of all calls with this function and these arguments.
fn family(call: &Call) -> String {
    format!("{}.{}.", call.function, &call.args_digest()[..16])
}

/// Whether two keys differ only in their count, as those of a loop's items do.
pub fn is_same_place(key: &str, other: &str) -> bool {
    key.rsplit_once('.').map(|(place, _)| place) == other.rsplit_once('.').map(|(place, _)| place)
}

/// Whether a key is that of a private key or a certificate.
pub fn is_generated_key(key: &str) -> bool {
    key.starts_with("gen")
}

pub fn is_certificate(key: &str) -> bool {
    is_generated_key(key) && !key.starts_with("genPrivateKey.")
}

/// Whether the value is the function's very result, and any other text would do in its place.
pub fn is_plain_text(key: &str) -> bool {
    let function = key.split('.').next().unwrap_or_default();
    matches!(
        function,
        "randAlphaNum" | "randAlpha" | "randAscii" | "randNumeric" | "randBytes" | "uuidv4" | "genPrivateKey"
    )
}
