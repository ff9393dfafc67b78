//! What the runtime can be told to do.

use jiff::Timestamp;
use pintle_model::{
    id::Kind,
    pluginstatus::{Build, PluginStatus},
    reply::Problem,
    rollout::Cohort,
};

use crate::{Bid, Definition, Definitions, Job};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Give the webhooks and the controllers these builds, all of which are loaded. This needs no request.
    Serve(Box<Serving>),
    /// Tell this host's other registrations what this one wants to run.
    Bid(Option<Bid>),
    /// Replace the PluginStatus, if it is still the one that was read, and label it as this shard's.
    Store {
        status: Box<PluginStatus>,
        shard: String,
    },
    /// Go on as if this were stored. The ConfigMap and the PluginStatus are both gone, and are not to come back.
    Remember(Box<PluginStatus>),
    /// Delete the PluginStatus, and then exit.
    Delete,
    /// Nothing of the registration is left for this replica.
    Exit,
    Wait(Wait),
}

/// Decide again when a job ends or anything else that is observed changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wait {
    /// The jobs that are still needed. Any other is cancelled, and its result is forgotten.
    pub keep: Vec<Job>,
    /// Those among them that are to start now.
    pub start: Vec<Job>,
    /// When to decide again even if nothing changes.
    pub until: Option<Timestamp>,
    /// Whether an attempt to load or start the plugin is still under way.
    pub loading: bool,
    /// Why a build does not run, for the log.
    pub problem: Option<Problem>,
}

/// Which builds answer for the plugin on this replica.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Serving {
    /// The build that the PluginStatus names as running. It answers admission requests, on a standby too.
    pub stable: Option<Build>,
    pub converter: Option<Build>,
    /// `None` if this replica reconciles no parent.
    pub controller: Option<Assigned>,
}

/// Which parents this replica may reconcile, and with which build. Leading the registration is not enough for that.
#[derive(Clone, Debug, PartialEq)]
pub struct Assigned {
    pub build: Build,
    pub definitions: Definitions,
    pub mode: Mode,
    pub moved: Option<Moved>,
    pub finalizing: Vec<Finalizing>,
}

/// A kind that is no longer served, whose last build gets the parents that are being deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Finalizing {
    pub parent: Kind,
    pub build: Build,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Reconcile,
    /// The watches stay open, and no pass writes.
    Paused,
    /// Only parents that are being deleted get a pass.
    FinalizeOnly,
}

/// The parents that a rollout has taken from the stable build, and all those of a kind that only the candidate has.
#[derive(Clone, Debug, PartialEq)]
pub struct Moved {
    pub cohort: Cohort,
    /// While this is `None` they get no pass, since only a rollback may return them to the stable build.
    pub candidate: Option<Build>,
}

impl Assigned {
    pub fn candidate(&self) -> Option<&Build> {
        self.moved.as_ref()?.candidate.as_ref()
    }
}
