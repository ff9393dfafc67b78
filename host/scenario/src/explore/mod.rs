//! `pintle test --explore`: generates cases, and checks what holds for nearly every good operator.
//!
//! A case is a [`Scenario`] with `checks`. The same code runs it here and under a plain `pintle test`, so the scenario
//! that is printed for a finding fails there too.

mod check;
mod disturb;
mod effect;
mod ending;
mod generate;
mod intent;
mod names;
mod routes;
mod secrets;
mod shrink;
mod state;
mod target;
mod trial;

use pintle_engine::Hooks;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

pub use self::check::{Check, Exception, Finding};
use self::{
    generate::Random,
    routes::Routes,
    target::Target,
    trial::{Lab, Stop, Trial},
};
use crate::{Cause, Failure, Scenario, Subject};

/// The file in a project's tests folder that holds the setting for exploring.
pub const SETTING_FILE: &str = "explore.yaml";

pub struct Options {
    pub seed: u64,
    pub cases: usize,
}

#[derive(Default)]
pub struct Exploration {
    /// How many cases were run, up to the one that failed.
    pub cases: usize,
    /// How many of them ended with a spec that was admitted, and reconciled without failing.
    pub reconciled: usize,
    pub passes: u64,
    pub found: Option<Found>,
    pub notes: Vec<String>,
}

/// A finding, with the scenario that shows it.
pub struct Found {
    pub finding: Finding,
    pub scenario: Scenario,
}

/// Explores until a check fails. `setting` has the registration, the exceptions, and among its objects the samples.
pub async fn explore<G: Hooks>(
    subject: &Subject<G>,
    setting: &Scenario,
    options: &Options,
) -> Result<Exploration, String> {
    let lab = Lab::new(subject)?;
    let is_sample = |object: &Value| {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        subject.controllers.iter().any(|controller| controller.manifest.parent.is(api_version, kind))
    };
    let (samples, objects): (Vec<_>, _) = setting.objects.iter().cloned().partition(is_sample);
    let setting = Scenario { objects, checks: Check::ALL.into(), ..setting.clone() };

    let mut explorer = Explorer { lab: &lab, setting, options, exploration: Exploration::default() };
    match explorer.search(&samples).await {
        Ok(()) => {}
        Err(Halt::Error(error)) => return Err(error),
        Err(Halt::Found(found)) => {
            let Found { finding, mut scenario } = shrink::shrink(&lab, *found).await;
            scenario.name = format!("{} (found with seed {})", finding.check, options.seed);
            scenario.checks = vec![finding.check];
            scenario.exceptions.retain(|exception| exception.check != Check::UsesEveryField);
            explorer.exploration.found = Some(Found { finding, scenario });
        }
    }
    Ok(Exploration { passes: lab.passes.get(), ..explorer.exploration })
}

/// Runs a scenario's `checks` on its steps.
pub(crate) async fn verify<G: Hooks>(subject: &Subject<G>, scenario: &Scenario) -> Result<(), Failure> {
    let lab = Lab::new(subject).map_err(|message| Failure::new(Cause::Malformed, message))?;
    match lab.run(scenario).await {
        Ok(()) | Err(Stop::Excused) => Ok(()),
        Err(Stop::Failed(failure)) => Err(Failure::new(failure.cause, failure.message)),
        Err(Stop::Found(found)) => Err(Failure::new(Cause::Unmet, found.finding.to_string())),
    }
}

struct Explorer<'a, G> {
    lab: &'a Lab<'a, G>,
    setting: Scenario,
    options: &'a Options,
    exploration: Exploration,
}

enum Halt {
    Found(Box<Found>),
    Error(String),
}

impl<G: Hooks> Explorer<'_, G> {
    async fn search(&mut self, samples: &[Value]) -> Result<(), Halt> {
        let random = &mut Random::seed_from_u64(self.options.seed);
        let mut targets = Vec::new();
        for (index, controller) in self.lab.subject.controllers.iter().enumerate() {
            match Target::new(self.lab, index, &self.setting, samples, random).await.map_err(Halt::Found)? {
                Ok(mut target) => {
                    self.exploration.notes.append(&mut target.notes);
                    targets.push(target);
                }
                Err(cause) => self.note(format!("{} is not explored: {cause}", controller.manifest.parent.kind)),
            }
        }
        if targets.is_empty() {
            return Err(Halt::Error(self.exploration.notes.join("; ")));
        }

        let mut all_routes: Vec<_> =
            targets.iter().map(|target| Routes::new(target, self.options.cases, random)).collect();
        for case in 0..self.options.cases {
            self.exploration.cases += 1;
            match self.run_case(&mut all_routes[case % targets.len()], random).await {
                Ok(()) | Err(Stop::Excused) => {}
                Err(Stop::Found(found)) => return Err(Halt::Found(found)),
                Err(Stop::Failed(failure)) => {
                    return Err(Halt::Error(format!("case {}: {}", case + 1, failure.message)));
                }
            }
        }
        for target in targets.iter().filter(|target| target.generator.has_crd()) {
            self.note_unused_fields(target, random).await?;
        }
        self.note_unused_exceptions();
        Ok(())
    }

    async fn run_case(&mut self, routes: &mut Routes<'_>, random: &mut Random) -> Result<(), Stop> {
        self.lab.generated.take();
        let route = routes.next(random);
        let setting = Scenario { seed: random.random_range(0..1000_u64).into(), ..self.setting.clone() };
        let mut trial = Trial::replay(self.lab, &setting).await?;
        trial.travel(routes.target, &route, random).await?;
        if !trial.scenario.steps.is_empty() && trial.problems.values().all(|problem| problem.reason == "WriteRefused") {
            self.exploration.reconciled += 1;
        }
        trial.finish().await
    }

    async fn note_unused_fields(&mut self, target: &Target, random: &mut Random) -> Result<(), Halt> {
        let kind = target.bases[0]["kind"].as_str().unwrap_or_default();
        let survey = effect::survey(self.lab, target, &self.setting, self.options.cases, random).await;
        let survey = survey.map_err(Halt::Found)?;
        for field in survey.unused {
            self.note(format!("{kind}: {field} never had an effect"));
        }
        if survey.left_out > 0 {
            self.note(format!(
                "{kind}: {} fields were not tried for an effect; that takes more cases",
                survey.left_out
            ));
        }
        Ok(())
    }

    fn note_unused_exceptions(&mut self) {
        let used = self.lab.used_exceptions.borrow();
        let unused = self.setting.exceptions.iter().enumerate().filter(|(index, _)| !used.contains(index));
        self.exploration.notes.extend(unused.map(|(index, Exception { check, reason, .. })| {
            format!("exception {} to {check} was never needed: {reason}", index + 1)
        }));
    }

    fn note(&mut self, note: String) {
        self.exploration.notes.push(note);
    }
}
