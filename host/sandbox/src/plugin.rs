//! A loaded plugin and the calls into it.

use std::{fmt, sync::Arc};

use pintle_budget::Purpose;
use pintle_model::{
    attachment,
    call::{Call, Called, Effects, Fault, Observed},
    crd,
    manifest::Manifest,
    reply::{Admitted, Desired, Failure, Problem, Progress},
};
use wasmtime::component::{ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower};

use crate::{
    attachments::Attachments,
    contract::{self, types},
    exports::{self, Admission, Converted, Finalized, Hooks, PassArguments, Reconciled, Reconciler},
    footprint::Weigh,
    image::Image,
    instance,
    limits::Limit,
    schedule::{Scheduler, Share},
    state::{CallKind, State},
};

/// A linked component with its manifest. Calls share nothing, so any number may run at once, and dropping a call's
/// future ends it.
#[derive(Clone)]
pub struct Plugin {
    image: Arc<Image>,
    runner: Arc<Runner>,
    manifest: Arc<Manifest>,
    /// The manifest of each controller, if there are several.
    controllers: Vec<Arc<Manifest>>,
    reconcile: ComponentExportIndex,
    hooks: Hooks,
}

impl Plugin {
    pub(crate) async fn link(
        image: Arc<Image>,
        attachments: Option<Arc<Attachments>>,
        linker: &Linker<State>,
        scheduler: &Scheduler,
    ) -> Result<Self, Problem> {
        let linked = exports::link(linker, &image.component)?;
        let Reconciler { describe, reconcile } = Reconciler::find(&linked)?;
        let unnamed = scheduler.share("", Purpose::Passes);
        let described: Called<String> =
            instance::call(&linked, attachments.clone(), &unnamed, CallKind::Describe, describe, ()).await;
        let json = described.result.map_err(|fault| invalid_manifest(format!("`describe` failed: {fault}")))?;
        let manifest = Arc::new(Manifest::parse(&json).map_err(invalid_manifest)?);
        let hooks = Hooks::find(&linked, &manifest)?;
        let share = |purpose| scheduler.share(&manifest.name, purpose);
        let runner = Runner { linked, attachments, passes: share(Purpose::Passes), hooks: share(Purpose::Hooks) };
        // Later calls need few of the pages that mapping and `describe` made resident.
        image.release();
        let controllers = match manifest.further_controllers.as_slice() {
            [] => Vec::new(),
            _ => manifest.controllers().into_iter().map(Arc::new).collect(),
        };
        Ok(Self { image, runner: Arc::new(runner), manifest, controllers, reconcile, hooks })
    }

    /// The same component for each of its controllers, with that controller's manifest. Calls go through these.
    pub fn controllers(&self) -> Vec<Self> {
        if self.controllers.is_empty() {
            return vec![self.clone()];
        }
        let narrowed =
            |manifest: &Arc<Manifest>| Self { manifest: manifest.clone(), controllers: Vec::new(), ..self.clone() };
        self.controllers.iter().map(narrowed).collect()
    }

    /// The one of [`Plugin::controllers`] whose parents are of this kind, at any version.
    pub fn controller_of(&self, api_version: &str, kind: &str) -> Option<Self> {
        self.controllers().into_iter().find(|controller| controller.manifest.parent.is(api_version, kind))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// One of the manifest's `crds`, as it is installed.
    pub fn further_crd(&self, name: &str) -> Result<serde_json::Value, Problem> {
        let read = |attachments: &Attachments| attachments.read(&attachment::of_crd(name));
        let json = self.runner.attachments.as_deref().map_or(Ok(None), read);
        let json = json.map_err(|error| Problem::new("CacheFailed", format!("CRD {name} cannot be read: {error}")))?;
        crd::prepare_further(name, json.as_deref())
    }

    pub async fn reconcile(&self, call: Call, parent: &str, children: &[Observed]) -> Called<Result<Desired, Failure>> {
        let limit = call.limits.children;
        let children: Vec<_> = children.iter().map(contract::Observed::from).collect();
        let called = self
            .call::<PassArguments, Reconciled>(Purpose::Passes, call, Some(self.reconcile), (parent.into(), children))
            .await;
        translate(called, |desired| check_list_lengths(desired, limit))
    }

    pub async fn finalize(&self, call: Call, parent: &str, children: &[Observed]) -> Called<Result<Progress, Failure>> {
        let limit = call.limits.children;
        let children: Vec<_> = children.iter().map(contract::Observed::from).collect();
        let called = self
            .call::<PassArguments, Finalized>(Purpose::Passes, call, self.hooks.finalize, (parent.into(), children))
            .await;
        translate(called, |progress| match progress {
            contract::Progress::Pending(desired) => check_list_lengths(desired, limit).map(Progress::Pending),
            contract::Progress::Done => Ok(Progress::Done),
        })
    }

    pub async fn admit(&self, call: Call, object: &str, old: Option<&str>) -> Called<Result<Admitted, Problem>> {
        let arguments = (object.to_owned(), old.map(str::to_owned));
        let called = self.call::<_, Admission>(Purpose::Hooks, call, self.hooks.admit, arguments).await;
        translate(called, |admitted| Ok(admitted.into()))
    }

    pub async fn convert(&self, call: Call, object: &str, api_version: &str) -> Called<Result<String, Problem>> {
        let arguments = (object.to_owned(), api_version.to_owned());
        translate(self.call::<_, Converted>(Purpose::Hooks, call, self.hooks.convert, arguments).await, Ok)
    }

    /// Lets the kernel drop this plugin's resident code. It is safe at any time; the next call pages in what it needs.
    pub fn release_memory(&self) {
        self.image.release();
    }

    async fn call<Arguments: ComponentNamedList + Lower + 'static, Reply: Lift + Weigh + 'static>(
        &self,
        purpose: Purpose,
        call: Call,
        export: Option<ComponentExportIndex>,
        arguments: Arguments,
    ) -> Called<Reply> {
        let Some(export) = export else {
            let fault = Fault::Trap("it was called for a hook that its manifest does not name".into());
            return Called { result: Err(fault), effects: Effects::default() };
        };
        let share = if purpose == Purpose::Hooks { &self.runner.hooks } else { &self.runner.passes };
        let kind = CallKind::Serve(call, self.manifest.clone());
        instance::call(&self.runner.linked, self.runner.attachments.clone(), share, kind, export, arguments).await
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plugin({} {})", self.manifest.name, self.manifest.version)
    }
}

struct Runner {
    linked: InstancePre<State>,
    attachments: Option<Arc<Attachments>>,
    passes: Share,
    hooks: Share,
}

fn translate<A, B, E, F: From<E>>(
    called: Called<Result<A, E>>,
    accept: impl FnOnce(A) -> Result<B, Fault>,
) -> Called<Result<B, F>> {
    let result = called.result.and_then(|reply| match reply {
        Ok(value) => accept(value).map(Ok),
        Err(refusal) => Ok(Err(refusal.into())),
    });
    Called { result, effects: called.effects }
}

fn check_list_lengths(desired: types::Desired, limit: usize) -> Result<Desired, Fault> {
    let lists = [("children", desired.children.len()), ("keep", desired.keep.len()), ("remove", desired.remove.len())];
    match lists.into_iter().find(|(_, count)| *count > limit) {
        Some((list, count)) => {
            Err(Limit::Children.exceeded(format!("`{list}` has {count} entries, more than {limit}")))
        }
        None => Ok(desired.into()),
    }
}

fn invalid_manifest(message: impl fmt::Display) -> Problem {
    Problem::new("InvalidManifest", message)
}
