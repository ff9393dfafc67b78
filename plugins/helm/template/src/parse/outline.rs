//! Finds the templates that a source defines without parsing them. Most of a library's never run.

use std::cell::OnceCell;
use std::rc::Rc;

use bstr::ByteSlice;
use memchr::memmem;

use super::lexer::{self, Keyword};
use super::{Source, Tree, literal};
use crate::Str;

/// The file and its definitions, all unparsed. A source that is malformed or unusual is left to the parser.
pub(crate) fn outline(source: &Rc<Source>) -> Option<Vec<Tree>> {
    let text = &*source.text;
    let tree = |name: Str, define_offset| Tree {
        name,
        source: source.clone(),
        is_empty: true,
        define_offset,
        body: OnceCell::new(),
    };
    let may_define = memmem::find(text, b"define").is_some() || memmem::find(text, b"block").is_some();
    let mut trees = vec![tree(source.file.clone(), None)];
    // The position in `trees` of the template being read, and how many `end` actions are due.
    let mut current = 0;
    let mut depth = 0usize;
    let mut at = 0;

    while may_define || trees[0].is_empty {
        let open = lexer::find_open(text, at);
        if trees[current].is_empty {
            trees[current].is_empty = text[at..open.unwrap_or(text.len())].chars().all(char::is_whitespace);
        }
        let Some(open) = open else { break };
        at = open + lexer::open_length(&text[open..]);
        if text[at..].starts_with(b"/*") {
            at += 2 + memmem::find(&text[at + 2..], b"*/")? + 2;
            at += lexer::close_length(&text[at..])?;
            continue;
        }

        at = skip_space(text, at);
        let word = &text[at..at + lexer::word_length(&text[at..])];
        at += word.len();
        match lexer::keyword(word) {
            Some(Keyword::Define) if depth == 0 => {
                at = skip_space(text, at);
                let (b'"' | b'`') = text.get(at)? else { return None };
                let name = literal::string(&source.text.slice(at..at + lexer::quoted_length(&text[at..])?)).ok()?;
                current = trees.len();
                trees.push(tree(name, Some(open)));
                depth = 1;
            }
            Some(Keyword::Define | Keyword::Block) => return None,
            Some(Keyword::End) => {
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    current = 0;
                }
            }
            keyword => {
                depth += usize::from(matches!(keyword, Some(Keyword::If | Keyword::Range | Keyword::With)));
                trees[current].is_empty = false;
            }
        }
        at = skip_action(text, at)?;
    }

    let mut names = foldhash::HashSet::default();
    let names_differ = trees.iter().all(|tree| names.insert(tree.name.clone()));
    (current == 0 && names_differ).then_some(trees)
}

fn skip_space(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| lexer::is_space(**byte)).count()
}

/// The offset after the `}}` that closes the action.
fn skip_action(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += text[at..].iter().position(|byte| matches!(byte, b'}' | b'"' | b'`' | b'\''))?;
        if text[at] == b'}' {
            return text[at..].starts_with(b"}}").then_some(at + 2);
        }
        at += lexer::quoted_length(&text[at..])?;
    }
}
