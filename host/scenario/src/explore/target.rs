//! One kind of parent to explore, and the objects that its cases start from.

use pintle_engine::Hooks;
use pintle_model::manifest::Manifest;
use serde_json::{Value, json};

use super::{
    Found,
    generate::{Generator, Random},
    trial::{Lab, Stop, Trial},
};
use crate::{Cause, Many, Scenario, Step};

/// How many specs are generated in search of one that the plugin reconciles, when no sample is one.
const MAX_GUESSES: usize = 40;

pub struct Target {
    pub generator: Generator,
    /// Parents that the plugin reconciles without failing. There is at least one.
    pub bases: Vec<Value>,
    /// The samples that are applied beside the parent of each case, since it may refer to them.
    companions: Vec<Value>,
    /// Says why each sample that is no base is not.
    pub notes: Vec<String>,
}

impl Target {
    /// The inner error says why the kind cannot be explored.
    pub async fn new<'a, G: Hooks>(
        lab: &'a Lab<'a, G>,
        controller: usize,
        setting: &Scenario,
        samples: &[Value],
        random: &mut Random,
    ) -> Result<Result<Self, String>, Box<Found>> {
        let has_several_kinds = lab.subject.controllers.len() > 1;
        let controller = &lab.subject.controllers[controller];
        let kind = &controller.manifest.parent;
        let is_own = |sample: &&Value| sample["apiVersion"] == *kind.api_version && sample["kind"] == *kind.kind;
        let mut candidates: Vec<_> = samples.iter().filter(is_own).cloned().collect();
        let Some(generator) = Generator::new(&controller.manifest, controller.validator.clone(), &candidates) else {
            return Ok(Err("the plugin brings no CRD for it, so it needs a sample".into()));
        };
        let companions = if has_several_kinds { samples.to_vec() } else { Vec::new() };
        let mut target = Self { generator, bases: Vec::new(), companions, notes: Vec::new() };

        let (sample_count, blank) = (candidates.len(), blank(&controller.manifest));
        let mut first_cause = None;
        for attempt in 0..sample_count + MAX_GUESSES {
            if attempt >= sample_count {
                if !target.bases.is_empty() {
                    break;
                }
                let is_rich = attempt > sample_count + MAX_GUESSES / 4;
                candidates = Vec::from_iter(target.generator.fresh(&blank, is_rich, random));
            }
            let Some(candidate) = candidates.get(if attempt < sample_count { attempt } else { 0 }) else { continue };
            let scenario = Scenario { steps: vec![target.creation(candidate, candidate)], ..setting.clone() };
            let cause = match Trial::replay(lab, &scenario).await {
                Ok(trial) => {
                    let own = trial.problems.iter().find(|(parent, _)| parent.kind == kind.kind);
                    own.map(|(_, problem)| format!("{}: {problem}", problem.reason))
                }
                Err(Stop::Found(found)) => return Err(found),
                Err(Stop::Excused) => Some("an exception ends each case".into()),
                Err(Stop::Failed(failure)) if failure.cause == Cause::Denied => Some(failure.message),
                Err(Stop::Failed(failure)) => return Ok(Err(failure.message)),
            };
            match cause {
                Some(cause) => {
                    if attempt < sample_count {
                        let name = candidate["metadata"]["name"].as_str().unwrap_or_default();
                        target.notes.push(format!("no case starts from the sample {}/{name}: {cause}", kind.kind));
                    }
                    first_cause.get_or_insert(cause);
                }
                None => target.bases.push(candidate.clone()),
            }
        }
        if target.bases.is_empty() {
            let cause = first_cause.unwrap_or("no object that was generated fits the schema and its rules".into());
            return Ok(Err(format!("no sample or generated spec is reconciled ({cause})")));
        }
        Ok(Ok(target))
    }

    /// The step that applies `parent` in the place of `base`.
    pub fn creation(&self, base: &Value, parent: &Value) -> Step {
        let mut objects = self.companions.clone();
        match objects.iter().position(|companion| companion == base) {
            Some(position) => objects[position] = parent.clone(),
            None => objects.push(parent.clone()),
        }
        Step::Apply(Many(objects))
    }
}

fn blank(manifest: &Manifest) -> Value {
    json!({"apiVersion": manifest.parent.api_version, "kind": manifest.parent.kind, "metadata": {"name": "sample"}})
}
