//! Leader election by Lease.
//!
//! It runs on a thread and connections of its own, so that no amount of work makes a renewal late. No wall clock is
//! trusted: a standby times how long the Lease has gone unchanged, and the leader times its own renewals.

mod succession;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use pintle_model::id::{Kind, Name};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

pub use self::succession::{Ability, Leader};
use crate::{
    Api, ApiError,
    api::Request,
    connect::{ConnectError, Server},
    fence::Fence,
    pulse::Pulse,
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

/// A replica, as the election knows it.
pub struct Replica {
    pub identity: String,
    pub ability: watch::Receiver<Ability>,
    /// While this is stuck the replica does no work, and so must not hold the Lease.
    pub runtime_pulse: Pulse,
    /// The election's thread beats this.
    pub lease_pulse: Pulse,
}

pub struct Election {
    pub leadership: Leadership,
    pub leader: watch::Receiver<Leader>,
    resign: CancellationToken,
}

impl Election {
    pub fn join(server: &Server, lease: Name, replica: Replica) -> Result<Self, ConnectError> {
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
        let (announced, leader) = watch::channel(Leader::Unknown);
        let elector =
            Elector { api, kind: kind(), lease, replica, term, leader: announced, seen: None, free_since: None };
        let resigned = resign.clone();
        std::thread::spawn(move || runtime.block_on(elector.run(resigned)));
        Ok(Self { leadership, leader, resign })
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
    replica: Replica,
    term: watch::Sender<Option<Fence>>,
    leader: watch::Sender<Leader>,
    /// The Lease's spec as last read, and since when it has been so.
    seen: Option<(Value, Instant)>,
    /// Since when nobody has held the Lease.
    free_since: Option<Instant>,
}

/// How one look at the Lease ended.
enum Attempt {
    Held,
    /// This replica lets its Lease run out. It may write until its term ends.
    NotRenewed,
    NotHeld,
}

impl Elector {
    async fn run(mut self, resign: CancellationToken) {
        let mut last_error = None;
        while !resign.is_cancelled() {
            self.replica.lease_pulse.beat();
            let began = Instant::now();
            let had_started = self.replica.ability.borrow().has_started;
            let time_limit = self.time_left().map_or(ATTEMPT_TIMEOUT, |left| left.min(ATTEMPT_TIMEOUT));
            let unanswered = |_| Err(ApiError::unanswered("the API server did not answer in time"));
            match timeout(time_limit, self.try_to_hold()).await.unwrap_or_else(unanswered) {
                Ok(Attempt::Held) => self.extend_term(began + WRITE_WINDOW),
                Ok(Attempt::NotRenewed) => {}
                Ok(Attempt::NotHeld) => self.end_term(),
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
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = resign.cancelled() => {}
                // A replica that has just started need not wait out the pause before it leads.
                Ok(_) = self.replica.ability.wait_for(|ability| ability.has_started), if !had_started => {}
            }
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
            tracing::info!(lease = %self.lease, identity = self.replica.identity, "became the leader");
            self.term.send_replace(Some(Fence::until(deadline)));
        }
        self.announce(Leader::ThisReplica);
    }

    fn announce(&self, leader: Leader) {
        self.leader.send_if_modified(|before| std::mem::replace(before, leader.clone()) != leader);
    }

    fn end_term(&self) {
        self.term.send_if_modified(|term| {
            let Some(fence) = term.take() else { return false };
            fence.move_to(Instant::now());
            tracing::info!(lease = %self.lease, "no longer the leader");
            true
        });
    }

    async fn try_to_hold(&mut self) -> Result<Attempt, ApiError> {
        if self.replica.runtime_pulse.is_stuck() {
            return Ok(Attempt::NotRenewed);
        }
        let lease = self.read().await?;
        let (identity, ability) = (self.replica.identity.clone(), self.replica.ability.borrow().clone());
        match self.holder() {
            Some(holder) if holder != identity => {
                self.announce(Leader::Peer { missing: succession::holder_lacks(&lease) });
                // The term ends before anything else is sent, since that may fail.
                self.end_term();
                if ability.should_ask_for(&lease) {
                    self.ask_for(lease).await?;
                }
                return Ok(Attempt::NotHeld);
            }
            Some(_) if ability.should_give_up(&lease, &identity) => return Ok(Attempt::NotRenewed),
            Some(_) => {}
            None => {
                let free_for = self.free_since.get_or_insert_with(Instant::now).elapsed();
                if !ability.should_take(&lease, &identity, free_for) {
                    return Ok(Attempt::NotHeld);
                }
            }
        }
        self.hold(lease, &ability).await?;
        Ok(Attempt::Held)
    }

    /// The Lease, or the beginnings of one if there is none.
    async fn read(&mut self) -> Result<Value, ApiError> {
        let lease = match self.api.value(&Request::get(&self.kind, &self.lease)).await {
            Err(error) if error.is_absent() => return Ok(json!({"metadata": {"name": self.lease.name()}})),
            found => found?,
        };
        if self.seen.as_ref().is_none_or(|(spec, _)| *spec != lease["spec"]) {
            self.seen = Some((lease["spec"].clone(), Instant::now()));
            // A peer may have taken the Lease and released it again between two looks.
            self.free_since = None;
        }
        Ok(lease)
    }

    /// Who holds the Lease, unless it has run out. A deleted one still counts, since its holder may still be writing.
    fn holder(&self) -> Option<String> {
        let (spec, since) = self.seen.as_ref()?;
        let duration = spec["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
        let holder = spec["holderIdentity"].as_str()?;
        (!holder.is_empty() && since.elapsed() < duration).then(|| holder.to_owned())
    }

    async fn ask_for(&self, mut lease: Value) -> Result<(), ApiError> {
        succession::ask_for(&mut lease, &self.replica.identity);
        self.api.send(&Request::replace(&self.kind, &self.lease, &lease)).await?;
        tracing::info!(lease = %self.lease, "asked for the Lease, since the leader cannot run all that this replica can");
        Ok(())
    }

    async fn hold(&self, mut lease: Value, ability: &Ability) -> Result<(), ApiError> {
        let identity = self.replica.identity.as_str();
        let now = Value::from(format!("{:.6}", jiff::Timestamp::now()));
        ability.note_on(&mut lease, identity);
        let spec = &mut lease["spec"];
        if spec["holderIdentity"] != identity {
            spec["holderIdentity"] = identity.into();
            spec["leaseTransitions"] = spec["leaseTransitions"].as_i64().map_or(0, |count| count + 1).into();
            spec["acquireTime"] = now.clone();
        }
        spec["renewTime"] = now;
        spec["leaseDurationSeconds"] = DURATION.as_secs().into();
        let request = match lease["metadata"]["uid"].is_string() {
            true => Request::replace(&self.kind, &self.lease, &lease),
            false => Request::create(&self.kind, self.lease.namespace(), &lease),
        };
        self.api.send(&request).await.map(drop)
    }

    async fn release(&self) -> Result<(), ApiError> {
        let mut lease = self.api.value(&Request::get(&self.kind, &self.lease)).await?;
        if lease["spec"]["holderIdentity"] == self.replica.identity {
            lease["spec"]["holderIdentity"] = "".into();
            self.api.send(&Request::replace(&self.kind, &self.lease, &lease)).await?;
        }
        Ok(())
    }
}
