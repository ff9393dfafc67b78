//! One pass over a live parent, with a dry run in place of every write.

use std::sync::Arc;

use futures::{StreamExt, stream};
use pintle_cluster::{Api, parent::held_metadata};
use pintle_model::{
    call::{Call, Health},
    crd::Schema,
    family::{Family, Standing},
    health,
    manifest::Hook,
    object::Object,
    outcome::Outcome,
    plan::{Plan, Situation},
    reply::Problem,
    territory::Territory,
};
use serde_json::{Value, json};

use super::{
    ChildForecast, Forecast, Mask,
    trial::{Found, Trial},
};
use crate::{
    imports::LiveImports,
    program::Program,
    recording::{Function, Tap},
};

/// Calls for one parent. Each one after the first follows the finding of children that it may take over.
const MAX_ROUNDS: usize = 8;
/// Dry runs in flight for one parent.
const PARALLEL_TRIALS: usize = 8;

pub struct Shadow {
    /// Dry runs are authorised as the writes themselves would be.
    pub api: Api,
    pub program: Arc<Program>,
    pub territory: Arc<Territory>,
    /// That of the CRD as the plugin would leave it, whose defaults a stored parent may lack so far.
    pub schema: Option<Schema>,
    pub show_secrets: bool,
}

impl Shadow {
    /// `children` are those that carry the plugin's label and name the parent.
    pub async fn forecast(&self, parent: &Arc<Object>, children: &[Arc<Object>]) -> Forecast {
        let mut forecast = Forecast {
            parent: parent.clone(),
            failure: None,
            children: Vec::new(),
            metadata: Vec::new(),
            reads: Vec::new(),
        };
        let mut mask = Mask::new(self.show_secrets);
        forecast.failure = self.pass(&mut forecast, children.to_vec(), &mut mask).await.err();
        let failed = forecast.children.iter_mut().filter_map(|child| match &mut child.outcome {
            Outcome::Failed(problem) => Some(problem),
            _ => None,
        });
        let messages = forecast.failure.iter_mut().chain(failed).map(|problem| &mut problem.message);
        messages.chain(&mut forecast.reads).for_each(|message| *message = mask.text(&message));
        forecast
    }

    async fn pass(
        &self,
        forecast: &mut Forecast,
        mut children: Vec<Arc<Object>>,
        mask: &mut Mask,
    ) -> Result<(), Problem> {
        let imports = Arc::new(LiveImports {
            api: self.api.clone(),
            program: self.program.clone(),
            territory: self.territory.clone(),
            parent: forecast.parent.name().clone(),
            interests: None,
            dry_run: true,
            secrets_read: Default::default(),
        });
        let tap = Tap::new(imports.clone());
        let call = Call { imports: tap.clone(), ..imports.call(Vec::new()) };
        let parent = self.as_served(&forecast.parent, call.clone()).await?;
        let family = Family::new(self.program.manifest(), &parent);
        children.retain(|child| !matches!(family.standing(child, &child.meta()), Standing::Foreign(_)));
        let function = if parent.is_terminating() { Function::Finalize } else { Function::Reconcile };
        if function == Function::Finalize && !family.manifest.has(Hook::Finalize) {
            return Ok(());
        }
        mask.learn_json(parent.json());

        for _ in 0..MAX_ROUNDS {
            children.sort_by_cached_key(|child| child.key());
            children.iter().for_each(|child| mask.learn_json(child.json()));
            let observed: Vec<_> = children.iter().map(|child| child.observed()).collect();
            let (reply, _) = function.call(&self.program.plugin, call.clone(), parent.json(), &observed).await;
            let answers = tap.take();
            answers.iter().for_each(|answer| mask.learn_answer(answer));
            forecast.reads = answers.iter().map(ToString::to_string).collect();

            let verified = Default::default();
            let situation =
                Situation { family: &family, children: &children, territory: &self.territory, verified: &verified };
            let plan = reply.plan(&situation)?;
            plan.steps().iter().filter_map(|step| step.body.as_ref()).for_each(|body| mask.learn(body));
            match self.try_out(&family, &plan, mask).await {
                Ok(tried) => {
                    forecast.children = tried;
                    let held = || json!(held_metadata(&forecast.parent, &family.manifest.name));
                    forecast.metadata =
                        plan.metadata().map_or_else(Vec::new, |wanted| mask.changes(Some(held()), Some(json!(wanted))));
                    return Ok(());
                }
                Err(found) => children.extend(found),
            }
        }
        Err(Problem::new("Unsettled", format!("after {MAX_ROUNDS} calls it still asks for further existing children")))
    }

    /// The parent as the API server would hand it over once the plugin's CRD is in place.
    async fn as_served(&self, parent: &Arc<Object>, call: Call) -> Result<Arc<Object>, Problem> {
        let manifest = self.program.manifest();
        let converts = parent.kind().api_version != manifest.parent.api_version;
        let mut value = parent.value();
        if converts && manifest.has(Hook::Convert) {
            let called = self.program.plugin.convert(call, parent.json(), &manifest.parent.api_version).await;
            let converted = called.result.map_err(|fault| fault.problem())??;
            value = serde_json::from_str::<Value>(&converted).unwrap_or_default();
        }
        let stored = value.clone();
        self.schema.iter().for_each(|schema| schema.apply_defaults(&mut value));
        if !converts && value == stored {
            return Ok(parent.clone());
        }
        let served = Object::parse(&Arc::new(manifest.parent.clone()), &value.to_string());
        served
            .map(Arc::new)
            .map_err(|_| Problem::new("InvalidReply", "the plugin converted it to something that is no object"))
    }

    /// An error holds existing objects that are this parent's to take, which the plugin must see first.
    async fn try_out(
        &self,
        family: &Family<'_>,
        plan: &Plan,
        mask: &Mask,
    ) -> Result<Vec<ChildForecast>, Vec<Arc<Object>>> {
        let trial = &Trial { api: &self.api, family, plan, mask };
        let steps = plan.steps();
        let trials = stream::iter(0..steps.len()).map(|index| trial.run(&steps[index])).buffered(PARALLEL_TRIALS);
        let (mut children, mut found) = (Vec::new(), Vec::new());
        for tried in trials.collect::<Vec<_>>().await {
            match tried {
                Ok(child) => children.push(child),
                Err(Found(object)) => found.push(object),
            }
        }
        if !found.is_empty() {
            return Err(found);
        }

        for (child, step) in children.iter_mut().zip(steps).filter(|(child, _)| child.outcome != Outcome::Unchanged) {
            let earlier = step.after.iter().map(|&earlier| &steps[earlier]);
            let unready =
                earlier.filter(|earlier| earlier.live.as_ref().is_none_or(|live| health::of(live) != Health::Ready));
            child.waits_for = unready.map(|earlier| earlier.key.clone()).collect();
        }
        let of = |outcome: Outcome| {
            move |object: &Arc<Object>| ChildForecast::new(object.key(), Some(object.clone()), outcome.clone())
        };
        children.extend(plan.removals().iter().chain(plan.prunes()).map(of(Outcome::Deleted)));
        children.extend(plan.spared().iter().map(of(Outcome::Skipped("the reply leaves it out, and it stays".into()))));
        Ok(children)
    }
}

/// The host runs forecasts in tasks of their own.
const _: fn(&'static Shadow, &'static Arc<Object>) = |shadow, parent| drop(tokio::spawn(shadow.forecast(parent, &[])));
