//! The time from an edit of a parent to the status that answers it.

use std::{
    collections::HashMap,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{CRON_TABS, milliseconds, parent_name};
use crate::{
    contestant::{Contestant, Running},
    feed::Feed,
    stage::{Stage, is_ready, wait_until},
};

const EDITS: usize = 200;
/// Lets a contestant finish what it does after writing the status.
const PAUSE: Duration = Duration::from_millis(5);
const BACKLOG_EDITS: usize = 50;
const BACKLOG_PAUSE: Duration = Duration::from_millis(10);

pub fn is_settled(parent: &Value) -> bool {
    parent["status"]["observedGeneration"] == parent["metadata"]["generation"] && is_ready(parent)
}

/// One edit at a time, in milliseconds.
pub fn at_rest(stage: &Stage, feed: &Feed, parents: usize) -> Vec<f64> {
    let times = spread(parents, EDITS).flat_map(|name| {
        sleep(PAUSE);
        answers(feed, HashMap::from([edit(stage, name)]))
    });
    times.collect()
}

/// Has every parent queued again, and edits some meanwhile without waiting for answers.
pub fn behind_backlog(stage: &Stage, feed: &Feed, parents: usize, who: Contestant, running: &mut Running) -> Vec<f64> {
    let has_backlog = |running: &Running| who != Contestant::Pintle || running.metric("pintle_queue_depth") > 0.0;
    if who == Contestant::Pintle {
        stage.patch_registration("crontab", json!({"metadata": {"annotations": {"pintle.dev/reload": "resync"}}}));
        wait_until("the resyncs are queued", || has_backlog(running));
    } else {
        running.hang_up();
        sleep(BACKLOG_PAUSE);
    }
    let mut sent = HashMap::new();
    for name in spread(parents, BACKLOG_EDITS) {
        sent.extend([edit(stage, name)]);
        sleep(BACKLOG_PAUSE);
        // An edit made after the queue has drained would flatter the figure.
        if !has_backlog(running) {
            break;
        }
    }
    answers(feed, sent)
}

fn spread(parents: usize, most: usize) -> impl Iterator<Item = String> {
    (0..parents).step_by(parents.div_ceil(most)).map(parent_name)
}

fn edit(stage: &Stage, name: String) -> (String, Instant) {
    let sent = Instant::now();
    stage.patch(&format!("{CRON_TABS}/{name}"), json!({"spec": {"image": "busybox:2"}}));
    (name, sent)
}

fn answers(feed: &Feed, mut sent: HashMap<String, Instant>) -> Vec<f64> {
    let mut times = Vec::new();
    while !sent.is_empty() {
        let event = feed.next();
        if is_settled(&event.object) && event.object["spec"]["image"] == "busybox:2" {
            let name = event.object["metadata"]["name"].as_str().expect("it has a name");
            times.extend(sent.remove(name).map(|sent| milliseconds(sent, event.at)));
        }
    }
    times
}
