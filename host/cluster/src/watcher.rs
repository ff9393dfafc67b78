//! Lists a kind and follows its changes for as long as the task runs, through every fault.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use http::StatusCode;
use http_body_util::BodyExt;
use kube::client::Body;
use pintle_model::{crd, object::Object};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use crate::{
    Api, ApiError,
    api::Page,
    discovery,
    store::is_ahead,
    streamed_list::stream_list,
    watch::{Depth, Event, Progress, Watched},
    watch_lines::{EventType, WatchLines},
};

/// How far the server's clock may run ahead of ours in the course of one watch.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
/// How often a read kind that cannot be watched is taken to have changed.
const POLL_INTERVAL: Duration = Duration::from_secs(30);
const MIN_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);

/// Why a watch ended without an error.
enum Ending {
    /// The server closed it in good order, but before its time.
    ClosedEarly,
    /// Its time was up.
    Closed,
    /// Its connection broke.
    Broken,
    /// Its resource version has not changed for the idle timeout.
    Stalled,
    /// It could be opened again after an outage.
    Recovered,
}

/// How far a watch has come.
struct Position {
    /// How many restores of etcd the host had noticed before the first list.
    restores: u64,
    version: String,
    /// When `version` last changed, or was last found to be current.
    confirmed: Instant,
    /// How many objects exist at `version`. It is unknown if the list was not read to its end.
    count: Option<usize>,
    /// Whether the server has been unreachable since the list.
    had_outage: bool,
    needs_list: bool,
    /// Whether a long list is to be asked for as a stream. It is false once that has failed.
    may_stream: bool,
}

pub(crate) struct Watcher<F> {
    pub api: Api,
    pub watched: Watched,
    pub namespace: String,
    pub depth: Depth,
    pub progress: watch::Sender<Progress>,
    pub sink: F,
}

impl<F: Fn(Event)> Watcher<F> {
    /// Once any watch has noticed a restore of etcd, all of them start again.
    pub async fn run(self) {
        let mut restores = self.api.restores.subscribe();
        loop {
            let noticed = *restores.borrow_and_update();
            tokio::select! {
                biased;
                _ = restores.changed() => (self.sink)(Event::NeedsRelist),
                // It ends only by a panic, which must not leave a cache that looks current and never changes.
                _ = AssertUnwindSafe(self.watch_for_ever(noticed)).catch_unwind() => {
                    (self.sink)(Event::Interrupted);
                    self.set_error(Some(ApiError::unanswered("the watch met a bug in the host, and starts again")));
                    sleep(MAX_DELAY).await;
                    (self.sink)(Event::NeedsRelist);
                }
            }
        }
    }

    async fn watch_for_ever(&self, restores: u64) {
        let mut position = Position {
            restores,
            version: String::new(),
            confirmed: Instant::now(),
            count: None,
            had_outage: false,
            needs_list: true,
            may_stream: !self.depth.is_changes(),
        };
        let mut delay = MIN_DELAY;
        loop {
            let began = Instant::now();
            match self.attempt(&mut position).await {
                Ok(()) => {}
                Err(error) if error.code == StatusCode::METHOD_NOT_ALLOWED && self.depth.is_changes() => {
                    self.poll(restores).await;
                    position.confirmed = Instant::now();
                }
                Err(error) if discovery::explains(&self.api, &self.watched.kind, &error).await => {
                    self.wait_for_kind(restores).await;
                    position.needs_list = true;
                    delay = MIN_DELAY;
                }
                Err(error) => {
                    (self.sink)(Event::Interrupted);
                    let expired = error.code == 410 || error.message.contains("Too large resource version");
                    position.needs_list |= expired || !error.is_outage();
                    position.had_outage |= error.code != StatusCode::TOO_MANY_REQUESTS;
                    // For a moment after a CRD comes or goes, discovery and the kind's own path disagree.
                    let is_in_transition = error.is_warming_up() || self.watched.kind.optional && error.code == 404;
                    let is_routine = expired || is_in_transition && delay < MAX_DELAY;
                    if self.watched.kind.optional && self.depth.is_changes() && error.is_outage() {
                        // Reads are now answered live, so only the calls that read this kind need fail while it is down.
                        self.set_listed(restores);
                    }
                    self.set_error(if is_routine { None } else { Some(error) });
                }
            }
            if began.elapsed() > MAX_DELAY {
                delay = MIN_DELAY;
            }
            sleep(delay.mul_f64(rand::random_range(0.5..1.0))).await;
            delay = (delay * 2).min(MAX_DELAY);
        }
    }

