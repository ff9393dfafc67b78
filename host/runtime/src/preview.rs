//! Runs the engine's pass over a live parent, with a dry run in place of every write.

use std::sync::Arc;

use pintle_cluster::{Api, ApiError, dry_run::DryRunCluster, readiness::Readiness};
pub use pintle_engine::preview::Forecast;
use pintle_engine::{
    hooks,
    pass::{Options, ParentState, Pass},
    preview::{ChildForecast, status_changes},
};
use pintle_model::{
    call::Call, crd::Schema, manifest::Manifest, object::Object, outcome::Outcome, reply::Problem,
    scope::NamespaceScope,
};

use crate::{imports::LiveImports, program::Program};

/// How many passes one forecast may take. Each after the first follows the finding of children to take over.
const MAX_PASSES: usize = 8;

pub struct Shadow {
    /// Dry runs are authorised as the writes themselves would be.
    pub api: Api,
    pub program: Arc<Program>,
    pub scope: Arc<NamespaceScope>,
    /// That of the CRD as the plugin would leave it, whose defaults a stored parent may lack so far.
    pub schema: Option<Schema>,
    pub readiness: Readiness,
    pub show_secrets: bool,
}

/// How the controller would judge the children's health. Whoever may not read CRDs gets the default.
pub async fn readiness(api: &Api, manifest: &Manifest) -> Result<Readiness, ApiError> {
    match Readiness::of_children(api, manifest).await {
        Err(error) if error.is_missing_right() => Ok(Readiness::default()),
        read => read,
    }
}

impl Shadow {
    /// `children` are those that carry the plugin's label and name the parent.
    pub async fn forecast(&self, parent: &Arc<Object>, children: &[Arc<Object>]) -> Forecast {
        let served = match self.as_served(parent).await {
            Ok(served) => served,
            Err(problem) => return Forecast::failed(parent.clone(), Some(problem)),
        };
        let cluster = DryRunCluster::new(&self.api, &self.readiness, served.clone(), children.to_vec());
        let options =
            Options { preview: true, keep_answers: true, show_secrets: self.show_secrets, ..Options::default() };
        for _ in 0..MAX_PASSES {
            let call = self.call(parent);
            let pass = Pass { cluster: &cluster, call, scope: &self.scope, schema: self.schema.as_ref(), options };
            let report = pass.run(&*self.program.plugin, served.clone(), &mut ParentState::default()).await;
            if report.outdated.is_none() {
                let plugin = &self.program.manifest().name;
                let mut forecast = Forecast::of(parent.clone(), plugin, &report, &cluster).await;
                let is_written =
                    |child: &ChildForecast| !matches!(child.outcome, Outcome::Unchanged | Outcome::Skipped(_));
                let writes_children = forecast.children.iter().any(is_written);
                forecast.status = status_changes(&report, plugin, self.schema.as_ref(), writes_children);
                return forecast;
            }
        }
        let message = format!("after {MAX_PASSES} calls it still asks for further existing children");
        Forecast::failed(parent.clone(), Some(Problem::new("Unsettled", message)))
    }

    fn call(&self, parent: &Object) -> Call {
        let imports = LiveImports {
            api: self.api.clone(),
            program: self.program.clone(),
            scope: self.scope.clone(),
            parent: parent.name().clone(),
            interests: None,
            dry_run: true,
        };
        imports.into_call()
    }

    /// The parent as the API server would hand it over once the plugin's CRD is in place.
    async fn as_served(&self, parent: &Arc<Object>) -> Result<Arc<Object>, Problem> {
        let kind = &self.program.manifest().parent;
        let stored = parent.value();
        let converted = hooks::convert(&*self.program.plugin, self.call(parent), &stored, &kind.api_version).await;
        let mut served = converted.result.map_err(|fault| fault.problem())??;
        if let Some(schema) = &self.schema {
            schema.apply_defaults(&mut served);
        }
        if served == stored {
            return Ok(parent.clone());
        }
        parent.with_body(kind, &served).map(Arc::new).map_err(|error| Problem::new("InvalidReply", error))
    }
}
