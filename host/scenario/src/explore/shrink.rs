//! Cuts a failing case down to what it takes to fail the same check.

use pintle_engine::Hooks;
use pintle_model::input::FieldPath;
use serde_json::{Value, json};

use super::{
    Check, Found,
    generate::{remove, value_at, value_at_mut},
    routes::awkward_names,
    trial::{Lab, Stop},
};
use crate::{Scenario, Seed, Step};

/// The most runs that shrinking takes.
const MAX_RUNS: usize = 1000;

/// One way to make a scenario simpler. Steps and their objects go by position.
enum Cut {
    Step(usize),
    Given(usize),
    Seed,
    Name(String),
    Object(usize, usize),
    Field(usize, usize, FieldPath),
    Value(usize, usize, FieldPath, Value),
}

pub async fn shrink<'a, G: Hooks>(lab: &'a Lab<'a, G>, mut found: Found) -> Found {
    let mut runs = 0;
    loop {
        let (mut cuts, mut next, mut has_shrunk) = (cuts_of(&found.scenario), 0, false);
        while let Some(cut) = cuts.get(next).filter(|_| runs < MAX_RUNS) {
            runs += 1;
            match lab.run(&with_cut(&found.scenario, cut)).await {
                Err(Stop::Found(smaller)) if is_same_fault(found.finding.check, smaller.finding.check) => {
                    found = *smaller;
                    // The cut that worked has left the list, so the next one has its place.
                    cuts = cuts_of(&found.scenario);
                    has_shrunk = true;
                }
                _ => next += 1,
            }
        }
        if !has_shrunk {
            return found;
        }
    }
}

/// A trace of history keeps a failed child from recovering too. If it shows with no failure, that is the plainer case.
fn is_same_fault(before: Check, after: Check) -> bool {
    before == after || (before, after) == (Check::Recovers, Check::EndsTheSame)
}

/// The larger cuts come first.
fn cuts_of(scenario: &Scenario) -> Vec<Cut> {
    let mut cuts: Vec<_> = (0..scenario.steps.len()).map(Cut::Step).collect();
    cuts.extend((0..scenario.objects.len()).map(Cut::Given));
    if scenario.seed != Seed::default() {
        cuts.push(Cut::Seed);
    }
    let steps = json!(scenario.steps).to_string();
    cuts.extend(awkward_names().into_iter().filter(|name| steps.contains(name.as_str())).map(Cut::Name));
    for (at, step) in scenario.steps.iter().enumerate() {
        let (Step::Apply(objects) | Step::Patch(objects)) = step else { continue };
        if objects.0.len() > 1 {
            cuts.extend((0..objects.0.len()).map(|index| Cut::Object(at, index)));
        }
        for (index, object) in objects.0.iter().enumerate() {
            let members = object.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            let spec = members.filter(|name| !matches!(*name, "apiVersion" | "kind" | "metadata"));
            let mut fields: Vec<_> = spec.map(|name| FieldPath::of(&[name])).collect();
            while let Some(field) = fields.pop() {
                if field.0.len() > 1 {
                    cuts.push(Cut::Field(at, index, field.clone()));
                }
                let value = value_at(object, &field).unwrap_or(&Value::Null);
                cuts.extend(simpler(value).into_iter().map(|value| Cut::Value(at, index, field.clone(), value)));
                fields.extend(value.as_object().into_iter().flatten().map(|(name, _)| field.key(name)));
                fields.extend((0..value.as_array().map_or(0, Vec::len)).map(|item| field.index(item)));
            }
        }
    }
    cuts
}

fn simpler(value: &Value) -> Vec<Value> {
    match value {
        Value::String(text) if text.len() > 24 => {
            let half: String = text.chars().take(text.chars().count() / 2).collect();
            vec![json!("a"), half.into()]
        }
        Value::Array(items) if items.len() > 3 => vec![items[..items.len() / 2].into()],
        _ => match value.as_i64() {
            Some(number) if number.unsigned_abs() > 2 => vec![json!(1), json!(number / 2)],
            _ => Vec::new(),
        },
    }
}

fn with_cut(scenario: &Scenario, cut: &Cut) -> Scenario {
    let mut scenario = scenario.clone();
    match *cut {
        Cut::Step(at) => drop(scenario.steps.remove(at)),
        Cut::Seed => scenario.seed = Seed::default(),
        // The name is in the references to children too.
        Cut::Name(ref name) => {
            let steps = json!(scenario.steps).to_string().replace(name.as_str(), "sample");
            scenario.steps = serde_json::from_str(&steps).expect("only letters within strings have changed");
        }
        Cut::Given(index) => drop(scenario.objects.remove(index)),
        Cut::Object(at, index) => drop(objects_of(&mut scenario.steps[at]).remove(index)),
        Cut::Field(at, index, ref field) => remove(&mut objects_of(&mut scenario.steps[at])[index], field),
        Cut::Value(at, index, ref field, ref value) => {
            if let Some(place) = value_at_mut(&mut objects_of(&mut scenario.steps[at])[index], &field.0) {
                place.clone_from(value);
            }
        }
    }
    scenario
}

fn objects_of(step: &mut Step) -> &mut Vec<Value> {
    match step {
        Step::Apply(objects) | Step::Patch(objects) => &mut objects.0,
        _ => unreachable!("only these steps are cut within"),
    }
}
