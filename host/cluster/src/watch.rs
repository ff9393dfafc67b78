//! Lists a kind and follows its changes for as long as the task runs, through every fault.

use std::{sync::Arc, time::Duration};

use http_body_util::BodyExt;
use pintle_model::{crd, id::Kind, object::Object, selector::Selector};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use crate::{Api, ApiError, api::Request};

/// The server sends a bookmark every minute, so a watch that is silent for longer is dead.
pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// How far the server's clock may run ahead of ours in the course of one watch.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
const MIN_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);

/// What to watch.
#[derive(Clone)]
pub struct Watched {
    pub kind: Arc<Kind>,
    /// One watch for each; an empty name is the whole cluster.
    pub namespaces: Vec<String>,
    pub labels: Selector,
    pub fields: String,
    pub idle_timeout: Duration,
}

impl Watched {
    pub fn list(&self, namespace: &str) -> Request<'_> {
        Request::list(&self.kind, namespace)
            .with("labelSelector", &self.labels.to_string())
            .with("fieldSelector", &self.fields)
    }
}

/// Whether a set of watches is fit to decide by.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// The first list is complete.
    pub synced: bool,
    /// Why the last attempt to list or watch failed, until one succeeds.
    pub trouble: Option<ApiError>,
}

pub(crate) enum Event {
    /// What was delivered so far may differ from what the server now gives for the same resource versions.
    Doubted,
    ListBegan,
    Listed(Vec<Arc<Object>>),
    ListEnded {
        version: String,
    },
    Changed(Arc<Object>),
    Deleted(Arc<Object>),
    Bookmark {
        version: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Objects,
    /// No list, and only the metadata of what changes.
    Changes,
}

#[derive(PartialEq)]
enum Ending {
    /// The server closed the watch in good order, but before its time.
    Dismissed,
    Other,
}

pub(crate) struct Watcher<F> {
    pub api: Api,
    pub watched: Watched,
    pub namespace: String,
    pub depth: Depth,
    pub link: tokio::sync::watch::Sender<Link>,
    pub sink: F,
}

impl<F: Fn(Event)> Watcher<F> {
    pub async fn run(self) {
        let (mut version, mut delay) = (None, MIN_DELAY);
        loop {
            let began = Instant::now();
            if let Err(error) = self.attempt(&mut version).await {
                // After a restore of etcd, the version that we hold lies in the server's future.
                let expired = error.code == 410 || error.message.contains("Too large resource version");
                if expired || !error.is_outage() {
                    version = None;
                }
                let routine = expired || error.is_warming_up() && delay < MAX_DELAY;
                self.set_trouble(Some(error).filter(|_| !routine));
            }
            if began.elapsed() > MAX_DELAY {
                delay = MIN_DELAY;
            }
            sleep(delay.mul_f64(rand::random_range(0.5..1.0))).await;
            delay = (delay * 2).min(MAX_DELAY);
        }
    }

    async fn attempt(&self, version: &mut Option<String>) -> Result<(), ApiError> {
        let held = match version {
            Some(held) => held,
            None => version.insert(self.list().await?),
        };
        // A second or more after a CRD changes, the server ends its watches. Until then they prune by the old schema.
        let ending = self.follow(held).await?;
        if ending == Ending::Dismissed && self.depth == Depth::Objects && crd::may_define(&self.watched.kind) {
            (self.sink)(Event::Doubted);
            *version = None;
        }
        Ok(())
    }

    async fn list(&self) -> Result<String, ApiError> {
        let mut request = self.watched.list(&self.namespace);
        if self.depth == Depth::Changes {
            request = request.metadata_only().with("limit", "1");
        }
        (self.sink)(Event::ListBegan);
        let mut after = String::new();
        loop {
            let page = self.api.page(&self.watched.kind, &request, &after).await?;
            (self.sink)(Event::Listed(page.objects));
            if page.next.is_empty() || self.depth == Depth::Changes {
                (self.sink)(Event::ListEnded { version: page.version.clone() });
                self.link.send_if_modified(|link| !std::mem::replace(&mut link.synced, true));
                return Ok(page.version);
            }
            after = page.next;
        }
    }

