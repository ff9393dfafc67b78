//! Whether the kinds that a plugin needs are served, and the installing of its CRD.

use std::{collections::BTreeSet, time::Duration};

use pintle_model::{
    crd,
    health::condition,
    id::{Kind, Name},
    reply::Problem,
};
use serde_json::{Value, json};

use crate::{
    Api, ApiError,
    api::{Request, group_path},
};

const ESTABLISH_POLL: Duration = Duration::from_millis(20);
/// With a pause that grows by `ESTABLISH_POLL` each time, these take 16 s; several API servers need 5.
const ESTABLISH_ATTEMPTS: u32 = 40;

pub fn kind() -> Kind {
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
}

fn failed(name: &str, error: &ApiError) -> Problem {
    let reason = match error.code {
        _ if error.is_outage() || error.is_conflict() => "ClusterUnreachable",
        403 => "MissingRights",
        _ => "InvalidCRD",
    };
    Problem::new(reason, format!("CRD {name}: {error}"))
}

/// The CRD behind a kind, if it has one.
pub async fn get(api: &Api, of: &Kind) -> Result<Option<Value>, Problem> {
    if !crd::may_define(of) {
        return Ok(None);
    }
    match api.value(&Request::get(&kind(), &Name::new("", &of.resource()))).await {
        Err(error) if error.is_absent() => Ok(None),
        answer => answer.map(Some).map_err(|error| failed(&of.resource(), &error)),
    }
}

/// The write that creates or extends a CRD, if one is needed.
fn install_request<'a>(
    kind: &'a Kind,
    name: &Name,
    manager: &str,
    live: Option<&Value>,
    wanted: &Value,
) -> Result<Option<Request<'a>>, Problem> {
    let Some(live) = live else {
        // This is an apply, since RBAC can confine that to one name and cannot so confine a POST. The resource
        // version makes it fail if someone else has just created the CRD.
        let mut body = wanted.clone();
        body["metadata"]["resourceVersion"] = "1".into();
        return Ok(Some(Request::apply(kind, name, manager, &body)));
    };
    let Some(upgraded) = crd::upgrade(live, wanted)? else { return Ok(None) };
    let mut patch = json!({"metadata": upgraded["metadata"], "spec": upgraded["spec"]});
    if upgraded["spec"]["conversion"].is_object() {
        patch["spec"]["conversion"] = replacing_conversion(&upgraded["spec"]["conversion"]);
    }
    Ok(Some(Request::merge(kind, name, manager, &patch)))
}

/// Asks whether the server would accept the write that [`install`] makes.
pub async fn dry_run(api: &Api, of: &Kind, manager: &str, live: Option<&Value>, wanted: &Value) -> Result<(), Problem> {
    let (kind, name) = (kind(), Name::new("", &of.resource()));
    if let Some(request) = install_request(&kind, &name, manager, live, wanted)? {
        api.send(&request.dry_run()).await.map_err(|error| failed(name.name(), &error))?;
    }
    Ok(())
}

/// Creates or extends a CRD, writing only if it must, and returns it once it is established.
pub async fn install(
    api: &Api,
    of: &Kind,
    manager: &str,
    mut live: Option<Value>,
    wanted: &Value,
) -> Result<Value, Problem> {
    let (kind, name) = (kind(), Name::new("", &of.resource()));
    if let Some(request) = install_request(&kind, &name, manager, live.as_ref(), wanted)? {
        live = Some(api.value(&request).await.map_err(|error| failed(name.name(), &error))?);
        tracing::info!(crd = name.name(), "CRD installed");
    }
    for attempt in 1..=ESTABLISH_ATTEMPTS {
        let Some(current) = live else { break };
        let find =
            |r#type, status: &str| condition(&current["status"], r#type).filter(|found| found["status"] == status);
        if find("Established", "True").is_some() {
            return Ok(current);
        }
        if let Some(refusal) = find("NamesAccepted", "False") {
            let cause = refusal["message"].as_str().unwrap_or_default();
            return Err(Problem::new("InvalidCRD", format!("CRD {name}: its names clash with another CRD's: {cause}")));
        }
        tokio::time::sleep(ESTABLISH_POLL * attempt).await;
        live = get(api, of).await?;
    }
    Err(Problem::new("MissingKind", format!("CRD {name} is not established yet")))
}

/// Sets nothing but the conversion of a CRD that is otherwise someone else's.
pub async fn set_conversion(
    api: &Api,
    of: &Kind,
    manager: &str,
    live: &Value,
    wanted: &Value,
) -> Result<Value, Problem> {
    if live["spec"]["conversion"] == *wanted {
        return Ok(live.clone());
    }
    let (kind, name) = (kind(), Name::new("", &of.resource()));
    let patch = json!({"spec": {"conversion": replacing_conversion(wanted)}});
    api.value(&Request::merge(&kind, &name, manager, &patch)).await.map_err(|error| failed(name.name(), &error))
}

/// A merge patch removes only what it names, and a conversion may have but one address.
fn replacing_conversion(conversion: &Value) -> Value {
    let mut patch = json!({"strategy": conversion["strategy"], "webhook": conversion["webhook"]});
    if let Some(client) = patch.pointer_mut("/webhook/clientConfig").and_then(Value::as_object_mut) {
        for address in ["url", "service"] {
            client.entry(address).or_insert(Value::Null);
        }
    }
    patch
}

/// The kinds that one group version serves; none if it is unknown. Asking for one at a time keeps a broken
/// aggregated API from mattering to plugins that do not use it.
pub async fn served(api: &Api, api_version: &str) -> Result<Vec<Kind>, ApiError> {
    let list = match api.value(&Request::get_path(group_path(api_version))).await {
        Err(error) if error.code == 404 => return Ok(Vec::new()),
        list => list?,
    };
    let resources = list["resources"].as_array().into_iter().flatten();
    let kinds = resources.filter_map(|resource| {
        let plural = resource["name"].as_str().filter(|name| !name.contains('/'))?;
        Some(Kind::new(api_version, resource["kind"].as_str()?, plural, resource["namespaced"] == true))
    });
    Ok(kinds.collect())
}

/// Checks that each kind is served just as the manifest describes it. An optional one may be absent, or be down.
pub async fn check_served(api: &Api, kinds: &[&Kind]) -> Result<(), Problem> {
    let versions: BTreeSet<_> = kinds.iter().map(|kind| kind.api_version.as_str()).collect();
    let kinds_of = |version| async move {
        let is_required = kinds.iter().any(|kind| kind.api_version == version && !kind.optional);
        match served(api, version).await {
            Err(error) if is_required => Err(Problem::new("ClusterUnreachable", error)),
            served => Ok(served.unwrap_or_default()),
        }
    };
    let served = futures::future::try_join_all(versions.into_iter().map(kinds_of)).await?.concat();
    let mut missing = Vec::new();
    for wanted in kinds.iter().filter(|wanted| !served.contains(wanted)) {
        match served.iter().find(|kind| kind.api_version == wanted.api_version && kind.kind == wanted.kind) {
            Some(actual) => {
                let scope = if actual.namespaced { "namespaced" } else { "cluster-scoped" };
                let message =
                    format!("the manifest is wrong about {wanted}: it is {scope}, with the plural {}", actual.plural);
                return Err(Problem::new("InvalidManifest", message));
            }
            None if wanted.optional => {}
            None => missing.push(format!("{wanted}, from the CRD {}", wanted.resource())),
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let message =
        format!("the cluster does not serve {}; the plugin starts by itself once it does", missing.join(", nor "));
    Err(Problem::new("MissingKind", message))
}
