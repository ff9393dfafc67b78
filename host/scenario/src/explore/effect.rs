//! Finds the fields of a spec that change nothing, by running pairs of parents that differ in one field.

use std::collections::BTreeSet;

use pintle_engine::Hooks;
use pintle_model::input::FieldPath;
use rand::seq::IndexedRandom;
use serde_json::Value;

use super::{
    Check, Finding, Found,
    ending::all,
    generate::{Random, value_at},
    state::each_difference,
    target::Target,
    trial::{Lab, Stop, Trial},
};
use crate::{Scenario, Step, reference};

/// How many pairs are made for one field, and how many of those must run alike before it is noted.
const MAX_PAIRS: usize = 16;
const MIN_ALIKE: usize = 4;

#[derive(Default)]
pub struct Survey {
    /// Of an object in which no field has an effect, only the object is named.
    pub unused: Vec<FieldPath>,
    /// How many fields there was no time for.
    pub left_out: usize,
}

/// Stops after the field with which `budget` pairs have been made.
pub async fn survey<'a, G: Hooks>(
    lab: &'a Lab<'a, G>,
    target: &Target,
    setting: &Scenario,
    mut budget: usize,
    random: &mut Random,
) -> Result<Survey, Box<Found>> {
    let fields = &target.generator.fields;
    let is_within = |inner: &FieldPath, outer: &FieldPath| inner != outer && inner.0.starts_with(&outer.0);
    let outer: BTreeSet<_> = fields.iter().map(|field| &field.0[..field.0.len() - 1]).collect();
    let leaves: Vec<_> = fields.iter().filter(|field| !outer.contains(&field.0[..])).collect();
    let kind = target.bases[0]["kind"].as_str().unwrap_or_default();

    let (mut survey, mut unused_leaves) = (Survey::default(), Vec::new());
    for &leaf in &leaves {
        if budget == 0 {
            survey.left_out += 1;
            continue;
        }
        let mut alike = 0;
        for attempt in 0..MAX_PAIRS {
            budget = budget.saturating_sub(1);
            let base = &target.bases[attempt % target.bases.len()];
            let Some([one, other]) = pair(target, base, leaf, attempt, random) else { continue };
            let Some(first) = trace(lab, setting, target.creation(base, &one)).await? else { continue };
            let Some(second) = trace(lab, setting, target.creation(base, &other)).await? else { continue };
            if first != second {
                alike = 0;
                break;
            }
            alike += 1;
        }
        if alike >= MIN_ALIKE && lab.stands(&Finding::new(Check::UsesEveryField, "").at(kind, leaf), setting, &[]) {
            unused_leaves.push(leaf);
        }
    }
    for field in fields.iter().filter(|field| unused_leaves.iter().any(|leaf| leaf.0.starts_with(&field.0))) {
        let is_unused = leaves.iter().filter(|leaf| is_within(leaf, field)).all(|leaf| unused_leaves.contains(leaf));
        if is_unused && !survey.unused.iter().any(|outer| is_within(field, outer)) {
            survey.unused.push(field.clone());
        }
    }
    Ok(survey)
}

/// Two valid parents that differ in nothing but the field. A field may count only beside others, so half of the
/// attempts start from richer specs.
fn pair(target: &Target, base: &Value, field: &FieldPath, attempt: usize, random: &mut Random) -> Option<[Value; 2]> {
    let generator = &target.generator;
    let context = if attempt % 4 < 2 { base.clone() } else { generator.fresh(base, true, random)? };
    let one = generator.with(&context, field, Some(generator.likely(field, random)), random)?;
    let mut values = match attempt % 3 {
        0 => vec![None],
        1 => vec![Some(generator.likely(field, random)), Some(generator.likely(field, random))],
        _ => generator.edges(field, random),
    };
    values.retain(|value| value.as_ref() != value_at(&one, field));
    let other = generator.with(&one, field, values.choose(random)?.clone(), random)?;

    let (mut within, mut elsewhere) = (false, false);
    let [mut a, mut b] = [one.clone(), other.clone()];
    [&mut a, &mut b].into_iter().for_each(|object| generator.apply_defaults(object));
    each_difference(&a, &b, FieldPath::default(), &mut |changed, _, _| {
        let overlaps = changed.0.starts_with(&field.0) || field.0.starts_with(&changed.0);
        *if overlaps { &mut within } else { &mut elsewhere } = true;
    });
    (within && !elsewhere).then_some([one, other])
}

/// All that the plugin says and sends from a parent's creation to its deletion. `None` if it does not take the spec.
async fn trace<'a, G: Hooks>(
    lab: &'a Lab<'a, G>,
    setting: &Scenario,
    creation: Step,
) -> Result<Option<Vec<String>>, Box<Found>> {
    let run = async {
        let mut trial = Trial::replay(lab, setting).await?;
        let mut trace = Vec::new();
        let mut steps = vec![all(Step::Ready), creation];
        while let Some(step) = steps.pop() {
            let is_creation = matches!(step, Step::Apply(_));
            trial.step(step).await?;
            if is_creation && !trial.problems.is_empty() {
                return Ok(None);
            }
            if is_creation {
                steps.splice(..0, trial.parents().iter().map(|parent| Step::Delete(reference(parent).into())));
            }
            let calls = trial.runner.activity().passes.iter().filter_map(|pass| pass.call.as_ref());
            trace.extend(calls.map(|call| format!("{:?} {:?}", call.reply, call.effects)));
            trace.extend(trial.runner.requests().iter().map(Value::to_string));
        }
        Ok(Some(trace))
    };
    match run.await {
        Ok(trace) => Ok(trace),
        Err(Stop::Found(found)) => Err(found),
        Err(Stop::Excused | Stop::Failed(_)) => Ok(None),
    }
}
