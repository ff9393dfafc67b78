//! Runs the pass of a recorded call again, on the in-memory cluster.

use std::sync::Arc;

use pintle_model::{
    call::{Call, Effects, Observed},
    id::Kind,
    manifest::Manifest,
    object::Object,
};

use super::{Playback, RecordedCall};
use crate::{
    Function, Guest, Reply,
    memory::MemoryCluster,
    pass::{Options, ParentState, Report},
};

/// As a guest, a recorded call gives its recorded reply.
impl Guest for RecordedCall {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    async fn call(&self, _: Function, _: Call, _: &str, _: &[Observed]) -> (Reply, Effects) {
        (self.reply.clone(), Effects::default())
    }
}

impl RecordedCall {
    /// The call's clock, randomness and limits, with imports that give the recorded answers.
    pub fn to_call(&self) -> Call {
        Call {
            circumstances: self.circumstances(),
            limits: self.limits(),
            imports: Arc::new(Playback::new(&self.answers)),
        }
    }

    /// What the host would have done with `guest` in the place of the recorded build.
    pub async fn replay(&self, guest: &impl Guest, show_secrets: bool) -> Result<Report, &'static str> {
        const DAMAGED: &str = "the recording is damaged: it holds an object that cannot be read";
        let parse = |kind: Option<&Kind>, json: &str| {
            let object = kind.and_then(|kind| Object::parse(&Arc::new(kind.clone()), json).ok());
            object.map(Arc::new).ok_or(DAMAGED)
        };
        // The call was made, so the parent was selected, whatever another build selects.
        let manifest = Manifest { selection: None, crd: None, ..guest.manifest().clone() };
        let cluster = MemoryCluster::new(Arc::new(manifest), None, Default::default());
        let parent = parse(Some(&self.manifest.parent), &self.parent)?;
        cluster.restore(parent.clone(), None);
        let mut children = Vec::new();
        for Observed { id, object, health } in &self.children {
            let kind = guest.manifest().child_kind(&id.api_version, &id.kind);
            let child = parse(kind.or(self.manifest.child_kind(&id.api_version, &id.kind)), object)?;
            cluster.restore(child.clone(), Some(health.clone()));
            children.push(child);
        }

        let mut state = ParentState::restored(&parent, children, self.write_failures.clone());
        let options = Options { deselected: self.function == Function::Finalize, show_secrets, ..Options::default() };
        let mut report =
            cluster.pass(guest, &parent.key(), self.to_call(), &mut state, options).await.ok_or(DAMAGED)?;
        self.answers.iter().for_each(|answer| report.redactor.learn_answer(answer));
        Ok(report)
    }
}
