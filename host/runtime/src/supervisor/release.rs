//! Removes a plugin's finalizer from parents that no pass will see again.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pintle_cluster::{Api, ApiError, events, fence::Fence, parent, watch::Watched};
use pintle_model::{
    call::{Event, EventType},
    keys,
    manifest::Manifest,
    object::Object,
    pluginstatus::{FinalizerScope, Running},
    registration::Registration,
    reply::Problem,
    selector::Selector,
};

use crate::{controller::watched_parents, host::Host};

const PARALLEL_RELEASES: usize = 8;

/// Returns how many parents keep the finalizer because they are being deleted.
pub async fn release(
    host: &Host,
    fence: &Fence,
    running: &Running,
    scope: FinalizerScope,
    except: Option<FinalizerScope>,
) -> Result<usize, Problem> {
    let FinalizerScope { resource, service_account, mut namespaces } = scope;
    let mut controllers = running.controllers_with_former().into_iter();
    let Some(mut manifest) = controllers.find(|controller| controller.parent.resource() == resource) else {
        return Err(Problem::new("ReleaseFailed", format!("the PluginStatus does not say what kind {resource} is")));
    };
    // A controller that now only admits had parents before.
    manifest.admit_only = false;
    let is_excepted = |namespace: &str| except.as_ref().is_some_and(|except| except.contains(namespace));
    namespaces.retain(|namespace| !is_excepted(namespace));
    let registration = Registration { service_account, namespaces, ..Registration::new("") };
    let api = host.api_for(&registration)?.fenced(fence.clone());
    let failed = |error| Problem::new("ReleaseFailed", error);

    let parents = Watched { labels: Selector::default(), ..watched_parents(host, &manifest, &registration) };
    let mut marked = parent::marked_by(&api, &parents, &manifest.name).await.map_err(failed)?;
    marked.retain(|parent| !is_excepted(parent.name().namespace()));
    let release = |marked| release_living(&api, &manifest, marked);
    let releases = stream::iter(marked.into_iter().map(release).collect::<Vec<_>>());
    let released: Vec<bool> = releases.buffer_unordered(PARALLEL_RELEASES).try_collect().await.map_err(failed)?;
    Ok(released.into_iter().filter(|released| !released).count())
}

/// False if the parent is being deleted, and so keeps the finalizer until a pass has cleaned up after it.
async fn release_living(api: &Api, manifest: &Manifest, parent: Arc<Object>) -> Result<bool, ApiError> {
    let is_released = parent::release(api, parent.clone(), &manifest.name, |live| !live.is_terminating()).await?;
    if is_released && manifest.needs_outside_children() {
        let message = format!(
            "the plugin no longer serves it, so any children outside its namespace will stay if it is deleted now; \
             they have the label {}={}",
            keys::PARENT_UID,
            parent.uid()
        );
        let event = Event { r#type: EventType::Warning, reason: "OutsideChildrenStay".into(), message };
        events::record(api, &parent, &manifest.name, &event).await;
    }
    Ok(is_released)
}
