//! The scenarios of `pintle test`. docs/testing.md describes them for those who write one.
//!
//! [`load`] reads a file of them, a [`Runner`] takes one step at a time, and [`play`] runs a whole one and says where it
//! failed. The runner stands in for the host's queue and clock. The passes are the engine's own.

pub mod explore;
mod failure;
mod format;
pub mod junit;
mod pattern;
mod play;
mod recording;
mod runner;
mod snapshot;
mod subject;
mod world;

pub use crate::{
    failure::{Cause, Failure},
    format::{
        Admit, Convert, Discovery, Expect, HttpAnswer, Loaded, Many, ReadText, Requester, Scenario, Seed, Settings,
        Span, Step, load, load_setting,
    },
    play::{Located, Outcome, PlayOptions, play},
    recording::from_recording,
    runner::{Activity, Runner, reference},
    subject::{Controller, Subject},
    world::Server,
};
