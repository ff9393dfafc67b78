//! Chooses the specs that each case goes through: awkward names and bounds first, and then random ones.

use std::collections::VecDeque;

use pintle_model::input::FieldPath;
use rand::{RngExt, seq::IndexedRandom};
use serde_json::Value;

use super::{generate::Random, target::Target};

/// While there are edges left, one case in so many is a random one all the same. A large schema has many thousands.
const RANDOM_EVERY: usize = 4;
const MAX_EDITS: usize = 4;

/// The versions of one parent, in order. The first is applied in the place of `base`.
pub struct Route {
    pub base: Value,
    pub versions: Vec<Value>,
}

enum Edge {
    Name(String),
    Field(FieldPath, Option<Value>),
}

pub struct Routes<'a> {
    pub target: &'a Target,
    edges: VecDeque<Edge>,
    count: usize,
}

impl<'a> Routes<'a> {
    /// Every field gets its first edge before any gets its second. No more than `limit` are prepared.
    pub fn new(target: &'a Target, limit: usize, random: &mut Random) -> Self {
        let mut ranked = Vec::new();
        for field in target.generator.fields.iter().take(limit) {
            let values = target.generator.edges(field, random).into_iter().enumerate();
            ranked.extend(values.map(|(rank, value)| (rank, Edge::Field(field.clone(), value))));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let edges = awkward_names().map(Edge::Name).into_iter().chain(ranked.into_iter().map(|(_, edge)| edge));
        Self { target, edges: edges.collect(), count: 0 }
    }

    pub fn next(&mut self, random: &mut Random) -> Route {
        self.count += 1;
        let base = self.target.bases[random.random_range(..self.target.bases.len())].clone();
        let at_edge = if self.count.is_multiple_of(RANDOM_EVERY) { None } else { self.at_next_edge(&base, random) };
        let versions = at_edge.unwrap_or_else(|| self.at_random(&base, random));
        Route { base, versions }
    }

    fn at_next_edge(&mut self, base: &Value, random: &mut Random) -> Option<Vec<Value>> {
        while let Some(edge) = self.edges.pop_front() {
            let varied = match edge {
                Edge::Name(name) => return Some(vec![renamed(base, &name)]),
                Edge::Field(field, value) => self.target.generator.with(base, &field, value, random),
            };
            let Some(varied) = varied.filter(|varied| varied != base) else { continue };
            return Some(match random.random_range(0..3) {
                0 => vec![varied, base.clone()],
                1 => vec![base.clone(), varied],
                _ => vec![base.clone(), varied, base.clone()],
            });
        }
        None
    }

    fn at_random(&self, base: &Value, random: &mut Random) -> Vec<Value> {
        let generator = &self.target.generator;
        let mut first = base.clone();
        if random.random_bool(0.6) {
            first = generator.fresh(base, true, random).unwrap_or(first);
        }
        if let Some(name) = awkward_names().choose(random).filter(|_| random.random_bool(0.1)) {
            first = renamed(&first, name);
        }
        let mut versions = vec![first];
        for _ in 0..random.random_range(0..=MAX_EDITS) {
            let last = &versions[versions.len() - 1];
            let next = match random.random_range(0..5) {
                0 => versions.choose(random).cloned(),
                _ => generator.edited(last, random),
            };
            versions.extend(next.filter(|next| next != last));
        }
        versions
    }
}

/// Names that a custom resource may have, and that many children and all labels may not.
pub fn awkward_names() -> [String; 3] {
    let longest = ["a".repeat(63), "b".repeat(63), "c".repeat(63), "d".repeat(61)].join(".");
    ["1.dotted".into(), "n".repeat(63), longest]
}

fn renamed(object: &Value, name: &str) -> Value {
    let mut renamed = object.clone();
    renamed["metadata"]["name"] = name.into();
    renamed
}
