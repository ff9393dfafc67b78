//! What one pass over a parent leaves for the next. None of it is progress: a restart loses it, and no harm is done.

use std::sync::Arc;

use pintle_cluster::reads::Interests;
use pintle_model::{id::ObjectId, object::Object, plan::Verified, reply::Problem};

use super::throttle::Throttle;

#[derive(Default)]
pub struct Memory {
    /// Whose memory this is. A namesake starts afresh.
    pub uid: Box<str>,
    /// The parent's generation and the program's edition, a change of either of which lifts throttle and backoff.
    pub occasion: (i64, u64),
    /// Whether any pass has come to its end.
    pub concluded: bool,
    /// Passes in a row that failed.
    pub failures: u32,
    /// Passes in a row that were abandoned over an outdated view.
    pub stale_passes: u32,
    /// The reason last announced in an Event, until recovery.
    pub failing: Option<Box<str>>,
    /// Hashes of the plugin's Events in the last call, which are not recorded again. `None` before the first call.
    pub events: Option<Box<[u64]>>,
    pub verified: Verified,
    pub throttle: Throttle,
    pub write_failures: Vec<(ObjectId, Problem)>,
    /// Children that the watches cannot see yet, for lack of our label.
    pub found: Vec<Arc<Object>>,
    pub interests: Option<Arc<Interests>>,
}
