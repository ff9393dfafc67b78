//! Calls the plugin, and passes on what it had to say.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use pintle_model::{
    call::{Call, Called, Effects, Fault, Observed},
    reply::{Desired, Failure, Progress},
    status::Verdict,
};

use super::{Conclusion, Exit, Pass};
use crate::{
    imports::LiveImports,
    recording::{Function, Tap},
    telemetry::log_for_plugin,
};

/// A call that is ready to be made.
struct Prepared {
    imports: Arc<LiveImports>,
    call: Call,
    tap: Option<Arc<Tap>>,
    children: Vec<Observed>,
    began: Instant,
}

impl Pass<'_> {
    pub(super) async fn call_reconcile(&mut self) -> Result<Desired, Exit> {
        let prepared = self.prepare();
        let plugin = &self.assignment.program.plugin;
        let called = plugin.reconcile(prepared.call.clone(), self.parent.json(), &prepared.children).await;
        if let Some(tap) = &prepared.tap {
            let reply = called.result.clone().map(|reply| reply.map(Progress::Pending)).into();
            self.record(tap, Function::Reconcile, &prepared.call, &prepared.children, reply).await;
        }
        self.receive(prepared, called)
    }

    pub(super) async fn call_finalize(&mut self) -> Result<Progress, Exit> {
        let prepared = self.prepare();
        let plugin = &self.assignment.program.plugin;
        let called = plugin.finalize(prepared.call.clone(), self.parent.json(), &prepared.children).await;
        if let Some(tap) = &prepared.tap {
            self.record(tap, Function::Finalize, &prepared.call, &prepared.children, called.result.clone().into())
                .await;
        }
        self.receive(prepared, called)
    }

    fn prepare(&self) -> Prepared {
        let name = self.parent.name();
        let imports = Arc::new(LiveImports {
            api: self.shared.api.clone(),
            program: self.assignment.program.clone(),
            territory: self.shared.territory.clone(),
            parent: name.clone(),
            interests: (!self.manifest.reads.is_empty()).then(|| Arc::new(self.shared.reads.interests(name.clone()))),
            dry_run: false,
            secrets_read: Default::default(),
        });
        let mut call = imports.call(self.memory.write_failures.clone());
        Prepared {
            tap: self.tap(&mut call),
            imports,
            call,
            children: self.children.iter().map(|child| child.observed()).collect(),
            began: Instant::now(),
        }
    }

    fn receive<T>(&mut self, prepared: Prepared, called: Called<Result<T, Failure>>) -> Result<T, Exit> {
        let Called { result, effects: Effects { mut logs, mut events, gauges } } = called;
        let metrics = &self.shared.metrics;
        metrics.call_seconds.observe(prepared.began.elapsed().as_secs_f64());
        self.memory.interests = prepared.imports.interests.clone().filter(|interests| !interests.is_empty());

        let mut result = match result {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(Failure::Invalid(problem))) => Err(Conclusion::of(Verdict::Stalled(problem))),
            Ok(Err(Failure::Retry { problem, after_ms })) => Err(Conclusion {
                again_in: after_ms.map(Duration::from_millis),
                backs_off: after_ms.is_none(),
                ..Conclusion::of(Verdict::Failed(problem))
            }),
            Err(fault) => {
                metrics.traps.inc_by(u64::from(!matches!(fault, Fault::Unavailable(_))));
                Err(Conclusion::of(Verdict::Failed(fault.problem())))
            }
        };
        // A failed call may not have come as far as its gauges, so the last good values stand.
        if result.is_ok() || !gauges.is_empty() {
            metrics.set_gauges(self.parent.name(), gauges);
        }

        let failure = result.as_mut().err().and_then(|conclusion| match &mut conclusion.verdict {
            Verdict::Failed(problem) | Verdict::Stalled(problem) => Some(&mut problem.message),
            _ => None,
        });
        let said = logs.iter_mut().map(|(_, line)| line).chain(events.iter_mut().map(|event| &mut event.message));
        let mut said = said.chain(failure).peekable();
        if said.peek().is_some() {
            let redactor = prepared.imports.redactor(self.children.iter().chain([&self.parent]));
            said.for_each(|text| redactor.redact(text));
        }
        logs.iter().for_each(|(level, line)| log_for_plugin(*level, line));
        self.emitted = Some(events);
        result.map_err(Exit::With)
    }
}
