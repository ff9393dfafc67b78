//! Asks the API server which of the rights that a plugin needs its account lacks.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use pintle_model::{id::Kind, rights::Right};
use serde_json::{Value, json};

use crate::{Api, ApiError, api::Request};

const PARALLEL_REVIEWS: usize = 8;
/// A rules review must name a namespace. In one that cannot exist, it shows what holds everywhere.
const NO_NAMESPACE: &str = "-";

/// One verb on one resource. Empty texts stand for the whole cluster and for any name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    namespace: String,
    group: String,
    resource: String,
    name: String,
    verb: String,
}

/// Each missing right in words, such as `create, patch cronjobs.batch in namespace a`.
pub async fn missing(api: &Api, rights: &[Right]) -> Result<Vec<String>, ApiError> {
    let mut needs = expand(rights);
    // One review of the rules settles most. It cannot see every authorizer, so the rest are asked one by one.
    let namespaces: BTreeSet<_> = needs.iter().map(|need| need.namespace.clone()).collect();
    for namespace in namespaces {
        let spec = json!({"namespace": if namespace.is_empty() { NO_NAMESPACE } else { &namespace }});
        let status = review(api, "SelfSubjectRulesReview", spec).await?;
        let rules = status["resourceRules"].as_array().map_or(&[][..], Vec::as_slice);
        needs.retain(|need| need.namespace != namespace || !rules.iter().any(|rule| grants(rule, need)));
    }
    let answers = stream::iter(needs).map(|need| denied(api, need)).buffered(PARALLEL_REVIEWS);
    let denied: Vec<_> = answers.try_collect().await?;

    let mut verbs: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for Need { namespace, group, resource, name, verb } in denied.into_iter().flatten() {
        let (resource, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
        let part = |before: &str, text: &str| if text.is_empty() { String::new() } else { format!("{before}{text}") };
        let target = [
            part("", resource),
            part(".", &group),
            part("/", subresource),
            part(" named ", &name),
            part(" in namespace ", &namespace),
        ];
        verbs.entry(target.concat()).or_default().push(verb);
    }
    Ok(verbs.into_iter().map(|(target, verbs)| format!("{} {target}", verbs.join(", "))).collect())
}

fn expand(rights: &[Right]) -> BTreeSet<Need> {
    let mut needs = BTreeSet::new();
    for Right { namespace, rule } in rights {
        let any_name = [String::new()];
        let names = if rule.resource_names.is_empty() { &any_name[..] } else { &rule.resource_names };
        for (group, resource) in
            rule.api_groups.iter().flat_map(|group| rule.resources.iter().map(move |resource| (group, resource)))
        {
            for (name, verb) in names.iter().flat_map(|name| rule.verbs.iter().map(move |verb| (name, verb))) {
                let [group, resource, name, verb] = [group, resource, name, verb].map(String::clone);
                needs.insert(Need { namespace: namespace.clone().unwrap_or_default(), group, resource, name, verb });
            }
        }
    }
    needs
}

fn grants(rule: &Value, need: &Need) -> bool {
    let listed = |field: &str| rule[field].as_array().map_or(&[][..], Vec::as_slice);
    let covers = |field, wanted: &str| listed(field).iter().any(|entry| entry == "*" || entry == wanted);
    covers("verbs", &need.verb)
        && covers("apiGroups", &need.group)
        && covers("resources", &need.resource)
        && (listed("resourceNames").is_empty() || listed("resourceNames").iter().any(|name| *name == need.name))
}

async fn denied(api: &Api, need: Need) -> Result<Option<Need>, ApiError> {
    let (resource, subresource) = need.resource.split_once('/').unwrap_or((&need.resource, ""));
    let attributes = json!({
        "namespace": need.namespace, "group": need.group, "resource": resource, "subresource": subresource,
        "name": need.name, "verb": need.verb,
    });
    let status = review(api, "SelfSubjectAccessReview", json!({"resourceAttributes": attributes})).await?;
    Ok((status["allowed"] != true).then_some(need))
}

async fn review(api: &Api, kind: &str, spec: Value) -> Result<Value, ApiError> {
    let kind = Kind::new("authorization.k8s.io/v1", kind, &format!("{}s", kind.to_ascii_lowercase()), false);
    let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec});
    Ok(api.value(&Request::create(&kind, "", &body).storing_nothing()).await?["status"].take())
}
