//! Kubernetes Events.

use pintle_model::{call::Event, id::Kind, keys, object::Object, text};
use serde_json::json;

use crate::{Api, api::Request};

const MAX_MESSAGE_BYTES: usize = 1000;

/// Records an Event about `object`. An Event is a courtesy, so a failure is only logged.
pub async fn record(api: &Api, object: &Object, plugin: &str, event: &Event) {
    let namespace = Some(object.name().namespace()).filter(|namespace| !namespace.is_empty()).unwrap_or("default");
    let now = format!("{:.0}", jiff::Timestamp::now());
    let stem: String = object.name().name().chars().take(200).collect();
    let body = json!({
        "metadata": {"name": format!("{}.{:016x}", stem.trim_end_matches(['.', '-']), rand::random::<u64>())},
        "involvedObject": {
            "apiVersion": object.kind().api_version,
            "kind": object.kind().kind,
            "namespace": object.name().namespace(),
            "name": object.name().name(),
            "uid": object.uid(),
        },
        "type": event.r#type,
        "reason": text::reason(&event.reason),
        "message": text::printable(&event.message, MAX_MESSAGE_BYTES),
        "source": {"component": keys::manager(plugin)},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    if let Err(error) = api.send(&Request::create(&Kind::new("v1", "Event", "events", true), namespace, &body)).await {
        tracing::debug!(%error, reason = event.reason, "event not recorded");
    }
}
