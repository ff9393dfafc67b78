//! The work that the runtime does in the background, and the record of how it went.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use pintle_model::{
    crd::Schema,
    manifest::Manifest,
    pluginstatus::{Build, FinalizerScope, Settings},
    registration::Registration,
    reply::Problem,
};

use crate::Wait;

/// A job is identified by its value, so an edit makes a new one, which starts at once. Each may be run again.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    /// Look up the digest that the image names now. Gives [`Output::Digest`].
    Resolve(Settings),
    /// Pull, verify and compile a build, and read its `configSecret`. Gives [`Output::Loaded`].
    Load(Build),
    /// Check the account's rights, the kinds and the CRDs, and write nothing.
    Check(Build),
    /// Install one build's CRDs and another's admission webhooks. Gives [`Output::Definitions`].
    Install {
        crd: Build,
        admission: Build,
    },
    /// Read the CRDs of the parent kinds. Gives [`Output::Definitions`].
    ReadCrd(Build),
    /// Try the candidate on every parent with dry runs. Gives [`Output::Objections`].
    Shadow {
        stable: Build,
        candidate: Build,
    },
    /// Remove the finalizer from the parents in `scope`, but for those in `except` and those that are being deleted.
    /// Gives [`Output::Terminating`].
    Release {
        scope: FinalizerScope,
        except: Option<FinalizerScope>,
    },
    RemoveAdmission,
    /// Keep the CRDs' conversions pointed at this host if they still have any. Gives [`Output::Converts`].
    KeepConversion,
    /// Read the ConfigMap live. Succeeds if it is in this shard, or for `None` if it is no registration any more.
    ConfirmShard(Option<String>),
    /// Succeeds if the shard has had no leader for as long as a Lease lasts.
    AwaitLeaderless(String),
}

#[derive(Clone, Debug)]
pub enum Output {
    Done,
    Digest(String),
    Loaded(Arc<Loaded>),
    Definitions(Definitions),
    /// The harm that the candidate would do and the stable build would not.
    Objections(Vec<String>),
    /// How many parents keep the finalizer because they are being deleted.
    Terminating(usize),
    /// The CRDs that still need converting.
    Converts(Vec<String>),
}

#[derive(Debug)]
pub struct Loaded {
    pub manifest: Manifest,
    pub registration: Registration,
}

/// By the `plural.group` of each parent kind, whether or not it has a CRD.
pub type Definitions = BTreeMap<String, Definition>;

/// A parent kind's CRD as installed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definition {
    /// Its UID and generation.
    pub revision: String,
    pub schema: Option<Arc<Schema>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub problem: Problem,
    /// How long to wait before the next attempt.
    pub retry_after: Duration,
}

impl Failure {
    /// The longest wait as a rule, so that a right, a CRD or an image that arrives is picked up soon.
    pub const RETRY_AFTER: Duration = Duration::from_secs(10);
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, retry_after: Self::RETRY_AFTER }
    }
}

/// The jobs that the last [`Wait`] kept.
#[derive(Clone, Debug, Default)]
pub struct Jobs(Vec<Record>);

#[derive(Clone, Debug)]
pub(crate) struct Record {
    job: Job,
    pub is_running: bool,
    /// When the last run ended, and how. It stands during the next run, so that a retry changes nothing by itself.
    pub last: Option<(Timestamp, Result<Output, Failure>)>,
    failures: u32,
}

impl Jobs {
    pub fn follow(&mut self, wait: &Wait) {
        self.0.retain(|record| wait.keep.contains(&record.job));
        for job in &wait.start {
            match self.0.iter_mut().find(|record| record.job == *job) {
                Some(record) => record.is_running = true,
                None => self.0.push(Record { job: job.clone(), is_running: true, last: None, failures: 0 }),
            }
        }
    }

    pub fn finish(&mut self, job: &Job, result: Result<Output, Failure>, now: Timestamp) {
        let Some(record) = self.0.iter_mut().find(|record| record.job == *job) else { return };
        record.failures = if result.is_ok() { 0 } else { record.failures.saturating_add(1) };
        record.is_running = false;
        record.last = Some((now, result));
    }

    pub fn contains(&self, job: &Job) -> bool {
        self.get(job).is_some()
    }

    /// How many of the job's runs have failed in a row.
    pub fn failures(&self, job: &Job) -> u32 {
        self.get(job).map_or(0, |record| record.failures)
    }

    pub(crate) fn get(&self, job: &Job) -> Option<&Record> {
        self.0.iter().find(|record| record.job == *job)
    }

    pub(crate) fn keep_only_loads(&mut self) {
        self.0.retain(|record| matches!(record.job, Job::Load(_)));
    }
}
