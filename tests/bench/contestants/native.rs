//! The operator as kube-rs's own examples write one. SIGHUP queues every parent again.

mod job;
mod peer;

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::batch::v1::CronJob;
use kube::{
    Api, Client,
    runtime::{
        Controller,
        controller::{Action, Config},
        utils::Backoff,
        watcher,
    },
};
use tokio::signal::unix::{SignalKind, signal};

use crate::job::CronTab;

const RETRY: Duration = Duration::from_millis(500);

/// The default would keep the benchmark waiting for up to a minute after the API server's restart.
struct Steady;

impl Iterator for Steady {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(RETRY)
    }
}

impl Backoff for Steady {
    fn reset(&mut self) {}
}

async fn reconcile(tab: Arc<CronTab>, client: Arc<Client>) -> kube::Result<Action> {
    job::reconcile(&client, &tab).await?;
    Ok(Action::requeue(Duration::from_secs(3600)))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let mut hangups = signal(SignalKind::hangup())?;
    Controller::new(Api::<CronTab>::all(client.clone()), watcher::Config::default())
        .owns(Api::<CronJob>::all(client.clone()), watcher::Config::default())
        .with_config(Config::default().concurrency(peer::WORKERS))
        .trigger_backoff(Steady)
        .reconcile_all_on(stream::poll_fn(move |context| hangups.poll_recv(context)))
        .run(reconcile, |_, _, _| Action::requeue(RETRY), Arc::new(client))
        .for_each(|outcome| async move {
            if let Err(error) = outcome {
                eprintln!("{error}");
            }
        })
        .await;
    Ok(())
}
