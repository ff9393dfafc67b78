//! Takes one parent from its file to its children, by passes over the in-memory cluster.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use pintle_engine::{
    memory::{MemoryCluster, Surroundings},
    pass::{Next, Options, ParentState, Report},
    preview::{ChildView, View},
    recording::Answer,
    redact::Redactor,
};
use pintle_model::{
    admission::AdmissionRules,
    id::ObjectKey,
    input::{self, Document, FieldPath},
    keys,
    manifest::Role,
    outcome::Outcome,
    owner::Owner,
    reply::Problem,
    selection::ParentSelection,
};
use pintle_sandbox::Plugin;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Args, admit::Admission, output::Output, scene::Scene, stored};
use crate::cli::preview::terminal;

const MAX_PASSES: usize = 10;

pub struct Renderer<'a> {
    pub args: &'a Args,
    pub plugin: &'a Plugin,
    pub admission: Admission<'a>,
    pub scene: &'a Scene,
    /// Holds what the plugin may read. Each parent gets a copy, so that none depends on those before it.
    pub cluster: MemoryCluster,
    pub surroundings: Surroundings,
}

impl Renderer<'_> {
    pub async fn render(&self, key: &ObjectKey, mut document: Document, output: &mut Output) -> anyhow::Result<()> {
        let cluster = self.cluster.clone();
        let call = |pass: usize| {
            cluster.call(key, &self.surroundings, Sha256::digest(format!("{pass} {}", key.path())).into())
        };
        let manifest = self.plugin.manifest();
        let not_admitted = self.why_not_admitted(&document)?;
        let hook_call = || {
            let mut call = call(0);
            call.circumstances.requester = self.args.requester();
            call
        };
        self.admission.admit(&mut document, not_admitted.is_none(), hook_call).await?;
        if manifest.admit_only {
            match not_admitted {
                Some(cause) => terminal::note(format!("{key} is passed over: {cause}")),
                None => output.add(key, Some(document.value), View::default(), &Redactor::new(self.args.show_secrets)),
            }
            return Ok(());
        }
        if let Some(cause) = self.set_up(&cluster, &document)? {
            terminal::note(format!("{key} is passed over: {cause}"));
            return Ok(());
        }

        // Given children are a state to be examined as it is, and so is a parent that is being deleted.
        let is_single_pass =
            !self.args.observed.is_empty() || !document.value["metadata"]["deletionTimestamp"].is_null();
        let options = Options { keep_answers: true, show_secrets: self.args.show_secrets, ..Options::default() };
        let mut state = ParentState::default();
        let mut written = BTreeMap::new();
        let mut pass = 1;
        let report = loop {
            let report = cluster.pass(self.plugin, key, call(pass), &mut state, options).await;
            let report = report.with_context(|| format!("{key} is gone"))?;
            note_missing_reads(&report);
            let is_settled = !report.brings_another() && report.outdated.is_none();
            if is_single_pass || is_settled {
                break report;
            }
            note_writes(&report, &mut written);
            if pass == MAX_PASSES {
                terminal::note(format!("the children of {key} still change after {MAX_PASSES} passes"));
                break report;
            }
            if let Some(status) = report.executed.as_ref().and_then(|(plan, _)| plan.status()) {
                document.value["status"] = status.clone().into();
            }
            pass += 1;
        };
        self.print(key, document, report, written, output)
    }

    /// Why the API server would not ask a decorator's hook about the object.
    fn why_not_admitted(&self, document: &Document) -> anyhow::Result<Option<String>> {
        let manifest = self.plugin.manifest();
        if manifest.role == Role::Owner {
            return Ok(None);
        }
        let object = stored::object(document, &manifest.parent)?;
        let namespace_labels = self.scene.namespace_labels.get(object.name().namespace());
        Ok(AdmissionRules::unregistered(manifest).why_excluded(&object, namespace_labels))
    }

    /// Stores the parent and its given children, or says why the host would not call the plugin for it.
    fn set_up(&self, cluster: &MemoryCluster, document: &Document) -> anyhow::Result<Option<String>> {
        let manifest = self.plugin.manifest();
        let parent = stored::object(document, &manifest.parent)?;
        if parent.is_terminating() && !manifest.uses_finalizer() {
            return Ok(Some("it is being deleted".into()));
        }
        if let Some(cause) = ParentSelection::unregistered(manifest).why_excluded(&parent) {
            return Ok(Some(cause));
        }
        for child in self.scene.children_of(&Owner::new(manifest, &parent))? {
            cluster.restore(child, None);
        }
        // The question is what the plugin wants, so the parent is not paused, and has the finalizer that a host stores.
        let mut body = document.value.clone();
        if let Some(annotations) = body.pointer_mut("/metadata/annotations").and_then(|map| map.as_object_mut()) {
            annotations.remove(keys::PAUSED);
        }
        if parent.is_terminating() && !parent.has_finalizer(&keys::finalizer(&manifest.name)) {
            body["metadata"]["finalizers"] =
                json!([parent.meta().finalizers, vec![keys::finalizer(&manifest.name)]].concat());
        }
        cluster.restore(Arc::new(parent.with_body(&manifest.parent, &body)?), None);
        Ok(None)
    }

    fn print(
        &self,
        key: &ObjectKey,
        document: Document,
        mut report: Report,
        mut written: BTreeMap<String, ChildView>,
        output: &mut Output,
    ) -> anyhow::Result<()> {
        if let Some(call) = &report.call {
            terminal::report(key, &call.effects);
            if report.next == Next::Forget {
                terminal::note(format!("{key} is being deleted, and its finalizing is done"));
            }
        }
        if let Some(problem) = report.failure() {
            return Err(blame(&document, &key.to_string(), problem).into());
        }
        if let Some(problem) = report.problem() {
            terminal::note(format!("the host would report {} on {key}: {problem}", problem.reason));
        }
        note_absent_kinds(&report);
        // What is printed is what would stand: a create-only child as it was first made, and those that are only kept.
        let mut view = View::of(&report).unwrap_or_default();
        for child in &mut view.children {
            if let Some(first) = written.remove(&child.name) {
                child.object = first.object;
            }
        }
        view.children.extend(written.into_values());
        view.children.iter().for_each(|child| report.redactor.learn_body(&child.object));
        output.add(key, self.args.with_parents.then_some(document.value), view, &report.redactor);
        Ok(())
    }
}

