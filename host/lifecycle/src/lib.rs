//! What a host does next about one registration, as a pure function.
//!
//! [`decide`] is given the stored PluginStatus, the registration's [`Spec`], what this replica has [`Observed`] and the
//! time. It returns one [`Action`]. The runtime performs that, observes again and asks again. Three rules make it safe
//! to crash or to lose the Lease between any two actions:
//!
//! - What serves parents follows from the stored status alone, so a change is stored before it takes effect. Only a
//!   stop comes sooner: a pause, for one, waits for no I/O.
//! - Whatever can be slow or can fail is a [`Job`], which runs in the background and holds up no decision.
//! - Nothing that is only observed is needed after a restart.

mod action;
mod claims;
mod decide;
mod finalizers;
mod jobs;
mod observed;
mod state;

pub use crate::{
    action::{Action, Assigned, Finalizing, Mode, Moved, Serving, Wait},
    claims::{Bid, Claim, Peer, Peers, Stage},
    decide::{decide, serve_the_same_parents},
    jobs::{Definition, Definitions, Failure, Job, Jobs, Loaded, Output},
    observed::{Observed, Parent, Spec, Watches},
    state::State,
};