    async fn attempt(&self, position: &mut Position) -> Result<(), ApiError> {
        let ending = loop {
            if position.needs_list {
                self.list(position).await?;
            }
            match self.follow(position).await? {
                // etcd may have been restored meanwhile. The server would not say so, but go on from another history.
                Ending::Recovered => position.needs_list = true,
                ending => break ending,
            }
        };
        if matches!(ending, Ending::Broken | Ending::Stalled) {
            (self.sink)(Event::Interrupted);
        }
        match ending {
            // A second or more after a CRD changes, the server ends its watches. Until then they prune by the old schema.
            Ending::ClosedEarly if crd::may_define(&self.watched.kind) => {
                (self.sink)(Event::NeedsRelist);
                position.needs_list = true;
            }
            Ending::Stalled if self.is_current(position).await? => position.confirmed = Instant::now(),
            Ending::Stalled => {
                tracing::warn!(kind = %self.watched.kind, "a watch has missed changes; listing again");
                position.needs_list = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// Shows an optional kind as empty for as long as the cluster does not serve it.
    async fn wait_for_kind(&self, restores: u64) {
        let kind = &self.watched.kind;
        tracing::debug!(%kind, "an optional kind is not served");
        (self.sink)(Event::ListBegan);
        (self.sink)(Event::ListEnded { version: String::new() });
        self.set_listed(restores);
        self.set_error(None);
        discovery::wait_until_served(&self.api, kind).await;
    }

    /// Stands in for the watch on a kind that has none, such as a metrics API's. Its reads are answered live, so
    /// it is enough to say now and then that anything may have changed.
    async fn poll(&self, restores: u64) {
        (self.sink)(Event::Unwatchable);
        self.set_listed(restores);
        self.set_error(None);
        sleep(POLL_INTERVAL.min(self.watched.idle_timeout)).await;
        (self.sink)(Event::ListEnded { version: String::new() });
    }

    async fn list(&self, position: &mut Position) -> Result<(), ApiError> {
        let mut request = self.watched.list(&self.namespace);
        if self.depth.is_changes() {
            request = request.metadata_only().with("limit", "1");
        }
        (self.sink)(Event::ListBegan);
        let mut page = self.api.page(&self.watched.kind, &request, "").await?;
        if is_ahead(&position.version, &page.version) {
            tracing::warn!(kind = %self.watched.kind, "resource versions have gone back, as after a restore of etcd");
            // This makes `run` start again. Nothing is delivered before then, so no pass mixes the two histories.
            self.api.restores.send_modify(|restores| *restores += 1);
            return std::future::pending().await;
        }

        // A stream tells its version only at its end, which is too late for the check above. So a page comes first.
        if position.may_stream && !page.next.is_empty() {
            let mut count = 0;
            let deliver = |objects: Vec<_>| {
                count += objects.len();
                (self.sink)(Event::Listed(objects));
            };
            match stream_list(&self.api, &self.watched, &self.namespace, &page.version, deliver).await {
                Ok(version) => {
                    self.end_list(position, version, Some(count));
                    return Ok(());
                }
                Err(error) => {
                    tracing::debug!(kind = %self.watched.kind, %error, "listing in pages, since streaming has failed");
                    position.may_stream = false;
                    // What has been delivered is newer than the page, so the list must begin again.
                    if count > 0 {
                        return Err(error);
                    }
                }
            }
        }

        let mut count = 0;
        loop {
            let Page { objects, version, next } = page;
            count += objects.len();
            (self.sink)(Event::Listed(objects));
            if next.is_empty() || self.depth.is_changes() {
                self.end_list(position, version, next.is_empty().then_some(count));
                return Ok(());
            }
            page = self.api.page(&self.watched.kind, &request, &next).await?;
        }
    }

    fn end_list(&self, position: &mut Position, version: String, count: Option<usize>) {
        (self.sink)(Event::ListEnded { version: version.clone() });
        self.set_listed(position.restores);
        position.version = version;
        position.confirmed = Instant::now();
        position.count = count;
        position.had_outage = false;
        position.needs_list = false;
    }

    /// Whether a stalled watch has missed nothing. A kind in which nothing happens looks the same as a dead connection,
    /// a stuck watch cache or a restored etcd, so only a list can tell. It reads metadata alone and keeps none.
    async fn is_current(&self, position: &mut Position) -> Result<bool, ApiError> {
        let request = self.watched.list(&self.namespace).metadata_only();
        let mut after = String::new();
        let mut count = 0;
        loop {
            let page = self.api.page(&self.watched.kind, &request, &after).await?;
            let has_missed_a_write = page.objects.iter().any(|object| is_ahead(object.version(), &position.version));
            if has_missed_a_write || is_ahead(&position.version, &page.version) {
                return Ok(false);
            }
            count += page.objects.len();
            after = page.next;
            if after.is_empty() {
                break;
            }
        }
        let Some(expected) = position.count.replace(count) else {
            // With no earlier count, a missed deletion cannot be ruled out this once.
            (self.sink)(Event::ListEnded { version: position.version.clone() });
            return Ok(true);
        };
        Ok(count == expected)
    }

    async fn follow(&self, position: &mut Position) -> Result<Ending, ApiError> {
        // Rights are checked only when a watch opens, so none stays open for long.
        let seconds = rand::random_range(300..600);
        let opened = Instant::now();
        let mut request = (self.watched.list(&self.namespace))
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("resourceVersion", &position.version)
            .with("timeoutSeconds", &seconds.to_string());
        let has_objects = self.depth.has_objects();
        if !has_objects {
            request =
                request.accepting("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json");
        }
        // The deadline carries over from one connection to the next, so that watches which keep breaking stall too.
        let idle_timeout = self.watched.idle_timeout;
        let Ok(body) = timeout_at(position.confirmed + idle_timeout, self.api.stream(&request)).await else {
            return Ok(Ending::Stalled);
        };
        let mut body = body?;
        self.set_error(None);
        if position.had_outage {
            return Ok(Ending::Recovered);
        }

        (self.sink)(Event::Opened { has_objects });
        tokio::select! {
            ending = self.read_events(&mut body, position, opened + Duration::from_secs(seconds)) => ending,
            () = self.depth.deepened(), if !has_objects => Ok(Ending::Closed),
        }
    }

    /// `due` is when the server is to end the watch.
    async fn read_events(&self, body: &mut Body, position: &mut Position, due: Instant) -> Result<Ending, ApiError> {
        let mut lines = WatchLines::new(&self.watched.kind);
        while let Ok(frame) = timeout_at(position.confirmed + self.watched.idle_timeout, body.frame()).await {
            let Some(frame) = frame else {
                let is_early = Instant::now() + CLOCK_SLACK < due;
                return Ok(if is_early { Ending::ClosedEarly } else { Ending::Closed });
            };
            // A broken connection is not reported. If the server is down, the next attempt says so.
            let Ok(Ok(data)) = frame.map(|frame| frame.into_data()) else { return Ok(Ending::Broken) };
            lines.read(&data, |event_type, object| self.deliver(event_type, object, position))?;
        }
        Ok(Ending::Stalled)
    }

    fn deliver(&self, event_type: EventType, object: Arc<Object>, position: &mut Position) {
        // A stuck watch cache still sends bookmarks, but each has the same version.
        if object.version() != position.version {
            object.version().clone_into(&mut position.version);
            position.confirmed = Instant::now();
        }
        match (event_type, &mut position.count) {
            (EventType::Added, Some(count)) => *count += 1,
            (EventType::Deleted, Some(count)) => *count = count.saturating_sub(1),
            _ => {}
        }
        (self.sink)(match event_type {
            EventType::Bookmark => Event::Bookmark { version: position.version.clone() },
            EventType::Deleted => Event::Deleted(object),
            _ => Event::Changed(object),
        });
    }

    fn set_listed(&self, restores: u64) {
        self.progress.send_if_modified(|progress| progress.listed_after.replace(restores) != Some(restores));
    }

    fn set_error(&self, error: Option<ApiError>) {
        if self.progress.borrow().error == error {
            return;
        }
        if let Some(error) = &error {
            tracing::warn!(kind = %self.watched.kind, %error, "watch failed");
        }
        self.progress.send_modify(|progress| progress.error = error);
    }
}
