//! One document of discovery, as it was last read.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::{Freshness, Names};
use crate::{Api, ApiError, api::Request};

/// A failure is kept this long, so that the passes of many parents do not each repeat it.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
/// An aggregated API may hang. This is below a call's default timeout, so the parent is told the real cause.
const READ_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct Cached<T> {
    latest: Mutex<Option<(Instant, Reading<T>)>>,
    /// Is held for the length of a read, so that all who ask meanwhile share it.
    reading: tokio::sync::Mutex<()>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self { latest: Mutex::default(), reading: tokio::sync::Mutex::default() }
    }
}

/// How the last read of a document went.
#[derive(Clone)]
pub(super) enum Reading<T> {
    Current(Arc<T>),
    Failed { error: ApiError, earlier: Option<Arc<T>> },
}

impl<T: Clone + PartialEq> Cached<T> {
    pub async fn get<F>(&self, api: &Api, freshness: Freshness, fetch: impl Fn() -> F) -> Reading<T>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let asked = Instant::now();
        let latest = || self.latest.lock().clone();
        let is_usable = |(read_at, reading): &(Instant, Reading<T>)| {
            let max_age = match reading {
                Reading::Current(_) => freshness.max_age(),
                Reading::Failed { .. } => freshness.max_age().min(FAILURE_LIFETIME),
            };
            asked.saturating_duration_since(*read_at) < max_age
        };
        if let Some((_, reading)) = latest().filter(is_usable) {
            return reading;
        }
        let _reading = match (self.reading.try_lock(), latest()) {
            (Ok(turn), _) => turn,
            // During an outage, passes do not queue behind the attempt that is under way.
            (Err(_), Some((_, failed @ Reading::Failed { .. }))) if freshness == Freshness::Pass => return failed,
            (Err(_), _) => self.reading.lock().await,
        };
        let earlier = match latest() {
            Some(shared) if is_usable(&shared) => return shared.1,
            outdated => outdated.and_then(|(_, reading)| reading.into_last().ok()),
        };
        let read = timeout(READ_TIMEOUT, read_confirmed(api, earlier.as_deref(), fetch)).await;
        let reading = match read.unwrap_or_else(|_| Err(ApiError::unanswered("discovery did not answer in time"))) {
            Ok(value) => Reading::Current(Arc::new(value)),
            Err(error) => Reading::Failed { error, earlier },
        };
        *self.latest.lock() = Some((Instant::now(), reading.clone()));
        reading
    }
}

/// An API server that is starting answers before it has taken in every CRD and APIService. So a document that is new
/// to us counts only if it was read after the server said that it is ready.
async fn read_confirmed<T: PartialEq, F>(api: &Api, earlier: Option<&T>, fetch: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    if let Some(earlier) = earlier {
        let value = fetch().await?;
        if value == *earlier {
            return Ok(value);
        }
    }
    match api.send(&Request::get_path("/readyz".into())).await {
        // Every account may ask by default. Where an admin has taken that away, discovery has to be believed.
        Err(error) if error.code != 403 => Err(ApiError::unanswered(format!("the API server is not ready: {error}"))),
        _ => fetch().await,
    }
}

impl<T: Clone> Reading<T> {
    /// The document as it was last read with success.
    pub fn last(self) -> Result<T, ApiError> {
        self.into_last().map(Arc::unwrap_or_clone)
    }

    fn into_last(self) -> Result<Arc<T>, ApiError> {
        match self {
            Self::Current(value) => Ok(value),
            Self::Failed { error, earlier } => earlier.ok_or(error),
        }
    }
}

impl Reading<Names> {
    /// Only a current document can say no.
    pub fn contains(self, name: &str) -> Result<bool, ApiError> {
        match self {
            Self::Current(names) => Ok(names.contains(name)),
            Self::Failed { earlier: Some(names), .. } if names.contains(name) => Ok(true),
            Self::Failed { error, .. } => Err(error),
        }
    }
}
