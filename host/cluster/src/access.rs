//! Asks the API server which of the rights that a plugin needs its account lacks.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::BuildHasher,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{
    ClusterResourceScope, Resource,
    api::authorization::v1::{ResourceAttributes, ResourceRule, SelfSubjectAccessReview, SelfSubjectRulesReview},
};
use parking_lot::Mutex;
use pintle_model::rights::Right;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    Api, ApiError,
    api::{Request, kind_of},
};

const PARALLEL_REVIEWS: usize = 8;
/// A rules review must name a namespace. In one that cannot exist, it shows what holds everywhere.
const NO_NAMESPACE: &str = "-";
/// Once this many verbs are denied, no further namespace is checked. A longer list would help nobody.
const MAX_DENIED: usize = 50;
/// A failed check that took more reviews than this is not repeated while its first denial still holds.
const CHEAP_CHECK_REVIEWS: usize = 50;
/// After this long it is repeated anyway, so that the list shows what has been granted since.
const DENIAL_LIFETIME: Duration = Duration::from_secs(60);

/// One verb on one resource. An empty namespace stands for the whole cluster, and an empty name for any name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Need {
    namespace: String,
    group: String,
    resource: String,
    name: String,
    verb: String,
}

#[derive(Clone, Default)]
struct Check {
    denied: Vec<Need>,
    unchecked_namespaces: usize,
    reviews: usize,
}

/// Recent checks that were costly and failed, by a hash of the account and its needs. A plugin that waits for its
/// rights is checked every few seconds.
#[derive(Default)]
pub(crate) struct Denials(Mutex<HashMap<u64, (Instant, Check)>>);

/// Each missing right in words, such as `create, patch cronjobs.batch in namespace a`.
pub async fn missing(api: &Api, rights: &[Right]) -> Result<Vec<String>, ApiError> {
    let needs = expand(rights);
    let key = api.denials.0.lock().hasher().hash_one((&api.user, &needs));
    api.denials.0.lock().retain(|_, (checked, _)| checked.elapsed() < DENIAL_LIFETIME);
    let recent = api.denials.0.lock().get(&key).cloned();
    if let Some((_, check)) = recent
        && !is_allowed(api, &check.denied[0]).await?
    {
        return Ok(describe(&check));
    }

    let check = check(api, needs).await?;
    let mut denials = api.denials.0.lock();
    denials.remove(&key);
    if !check.denied.is_empty() && check.reviews > CHEAP_CHECK_REVIEWS {
        denials.insert(key, (Instant::now(), check.clone()));
    }
    Ok(describe(&check))
}

async fn check(api: &Api, needs: BTreeSet<Need>) -> Result<Check, ApiError> {
    let mut by_namespace: BTreeMap<String, Vec<Need>> = BTreeMap::new();
    for need in needs {
        by_namespace.entry(need.namespace.clone()).or_default().push(need);
    }
    let mut check = Check::default();
    for (namespace, mut needs) in by_namespace {
        if check.denied.len() >= MAX_DENIED {
            check.unchecked_namespaces += 1;
            continue;
        }
        // One review of the rules settles most needs. It cannot see every authorizer, so the rest are asked one by one.
        let rules = rules_in(api, &namespace).await?;
        needs.retain(|need| !rules.iter().any(|rule| grants(rule, need)));
        check.reviews += 1 + needs.len();
        let answers = stream::iter(needs).map(|need| async { is_allowed(api, &need).await.map(|it| (need, it)) });
        let answers: Vec<_> = answers.buffered(PARALLEL_REVIEWS).try_collect().await?;
        check.denied.extend(answers.into_iter().filter(|(_, allowed)| !allowed).map(|(need, _)| need));
    }
    Ok(check)
}

fn describe(check: &Check) -> Vec<String> {
    let mut verbs: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for need in &check.denied {
        let (resource, subresource) = need.resource.split_once('/').unwrap_or((&need.resource, ""));
        let mut target = resource.to_owned();
        let parts =
            [(".", &*need.group), ("/", subresource), (" named ", &need.name), (" in namespace ", &need.namespace)];
        for (separator, part) in parts {
            if !part.is_empty() {
                target.extend([separator, part]);
            }
        }
        verbs.entry(target).or_default().push(&need.verb);
    }
    let mut lines: Vec<_> = verbs.iter().map(|(target, verbs)| format!("{} {target}", verbs.join(", "))).collect();
    if check.unchecked_namespaces > 0 {
        lines.push(format!("and perhaps more, since {} of its namespaces went unchecked", check.unchecked_namespaces));
    }
    lines
}

fn expand(rights: &[Right]) -> BTreeSet<Need> {
    let mut needs = BTreeSet::new();
    let any_name = [String::new()];
    for Right { namespace, rule } in rights {
        let names = if rule.resource_names.is_empty() { &any_name[..] } else { &rule.resource_names };
        for group in &rule.api_groups {
            for resource in &rule.resources {
                for name in names {
                    needs.extend(rule.verbs.iter().map(|verb| Need {
                        namespace: namespace.clone().unwrap_or_default(),
                        group: group.clone(),
                        resource: resource.clone(),
                        name: name.clone(),
                        verb: verb.clone(),
                    }));
                }
            }
        }
    }
    needs
}

fn grants(rule: &ResourceRule, need: &Need) -> bool {
    let covers = |listed: &[String], wanted: &str| listed.iter().any(|entry| entry == "*" || entry == wanted);
    let names = rule.resource_names.as_deref().unwrap_or_default();
    covers(&rule.verbs, &need.verb)
        && covers(rule.api_groups.as_deref().unwrap_or_default(), &need.group)
        && covers(rule.resources.as_deref().unwrap_or_default(), &need.resource)
        && (names.is_empty() || names.contains(&need.name))
}

async fn rules_in(api: &Api, namespace: &str) -> Result<Vec<ResourceRule>, ApiError> {
    let mut review = SelfSubjectRulesReview::default();
    review.spec.namespace = Some(if namespace.is_empty() { NO_NAMESPACE } else { namespace }.into());
    Ok(ask(api, review).await?.status.unwrap_or_default().resource_rules)
}

async fn is_allowed(api: &Api, need: &Need) -> Result<bool, ApiError> {
    let (resource, subresource) = need.resource.split_once('/').unwrap_or((&need.resource, ""));
    let mut review = SelfSubjectAccessReview::default();
    review.spec.resource_attributes = Some(ResourceAttributes {
        namespace: Some(need.namespace.clone()),
        group: Some(need.group.clone()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        name: Some(need.name.clone()),
        verb: Some(need.verb.clone()),
        ..Default::default()
    });
    Ok(ask(api, review).await?.status.is_some_and(|status| status.allowed))
}

async fn ask<R>(api: &Api, review: R) -> Result<R, ApiError>
where
    R: Resource<Scope = ClusterResourceScope> + Serialize + DeserializeOwned,
{
    let answer = api.send(&Request::create(&kind_of::<R>(), "", &json!(review)).storing_nothing()).await?;
    serde_json::from_str(&answer).map_err(ApiError::malformed)
}
