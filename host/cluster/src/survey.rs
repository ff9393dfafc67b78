//! Lists what a host would have in its caches.

use std::{collections::HashMap, sync::Arc};

use futures::future::try_join_all;
use pintle_model::{
    id::{Kind, Name},
    keys,
    manifest::Manifest,
    object::Object,
    owner::Owner,
    scope::NamespaceScope,
};

use crate::{Api, ApiError, api::Request};

/// The objects of a kind in a scope. A kind that is not served has none.
pub async fn list_all(
    api: &Api,
    kind: &Kind,
    scope: &NamespaceScope,
    labels: &str,
) -> Result<Vec<Arc<Object>>, ApiError> {
    let (kind, mut found) = (Arc::new(kind.clone()), Vec::new());
    for namespace in scope.scopes(&kind) {
        let request = Request::list(&kind, &namespace).with("labelSelector", labels);
        let visible = |object: &Object| !scope.hides(&kind, object.name().namespace(), object.name().name());
        match api.list(&kind, &request, visible).await {
            Err(error) if error.code == 404 => {}
            listed => found.extend(listed?),
        }
    }
    Ok(found)
}

/// The objects with the plugin's label, under the parent that each names.
pub async fn children_by_parent(
    api: &Api,
    manifest: &Manifest,
    scope: &NamespaceScope,
) -> Result<HashMap<Name, Vec<Arc<Object>>>, ApiError> {
    let labels = &format!("{}={}", keys::MANAGED_BY, manifest.name);
    let list = |kind| async move { list_all(api, kind, &scope.of_children(manifest, kind), labels).await };
    let lists = try_join_all(manifest.child_kinds().map(list)).await?;
    let mut families: HashMap<_, Vec<_>> = HashMap::new();
    for child in lists.into_iter().flatten() {
        if let Some(parent) = Owner::parent_named_by(&child, &manifest.parent) {
            families.entry(parent).or_default().push(child);
        }
    }
    Ok(families)
}
