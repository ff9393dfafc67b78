//! Finds the questions that an object may answer, without going through them all.

use std::{collections::BTreeMap, time::Instant};

use foldhash::HashMap;
use pintle_model::id::Name;

use super::{batch::Batch, entry::values_of, question::Question, table::EntryId};

#[derive(Default)]
pub(super) struct Index(HashMap<Name, Place>);

/// The questions about one object, one namespace or all namespaces.
#[derive(Default)]
struct Place {
    /// By the keys of their equalities.
    shapes: HashMap<Vec<String>, Shape>,
    /// When the host last wrote an object here.
    written: Option<Instant>,
}

/// Questions that differ in the values that they ask of the same labels, as those of a plugin's parents mostly do.
#[derive(Default)]
pub(super) struct Shape {
    pub by_values: HashMap<Vec<String>, Vec<EntryId>>,
    pub batch: Batch,
}

fn places_of(object: &Name) -> [Name; 3] {
    [object.clone(), Name::new(object.namespace(), ""), Name::new("", "")]
}

impl Index {
    pub fn add(&mut self, question: &Question, id: EntryId) {
        let (keys, values) = question.equalities().into_iter().unzip();
        let shape = self.0.entry(question.place.clone()).or_default().shapes.entry(keys).or_default();
        shape.by_values.entry(values).or_default().push(id);
    }

    pub fn remove(&mut self, question: &Question, id: EntryId) {
        let (keys, values): (Vec<_>, Vec<_>) = question.equalities().into_iter().unzip();
        let Some(place) = self.0.get_mut(&question.place) else { return };
        let Some(shape) = place.shapes.get_mut(&keys) else { return };
        let Some(ids) = shape.by_values.get_mut(&values) else { return };
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            shape.by_values.remove(&values);
        }
        if shape.by_values.is_empty() {
            place.shapes.remove(&keys);
        }
        if place.shapes.is_empty() {
            self.0.remove(&question.place);
        }
    }

    pub fn shape_of(&mut self, question: &Question) -> Option<&mut Shape> {
        self.0.get_mut(&question.place)?.shapes.get_mut(&Vec::from_iter(question.equalities().into_keys()))
    }

    pub fn has_questions_about(&self, object: &Name) -> bool {
        places_of(object).iter().any(|place| self.0.contains_key(place))
    }

    /// The questions whose equalities an object meets. One may be named twice.
    pub fn candidates(&self, object: &Name, labels: &BTreeMap<String, String>) -> Vec<EntryId> {
        let places = places_of(object);
        let shapes = places.iter().filter_map(|place| self.0.get(place)).flat_map(|place| &place.shapes);
        shapes.filter_map(|(keys, shape)| shape.by_values.get(&values_of(keys, labels)?)).flatten().copied().collect()
    }

    pub fn note_write(&mut self, object: &Name) {
        for place in places_of(object) {
            if let Some(place) = self.0.get_mut(&place) {
                place.written = Some(Instant::now());
            }
        }
    }

    pub fn last_write(&self, question: &Question) -> Option<Instant> {
        self.0.get(&question.place)?.written
    }
}
