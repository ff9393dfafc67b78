//! The memory of one call, one compile or one webhook request.

use std::{
    future::pending,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::MutexGuard;
use tokio::sync::Notify;

use crate::{
    Account, Shortage,
    ledger::{Ledger, ReservationId},
};

/// How long a reservation waits before it has others ended. Most calls return by themselves well within this.
const PATIENCE: Duration = Duration::from_millis(100);

tokio::task_local! {
    static CURRENT: Reservation;
}

/// Adds to the reservation that the caller runs [`Reservation::during`], if any, and waits until there is room.
pub async fn charge(bytes: usize) {
    if let Ok(reservation) = CURRENT.try_with(Reservation::clone) {
        reservation.charge(bytes).await;
    }
}

/// Clones are handles to the same reservation. Dropping the last one gives the memory back.
#[derive(Clone)]
pub struct Reservation(Arc<Handle>);

struct Handle {
    account: Account,
    id: ReservationId,
    /// Told when the reservation is granted more, or is ended.
    changed: Arc<Notify>,
}

impl Account {
    /// Waits for as much room as the account's last reservations came to need. A plugin whose calls are large then
    /// waits before a call, where that costs nothing, and not in the middle of one.
    pub async fn reserve(&self) -> Reservation {
        let reservation = self.open(Ledger::open_as_before);
        reservation.granted().await;
        reservation
    }

    /// A reservation that has nothing yet.
    pub fn reserve_nothing(&self) -> Reservation {
        self.open(Ledger::open)
    }

    fn open(&self, open: fn(&mut Ledger, crate::AccountId, Arc<Notify>) -> ReservationId) -> Reservation {
        let changed = Arc::new(Notify::new());
        let id = open(&mut self.0.ledger.lock(), self.0.id, changed.clone());
        Reservation(Arc::new(Handle { account: self.clone(), id, changed }))
    }
}

impl Reservation {
    /// Runs `work` with [`charge`] going to this reservation, and drops it if the reservation is ended.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> Result<T, Shortage> {
        tokio::select! {
            biased;
            shortage = self.ended() => Err(shortage),
            outcome = CURRENT.scope(self.clone(), work) => Ok(outcome),
        }
    }

    /// Waits for room for `bytes` more. If the reservation is ended instead, this never returns, and [`Self::during`] does.
    pub async fn charge(&self, bytes: usize) {
        self.owe(bytes);
        self.granted().await;
    }

    /// As [`Self::charge`], for a caller that cannot wait. [`Self::granted`] does the waiting.
    pub fn owe(&self, bytes: usize) {
        self.ledger().change(self.0.id, |used| used.saturating_add(bytes));
    }

    pub fn refund(&self, bytes: usize) {
        self.ledger().change(self.0.id, |used| used.saturating_sub(bytes));
    }

    /// Changes the reservation to exactly `bytes`. From then on it is not ended for the sake of others, and must not grow.
    pub async fn settle_at(&self, bytes: usize) -> Result<(), Shortage> {
        self.ledger().change(self.0.id, |_| bytes);
        self.during(self.granted()).await?;
        self.ledger().pin(self.0.id)
    }

    /// What has been charged so far.
    pub fn used(&self) -> usize {
        self.ledger().used(self.0.id)
    }

    pub fn is_waiting(&self) -> bool {
        self.ledger().is_waiting(self.0.id)
    }

    /// Waits until there is room for all that has been charged.
    pub async fn granted(&self) {
        loop {
            // This is made first, so that it sees any change after the checks.
            let changed = self.0.changed.notified();
            if !self.is_waiting() {
                return;
            }
            if self.shortage().is_some() {
                return pending().await;
            }
            let began = Instant::now();
            let out_of_patience = tokio::time::timeout(PATIENCE, changed).await.is_err();
            let mut ledger = self.ledger();
            ledger.count_wait(self.0.id, began.elapsed());
            if out_of_patience {
                ledger.make_room(self.0.id);
            }
        }
    }

    async fn ended(&self) -> Shortage {
        loop {
            let changed = self.0.changed.notified();
            if let Some(shortage) = self.shortage() {
                return shortage;
            }
            changed.await;
        }
    }

    fn shortage(&self) -> Option<Shortage> {
        self.ledger().shortage(self.0.id)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.account.0.ledger.lock()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.account.0.ledger.lock().close(self.id);
    }
}
