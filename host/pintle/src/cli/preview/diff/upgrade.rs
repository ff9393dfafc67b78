//! What a candidate changes beyond any one parent: its CRD, its rights and its kinds.

use std::collections::BTreeSet;

use pintle_cluster::{access, pluginstatus::Running};
use pintle_engine::{
    preview::{FieldChange, changes},
    redact::Redactor,
};
use pintle_model::{
    crd::{self, Schema},
    manifest::Manifest,
    registration::Registration,
    reply::Problem,
    rights::{self, Right},
};
use serde::Serialize;
use serde_json::Value;

use crate::cli::preview::live::Session;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    /// Why the host would not load the candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Problem>,
    pub creates_crd: bool,
    pub crd_changes: Vec<FieldChange>,
    pub new_rights: Vec<String>,
    /// Child kinds that the candidate no longer declares. Their objects stay, and nothing looks after them.
    pub dropped_kinds: Vec<String>,
    #[serde(skip)]
    pub reads_more: bool,
    #[serde(skip)]
    pub live_crd: Option<Value>,
    /// Of the CRD as it would then be.
    #[serde(skip)]
    pub schema: Option<Schema>,
}

impl Upgrade {
    pub async fn examine(
        session: &Session,
        candidate: &Manifest,
        registration: &Registration,
        running: Option<&Running>,
    ) -> anyhow::Result<Self> {
        let live_crd = pintle_cluster::crd::get(&session.api, &candidate.parent).await?;
        let mut upgrade = Self {
            schema: live_crd.as_ref().and_then(|crd| Schema::of(crd, candidate.parent.version())),
            live_crd,
            new_rights: new_rights(session, candidate, registration, running).await,
            ..Self::default()
        };
        upgrade.refusal = upgrade.examine_crd(candidate, registration.install_crd).err();
        if let Some(Running { manifest: old, .. }) = running {
            let dropped =
                old.child_kinds().filter(|kind| candidate.child_kind(&kind.api_version, &kind.kind).is_none());
            upgrade.dropped_kinds = dropped.map(ToString::to_string).collect();
            upgrade.reads_more = candidate.reads.iter().any(|read| !old.reads.contains(read));
        }
        Ok(upgrade)
    }

    fn examine_crd(&mut self, candidate: &Manifest, installs: bool) -> Result<(), Problem> {
        let Some(wanted) = crd::prepare(candidate)? else { return Ok(()) };
        let Some(live) = &self.live_crd else {
            self.creates_crd = installs;
            let missing =
                || Problem::new("MissingKind", format!("the CRD {} is not installed", candidate.parent.resource()));
            return if installs { Ok(()) } else { Err(missing()) };
        };
        if !installs {
            return crd::check_compatible(live, &wanted);
        }
        if let Some(next) = crd::upgrade(live, &wanted)? {
            let spec = |crd: &Value| serde_json::json!({"spec": crd["spec"]});
            self.crd_changes = changes(&Redactor::default(), spec(live), spec(&next));
            self.schema = Schema::of(&next, candidate.parent.version());
        }
        Ok(())
    }
}

/// What the plugin's account lacks or, where that cannot be asked, what the running build did not need.
async fn new_rights(
    session: &Session,
    candidate: &Manifest,
    registration: &Registration,
    running: Option<&Running>,
) -> Vec<String> {
    let needed = rights::needed(candidate, &registration.namespaces, registration.install_crd);
    if let Some(account) = &registration.service_account
        && let Ok(missing) =
            access::missing(&session.api.impersonating(&session.host_namespace, account), &needed).await
    {
        return missing;
    }
    let had = running.and_then(|running| {
        let old = Registration::parse(&running.registration).ok()?;
        // PluginStatus does not keep the CRD, and a plugin that brings one now is taken to have done so then.
        let manifest = Manifest { crd: candidate.crd.as_ref().map(|_| Value::Null), ..running.manifest.clone() };
        Some(rights::needed(&manifest, &old.namespaces, old.install_crd))
    });
    needed.iter().filter_map(|right| beyond(right, had.as_deref().unwrap_or_default())).collect()
}

fn beyond(Right { namespace, rule }: &Right, had: &[Right]) -> Option<String> {
    let covering = had.iter().filter(|old| {
        (old.namespace.is_none() || old.namespace == *namespace)
            && (&old.rule.api_groups, &old.rule.resources) == (&rule.api_groups, &rule.resources)
            && (old.rule.resource_names.is_empty() || old.rule.resource_names == rule.resource_names)
    });
    let granted: BTreeSet<_> = covering.flat_map(|old| &old.rule.verbs).collect();
    let verbs: Vec<_> = rule.verbs.iter().filter(|verb| !granted.contains(verb)).map(String::as_str).collect();
    let resource = rule.resources.concat();
    let (resource, subresource) = resource.split_once('/').unwrap_or((&resource, ""));
    let parts = [
        (" ", resource),
        (".", &rule.api_groups.concat()),
        ("/", subresource),
        (" named ", &rule.resource_names.join(", ")),
        (" in namespace ", namespace.as_deref().unwrap_or_default()),
    ];
    let target: String =
        parts.iter().filter(|(_, part)| !part.is_empty()).flat_map(|(before, part)| [*before, *part]).collect();
    (!verbs.is_empty()).then(|| verbs.join(", ") + &target)
}
