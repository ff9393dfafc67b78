//! Runs the jobs that the lifecycle asks for, each as a task of its own.

use std::{collections::HashMap, future::poll_fn, sync::Arc, task::Poll};

use futures::FutureExt;
use jiff::Timestamp;
use pintle_cluster::{Api, ApiError, fence::Fence, lease};
use pintle_lifecycle::{Failure, Job, Jobs, Loaded, Output};
use pintle_model::{
    id::Name,
    pluginstatus::{Build, Running},
    registration::Registration,
    reply::Problem,
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    crds,
    fleet::{Fleet, shard_of},
    install,
    load::{self, Compiled},
    release::release,
    serving::Server,
    shadow::{self, ParentAndChildren},
};
use crate::{backoff, program::Program};

/// A job's output and, after a load, the program.
type Outcome = Result<(Output, Option<Program>), Problem>;

/// Dropping it cancels them all.
#[derive(Default)]
pub struct Tasks {
    running: Vec<(Job, AbortOnDropHandle<Outcome>)>,
    compiled: HashMap<Build, Arc<Compiled>>,
}

/// What a job knows of its registration, as of its start.
#[derive(Clone)]
pub struct Context {
    pub fleet: Arc<Fleet>,
    pub name: Name,
    pub fence: Fence,
    pub running: Option<Running>,
}

/// What a job takes from the [`Server`], as of its start.
struct Inputs {
    programs: HashMap<Build, Arc<Program>>,
    compiled: Arc<Compiled>,
    parents: Vec<ParentAndChildren>,
}

pub struct Finished {
    job: Job,
    outcome: Outcome,
}

impl Tasks {
    /// Cancels the jobs that are no longer needed.
    pub fn retain(&mut self, jobs: &Jobs) {
        self.running.retain(|(job, _)| jobs.contains(job));
        self.compiled.retain(|build, _| jobs.contains(&Job::Load(build.clone())));
    }

    pub fn start(&mut self, job: Job, context: Context, server: &Server) {
        let mut inputs = Inputs { programs: server.programs.clone(), compiled: Arc::default(), parents: Vec::new() };
        match &job {
            Job::Load(build) => {
                if let Some((_, compiled)) = self.compiled.iter().find(|(other, _)| other.digest == build.digest) {
                    inputs.compiled = compiled.clone();
                }
                self.compiled.insert(build.clone(), inputs.compiled.clone());
                // A pull may hang, and must not keep another program loaded meanwhile.
                inputs.programs.clear();
            }
            Job::Resolve(_) => inputs.programs.clear(),
            // Paused parents are tried too, since they will meet the candidate one day.
            Job::Shadow { .. } => inputs.parents = server.controllers.parents_and_children(),
            _ => {}
        }
        let task = tokio::spawn(context.run(job.clone(), inputs).in_current_span());
        self.running.push((job, AbortOnDropHandle::new(task)));
    }

    pub async fn next(&mut self) -> Finished {
        poll_fn(|cx| {
            for index in 0..self.running.len() {
                if let Poll::Ready(joined) = self.running[index].1.poll_unpin(cx) {
                    let outcome = joined.unwrap_or_else(|panic| Err(Problem::new("HostFailed", panic)));
                    return Poll::Ready(Finished { job: self.running.swap_remove(index).0, outcome });
                }
            }
            Poll::Pending
        })
        .await
    }
}

impl Finished {
    pub fn record(self, jobs: &mut Jobs, server: &mut Server) {
        let Self { job, outcome } = self;
        let failures = jobs.failures(&job);
        let result = match outcome {
            Ok((output, program)) => {
                if let (Job::Load(build), Some(program)) = (&job, program) {
                    server.programs.insert(build.clone(), Arc::new(program));
                }
                Ok(output)
            }
            Err(problem) => {
                // The other jobs' failures are logged as the reason why the plugin is not loaded.
                let is_unlogged = matches!(job, Job::Release { .. } | Job::AwaitLeaderless(_) | Job::ConfirmShard(_));
                if failures == 0 && is_unlogged {
                    tracing::warn!(reason = problem.reason, cause = problem.message, "waiting");
                }
                Err(Failure { problem, retry_after: backoff::after(failures + 1, Failure::RETRY_AFTER) })
            }
        };
        jobs.finish(&job, result, Timestamp::now());
    }
}

