//! The rules that a manifest must meet beyond its shape.

use std::collections::HashSet;

use super::{Gauge, Hook, KindScope, MAX_CONTROLLERS, MAX_GAUGES, MAX_KINDS, MAX_WARNING_BYTES, Manifest, Role};
use crate::{
    attachment,
    id::{Kind, is_dns_label},
};

impl Manifest {
    pub(super) fn check(&self) -> Result<(), String> {
        if !is_dns_label(&self.name) {
            return Err(format!("name {:?} must be 1 to 63 lower-case letters, digits and inner dashes", self.name));
        }
        if !(1..=128).contains(&self.version.len()) || !self.version.bytes().all(|c| c.is_ascii_graphic()) {
            return Err("version must be 1 to 128 printable characters with no spaces".into());
        }
        self.check_parents()?;
        for controller in self.controllers() {
            controller.check_controller().map_err(|cause| match self.further_controllers.as_slice() {
                [] => cause,
                _ => format!("the controller of {}: {cause}", controller.parent.kind),
            })?;
        }
        self.check_gauges()?;
        self.check_crds()?;
        if self.warnings.iter().map(|warning| warning.len() + 1).sum::<usize>() > MAX_WARNING_BYTES {
            return Err(format!("its warnings are longer than {MAX_WARNING_BYTES} bytes"));
        }
        self.check_rules()
    }

    /// The guest tells its controllers apart by the group and kind of the object that it is handed.
    fn check_parents(&self) -> Result<(), String> {
        if self.parents().count() > MAX_CONTROLLERS {
            return Err(format!("it has more than {MAX_CONTROLLERS} controllers"));
        }
        let mut seen = HashSet::new();
        for (parent, _) in self.parents() {
            let is_new_kind = seen.insert(format!("{}/{}", parent.group(), parent.kind));
            if !is_new_kind || !seen.insert(parent.resource()) {
                return Err(format!("two controllers have the parent kind {}; a plugin has one for each", parent.kind));
            }
        }
        Ok(())
    }

    fn check_controller(&self) -> Result<(), String> {
        if self.kinds().count() > MAX_KINDS {
            return Err(format!("it names more than {MAX_KINDS} kinds"));
        }
        self.kinds().try_for_each(check_kind)?;
        check_distinct("children", self.child_kinds())?;
        check_distinct("patches", self.patches.iter().map(|patch| &patch.kind))?;
        check_distinct("reads", self.reads.iter().map(|read| &read.kind))?;
        self.check_scopes()?;
        self.parse_selection().map_err(|cause| format!("selection: {cause}"))?;
        self.check_role()?;
        crate::admission::check(self)?;
        self.check_tokens()
    }

    fn check_scopes(&self) -> Result<(), String> {
        let is_out_of_reach = |kind: &Kind, scope: KindScope| {
            scope == KindScope::ParentNamespace && !(self.parent.namespaced && kind.namespaced)
        };
        // A cluster-scoped parent has its children anywhere, and may always patch itself.
        if self.parent.namespaced
            && let Some(child) = self.children.iter().find(|child| is_out_of_reach(&child.kind, child.scope))
        {
            return Err(format!(
                "{} is cluster-scoped, so it cannot be the child of a namespaced parent unless it has the scope \"cluster\"",
                child.kind
            ));
        }
        let reads = self.reads.iter().map(|read| ("read", &read.kind, read.scope));
        let patches = self.patches.iter().filter(|patch| self.parent.namespaced || patch.kind != self.parent);
        for (verb, kind, scope) in reads.chain(patches.map(|patch| ("patched", &patch.kind, patch.scope))) {
            if is_out_of_reach(kind, scope) {
                return Err(format!(
                    "{kind} cannot be {verb} in the parent's namespace, since one of them has none; give it the scope \"cluster\""
                ));
            }
        }
        Ok(())
    }

