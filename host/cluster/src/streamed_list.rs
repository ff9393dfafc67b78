//! A list that the server sends from its cache, one object at a time, as the opening events of a watch.

use std::{sync::Arc, time::Duration};

use http_body_util::BodyExt;
use pintle_model::object::Object;
use tokio::time::timeout;

use crate::{
    Api, ApiError,
    watch::Watched,
    watch_lines::{EventType, WatchLines},
};

/// On the bookmark that follows the last object.
const END: &str = "k8s.io/initial-events-end";
/// An aggregated API server may take the request for a plain watch, and then never sends that bookmark.
const MAX_SILENCE: Duration = Duration::from_secs(10);

/// Delivers every object as of `not_before` or later, and returns the resource version that they are of.
pub(crate) async fn stream_list(
    api: &Api,
    watched: &Watched,
    namespace: &str,
    not_before: &str,
    mut deliver: impl FnMut(Vec<Arc<Object>>),
) -> Result<String, ApiError> {
    let request = (watched.list(namespace))
        .with("watch", "true")
        .with("allowWatchBookmarks", "true")
        .with("sendInitialEvents", "true")
        .with("resourceVersionMatch", "NotOlderThan")
        .with("resourceVersion", not_before);
    let cut_short = || ApiError::unanswered("the list did not come to its end");
    let mut body = timeout(MAX_SILENCE, api.stream(&request)).await.map_err(|_| cut_short())??;
    let mut lines = WatchLines::new(&watched.kind);
    loop {
        let Ok(Some(Ok(frame))) = timeout(MAX_SILENCE, body.frame()).await else { return Err(cut_short()) };
        let mut events = Vec::new();
        let data = frame.into_data().map_err(|_| cut_short())?;
        lines.read(&data, |event_type, object| events.push((event_type, object)))?;

        let mut objects = Vec::new();
        for (event_type, object) in events {
            match event_type {
                EventType::Added => objects.push(object),
                EventType::Bookmark if object.meta().annotations.contains_key(END) => {
                    deliver(objects);
                    return Ok(object.version().into());
                }
                _ => return Err(ApiError::unanswered("the server answered a list with a plain watch")),
            }
        }
        deliver(objects);
    }
}
