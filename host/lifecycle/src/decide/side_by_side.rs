//! Whether two builds can each serve some of the parents, as a staged rollout needs.

use pintle_model::{
    manifest::{Hook, Manifest},
    registration::Registration,
};

use crate::Loaded;

/// Whether two builds of one controller see the same parents, through the same account.
pub fn serve_the_same_parents(one: (&Manifest, &Registration), other: (&Manifest, &Registration)) -> bool {
    let ((ours, a), (theirs, b)) = (one, other);
    (&ours.parent, ours.role, &ours.selection) == (&theirs.parent, theirs.role, &theirs.selection)
        && ours.admit_only == theirs.admit_only
        && (&a.service_account, &a.namespaces, &a.selector) == (&b.service_account, &b.namespaces, &b.selector)
}

/// Why the two cannot share one set of watches, or why a rollback could not undo the candidate's work.
pub(super) fn why_not_side_by_side(stable: &Loaded, candidate: &Loaded) -> Option<String> {
    for old in stable.manifest.controllers() {
        let Some(new) = candidate.manifest.controller_of(&old.parent) else {
            return Some(format!("it no longer serves {}", old.parent.resource()));
        };
        if let Some(cause) = why_other_watches((&old, &stable.registration), (&new, &candidate.registration)) {
            return Some(cause.into());
        }
    }
    // Its CRD would outlast a rollback, and the stable build could not convert it.
    let added = candidate.manifest.controllers_beyond(&stable.manifest);
    let converted = added.iter().find(|added| added.has(Hook::Convert))?;
    Some(format!("it adds {}, whose versions need converting", converted.parent.resource()))
}

fn why_other_watches(
    stable: (&Manifest, &Registration),
    candidate: (&Manifest, &Registration),
) -> Option<&'static str> {
    let (old, new) = (stable.0, candidate.0);
    let versions = |manifest: &Manifest| {
        let versions = manifest.crd.iter().filter_map(|crd| crd["spec"]["versions"].as_array()).flatten();
        versions.map(|version| (version["name"].clone(), version["storage"].clone())).collect::<Vec<_>>()
    };
    let child_differs = new.children.iter().any(|child| {
        old.children.iter().any(|old| old.kind.is(&child.kind.api_version, &child.kind.kind) && old != child)
    });
    let read_differs = (new.reads.iter()).any(|read| {
        old.readable(&read.kind.api_version, &read.kind.kind).is_some_and(|old| old.whole() != read.whole())
    });
    let patch_differs = new.patches.iter().any(|patch| {
        let old = old.patchable(&patch.kind.api_version, &patch.kind.kind);
        old.is_some_and(|old| old.kind != patch.kind || old.scope != patch.scope)
    });
    if old.parent != new.parent || versions(old) != versions(new) {
        Some("it changes the CRD's versions")
    } else if !serve_the_same_parents(stable, candidate) {
        Some("it comes with another serviceAccount, other namespaces or another selection")
    } else if child_differs || read_differs || patch_differs {
        Some("it watches a kind at another version or scope")
    } else {
        None
    }
}
