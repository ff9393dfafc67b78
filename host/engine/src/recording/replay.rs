//! Runs the pass of a recorded call again, on the in-memory cluster.

use std::sync::Arc;

use pintle_model::{
    call::{Call, Effects, Observed},
    id::Kind,
    manifest::Manifest,
    object::Object,
};

use super::{Answer, Playback, RecordedCall};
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
    /// The call's clock, randomness and limits, with imports that give the recorded answers to a build with `manifest`.
    pub fn to_call(&self, manifest: &Manifest) -> Call {
        let answers: Vec<_> = self.answers.iter().filter_map(|answer| self.as_given_to(manifest, answer)).collect();
        Call { circumstances: self.circumstances(), limits: self.limits(), imports: Arc::new(Playback::new(&answers)) }
    }

    /// `None` if that build reads whole objects, and only their metadata was recorded.
    fn as_given_to(&self, manifest: &Manifest, answer: &Answer) -> Option<Answer> {
        let mut answer = answer.clone();
        let (api_version, kind, objects) = match &mut answer {
            Answer::Get { id, result: Ok(found) } => (&id.api_version, &id.kind, found.as_mut_slice()),
            Answer::List { query, result: Ok(found) } => (&query.api_version, &query.kind, found.as_mut_slice()),
            _ => return Some(answer),
        };
        let Some(read) = self.manifest.readable(api_version, kind) else { return Some(answer) };
        let kind = Arc::new(Kind { api_version: api_version.clone(), ..read.kind.clone() });
        match (read.metadata_only, manifest.reads_only_metadata(&kind)) {
            (true, false) if !objects.is_empty() => return None,
            (false, true) => {
                for json in objects {
                    *json = Object::parse(&kind, json).ok()?.metadata_only().json().to_string();
                }
            }
            _ => {}
        }
        Some(answer)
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
        let call = self.to_call(guest.manifest());
        let mut report = cluster.pass(guest, &parent.key(), call, &mut state, options).await.ok_or(DAMAGED)?;
        self.answers.iter().for_each(|answer| report.redactor.learn_answer(answer));
        Ok(report)
    }
}
