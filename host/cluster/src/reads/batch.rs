//! Answers many lists with one.
//!
//! After a restart, a thousand parents each list `app=web,instance=NAME`, and for each the server goes through the whole
//! namespace. One list of `app=web,instance` has all their answers. It is kept for a short while, and then only the
//! parts that a parent has asked for stay.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use pintle_model::selector::Selector;
use tokio::sync::watch;

use super::{index::Shape, question::Question, table::EntryId};

/// So many lists that one would have answered are taken as a sign that more will follow.
pub(super) const MANY: usize = 8;
/// Of a wide list. Many parents wait for it, and all of it is kept, so small pages would spare nothing.
pub(super) const PAGE_SIZE: usize = 5000;
/// How long the wide answer is kept, and how long after a failed one no other is tried.
pub(super) const LIFETIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Batch {
    /// When the last few narrow lists were sent.
    narrow: VecDeque<Instant>,
    pub wide: Option<Wide>,
}

#[derive(Clone)]
pub(super) struct Wide {
    pub entry: EntryId,
    pub began: Instant,
    /// Its sender is dropped when the list has ended.
    pub ended: watch::Receiver<()>,
}

impl Wide {
    pub fn is_under_way(&self) -> bool {
        self.ended.has_changed().is_ok()
    }
}

/// Secrets are left out, so that the host never asks for one that no plugin has.
pub(super) fn can_widen(question: &Question) -> bool {
    question.fields.is_empty() && !question.kind.is("v1", "Secret") && !question.equalities().is_empty()
}

/// Whether all that `narrow` selects is in the answer to `wide`.
pub(super) fn covers(wide: &Question, narrow: &Question) -> bool {
    wide.kind == narrow.kind && wide.metadata_only == narrow.metadata_only && wide.labels.matches(&narrow.equalities())
}

impl Shape {
    pub fn note_narrow_list(&mut self) {
        if self.batch.narrow.len() == MANY {
            self.batch.narrow.pop_front();
        }
        self.batch.narrow.push_back(Instant::now());
    }

    /// Whether one list, sent at `since`, would have spared many.
    pub fn has_had_many_lists(&self, since: Instant) -> bool {
        self.batch.narrow.iter().filter(|sent| **sent >= since && sent.elapsed() < LIFETIME).count() == MANY
    }

    /// The question that keeps the values on which all of this shape agree, and asks only that the other labels exist.
    pub fn widen(&mut self, narrow: &Question) -> Option<Question> {
        if self.by_values.len() < MANY {
            return None;
        }
        let terms = narrow.equalities().into_iter().enumerate().map(|(position, (key, value))| {
            if self.by_values.keys().all(|values| values[position] == value) { format!("{key}={value}") } else { key }
        });
        let labels = Selector::parse(&terms.collect::<Vec<_>>().join(",")).ok()?;
        self.batch.narrow.clear();
        Some(Question { labels, ..narrow.clone() })
    }
}
