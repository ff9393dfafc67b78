//! The ServiceAccount tokens of one plugin.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use pintle_engine::tokens::{AllowedToken, denied, service_account_kind};
use pintle_model::{call::ReadError, id::Name, reply::Problem};
use serde_json::{Value, json};
use tokio::{sync::OnceCell, time::Instant};

use crate::{Api, ApiError, api::Request};

/// The least that Kubernetes grants.
const LIFETIME: Duration = Duration::from_secs(600);
/// A token is handed out again for this long. What remains of it then outlasts the longest call.
const REUSE: Duration = Duration::from_secs(290);

/// It has no `Debug`, so that no token can reach a log.
#[derive(Default)]
pub struct Tokens {
    issued: Mutex<HashMap<AllowedToken, Issued>>,
    /// The audiences that the API server itself accepts.
    api_audiences: OnceCell<Vec<String>>,
}

struct Issued {
    asked_at: Instant,
    /// Calls that want the same token at once wait for one request.
    token: Arc<OnceCell<String>>,
}

impl Tokens {
    /// `api` acts as the plugin.
    pub async fn get(&self, api: &Api, wanted: &AllowedToken) -> Result<String, ReadError> {
        self.cell_for(wanted).get_or_try_init(|| self.issue(api, wanted)).await.cloned()
    }

    fn cell_for(&self, wanted: &AllowedToken) -> Arc<OnceCell<String>> {
        let is_fresh = |issued: &Issued| issued.asked_at.elapsed() < REUSE;
        let mut all = self.issued.lock();
        if let Some(issued) = all.get(wanted).filter(|issued| is_fresh(issued)) {
            return issued.token.clone();
        }
        all.retain(|_, issued| is_fresh(issued));
        let token = Arc::new(OnceCell::new());
        all.insert(wanted.clone(), Issued { asked_at: Instant::now(), token: token.clone() });
        token
    }

    async fn issue(&self, api: &Api, AllowedToken { account, audiences }: &AllowedToken) -> Result<String, ReadError> {
        // RBAC cannot limit audiences, and with a token for the API server a plugin could write as it pleased.
        let api_audiences = self.api_audiences.get_or_try_init(|| api_audiences(api, account)).await?;
        if let Some(audience) = audiences.iter().find(|audience| api_audiences.contains(audience)) {
            let cause = format!("{audience:?} is an audience of the API server, for which plugins get no token");
            return Err(denied(account, &cause));
        }
        let answer = request(api, account, audiences).await?;
        let token = answer["status"]["token"].as_str().map(str::to_owned);
        token.ok_or_else(|| ReadError::Unavailable(format!("the API server gave no token of ServiceAccount {account}")))
    }
}

/// The server fills in its own audiences where a request names none. The token that comes with them is dropped.
async fn api_audiences(api: &Api, account: &Name) -> Result<Vec<String>, ReadError> {
    let audiences = request(api, account, &[]).await?["spec"]["audiences"].take();
    serde_json::from_value(audiences)
        .map_err(|_| ReadError::Unavailable("the API server does not say which audiences are its own".into()))
}

async fn request(api: &Api, account: &Name, audiences: &[String]) -> Result<Value, ReadError> {
    if !api.may_write() {
        return Err(ReadError::Unavailable("this host is no longer the leader".into()));
    }
    let body = json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"audiences": audiences, "expirationSeconds": LIFETIME.as_secs()},
    });
    let kind = service_account_kind();
    let request = Request::create_subresource(&kind, account, "token", &body).storing_nothing();
    api.value(&request).await.map_err(|error| refusal(account, error))
}

fn refusal(account: &Name, error: ApiError) -> ReadError {
    if error.is_absent() {
        let message = format!("ServiceAccount {account} does not exist; create it");
        return ReadError::Refused(Problem::new("ServiceAccountNotFound", message));
    }
    if error.is_outage() { ReadError::Unavailable(error.message) } else { denied(account, &error.message) }
}

#[cfg(test)]
mod tests {
    use pintle_model::call::Limits;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_is_reused_only_while_it_outlasts_any_call_and_is_then_forgotten() {
        assert!(LIFETIME - REUSE > Limits::MAX_TIMEOUT);
        let wanted = |namespace| AllowedToken { account: Name::new(namespace, "a"), audiences: vec!["b".into()] };
        let tokens = Tokens::default();
        tokens.cell_for(&wanted("one")).set("first".into()).unwrap();
        assert!(!tokens.cell_for(&wanted("two")).initialized());

        tokio::time::advance(REUSE - Duration::from_secs(1)).await;
        assert_eq!(tokens.cell_for(&wanted("one")).get().unwrap(), "first");
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(!tokens.cell_for(&wanted("one")).initialized());
        assert_eq!(tokens.issued.lock().len(), 1);
    }
}
