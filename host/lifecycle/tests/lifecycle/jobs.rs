//! What each job does to the simulated cluster.

use pintle_lifecycle::{Definition, Failure, Job, Output};
use pintle_model::{pluginstatus::Build, reply::Problem};

use crate::{
    images::{self, HARMFUL, MISSING, NEIGHBOUR},
    world::{Fault, SHARDS, World},
};

fn definitions(build: &Build) -> Output {
    let kinds = images::kinds_of(&build.digest);
    Output::Definitions(kinds.iter().map(|kind| (kind.resource(), Definition::default())).collect())
}

impl World {
    /// Ends one of the task's jobs, counted round. Tells whether it had any.
    pub fn finish_job(&mut self, index: usize, name: &'static str, which: usize) -> bool {
        let Some(task) = self.replicas[index].tasks.get_mut(name).filter(|task| !task.jobs.is_empty()) else {
            return false;
        };
        let job = task.jobs.remove(which % task.jobs.len());
        let result = self.perform(name, &job).map_err(|reason| Failure::from(Problem::new(reason, "it failed")));
        let task = self.replicas[index].tasks.get_mut(name).unwrap();
        task.observed.jobs.finish(&job, result, self.now);
        task.is_woken = true;
        true
    }

    fn perform(&mut self, name: &str, job: &Job) -> Result<Output, &'static str> {
        let faults = self.faults.clone();
        let unless = |fault, reason| if faults.contains(&fault) { Err(reason) } else { Ok(()) };
        let done_if = |holds: bool| if holds { Ok(Output::Done) } else { Err("NotSo") };
        match job {
            Job::Resolve(settings) if settings.image() == MISSING => Err("ImageNotFound"),
            Job::Resolve(settings) => Ok(Output::Digest(settings.image().into())),
            Job::Load(build) => unless(Fault::Load, "SecretMissing").map(|()| Output::Loaded(images::load(build))),
            Job::Check(_) => unless(Fault::Check, "MissingRights").map(|()| Output::Done),
            Job::Install { crd, .. } => {
                // The world has only the first kind's CRD, which the neighbour does not bring.
                if crd.digest != NEIGHBOUR && self.crd != crd.digest {
                    self.crd.clone_from(&crd.digest);
                    self.crd_writes += 1;
                }
                let is_stable = self.statuses.get(name).is_some_and(|stored| stored.status.digest == crd.digest);
                if !is_stable {
                    unless(Fault::Install, "WebhookFailed")?;
                }
                Ok(definitions(crd))
            }
            Job::ReadCrd(build) => Ok(definitions(build)),
            Job::Shadow { candidate, .. } if candidate.digest == HARMFUL => Ok(Output::Objections(vec!["harm".into()])),
            Job::Shadow { .. } => Ok(Output::Objections(Vec::new())),
            Job::Release { scope, except } => {
                unless(Fault::Release, "Forbidden")?;
                let Some(stored) = self.statuses.get(name) else { return Err("Gone") };
                let plugin = images::plugin_of(&stored.status.digest);
                let controllers = stored.status.running.iter().flat_map(|running| running.controllers_with_former());
                let Some(kind) = controllers.map(|it| it.parent).find(|kind| kind.resource() == scope.resource) else {
                    return Err("UnknownKind");
                };
                let mut terminating = 0;
                for thing in self.things.iter_mut().filter(|it| *it.kind() == kind && scope.contains(it.namespace)) {
                    match except {
                        Some(except) if except.contains(thing.namespace) => {}
                        _ if thing.is_terminating => terminating += usize::from(thing.finalizers.contains(plugin)),
                        _ => drop(thing.finalizers.remove(plugin)),
                    }
                }
                Ok(Output::Terminating(terminating))
            }
            Job::RemoveAdmission => Ok(Output::Done),
            Job::KeepConversion => Ok(Output::Converts(Vec::new())),
            Job::ConfirmShard(shard) => done_if(self.config_maps.get(name).map(|live| live.shard) == shard.as_deref()),
            Job::AwaitLeaderless(shard) => done_if(!(0..3).any(|at| SHARDS[at] == shard && self.replicas[at].leads)),
        }
    }
}