/// Keeps, by name, each child as it was last written.
fn note_writes(report: &Report, written: &mut BTreeMap<String, ChildView>) {
    let returned = View::of(report).unwrap_or_default().children;
    for (id, outcome) in &report.changes {
        let name = id.to_string();
        match returned.iter().find(|child| child.name == name) {
            Some(child) if *outcome != Outcome::Deleted => written.insert(name, child.clone()),
            _ => written.remove(&name),
        };
    }
}

fn note_missing_reads(report: &Report) {
    for answer in report.call.iter().flat_map(|call| &call.answers) {
        if let Answer::Get { id, result: Ok(None) } = answer {
            terminal::note(format!("the plugin looked for {id}, which no file holds"));
        }
    }
}

fn note_absent_kinds(report: &Report) {
    let Some((plan, execution)) = &report.executed else { return };
    for (step, child) in plan.steps().iter().zip(&execution.steps) {
        if let (true, Outcome::Skipped(cause)) = (step.kind.optional, &child.outcome) {
            terminal::note(format!("the host would not write {}: {cause}", child.id));
        }
    }
}

/// A plugin's refusal, at the line of the field that it begins with, if it does.
pub fn blame(parent: &Document, subject: &str, problem: &Problem) -> input::Error {
    let named = problem.message.split_once(": ").map(|(field, _)| field).filter(|field| !field.contains(' '));
    let keys: Vec<_> = named.into_iter().flat_map(|field| field.split(['.', '['])).collect();
    let message = terminal::one_line(format_args!("{subject}: {}: {problem}", problem.reason));
    input::Error { line: Some(parent.line(&FieldPath::of(&keys))), ..parent.error(&FieldPath::default(), message) }
}
