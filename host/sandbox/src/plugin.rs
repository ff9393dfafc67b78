//! A loaded plugin and the calls into it.

use std::{fmt, sync::Arc};

use pintle_model::{
    call::{Call, Called, Effects, Fault, Observed},
    manifest::Manifest,
    reply::{Admitted, Desired, Failure, Problem, Progress},
};
use wasmtime::component::{ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Linker, Lower};

use crate::{
    contract::{self, types},
    exports::{self, Admission, Converted, Finalized, Hooks, PassArguments, Reconciled, Reconciler},
    image::Image,
    limits::Limit,
    schedule::{PluginScheduler, Preemption},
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
        image: Image,
        linker: &Linker<State>,
        scheduler: PluginScheduler,
    ) -> Result<Self, Problem> {
        let runner = Runner { linked: exports::link(linker, &image.component)?, scheduler };
        let Reconciler { describe, reconcile } = Reconciler::find(&runner.linked)?;
        let described: Called<String> = runner.run(CallKind::Describe, describe, ()).await;
        let json = described.result.map_err(|fault| invalid_manifest(format!("`describe` failed: {fault}")))?;
        let manifest = Arc::new(Manifest::parse(&json).map_err(invalid_manifest)?);
        let hooks = Hooks::find(&runner.linked, &manifest)?;
        // Later calls need few of the pages that mapping and `describe` made resident.
        image.release();
        let controllers = match manifest.further_controllers.as_slice() {
            [] => Vec::new(),
            _ => manifest.controllers().into_iter().map(Arc::new).collect(),
        };
        Ok(Self { image: Arc::new(image), runner: Arc::new(runner), manifest, controllers, reconcile, hooks })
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

    pub async fn reconcile(&self, call: Call, parent: &str, children: &[Observed]) -> Called<Result<Desired, Failure>> {
        let limit = call.limits.children;
        let children: Vec<_> = children.iter().map(contract::Observed::from).collect();
        let called = self.call::<PassArguments, Reconciled>(call, Some(self.reconcile), (parent, &children)).await;
        translate(called, |desired| check_list_lengths(desired, limit))
    }

    pub async fn finalize(&self, call: Call, parent: &str, children: &[Observed]) -> Called<Result<Progress, Failure>> {
        let limit = call.limits.children;
        let children: Vec<_> = children.iter().map(contract::Observed::from).collect();
        let called = self.call::<PassArguments, Finalized>(call, self.hooks.finalize, (parent, &children)).await;
        translate(called, |progress| match progress {
            contract::Progress::Pending(desired) => check_list_lengths(desired, limit).map(Progress::Pending),
            contract::Progress::Done => Ok(Progress::Done),
        })
    }

    pub async fn admit(&self, call: Call, object: &str, old: Option<&str>) -> Called<Result<Admitted, Problem>> {
        translate(self.call::<_, Admission>(call, self.hooks.admit, (object, old)).await, |it| Ok(it.into()))
    }

    pub async fn convert(&self, call: Call, object: &str, api_version: &str) -> Called<Result<String, Problem>> {
        translate(self.call::<_, Converted>(call, self.hooks.convert, (object, api_version)).await, Ok)
    }

    /// Lets the kernel drop this plugin's resident code. It is safe at any time; the next call pages in what it needs.
    pub fn release_memory(&self) {
        self.image.release();
    }

    async fn call<Arguments: ComponentNamedList + Lower, Reply: Lift + 'static>(
        &self,
        call: Call,
        export: Option<ComponentExportIndex>,
        arguments: Arguments,
    ) -> Called<Reply> {
        let Some(export) = export else {
            let fault = Fault::Trap("it was called for a hook that its manifest does not name".into());
            return Called { result: Err(fault), effects: Effects::default() };
        };
        self.runner.run(CallKind::Serve(call, self.manifest.clone()), export, arguments).await
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plugin({} {})", self.manifest.name, self.manifest.version)
    }
}

struct Runner {
    linked: InstancePre<State>,
    scheduler: PluginScheduler,
}

impl Runner {
    /// Makes an instance, calls one function and discards the instance. The clock starts once a slot is free.
    async fn run<Arguments: ComponentNamedList + Lower, Reply: Lift + 'static>(
        &self,
        kind: CallKind,
        export: ComponentExportIndex,
        arguments: Arguments,
    ) -> Called<Reply> {
        let _slot = self.scheduler.slot().await;
        let mut store = State::store(self.linked.engine(), kind);
        let timeout = store.data().limits.timeout;
        let preemption = Preemption::install(&mut store);
        let call = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            let function = instance.get_typed_func::<Arguments, (Reply,)>(&mut store, export)?;
            Ok(function.call_async(&mut store, arguments).await?.0)
        };
        // Dropping the future also ends a guest that is asleep in an import, which no epoch would reach.
        let outcome = tokio::time::timeout(timeout, self.scheduler.run(&preemption, call)).await;
        let timed_out = |_| Err(Limit::Timeout.exceeded(format!("it did not return within {timeout:?}")).into());
        store.data().finish(outcome.unwrap_or_else(timed_out))
    }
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
