//! What a parent with many children remembers of them, so that a pass works only on those that have changed.

use std::sync::Arc;

use foldhash::HashMap;
use pintle_model::{
    call::Health,
    object::Object,
    plan::{Plan, Settled},
};

use super::Run;

/// With fewer children, the work that is spared is not worth the memory.
const MANY_CHILDREN: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Remembered {
    pub settled: Settled,
    /// By the address of the object, which no other can have while it is kept here.
    healths: HashMap<usize, (Arc<Object>, Health)>,
}

fn address(child: &Arc<Object>) -> usize {
    Arc::as_ptr(child).addr()
}

impl Run<'_> {
    /// Takes out of `children` those that are known to be this parent's, and to need nothing.
    pub(super) fn extract_settled(&mut self, children: &mut Vec<Arc<Object>>) -> Vec<Arc<Object>> {
        let Self { pass, state, report, .. } = self;
        let is_staying = !pass.options.deselected && !report.parent.is_terminating();
        if !(pass.options.skip_settled && is_staying && children.len() >= MANY_CHILDREN) {
            state.remembered = None;
            return Vec::new();
        }
        let remembered = state.remembered.get_or_insert_default();
        let mut known = std::mem::take(&mut remembered.healths);
        remembered.healths.reserve(children.len());
        for child in children.iter() {
            let judged = known.remove(&address(child)).unwrap_or_else(|| (child.clone(), pass.cluster.health(child)));
            remembered.healths.insert(address(child), judged);
        }
        remembered.settled.extract(children)
    }

    pub(super) fn remember_settled(&mut self, plan: &Plan) {
        if let Some(remembered) = &mut self.state.remembered {
            plan.steps().iter().for_each(|step| remembered.settled.insert(step));
        }
    }

    pub(super) fn health(&self, child: &Arc<Object>) -> Health {
        match self.state.remembered.as_ref().and_then(|remembered| remembered.healths.get(&address(child))) {
            Some((_, health)) => health.clone(),
            None => self.pass.cluster.health(child),
        }
    }
}
