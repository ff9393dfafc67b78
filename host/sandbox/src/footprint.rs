//! How much memory a reply will take while the host acts on it. It is known before any of the reply is parsed.

use pintle_model::{call::Fault, input::parsed_size};

use crate::{
    contract::{Admitted, Progress, types},
    limits::{Limit, REPLY_MEMORY, size},
};

/// The engine writes this many children at once.
const PARALLEL_WRITES: usize = 8;
/// How many copies there are of a child that is being written, or of a hook's object that is being compared.
const WORKING_COPIES: usize = 3;
/// How many there are of a status, which is merged with conditions, fitted to the schema and compared.
const STATUS_COPIES: usize = 6;
/// An id or a message is kept in the reply, the plan, the reports and the parent's state.
const TEXT_COPIES: usize = 4;
const ID_BYTES: usize = size_of::<types::ObjectId>();

#[derive(Default)]
pub struct Footprint {
    /// The reply as it was returned.
    text: usize,
    /// What is made from it.
    derived: usize,
}

impl Footprint {
    pub fn text(&self) -> usize {
        self.text
    }

    pub fn total(&self) -> usize {
        self.text + self.derived
    }

    pub fn check(&self) -> Result<(), Fault> {
        if self.total() <= REPLY_MEMORY {
            return Ok(());
        }
        Err(Limit::Output.exceeded(format!(
            "its reply holds so many JSON values that it would take over {} of memory; return fewer",
            size(REPLY_MEMORY)
        )))
    }

    /// Returns the size of one parsed copy.
    fn add_json(&mut self, json: &str, copies: usize) -> usize {
        let parsed = parsed_size(json);
        self.text += json.len();
        // A Secret is also kept as text, for the redactor.
        self.derived += json.len() + copies * parsed;
        parsed
    }

    fn add_text(&mut self, bytes: usize) {
        self.text += bytes;
        self.derived += (TEXT_COPIES - 1) * bytes;
    }

    fn add_ids(&mut self, ids: &[types::ObjectId]) {
        for types::ObjectId { api_version, kind, namespace, name } in ids {
            let namespace = namespace.as_ref().map_or(0, String::len);
            self.add_text(ID_BYTES + api_version.len() + kind.len() + namespace + name.len());
        }
    }
}

/// Something that a plugin's function returns.
pub trait Weigh {
    fn weigh(&self, footprint: &mut Footprint);
}

impl Weigh for types::Desired {
    fn weigh(&self, footprint: &mut Footprint) {
        let mut sizes = Vec::with_capacity(self.children.len());
        for child in &self.children {
            sizes.push(footprint.add_json(&child.object, 1));
            footprint.add_json(child.extensions.as_deref().unwrap_or_default(), 1);
            footprint.add_ids(&child.after);
            footprint.add_text(child.yielded_fields.iter().map(|field| size_of::<String>() + field.len()).sum());
        }
        sizes.sort_unstable();
        footprint.derived += WORKING_COPIES * sizes.iter().rev().take(PARALLEL_WRITES).sum::<usize>();

        footprint.add_ids(&self.keep);
        footprint.add_ids(&self.remove);
        for json in [&self.status, &self.metadata, &self.extensions].into_iter().flatten() {
            footprint.add_json(json, STATUS_COPIES);
        }
    }
}

impl Weigh for Progress {
    fn weigh(&self, footprint: &mut Footprint) {
        if let Self::Pending(desired) = self {
            desired.weigh(footprint);
        }
    }
}

impl Weigh for Admitted {
    fn weigh(&self, footprint: &mut Footprint) {
        footprint.add_json(self.object.as_deref().unwrap_or_default(), WORKING_COPIES);
        footprint.add_text(self.warnings.iter().map(|warning| size_of::<String>() + warning.len()).sum());
    }
}

/// A converted object, or a manifest.
impl Weigh for String {
    fn weigh(&self, footprint: &mut Footprint) {
        footprint.add_json(self, WORKING_COPIES);
    }
}

impl Weigh for types::Problem {
    fn weigh(&self, footprint: &mut Footprint) {
        footprint.add_text(self.reason.len() + self.message.len());
    }
}

impl Weigh for types::Failure {
    fn weigh(&self, footprint: &mut Footprint) {
        match self {
            Self::Retry(retry) => retry.problem.weigh(footprint),
            Self::Invalid(problem) => problem.weigh(footprint),
        }
    }
}

impl<T: Weigh, E: Weigh> Weigh for Result<T, E> {
    fn weigh(&self, footprint: &mut Footprint) {
        match self {
            Ok(reply) => reply.weigh(footprint),
            Err(refusal) => refusal.weigh(footprint),
        }
    }
}