fn unreachable_cluster(error: ApiError) -> Problem {
    Problem::new("ClusterUnreachable", error)
}

impl Context {
    async fn run(self, job: Job, Inputs { programs, compiled, parents }: Inputs) -> Outcome {
        let host = &self.fleet.host;
        let output = match job {
            Job::Resolve(settings) => Output::Digest(load::resolve(host, &settings).await?),
            Job::Load(build) => {
                let program = load::load(host, &build, &compiled).await?;
                let loaded =
                    Loaded { manifest: program.manifest().clone(), registration: program.registration.clone() };
                return Ok((Output::Loaded(Arc::new(loaded)), Some(program)));
            }
            Job::Check(build) => {
                let program = &programs[&build];
                install::check(host, &self.api(&program.registration)?, program, self.running.as_ref()).await?;
                Output::Done
            }
            Job::Install { crd, admission } => {
                let (crd, admission) = (&programs[&crd], &programs[&admission]);
                let had_admission = self.running.as_ref().is_some_and(|running| running.admission);
                let api = self.api(&admission.registration)?;
                Output::Definitions(install::install(host, &api, crd, admission, had_admission).await?)
            }
            Job::ReadCrd(build) => {
                let program = &programs[&build];
                Output::Definitions(
                    crds::read_definitions(&self.api(&program.registration)?, program.manifest()).await?,
                )
            }
            Job::Shadow { stable, candidate } => {
                let (stable, candidate) = (&programs[&stable], &programs[&candidate]);
                let api = self.api(&candidate.registration)?;
                Output::Objections(shadow::objections(host, &api, stable, candidate, parents).await?)
            }
            Job::Release { scope, except } => {
                Output::Terminating(release(host, &self.fence, self.running(), scope, except).await?)
            }
            Job::RemoveAdmission => {
                let api = self.api(&self.running().settings().parse()?)?;
                install::remove_admission(&api, &self.running().manifest.name).await?;
                Output::Done
            }
            Job::KeepConversion => {
                let api = self.api(&self.running().settings().parse()?)?;
                Output::Converts(crds::keep_conversion(host, &api, &self.running().manifest).await?)
            }
            Job::ConfirmShard(expected) => {
                self.confirm_shard(expected).await?;
                Output::Done
            }
            Job::AwaitLeaderless(shard) => {
                let lease = lease::name(&host.namespace, &shard);
                if !lease::stays_unrenewed(&host.api, &lease).await.map_err(unreachable_cluster)? {
                    let message = format!("its leader still renews the Lease {lease}; look at that host's log");
                    return Err(Problem::new("HandOverPending", message));
                }
                Output::Done
            }
        };
        Ok((output, None))
    }

    /// The API as the plugin, which writes only within this term.
    fn api(&self, registration: &Registration) -> Result<Api, Problem> {
        Ok(self.fleet.host.api_for(registration)?.fenced(self.fence.clone()))
    }

    fn running(&self) -> &Running {
        self.running.as_ref().expect("this job is only for a plugin that has run")
    }

    async fn confirm_shard(&self, expected: Option<String>) -> Result<(), Problem> {
        let registrations = &self.fleet.registrations;
        let live = self.fleet.host.api.get(registrations.kind(), &self.name).await.map_err(unreachable_cluster)?;
        let live = live.filter(|live| registrations.watched().labels.matches(&live.meta().labels));
        if live.as_deref().map(shard_of) != expected {
            return Err(Problem::new("WatchFailed", "the watch of the registrations lags"));
        }
        Ok(())
    }
}
