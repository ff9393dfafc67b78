//! Calls the plugin, and turns its reply into a plan.

use std::time::{Duration, Instant};

use pintle_model::{
    call::{Imports, Observed},
    id::Kind,
    plan::Plan,
    reply::Failure,
    status::Verdict,
};

use super::{CallReport, Conclusion, Exit, Run};
use crate::{Function, Guest, Reply, credentials::Credentials, reads::is_absent, recording::Tap};

impl Run<'_> {
    /// Returns `None` once `finalize` is done.
    pub(super) async fn call(&mut self, guest: &impl Guest, function: Function) -> Result<Option<Plan>, Exit> {
        let mut call = self.pass.call.clone();
        call.circumstances.write_failures.clone_from(&self.state.write_failures);
        let circumstances = call.circumstances.clone();
        let has_all_answers = self.pass.options.keep_answers;
        let (call, tap) = if has_all_answers { Tap::everything(call) } else { Tap::secrets_only(call) };
        let parent = self.parent().json().clone();
        let children: Vec<_> = (self.children.iter())
            .map(|child| Observed { id: child.id(), object: child.json().clone(), health: self.health(child) })
            .collect();

        let began = Instant::now();
        let (mut reply, mut effects) = guest.call(function, call, &parent, &children).await;
        let time = began.elapsed();
        let mut answers = tap.take();
        Credentials::of(&answers).redact(&mut reply);
        let planned = self.plan_for(&reply);
        if let Ok(Some(plan)) = &planned {
            // These answers are recorded too, so that a replay skips the same children.
            self.absent_kinds = absent_kinds(&*tap, plan).await;
            answers.extend(tap.take());
        }

        // The plugin, the reply check and the API server all quote values, and a password may be anywhere.
        let redactor = &mut self.report.redactor;
        answers.iter().for_each(|answer| redactor.learn_answer(answer));
        self.children.iter().chain([&self.report.parent]).for_each(|object| redactor.learn_object(object));
        if let Ok(Some(plan)) = &planned {
            plan.steps().iter().filter_map(|step| step.body.as_ref()).for_each(|body| redactor.learn_body(body));
            plan.patches().iter().for_each(|patch| redactor.learn_body(&patch.object()));
        }
        effects.texts_mut().for_each(|text| redactor.text(text));

        self.report.call = Some(CallReport {
            function,
            circumstances,
            parent,
            children,
            answers,
            has_all_answers,
            reply,
            effects,
            time,
        });
        planned
    }

    fn plan_for(&self, reply: &Reply) -> Result<Option<Plan>, Exit> {
        match reply {
            Reply::Desired(desired) => Ok(Some(self.plan(desired)?)),
            Reply::Done => Ok(None),
            Reply::Fault(fault) => Err(fault.problem().into()),
            Reply::Failure(Failure::Invalid(problem)) => {
                Err(Exit::Conclude(Conclusion::of(Verdict::Stalled(problem.clone()))))
            }
            Reply::Failure(Failure::Retry { problem, after_ms }) => Err(Exit::Conclude(Conclusion {
                again_in: after_ms.map(Duration::from_millis),
                backs_off: after_ms.is_none(),
                ..Conclusion::of(Verdict::Failed(problem.clone()))
            })),
        }
    }
}

/// The optional kinds that the plan would write, and that the cluster does not serve.
async fn absent_kinds(imports: &dyn Imports, plan: &Plan) -> Vec<Kind> {
    let (mut asked, mut absent) = (Vec::new(), Vec::new());
    for step in plan.steps() {
        if step.kind.optional && step.writes() && !asked.contains(&&step.kind) {
            asked.push(&step.kind);
            if is_absent(imports, &step.kind).await {
                absent.push(Kind::clone(&step.kind));
            }
        }
    }
    absent
}
