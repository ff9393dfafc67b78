//! Brings what a registration asks for, or what its PluginStatus remembers, to the point of running.

use std::sync::Arc;

use pintle_cluster::pluginstatus::Running;
use pintle_model::{manifest::Manifest, registration::Registration, reply::Problem};
use tokio::time::Instant;

use super::{
    admit::{self, Definition},
    claims::Claim,
    load::{self, Asked, Digest, LastLoad},
    registrant::Registrant,
    setback::Setback,
};
use crate::program::Program;

impl Registrant {
    pub async fn try_asked(&mut self, asked: &Asked, poll_due: bool) -> Result<(), Problem> {
        // A tag is looked up again only for an edit or a poll, so neither a restart nor a failover moves it.
        let settled = self.candidate_digest(asked).or_else(|| self.ran_as(asked).then(|| self.record.digest.clone()));
        if settled.is_none() && self.setback.as_ref().is_none_or(|setback| setback.asked != *asked) {
            self.report_loading(asked).await;
        }
        // Even if this attempt fails, a tag that is followed must go on being followed.
        let poll_interval = Registration::parse(&asked.data)?.poll_interval;
        let next_poll = poll_interval.map(|interval| Instant::now() + interval);
        self.poll_at = self.poll_at.or(next_poll).filter(|_| poll_interval.is_some());
        let digest = settled.as_deref().filter(|_| !poll_due).map_or(Digest::Latest, Digest::Settled);
        let program = Arc::new(load::load(&self.fleet.host, asked, digest, &mut self.last_load).await?);

        let is_upgrade = self.record.running.is_some() && program.artifact.digest != self.record.digest;
        if is_upgrade && program.registration.rollout.is_some() {
            self.stage(asked, program).await?;
        } else if self.staging.is_some()
            || self
                .active()
                .is_none_or(|serving| serving.asked != *asked || serving.program.artifact != program.artifact)
        {
            self.replace_with(asked, program).await?;
        }
        self.poll_at = next_poll;
        Ok(())
    }

    /// Whether the PluginStatus remembers this very registration, paused or not.
    fn ran_as(&self, asked: &Asked) -> bool {
        self.record.running.as_ref().is_some_and(|running| Asked::remembered(running).paused_like(asked) == *asked)
    }

    /// Makes `program` serve every parent, which ends any rollout.
    pub async fn replace_with(&mut self, asked: &Asked, program: Arc<Program>) -> Result<(), Problem> {
        let before = self.record.running.clone();
        let definition = self.prepare(asked, &program, &program).await?;
        (self.staging, self.record.rollout) = (None, None);
        self.serve(asked, program.clone(), definition, false).await?;
        if let Some(before) = before
            && let Err(problem) = self.leave_namespaces(&before, &program.registration).await
        {
            tracing::warn!(cause = problem.message, "finalizers stay in namespaces that are no longer served");
        }
        Ok(())
    }

    /// Runs what the PluginStatus remembers, unless that runs already. A standby only loads it.
    pub async fn resume(&mut self, paused_like: Option<&Asked>, retiring: bool) {
        let Some(remembered) = self.record.running.as_ref().map(Asked::remembered) else {
            (self.serving, self.resume_setback) = (None, None);
            return;
        };
        let asked = paused_like.map_or_else(|| remembered.clone(), |other| remembered.paused_like(other));
        let is_served = self.serving.as_ref().is_some_and(|serving| {
            (&serving.asked, &serving.program.artifact.digest, serving.retiring)
                == (&asked, &self.record.digest, retiring)
                && serving.controller.is_some() == self.term.is_some()
        });
        if is_served {
            self.resume_setback = None;
        } else if !Setback::holds(self.resume_setback.as_ref(), &asked) {
            let outcome = self.try_remembered(&asked, retiring).await;
            Setback::note(&mut self.resume_setback, &asked, outcome);
        }
    }

    pub async fn load_remembered(&mut self, asked: &Asked) -> Result<Arc<Program>, Problem> {
        // Apart from `last_load`, which holds the candidate that is waiting.
        let mut last = self.serving.as_ref().map(|serving| LastLoad::of(&serving.program)).unwrap_or_default();
        load::load(&self.fleet.host, asked, Digest::Exactly(&self.record.digest), &mut last).await.map(Arc::new)
    }

    async fn try_remembered(&mut self, asked: &Asked, retiring: bool) -> Result<(), Problem> {
        let program = self.load_remembered(asked).await?;
        let definition = if self.term.is_none() {
            self.last_load = LastLoad::of(&program);
            Definition::default()
        } else if retiring {
            admit::look_up_definition(&self.plugin_api(&program.registration)?, program.manifest()).await?
        } else {
            let newest = self.trial().map_or(&program, |trial| &trial.program).clone();
            self.prepare(asked, &program, &newest).await?
        };
        self.serve(asked, program, definition, retiring).await
    }

    /// The leader's checks, then the record. The CRD is that of `newest`.
    async fn prepare(
        &mut self,
        asked: &Asked,
        program: &Program,
        newest: &Arc<Program>,
    ) -> Result<Definition, Problem> {
        let (host, api) = (self.fleet.host.clone(), self.plugin_api(&program.registration)?);
        let (claim, before) = (Claim::of(program.manifest()), self.record.running.clone());
        before.as_ref().map(|before| admit::check_same_plugin(&before.manifest, program.manifest())).transpose()?;
        self.fleet.claims.want_unless_beaten(&self.name, &claim)?;
        // What ran before needs no asking: if a right has gone since, a watch fails and the review says which.
        if program.artifact.digest != self.record.digest || !self.ran_as(asked) {
            admit::check_rights(&host, &api, program, before.as_ref()).await?;
        }
        let definition = admit::settle_kinds(&host, &api, newest, &mut self.converter).await?;
        self.fleet.claims.take(&self.name, &claim)?;

        let had_admission = before.as_ref().is_some_and(|before| before.admission);
        let admission = admit::settle_admission(&host, &api, program, had_admission).await?;
        self.report_activation(program, remember(asked, program.manifest(), admission, before.as_ref())).await?;
        Ok(definition)
    }
}

fn remember(asked: &Asked, manifest: &Manifest, admission: bool, before: Option<&Running>) -> Running {
    let earlier_kinds =
        before.into_iter().flat_map(|before| before.dropped_kinds.iter().chain(&before.manifest.children));
    Running {
        registration: asked.data.clone(),
        reload: asked.reload.clone(),
        admission,
        dropped_kinds: earlier_kinds
            .filter(|kind| manifest.child_kind(&kind.api_version, &kind.kind).is_none())
            .cloned()
            .collect(),
        manifest: Manifest { crd: None, ..manifest.clone() },
    }
}
