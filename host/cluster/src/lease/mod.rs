//! Leader election by Lease.
//!
//! It runs on a thread and connections of its own, so that no amount of work makes a renewal late. No wall clock is
//! trusted: a standby times how long the Lease has gone unchanged, and the leader times its own renewals.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use pintle_model::id::{Kind, Name};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Api, ApiError,
    api::Request,
    connect::{ConnectError, Server},
    fence::Fence,
};

/// How long a standby waits for a silent leader.
const DURATION: Duration = Duration::from_secs(15);
/// How long after beginning a renewal the leader may write. The rest of `DURATION` is for writes in flight.
const WRITE_WINDOW: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(1);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);

/// The current term's fence while this host leads.
pub type Leadership = watch::Receiver<Option<Fence>>;

fn kind() -> Kind {
    Kind::new("coordination.k8s.io/v1", "Lease", "leases", true)
}

/// The Lease of a shard, whose name is empty for the default one.
pub fn name(namespace: &str, shard: &str) -> Name {
    match shard {
        "" => Name::new(namespace, "pintle"),
        shard => Name::new(namespace, &format!("pintle-{shard}")),
    }
}

/// Whether a Lease goes without a renewal for as long as a term lasts, so that no holder can still be writing.
pub async fn stays_unrenewed(api: &Api, lease: &Name) -> Result<bool, ApiError> {
    let kind = Arc::new(kind());
    let before = api.get(&kind, lease).await?;
    tokio::time::sleep(DURATION).await;
    let after = api.get(&kind, lease).await?;
    Ok(before.as_ref().map(|lease| lease.version()) == after.as_ref().map(|lease| lease.version()))
}

pub struct Election {
    pub leadership: Leadership,
    resign: CancellationToken,
}

impl Election {
    pub fn join(server: &Server, lease: Name, identity: String) -> Result<Self, ConnectError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(ConnectError::from)?;
        let api = {
            let _on_runtime = runtime.enter();
            Api::connect(server)
        };
        let api = match api {
            Ok(api) => api,
            Err(error) => {
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let (term, leadership) = watch::channel(None);
        let resign = CancellationToken::new();
        let elector = Elector { api, kind: kind(), lease, identity, term, seen: None };
        let resigned = resign.clone();
        std::thread::spawn(move || runtime.block_on(elector.run(resigned)));
        Ok(Self { leadership, resign })
    }

    /// Releases the Lease, so that a standby need not wait for it to run out. Call it once all writes have ended.
    pub async fn resign(mut self) {
        self.resign.cancel();
        while self.leadership.changed().await.is_ok() {}
    }
}

struct Elector {
    api: Api,
    kind: Kind,
    lease: Name,
    identity: String,
    term: watch::Sender<Option<Fence>>,
    /// The Lease's spec as last read, and since when it has been so.
    seen: Option<(Value, Instant)>,
}

impl Elector {
    async fn run(mut self, resign: CancellationToken) {
        let mut last_error = None;
        while !resign.is_cancelled() {
            let began = Instant::now();
            let time_limit = self.time_left().map_or(ATTEMPT_TIMEOUT, |left| left.min(ATTEMPT_TIMEOUT));
            let unanswered = |_| Err(ApiError::unanswered("the API server did not answer in time"));
            match timeout(time_limit, self.try_to_hold()).await.unwrap_or_else(unanswered) {
                Ok(true) => self.extend_term(began + WRITE_WINDOW),
                Ok(false) => self.end_term(),
                Err(error) if error.is_conflict() => {}
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(lease = %self.lease, %error, "cannot reach the Lease");
                    last_error = Some(error);
                }
            }
            let pause = match self.time_left() {
                Some(left) if !left.is_zero() => RENEW_EVERY.min(left),
                _ => {
                    self.end_term();
                    POLL_EVERY
                }
            };
            let _elapsed = timeout(pause, resign.cancelled()).await;
        }
        self.end_term();
        if let Ok(Err(error)) = timeout(ATTEMPT_TIMEOUT, self.release()).await {
            tracing::warn!(lease = %self.lease, %error, "the Lease was not handed back, and will run out");
        }
    }

    fn time_left(&self) -> Option<Duration> {
        self.term.borrow().as_ref()?.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn extend_term(&self, deadline: Instant) {
        if !self.term.borrow().as_ref().is_some_and(|fence| fence.move_to(deadline)) {
            tracing::info!(lease = %self.lease, identity = self.identity, "became the leader");
            self.term.send_replace(Some(Fence::until(deadline)));
        }
    }

    fn end_term(&self) {
        self.term.send_if_modified(|term| {
            let Some(fence) = term.take() else { return false };
            fence.move_to(Instant::now());
            tracing::info!(lease = %self.lease, "no longer the leader");
            true
        });
    }

    async fn try_to_hold(&mut self) -> Result<bool, ApiError> {
        let now = Value::from(format!("{:.6}", jiff::Timestamp::now()));
        let mut lease = match self.api.value(&Request::get(&self.kind, &self.lease)).await {
            Ok(lease) => lease,
            Err(error) if error.is_absent() => json!({"metadata": {"name": self.lease.name()}}),
            Err(error) => return Err(error),
        };
        let exists = lease["metadata"]["uid"].is_string();
        if exists && self.seen.as_ref().is_none_or(|(spec, _)| *spec != lease["spec"]) {
            self.seen = Some((lease["spec"].clone(), Instant::now()));
        }
        // A deleted Lease still counts, since its holder may be writing until it would have run out.
        let held_by_another = self.seen.as_ref().is_some_and(|(spec, since)| {
            let duration = spec["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
            let holder = spec["holderIdentity"].as_str().unwrap_or_default();
            !holder.is_empty() && holder != self.identity && since.elapsed() < duration
        });
        if held_by_another {
            return Ok(false);
        }

        let spec = &mut lease["spec"];
        if spec["holderIdentity"] != self.identity {
            spec["holderIdentity"] = self.identity.as_str().into();
            spec["leaseTransitions"] = spec["leaseTransitions"].as_i64().map_or(0, |count| count + 1).into();
            spec["acquireTime"] = now.clone();
        }
        spec["renewTime"] = now;
        spec["leaseDurationSeconds"] = DURATION.as_secs().into();
        let request = match exists {
            true => Request::replace(&self.kind, &self.lease, &lease),
            false => Request::create(&self.kind, self.lease.namespace(), &lease),
        };
        self.api.send(&request).await.map(|_| true)
    }

    async fn release(&self) -> Result<(), ApiError> {
        let mut lease = self.api.value(&Request::get(&self.kind, &self.lease)).await?;
        if lease["spec"]["holderIdentity"] == self.identity {
            lease["spec"]["holderIdentity"] = "".into();
            self.api.send(&Request::replace(&self.kind, &self.lease, &lease)).await?;
        }
        Ok(())
    }
}
