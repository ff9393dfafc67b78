//! The CRDs of a plugin's parent kinds: checked together, and only then installed.

use std::sync::Arc;

use pintle_cluster::{Api, crd};
use pintle_lifecycle::{Definition, Definitions};
use pintle_model::{
    crd::{Schema, check_compatible, prepare},
    id::Kind,
    keys,
    manifest::{Hook, Manifest},
    reply::Problem,
};
use serde_json::{Value, json};

use crate::{host::Host, program::Program};

/// One for each controller. They have passed every check that needs no write.
pub struct Crds(Vec<Crd>);

/// A parent kind's CRD as it is, and as the plugin would have it.
struct Crd {
    controller: Manifest,
    live: Option<Value>,
    wanted: Option<Value>,
    /// Whether the host writes the whole of it.
    is_ours: bool,
    /// Whether it is to send its conversions to this host.
    converts: bool,
}

impl Crds {
    pub async fn examine(host: &Host, api: &Api, program: &Program) -> Result<Self, Problem> {
        let mut crds = Self(Vec::new());
        for controller in program.manifest().controllers() {
            crds.0.push(Crd::examine(host, api, controller, program.registration.install_crd).await?);
        }
        // The CRDs of a new plugin go in first, so that two that each make the other's kind do not wait for ever.
        let is_new_plugin = crds.has_new() && crds.0.iter().all(|crd| crd.is_new() || !crd.is_ours);
        if !is_new_plugin {
            crds.check_served(api).await?;
        }
        Ok(crds)
    }

    /// Asks whether the API server would accept each write that [`Crds::install`] makes.
    pub async fn dry_run(&self, api: &Api) -> Result<(), Problem> {
        for Crd { controller, live, wanted, .. } in self.0.iter().filter(|crd| crd.is_ours) {
            let Some(wanted) = wanted else { continue };
            crd::dry_run(api, &controller.parent, &keys::manager(&controller.name), live.as_ref(), wanted).await?;
        }
        Ok(())
    }

    pub async fn install(mut self, api: &Api) -> Result<Definitions, Problem> {
        let has_new = self.has_new();
        // Only an install shows whether a new CRD's names clash, so those in use are changed after that.
        self.0.sort_by_key(|crd| !crd.is_new());
        for crd in &mut self.0 {
            crd.install(api).await?;
        }
        if has_new {
            self.check_served(api).await?;
        }
        Ok(self.0.iter().map(|crd| define(&crd.controller, crd.live.as_ref())).collect())
    }

    fn has_new(&self) -> bool {
        self.0.iter().any(Crd::is_new)
    }

    /// Discovery lags a moment behind a CRD that was just established, so one that we install is not looked for there.
    async fn check_served(&self, api: &Api) -> Result<(), Problem> {
        let is_installed_by_us = |kind: &Kind| {
            self.0.iter().filter(|crd| crd.is_ours).any(|crd| {
                let parent = &crd.controller.parent;
                parent == kind || (crd.is_new() && parent.is(&kind.api_version, &kind.kind))
            })
        };
        let mut kinds: Vec<&Kind> = Vec::new();
        for kind in self.0.iter().flat_map(|crd| crd.controller.kinds()) {
            let is_listed = kinds.iter().any(|listed| *listed == kind && listed.optional == kind.optional);
            if !is_listed && !is_installed_by_us(kind) {
                kinds.push(kind);
            }
        }
        crd::check_served(api, &kinds).await
    }
}

impl Crd {
    async fn examine(host: &Host, api: &Api, controller: Manifest, may_install: bool) -> Result<Self, Problem> {
        let (live, mut wanted) = (get(api, &controller).await?, prepare(&controller)?);
        if let Some(wanted) = &mut wanted {
            set_conversion(host, &controller, live.as_ref(), wanted)?;
        }
        match (&live, &wanted) {
            (Some(live), Some(wanted)) if may_install => drop(pintle_model::crd::upgrade(live, wanted)?),
            (Some(live), Some(wanted)) => check_compatible(live, wanted)?,
            _ => {}
        }
        let is_ours = may_install && wanted.is_some();
        let converts = host.webhooks.is_some() && controller.has(Hook::Convert);
        Ok(Self { controller, live, wanted, is_ours, converts })
    }

    fn is_new(&self) -> bool {
        self.is_ours && self.live.is_none()
    }

    async fn install(&mut self, api: &Api) -> Result<(), Problem> {
        let (parent, manager) = (&self.controller.parent, keys::manager(&self.controller.name));
        self.live = match (self.live.take(), &self.wanted) {
            (live, Some(wanted)) if self.is_ours => Some(crd::install(api, parent, &manager, live, wanted).await?),
            (Some(live), Some(wanted)) if self.converts => {
                Some(crd::set_conversion(api, parent, &manager, &live, &wanted["spec"]["conversion"]).await?)
            }
            (live, _) => live,
        };
        Ok(())
    }
}

