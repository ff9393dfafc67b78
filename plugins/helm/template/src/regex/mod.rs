//! Go's `regexp`, on the engines of the `regex` crate that are quick to build.

mod syntax;

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use regex_automata::Input;
use regex_automata::nfa::thompson::backtrack::{self, BoundedBacktracker};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Config, NFA};
use regex_automata::util::captures::Captures;

use crate::value::{runes, text};
use crate::{Error, Result};

/// The most memory that one compiled pattern may take.
const MAX_COMPILED_BYTES: usize = 4 << 20;
/// How many compiled patterns are kept. A chart uses a few, many times over.
const CACHE_SIZE: usize = 32;

pub struct Regex {
    /// The quicker engine, which takes only texts that are short enough for the pattern.
    backtracker: BoundedBacktracker,
    backtracker_cache: RefCell<backtrack::Cache>,
    pike: PikeVM,
    /// The name of each group from the first on, which is empty for most.
    names: Vec<String>,
}

/// Where each group matched. The first is the whole match.
pub(crate) struct Match(Vec<Option<Range<usize>>>);

impl Match {
    pub fn range(&self) -> Range<usize> {
        self.0[0].clone().unwrap_or_default()
    }
}

impl Regex {
    /// Compiles a pattern in Go's syntax.
    pub fn new(pattern: &str) -> Result<Self> {
        let translated = syntax::translate(pattern)?;
        // Go takes this pattern, so its refusal must never pass for Go's.
        let refuse = |error| Error::limit(format!("the regular expression `{pattern}` is not supported: {error}"));
        let config = Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let nfa = NFA::compiler().configure(config).build(&translated.pattern).map_err(refuse)?;
        let backtracker = BoundedBacktracker::new_from_nfa(nfa.clone()).map_err(refuse)?;
        let backtracker_cache = backtracker.create_cache().into();
        let pike = PikeVM::new_from_nfa(nfa).map_err(refuse)?;
        Ok(Self { backtracker, backtracker_cache, pike, names: translated.names })
    }

    pub(crate) fn cached(pattern: &[u8]) -> Result<Rc<Self>> {
        thread_local!(static CACHE: RefCell<Vec<(Vec<u8>, Rc<Regex>)>> = const { RefCell::new(Vec::new()) });
        CACHE.with_borrow_mut(|cache| {
            if let Some((_, regex)) = cache.iter().find(|(cached, _)| cached == pattern) {
                return Ok(regex.clone());
            }
            let invalid =
                |error: std::str::Utf8Error| syntax::error("invalid UTF-8", &text(&pattern[error.valid_up_to()..]));
            let regex = Rc::new(Self::new(str::from_utf8(pattern).map_err(invalid)?)?);
            cache.truncate(CACHE_SIZE - 1);
            cache.insert(0, (pattern.to_vec(), regex.clone()));
            Ok(regex)
        })
    }

    pub fn is_match(&self, haystack: &[u8]) -> bool {
        self.matches(haystack).next().is_some()
    }

    /// Each match in turn, but for an empty one right after another.
    pub(crate) fn matches<'a>(&'a self, haystack: &'a [u8]) -> impl Iterator<Item = Match> + 'a {
        // Go matches each byte that is not UTF-8 as U+FFFD, which is longer, so offsets must be mapped back.
        let valid = text(haystack);
        let mut offsets = Vec::new();
        if let Cow::Owned(_) = valid {
            let mut offset = 0;
            for (rune, bytes) in runes(haystack) {
                offsets.resize(offsets.len() + rune.len_utf8(), offset);
                offset += bytes.len();
            }
            offsets.push(offset);
        }
        let original = move |offset: usize| offsets.get(offset).copied().unwrap_or(offset);

        let mut captures = self.pike.create_captures();
        let mut pike_cache = None;
        let mut from = 0;
        let mut last_end = None;
        std::iter::from_fn(move || {
            while from <= valid.len() {
                let input = Input::new(valid.as_bytes()).range(from..);
                if !self.backtrack(&input, &mut captures) {
                    self.pike.search(pike_cache.get_or_insert_with(|| self.pike.create_cache()), &input, &mut captures);
                }
                let found = captures.get_match()?;
                from = found.end();
                if found.is_empty() {
                    from += valid[from..].chars().next().map_or(1, char::len_utf8);
                }
                if last_end.replace(found.end()) != Some(found.end()) {
                    let groups = captures.iter().map(|span| span.map(|span| original(span.start)..original(span.end)));
                    return Some(Match(groups.collect()));
                }
            }
            None
        })
    }

    /// Whether the backtracker did the search. It clears a table as long as the text for each match, so it gets
    /// only short texts.
    fn backtrack(&self, input: &Input, captures: &mut Captures) -> bool {
        const MAX_LENGTH: usize = 1024;
        input.get_span().len() <= MAX_LENGTH
            && self.backtracker.try_search(&mut self.backtracker_cache.borrow_mut(), input, captures).is_ok()
    }

    /// Where the group with a number or name matched.
    pub(crate) fn group(&self, found: &Match, name: &[u8]) -> Option<Range<usize>> {
        let range = |number: usize| found.0.get(number).cloned().flatten();
        match text(name).parse() {
            Ok(number) if name == b"0" || name[0] != b'0' => range(number),
            _ => (0..self.names.len()).filter(|at| self.names[*at].as_bytes() == name).find_map(|at| range(at + 1)),
        }
    }
}
