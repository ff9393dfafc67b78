//! What discovery has told the parents of one controller, so that each gets a pass when that no longer holds.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use pintle_model::{call::ServerVersion, id::Name};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Freshness, LOOK_EVERY, server_version, serves};
use crate::Api;

/// An answer that a call was given.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    Served { api_version: String, kind: String, is_served: bool },
    Version { git_version: String },
}

impl Fact {
    /// An outage changes no answer.
    async fn is_outdated(&self, api: &Api) -> bool {
        match self {
            Self::Served { api_version, kind, is_served } => {
                serves(api, api_version, kind, Freshness::Poll).await.is_ok_and(|now| now != *is_served)
            }
            Self::Version { git_version } => {
                let now = server_version(api, Freshness::Poll).await;
                now.is_ok_and(|ServerVersion { git_version: now, .. }| now != *git_version)
            }
        }
    }
}

/// The calls that were told each fact: by the number of the call, its parent.
type Board = Mutex<HashMap<Fact, HashMap<u64, Name>>>;

/// Dropping it ends the polling.
pub(crate) struct Questions {
    api: Api,
    wake: Arc<dyn Fn(&Name) + Send + Sync>,
    board: Arc<Board>,
    /// It starts with the first answer, so a plugin that never asks has none.
    poller: OnceLock<AbortOnDropHandle<()>>,
    span: tracing::Span,
}

impl Questions {
    pub fn new(api: &Api, wake: Arc<dyn Fn(&Name) + Send + Sync>) -> Self {
        Self { api: api.clone(), wake, board: Arc::default(), poller: OnceLock::new(), span: tracing::Span::current() }
    }

    pub fn post(&self, fact: Fact, call: u64, parent: &Name) {
        self.board.lock().entry(fact).or_default().insert(call, parent.clone());
        self.poller.get_or_init(|| {
            let poll = poll(self.api.clone(), self.board.clone(), self.wake.clone());
            AbortOnDropHandle::new(tokio::spawn(poll.instrument(self.span.clone())))
        });
    }

    pub fn withdraw(&self, fact: &Fact, call: u64) {
        let mut board = self.board.lock();
        let Some(calls) = board.get_mut(fact) else { return };
        calls.remove(&call);
        if calls.is_empty() {
            board.remove(fact);
        }
    }
}

async fn poll(api: Api, board: Arc<Board>, wake: Arc<dyn Fn(&Name) + Send + Sync>) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let facts: Vec<Fact> = board.lock().keys().cloned().collect();
        for fact in facts {
            if fact.is_outdated(&api).await {
                let calls = board.lock().remove(&fact).unwrap_or_default();
                calls.values().for_each(|parent| wake(parent));
            }
        }
    }
}