    async fn follow(&self, version: &mut String) -> Result<Ending, ApiError> {
        // Rights are checked only when a watch opens, so none stays open for long.
        let (opened, seconds) = (Instant::now(), rand::random_range(300..600));
        let mut request = (self.watched.list(&self.namespace))
            .with("watch", "true")
            .with("allowWatchBookmarks", "true")
            .with("resourceVersion", version)
            .with("timeoutSeconds", &seconds.to_string());
        if self.depth == Depth::Changes {
            request =
                request.accepting("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json");
        }
        let Ok(body) = timeout(self.watched.idle_timeout, self.api.stream(&request)).await else {
            return Ok(Ending::Other);
        };
        let mut body = body?;
        self.set_trouble(None);

        let mut partial = Vec::new();
        while let Ok(frame) = timeout(self.watched.idle_timeout, body.frame()).await {
            let Some(frame) = frame else {
                let is_early = opened.elapsed() + CLOCK_SLACK < Duration::from_secs(seconds);
                return Ok(if is_early { Ending::Dismissed } else { Ending::Other });
            };
            // A broken connection is no trouble yet: the next attempt tells.
            let Ok(Ok(data)) = frame.map(|frame| frame.into_data()) else { break };
            for piece in data.split_inclusive(|&byte| byte == b'\n') {
                if !piece.ends_with(b"\n") {
                    partial.extend_from_slice(piece);
                } else if partial.is_empty() {
                    self.deliver(piece, version)?;
                } else {
                    partial.extend_from_slice(piece);
                    self.deliver(&std::mem::take(&mut partial), version)?;
                }
            }
        }
        Ok(Ending::Other)
    }

    fn deliver(&self, line: &[u8], version: &mut String) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct Line<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let Line { r#type, object } = serde_json::from_slice(line).map_err(ApiError::malformed)?;
        if r#type == "ERROR" {
            return Err(ApiError::answered(500, object.get()));
        }
        let object = Arc::new(Object::parse(&self.watched.kind, object.get()).map_err(ApiError::malformed)?);
        object.version().clone_into(version);
        (self.sink)(match r#type {
            "BOOKMARK" => Event::Bookmark { version: version.clone() },
            "DELETED" => Event::Deleted(object),
            _ => Event::Changed(object),
        });
        Ok(())
    }

    fn set_trouble(&self, trouble: Option<ApiError>) {
        let changed = self.link.send_if_modified(|link| std::mem::replace(&mut link.trouble, trouble) != link.trouble);
        if let Some(error) = self.link.borrow().trouble.as_ref().filter(|_| changed) {
            tracing::warn!(kind = %self.watched.kind, %error, "watch failed");
        }
    }
}

/// The tasks that watch one kind. Dropping this ends them.
#[derive(Default)]
pub struct Watches {
    tasks: Vec<tokio_util::task::AbortOnDropHandle<()>>,
    links: Vec<tokio::sync::watch::Receiver<Link>>,
}

impl Watches {
    pub(crate) fn start(
        &mut self,
        api: &Api,
        watched: &Watched,
        namespace: &str,
        depth: Depth,
        sink: impl Fn(Event) + Send + Sync + 'static,
    ) {
        use tracing::Instrument;
        let (link, receiver) = tokio::sync::watch::channel(Link::default());
        let watcher =
            Watcher { api: api.clone(), watched: watched.clone(), namespace: namespace.into(), depth, link, sink };
        self.tasks.push(tokio_util::task::AbortOnDropHandle::new(tokio::spawn(watcher.run().in_current_span())));
        self.links.push(receiver);
    }

    pub fn links(&self) -> Links {
        Links(self.links.clone())
    }
}

/// The state of any number of watches.
#[derive(Clone, Default)]
pub struct Links(Vec<tokio::sync::watch::Receiver<Link>>);

impl Links {
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn current(&self) -> Link {
        Link {
            synced: self.0.iter().all(|link| link.borrow().synced),
            trouble: self.0.iter().find_map(|link| link.borrow().trouble.clone()),
        }
    }

    /// Waits for a change since the last wait. It never ends once the watches have.
    pub async fn changed(&mut self) {
        let changes = self.0.iter_mut().map(|link| Box::pin(link.changed())).collect::<Vec<_>>();
        if changes.is_empty() || futures::future::select_all(changes).await.0.is_err() {
            std::future::pending().await
        }
    }

    pub async fn synced(&mut self) {
        while !self.current().synced {
            self.changed().await;
        }
    }
}

impl FromIterator<Links> for Links {
    fn from_iter<I: IntoIterator<Item = Links>>(links: I) -> Self {
        links.into_iter().fold(Self::default(), Self::and)
    }
}
