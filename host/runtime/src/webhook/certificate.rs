//! Keeps the authorities' Secret, and this replica's certificate, current.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use pintle_cluster::{api::Request, cache::Cache};
use pintle_model::id::Name;
use rustls::ServerConfig;
use serde_json::json;
use tokio::sync::Notify;

use super::{Trust, Webhooks, authority::Authorities};
use crate::{
    backoff,
    host::Host,
    program::{Secrets, secret_kind},
};

const KEY: &str = "authorities.json";
const REISSUE_EVERY: Duration = Duration::from_secs(3600);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// Every replica does this, leader or not. The writes are conditional, so they agree on one outcome.
pub async fn maintain(host: &Host, webhooks: &Webhooks) {
    let name = Name::new(&host.namespace, &host.per_shard("pintle-webhook"));
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    let _watch =
        Cache::start(&host.api, host.watched_secret(name.name()), None, Arc::new(move |_| notify.notify_one()));
    let (mut authorities, mut failures) = (Authorities::default(), 0);
    loop {
        let pause = match refresh(host, &name, &mut authorities).await.and_then(|()| trust(&authorities, webhooks)) {
            Ok(trust) => {
                webhooks.trust.send_replace(Some(trust));
                failures = 0;
                REISSUE_EVERY
            }
            Err(error) => {
                tracing::warn!(secret = %name, error = format!("{error:#}"), "cannot renew the webhook certificate");
                failures += 1;
                backoff::after(failures, MAX_BACKOFF)
            }
        };
        let _elapsed = tokio::time::timeout(pause, changed.notified()).await;
    }
}

/// A Secret that was deleted or damaged is put back from memory, so nothing that trusts it has to change.
async fn refresh(host: &Host, name: &Name, authorities: &mut Authorities) -> anyhow::Result<()> {
    let kind = secret_kind();
    let live = host.api.get(&kind, name).await?;
    let stored =
        live.as_ref().and_then(|live| serde_json::from_slice::<Authorities>(Secrets::of(live).0.get(KEY)?).ok());
    let renewed = stored.as_ref().unwrap_or(authorities).renewed(Timestamp::now())?;
    if stored.as_ref() != Some(&renewed) {
        let data = json!({KEY: BASE64_STANDARD.encode(serde_json::to_vec(&renewed)?)});
        let request = match &live {
            Some(live) => Request::merge(
                &kind,
                name,
                "pintle",
                &json!({"metadata": {"resourceVersion": live.version()}, "data": data}),
            ),
            None => Request::create(&kind, name.namespace(), &json!({"metadata": {"name": name.name()}, "data": data})),
        };
        host.api.send(&request).await?;
    }
    *authorities = renewed;
    Ok(())
}

fn trust(authorities: &Authorities, webhooks: &Webhooks) -> anyhow::Result<Trust> {
    let (certificate, key) = authorities
        .issue(&webhooks.address.host(), Timestamp::now())
        .context("its authority is damaged; delete the Secret")?;
    let tls = ServerConfig::builder_with_provider(crate::tls::provider()).with_safe_default_protocol_versions()?;
    let tls = tls.with_no_client_auth().with_single_cert(vec![certificate], key)?;
    Ok(Trust { tls: Arc::new(tls), ca_bundle: BASE64_STANDARD.encode(authorities.bundle()) })
}
