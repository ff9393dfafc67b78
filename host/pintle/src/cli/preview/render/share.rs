//! Shares the objects in a user's files out among a plugin's controllers.

use anyhow::bail;
use pintle_model::{
    id::ObjectKey,
    input::{Document, FieldPath, did_you_mean},
    keys,
    manifest::Manifest,
};
use pintle_sandbox::Plugin;

use super::scene::{gives_namespace_labels, type_of};
use crate::cli::preview::terminal;

/// The objects that concern one controller.
pub struct Share {
    pub controller: Plugin,
    pub given: Vec<Document>,
    pub observed: Vec<Document>,
}

/// A share for each controller that has a parent among `given`. An object that none knows goes to the first, which says so.
pub fn among(plugin: &Plugin, given: Vec<Document>, observed: Vec<Document>) -> anyhow::Result<Vec<Share>> {
    let controllers = plugin.controllers();
    if controllers.len() == 1 {
        return Ok(vec![Share { controller: plugin.clone(), given, observed }]);
    }
    let mut shares = Vec::new();
    for controller in controllers {
        if given.iter().any(|document| is_parent(controller.manifest(), document)) {
            shares.push(Share { controller, given: Vec::new(), observed: Vec::new() });
        }
    }
    if shares.is_empty() {
        let kinds: Vec<_> = plugin.manifest().parents().map(|(kind, _)| kind.to_string()).collect();
        let advice =
            did_you_mean(type_of(&given[0]).1, plugin.manifest().parents().map(|(kind, _)| kind.kind.as_str()));
        let name = &plugin.manifest().name;
        bail!(terminal::one_line(format_args!(
            "the input holds no {}, which {name} serves{advice}",
            kinds.join(" or ")
        )));
    }

    for document in given {
        let takers = those_that(&shares, |controller| {
            is_parent(controller, &document)
                || sees(controller, &document)
                || gives_namespace_labels(controller, &document)
        });
        for index in if takers.is_empty() { vec![0] } else { takers } {
            shares[index].given.push(document.clone());
        }
    }
    for document in observed {
        let mut takers = those_that(&shares, |controller| may_be_child(controller, &document));
        if takers.len() > 1 {
            let message = format!(
                "there are several parents, so annotate it with its own: {}: GROUP/KIND/NAMESPACE/NAME",
                keys::PARENT
            );
            bail!(document.error(&FieldPath::of(&["metadata"]), message));
        }
        // To the other controllers it is an object like any that they read.
        for index in those_that(&shares, |controller| sees(controller, &document) && !is_parent(controller, &document))
        {
            if takers != [index] {
                shares[index].given.push(document.clone());
            }
        }
        if takers.is_empty() {
            takers = those_that(&shares, |controller| knows(controller, &document));
        }
        shares[takers.first().copied().unwrap_or(0)].observed.push(document);
    }
    Ok(shares)
}

fn those_that(shares: &[Share], holds: impl Fn(&Manifest) -> bool) -> Vec<usize> {
    (0..shares.len()).filter(|index| holds(shares[*index].controller.manifest())).collect()
}

fn is_parent(controller: &Manifest, document: &Document) -> bool {
    let (api_version, kind) = type_of(document);
    controller.parent.is(api_version, kind)
}

/// Whether the controller may read or patch objects of this kind.
fn sees(controller: &Manifest, document: &Document) -> bool {
    let (api_version, kind) = type_of(document);
    controller.readable(api_version, kind).is_some() || controller.patchable(api_version, kind).is_some()
}

fn knows(controller: &Manifest, document: &Document) -> bool {
    let (api_version, kind) = type_of(document);
    controller.kinds().any(|known| known.is(api_version, kind))
}

/// Whether it is of a child kind, and names no parent of another kind than the controller's.
fn may_be_child(controller: &Manifest, document: &Document) -> bool {
    let ((api_version, kind), metadata) = (type_of(document), &document.value["metadata"]);
    let annotated = metadata["annotations"][keys::PARENT].as_str().and_then(ObjectKey::from_path);
    let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
    let owner = owners.find(|owner| owner["controller"] == true).and_then(|owner| owner["kind"].as_str());
    let named = annotated.as_ref().map(|parent| parent.kind.as_str()).or(owner);
    controller.child_kind(api_version, kind).is_some() && named.is_none_or(|named| named == controller.parent.kind)
}
