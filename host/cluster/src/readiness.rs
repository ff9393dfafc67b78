//! Which of a plugin's child kinds report `Ready`, so that a child with no such condition yet is not taken for ready.

use parking_lot::Mutex;
use pintle_model::{
    call::Health,
    health,
    id::{Kind, Name},
    manifest::Manifest,
    object::Object,
};

use crate::{Api, ApiError, crd};

#[derive(Default)]
pub struct Readiness {
    /// `None` where CRDs may not be read.
    api: Option<Api>,
    reporting: Mutex<Vec<Kind>>,
    /// The optional kinds that had no CRD at the start.
    awaited: Mutex<Vec<Kind>>,
}

impl Readiness {
    /// `api` needs the right to read CRDs, which a plugin's own account lacks.
    pub async fn of_children(api: &Api, manifest: &Manifest) -> Result<Self, ApiError> {
        let readiness = Self { api: Some(api.clone()), ..Self::default() };
        for kind in manifest.child_kinds().filter(|kind| pintle_model::crd::may_define(kind)) {
            if !readiness.read_crd(api, kind).await? && kind.optional {
                readiness.awaited.lock().push(kind.clone());
            }
        }
        Ok(readiness)
    }

    /// Reads the CRD of an optional kind that has arrived since the start. Call it before a child of the kind is made.
    pub(crate) async fn learn(&self, kind: &Kind) -> Result<(), ApiError> {
        let awaited = self.awaited.lock().iter().find(|awaited| awaited.is(&kind.api_version, &kind.kind)).cloned();
        if let (Some(api), Some(declared)) = (&self.api, awaited) {
            Box::pin(self.read_crd(api, &declared)).await?;
            self.awaited.lock().retain(|awaited| *awaited != declared);
        }
        Ok(())
    }

    /// Tells whether the kind has a CRD.
    async fn read_crd(&self, api: &Api, kind: &Kind) -> Result<bool, ApiError> {
        let Some(crd) = api.get(&crd::kind().into(), &Name::new("", &kind.resource())).await? else { return Ok(false) };
        if health::is_reported_by(&crd.value(), kind.version()) {
            self.reporting.lock().push(kind.clone());
        }
        Ok(true)
    }

    pub fn health(&self, child: &Object) -> Health {
        let reports = self.reporting.lock().contains(child.kind());
        if reports { health::of_reporting(child) } else { health::of(child) }
    }
}