/// A controller that only admits has no use for its kind's CRD, and no right to it.
async fn get(api: &Api, controller: &Manifest) -> Result<Option<Value>, Problem> {
    if controller.admit_only { Ok(None) } else { crd::get(api, &controller.parent).await }
}

/// Points `wanted` at this host's converter, or makes it do without one.
fn set_conversion(host: &Host, manifest: &Manifest, live: Option<&Value>, wanted: &mut Value) -> Result<(), Problem> {
    let own = manifest.parent.version();
    match (manifest.has(Hook::Convert), &host.webhooks) {
        (true, Some(webhooks)) => wanted["spec"]["conversion"] = webhooks.conversion(&manifest.name),
        (true, None) => {
            // Read unconverted, such an object would lose every field that has moved.
            let mut stored = live.and_then(|live| live["status"]["storedVersions"].as_array()).into_iter().flatten();
            if let Some(other) = stored.find(|stored| *stored != own) {
                let message = format!(
                    "objects may be stored as {other}, and converting them to {own} needs a host with --webhook-addr"
                );
                return Err(Problem::new("WebhookRequired", message));
            }
            for version in wanted["spec"]["versions"].as_array_mut().into_iter().flatten() {
                let is_own = version["name"] == own;
                version["served"] = is_own.into();
                version["storage"] = is_own.into();
            }
            wanted["spec"]["conversion"] = json!({"strategy": "None"});
        }
        (false, _) if live.is_some_and(|live| converts_through(live, &manifest.name)) => {
            wanted["spec"]["conversion"] = json!({"strategy": "None"});
        }
        (false, _) => {}
    }
    Ok(())
}

/// Whether a CRD sends its conversions to a Pintle host's plugin of that name.
fn converts_through(crd: &Value, plugin: &str) -> bool {
    let client = &crd["spec"]["conversion"]["webhook"]["clientConfig"];
    client["url"]
        .as_str()
        .or(client["service"]["path"].as_str())
        .is_some_and(|path| path.ends_with(&format!("/convert/{plugin}")))
}

/// The controller's CRD, if that has several versions and has the plugin convert them.
async fn get_if_converted(api: &Api, controller: &Manifest) -> Result<Option<Value>, Problem> {
    if !controller.has(Hook::Convert) {
        return Ok(None);
    }
    let has_versions = |crd: &Value| crd["spec"]["versions"].as_array().is_some_and(|versions| versions.len() > 1);
    Ok(get(api, controller).await?.filter(|live| has_versions(live) && converts_through(live, &controller.name)))
}

/// A dead converter would stall garbage collection everywhere, so a kind that needs one cannot be dropped.
pub async fn check_none_is_left_unconverted(api: &Api, before: &Manifest, after: &Manifest) -> Result<(), Problem> {
    for dropped in before.controllers_beyond(after) {
        if get_if_converted(api, &dropped).await?.is_some() {
            let message = format!(
                "the new image no longer serves {}, whose versions only this plugin converts; it starts by itself \
                 once that CRD is deleted or has one version",
                dropped.parent.resource()
            );
            return Err(Problem::new("PluginChanged", message));
        }
    }
    Ok(())
}

/// Keeps each CRD pointed at this host for as long as it has several versions to convert. Returns those that have.
pub async fn keep_conversion(host: &Host, api: &Api, manifest: &Manifest) -> Result<Vec<String>, Problem> {
    let Some(webhooks) = &host.webhooks else { return Ok(Vec::new()) };
    let (manager, conversion) = (keys::manager(&manifest.name), webhooks.conversion(&manifest.name));
    let mut converted = Vec::new();
    for controller in manifest.controllers() {
        if let Some(live) = get_if_converted(api, &controller).await? {
            crd::set_conversion(api, &controller.parent, &manager, &live, &conversion).await?;
            converted.push(controller.parent.resource());
        }
    }
    Ok(converted)
}

fn define(controller: &Manifest, crd: Option<&Value>) -> (String, Definition) {
    let definition = crd.map(|crd| Definition {
        revision: format!("{} {}", crd["metadata"]["uid"], crd["metadata"]["generation"]),
        schema: Schema::of(crd, controller.parent.version()).map(Arc::new),
    });
    (controller.parent.resource(), definition.unwrap_or_default())
}

pub async fn read_definitions(api: &Api, manifest: &Manifest) -> Result<Definitions, Problem> {
    let mut definitions = Definitions::new();
    for controller in manifest.controllers() {
        definitions.extend([define(&controller, get(api, &controller).await?.as_ref())]);
    }
    Ok(definitions)
}
