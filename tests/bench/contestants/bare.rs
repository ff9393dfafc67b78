//! The limit: one list, then only the two unavoidable writes for each parent. It watches nothing.

mod job;
mod peer;

use futures::{StreamExt, TryStreamExt, stream};
use kube::{Api, Client, api::ListParams};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let tabs = Api::<job::CronTab>::all(client.clone()).list(&ListParams::default()).await?;
    let workers = usize::from(peer::WORKERS);
    stream::iter(&tabs.items).map(Ok).try_for_each_concurrent(workers, |tab| job::reconcile(&client, tab)).await?;
    // The driver reads the figures of a running process.
    std::future::pending().await
}