    fn check_tokens(&self) -> Result<(), String> {
        for token in &self.tokens {
            let account = &token.service_account;
            if !account.split('.').all(is_dns_label) {
                return Err(format!("tokens: {account:?} is not the name of a ServiceAccount"));
            }
            // With no audience, Kubernetes would make a token for the API server itself.
            if token.audiences.is_empty() || token.audiences.iter().any(String::is_empty) {
                return Err(format!("tokens: name the audiences for which {account} may have a token"));
            }
        }
        Ok(())
    }

    fn check_role(&self) -> Result<(), String> {
        match self.role {
            // An owner's objects must be told from another owner's by a list or a watch.
            Role::Owner
                if self.selection.as_ref().is_some_and(|it| it.annotations.len() + it.namespace_labels.len() > 0) =>
            {
                Err("an owner's selection has only labels".into())
            }
            Role::Decorator if self.crd.is_some() => Err("a decorator cannot bring a CRD".into()),
            Role::Decorator if self.has(Hook::Convert) => {
                Err("a decorator cannot convert objects that it does not own".into())
            }
            _ if self.has(Hook::Convert) && self.crd.is_none() => Err("the convert hook needs a CRD".into()),
            _ => Ok(()),
        }
    }

    fn check_crds(&self) -> Result<(), String> {
        if self.crds.len() > attachment::MAX_COUNT {
            return Err(format!("it brings more than {} crds", attachment::MAX_COUNT));
        }
        for name in &self.crds {
            let group = name.split_once('.').map_or("", |(_, group)| group);
            if !group.contains('.') || !name.split('.').all(is_dns_label) || group == "pintle.dev" {
                return Err(format!("crds: {name:?} is not the name of a CRD that a plugin may bring"));
            }
            if self.parents().any(|(parent, _)| parent.resource() == *name) {
                return Err(format!("crds: {name} is a parent kind, whose CRD belongs in its controller's `crd`"));
            }
        }
        Ok(())
    }

    fn check_gauges(&self) -> Result<(), String> {
        if self.gauges.len() > MAX_GAUGES {
            return Err(format!("it declares more than {MAX_GAUGES} gauges"));
        }
        let mut names = HashSet::new();
        for Gauge { name, .. } in &self.gauges {
            let legal = name.len() <= 63
                && name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_');
            if !legal || !names.insert(name) {
                return Err(format!("gauge {name:?} must be declared once, in snake_case of at most 63 characters"));
            }
        }
        Ok(())
    }

    fn check_rules(&self) -> Result<(), String> {
        let mut words =
            self.rules.iter().flat_map(|rule| rule.api_groups.iter().chain(&rule.resources).chain(&rule.verbs));
        match words.find(|word| word.contains('*')) {
            Some(word) => Err(format!("rules may hold no wildcard, but one has {word:?}; list what is needed")),
            None => Ok(()),
        }
    }
}

/// Kinds become parts of request paths, so only what Kubernetes itself allows may pass.
fn check_kind(kind: &Kind) -> Result<(), String> {
    if kind.group() == "pintle.dev" {
        return Err(format!("{kind} is in the host's own group, which no plugin may use"));
    }
    let group_is_legal = !kind.api_version.contains('/') || kind.group().split('.').all(is_dns_label);
    let legal = group_is_legal
        && is_dns_label(kind.version())
        && is_dns_label(&kind.plural)
        && is_dns_label(&kind.kind.to_ascii_lowercase());
    if legal {
        return Ok(());
    }
    Err(format!(
        "apiVersion {:?}, kind {:?} and plural {:?} do not name a kind as \"batch/v1\", \"CronJob\" and \"cronjobs\" do",
        kind.api_version, kind.kind, kind.plural
    ))
}

fn check_distinct<'a>(list: &str, mut kinds: impl Iterator<Item = &'a Kind>) -> Result<(), String> {
    let mut seen = HashSet::new();
    match kinds.find(|kind| !seen.insert((kind.group(), &kind.kind))) {
        Some(kind) => Err(format!("{list} names {} twice; one version of it is enough", kind.kind)),
        None => Ok(()),
    }
}
