//! A watch whose events carry the time at which they arrived.

use std::{
    collections::HashSet,
    sync::mpsc::{Receiver, channel},
    time::Instant,
};

use pintle_devtools::localstack::runtime;
use pintle_harness::{block_on, eventually};
use reqwest::Method;
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::stage::{PATIENCE, Stage};

pub struct Event {
    pub at: Instant,
    pub deleted: bool,
    pub object: Value,
}

pub struct Feed {
    lines: Receiver<(Instant, Vec<u8>)>,
    reader: JoinHandle<()>,
}

impl Feed {
    /// Follows a collection from now on.
    pub fn open(stage: &Stage, path: &str) -> Self {
        // The server refuses a watch until it has filled its cache of that kind.
        let mut response = eventually(&format!("{path} can be watched"), || {
            let list = stage.get(&format!("{path}?limit=1"));
            let version = list["metadata"]["resourceVersion"].as_str().expect("a list has a version");
            let watch = stage.api().request(Method::GET, &format!("{path}?watch=true&resourceVersion={version}"));
            block_on(async { watch.timeout(PATIENCE).send().await?.error_for_status() })
        });
        let (sender, lines) = channel();
        let reader = runtime().spawn(async move {
            let mut line = Vec::new();
            while let Ok(Some(chunk)) = response.chunk().await {
                for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                    line.extend_from_slice(piece);
                    if line.ends_with(b"\n") && sender.send((Instant::now(), std::mem::take(&mut line))).is_err() {
                        return;
                    }
                }
            }
        });
        Self { lines, reader }
    }

    pub fn next(&self) -> Event {
        let (at, line) = self.lines.recv_timeout(PATIENCE).expect("the contestant makes progress");
        let mut event: Value = serde_json::from_slice(&line).expect("an event is JSON");
        assert_ne!(event["type"], "ERROR", "the driver's watch failed: {event}");
        Event { at, deleted: event["type"] == "DELETED", object: event["object"].take() }
    }

    /// The time by which `count` different objects have each had an event that is `wanted`.
    pub fn until(&self, count: usize, wanted: impl Fn(&Event) -> bool) -> Instant {
        let mut seen = HashSet::new();
        loop {
            let event = self.next();
            if wanted(&event) && seen.insert(event.object["metadata"]["uid"].to_string()) && seen.len() == count {
                return event.at;
            }
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.reader.abort();
    }
}
