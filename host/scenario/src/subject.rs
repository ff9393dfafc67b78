//! The plugin under test, with all that is worked out once for every scenario.

use std::{collections::BTreeMap, sync::Arc};

use pintle_engine::Hooks;
use pintle_model::{
    crd::{self, Validator},
    id::Kind,
    manifest::Manifest,
};
use serde_json::Value;

pub struct Subject<G> {
    pub controllers: Vec<Controller<G>>,
}

pub struct Controller<G> {
    pub guest: G,
    pub manifest: Arc<Manifest>,
    /// As the host would install it.
    pub crd: Option<Value>,
    /// That of the version which the plugin is called with.
    pub validator: Option<Arc<Validator>>,
    /// By version, for each that is served.
    pub(crate) validators: BTreeMap<String, Arc<Validator>>,
}

impl<G: Hooks> Subject<G> {
    /// Takes a guest for each of the plugin's controllers, with that controller's manifest.
    pub fn new(guests: Vec<G>) -> Result<Self, String> {
        let controllers = guests.into_iter().map(Controller::new).collect::<Result<Vec<_>, _>>()?;
        if controllers.is_empty() {
            return Err("the plugin has no controller".into());
        }
        Ok(Self { controllers })
    }

    pub fn controller_of(&self, kind: &Kind) -> Option<&Controller<G>> {
        self.controllers.iter().find(|controller| controller.manifest.parent.is(&kind.api_version, &kind.kind))
    }

    /// Every kind that the manifest names, with the parents first.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = &Kind> {
        let manifests = || self.controllers.iter().map(|controller| &*controller.manifest);
        manifests().map(|manifest| &manifest.parent).chain(manifests().flat_map(Manifest::kinds))
    }

    pub(crate) fn name(&self) -> &str {
        &self.controllers[0].manifest.name
    }
}

impl<G: Hooks> Controller<G> {
    fn new(guest: G) -> Result<Self, String> {
        let manifest = Arc::new(guest.manifest().clone());
        let crd = crd::prepare(&manifest).map_err(|problem| problem.message)?;
        let mut validators = BTreeMap::new();
        if let Some(crd) = &crd {
            let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
            for name in versions.filter(|it| it["served"] != false).filter_map(|it| it["name"].as_str()) {
                validators.extend(Validator::of(crd, name).map(|validator| (name.to_owned(), Arc::new(validator))));
            }
        }
        let validator = validators.get(manifest.parent.version()).cloned();
        Ok(Self { guest, manifest, crd, validator, validators })
    }
}
