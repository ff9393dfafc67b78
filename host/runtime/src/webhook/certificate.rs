//! Keeps the authorities' Secret, and this replica's certificate, current.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use pintle_cluster::{api::Request, cache::Cache};
use pintle_model::id::Name;
use rustls::ServerConfig;
use serde_json::json;
use tokio::sync::Notify;

use super::{Certificates, Webhooks, authority::Authorities};
use crate::{backoff, host::Host, program::secret_kind};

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
    let mut authorities = Authorities::default();
    let mut failures = 0;
    loop {
        let refreshed = refresh(host, &name, &mut authorities).await;
        let pause = match refreshed.and_then(|()| issue(&authorities, webhooks)) {
            Ok(certificates) => {
                webhooks.certificates.send_replace(Some(certificates));
                failures = 0;
                REISSUE_EVERY
            }
            Err(error) => {
                tracing::warn!(secret = %name, error = format!("{error:#}"), "cannot renew the webhook certificate");
                failures += 1;
                backoff::after(failures, MAX_BACKOFF)
            }
        };
        tokio::time::timeout(pause, changed.notified()).await.ok();
    }
}

/// A Secret that was deleted or damaged is put back from memory, so nothing that trusts it has to change. A damaged
/// authority never gets into memory, so a host that has known no other makes a new one.
async fn refresh(host: &Host, name: &Name, authorities: &mut Authorities) -> anyhow::Result<()> {
    let kind = secret_kind();
    let live = host.api.get(&kind, name).await?;
    let stored = live.as_ref().and_then(|live| stored_in(live.json()));
    let intact = stored.as_ref().and_then(Authorities::intact);
    if live.is_some() && (intact.is_none() || intact != stored) {
        tracing::warn!(secret = %name, "replacing a damaged webhook authority");
    }
    let renewed = intact.as_ref().unwrap_or(authorities).renewed(Timestamp::now())?;
    if stored.as_ref() != Some(&renewed) {
        let data = [(KEY.to_owned(), ByteString(serde_json::to_vec(&renewed)?))];
        let mut secret = Secret { data: Some(data.into()), ..Secret::default() };
        secret.metadata.name = Some(name.name().into());
        secret.metadata.resource_version = live.as_ref().map(|live| live.version().into());
        let request = match live {
            Some(_) => Request::merge(&kind, name, "pintle", &json!(secret)),
            None => Request::create(&kind, name.namespace(), &json!(secret)),
        };
        host.api.send(&request).await?;
    }
    *authorities = renewed;
    Ok(())
}

fn stored_in(secret: &str) -> Option<Authorities> {
    let secret: Secret = serde_json::from_str(secret).ok()?;
    serde_json::from_slice(&secret.data?.get(KEY)?.0).ok()
}

fn issue(authorities: &Authorities, webhooks: &Webhooks) -> anyhow::Result<Certificates> {
    let (certificate, key) = authorities.issue(&webhooks.address.host(), Timestamp::now())?;
    let tls = ServerConfig::builder_with_provider(crate::tls::provider()).with_safe_default_protocol_versions()?;
    let tls = tls.with_no_client_auth().with_single_cert(vec![certificate], key)?;
    Ok(Certificates { tls: Arc::new(tls), ca_bundle: BASE64_STANDARD.encode(authorities.bundle()) })
}
