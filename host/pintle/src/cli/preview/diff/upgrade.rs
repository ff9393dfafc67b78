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
use serde_json::{Value, json};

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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added_parent_kinds: Vec<String>,
    /// Their objects lose the plugin's finalizer, and keep their children.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_parent_kinds: Vec<String>,
    #[serde(skip)]
    pub reads_more: bool,
    /// One for each of the candidate's controllers, in their order.
    #[serde(skip)]
    pub definitions: Vec<Definition>,
}

#[derive(Clone)]
pub struct Definition {
    pub live_crd: Option<Value>,
    /// Of the CRD as it would then be.
    pub schema: Option<Schema>,
}

impl Upgrade {
    pub async fn examine(
        session: &Session,
        candidate: &Manifest,
        registration: &Registration,
        running: Option<&Running>,
    ) -> anyhow::Result<Self> {
        let mut upgrade =
            Self { new_rights: new_rights(session, candidate, registration, running).await, ..Self::default() };
        if let Some(running) = running {
            upgrade.refusal = running.manifest.check_upgrade(candidate, registration).err();
            upgrade.compare_kinds(&running.manifest, candidate);
        }
        let has_several_kinds = candidate.parents().count() > 1;
        for controller in candidate.controllers() {
            let live_crd = pintle_cluster::crd::get(&session.api, &controller.parent).await?;
            let next = upgrade.examine_crd(&controller, live_crd.as_ref(), registration.install_crd);
            let next = next.unwrap_or_else(|refusal| {
                upgrade.refusal.get_or_insert(refusal);
                None
            });
            if let (Some(live), Some(next)) = (&live_crd, &next) {
                // Among several CRDs, a field's path begins with the plural of the kind.
                let spec = |crd: &Value| match has_several_kinds {
                    true => json!({&controller.parent.plural: {"spec": crd["spec"]}}),
                    false => json!({"spec": crd["spec"]}),
                };
                upgrade.crd_changes.extend(changes(&Redactor::default(), spec(live), spec(next)));
            }
            let schema =
                next.as_ref().or(live_crd.as_ref()).and_then(|crd| Schema::of(crd, controller.parent.version()));
            upgrade.definitions.push(Definition { live_crd, schema });
        }
        Ok(upgrade)
    }

    fn compare_kinds(&mut self, old: &Manifest, candidate: &Manifest) {
        let kinds = |controllers: Vec<Manifest>| controllers.iter().map(|it| it.parent.to_string()).collect();
        self.added_parent_kinds = kinds(candidate.controllers_beyond(old));
        self.dropped_parent_kinds = kinds(old.controllers_beyond(candidate));
        for new in candidate.controllers() {
            let Some(old) = old.controller_of(&new.parent) else {
                // A controller is handed its parents and their children, which is reading too.
                self.reads_more = true;
                continue;
            };
            let dropped = old.child_kinds().filter(|kind| new.child_kind(&kind.api_version, &kind.kind).is_none());
            self.dropped_kinds.extend(dropped.map(ToString::to_string));
            let narrowed = old.outside_kinds().filter(|kind| new.has_child_kind(kind) && !new.reaches_outside(kind));
            self.dropped_kinds.extend(narrowed.map(|kind| format!("{kind} outside its parent's namespace")));
            self.reads_more |=
                new.reads.iter().any(|read| !old.reads.contains(read) && !old.reads.contains(&read.whole()));
        }
    }

    /// Returns what the live CRD would be changed to, if it would be.
    fn examine_crd(
        &mut self,
        controller: &Manifest,
        live: Option<&Value>,
        installs: bool,
    ) -> Result<Option<Value>, Problem> {
        let Some(wanted) = crd::prepare(controller)? else { return Ok(None) };
        match live {
            None if installs => self.creates_crd = true,
            None => {
                let message = format!("the CRD {} is not installed", controller.parent.resource());
                return Err(Problem::new("MissingKind", message));
            }
            Some(live) if installs => return crd::upgrade(live, &wanted),
            Some(live) => crd::check_compatible(live, &wanted)?,
        }
        Ok(None)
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
        let mut had = Vec::new();
        for mut controller in running.manifest.controllers() {
            // PluginStatus does not keep the CRD, and a controller that brings one now is taken to have done so then.
            controller.crd = candidate.controller_of(&controller.parent).and_then(|now| now.crd);
            had.extend(rights::needed(&controller, &old.namespaces, old.install_crd));
        }
        Some(had)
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
