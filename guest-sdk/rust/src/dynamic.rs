//! For a plugin that learns its kinds only when it runs, from data that is attached to its component.

use serde_json::Value;

#[cfg(not(target_arch = "wasm32"))]
use crate::testing::NativeReads as Source;
#[cfg(target_arch = "wasm32")]
use crate::{context::Host, on_demand::OnDemand, wasm::Imports as Source};
use crate::{
    context::{Context, Query},
    error::Result,
    feature::Feature,
    json,
    observed::{Observed, unreadable},
    on_demand::ServerVersion,
    resource::ObjectId,
};

/// The data that is attached to the plugin's component under this name.
#[cfg(target_arch = "wasm32")]
pub fn attachment(name: &str) -> Option<Vec<u8>> {
    crate::wasm::bindings::pintle::operator::attachments::read(name)
}

/// The data that is attached to the plugin's component under this name. A native build has none.
#[cfg(not(target_arch = "wasm32"))]
pub fn attachment(_name: &str) -> Option<Vec<u8>> {
    None
}

/// The call's reads, for kinds that have no type. It borrows nothing, so that an interpreter can keep it for the call.
pub struct DynamicReads {
    source: Source,
    features: Vec<Feature>,
}

impl Context<'_> {
    /// The children of every kind.
    pub fn all_children(&self) -> impl Iterator<Item = Observed<'_>> {
        self.children.iter().map(Observed::new)
    }

    /// Reads objects of kinds that are named by text.
    pub fn dynamic_reads(&self) -> DynamicReads {
        #[cfg(target_arch = "wasm32")]
        let source = Source;
        #[cfg(not(target_arch = "wasm32"))]
        let source = self.host.reads();
        DynamicReads { source, features: self.features.to_vec() }
    }
}

impl DynamicReads {
    /// Like [`Context::get`].
    pub fn get(&self, id: &ObjectId) -> Result<Option<Value>> {
        self.source.get(id)?.map(|found| json::parse(&found).map_err(|misfit| unreadable(id, misfit))).transpose()
    }

    /// Like [`Context::list`].
    pub fn list(&self, api_version: &str, kind: &str, query: Query) -> Result<Vec<Value>> {
        let parse = |found: &String| {
            json::parse(found).map_err(|misfit| {
                let name = json::string(found, "/metadata/name").unwrap_or_default();
                unreadable(
                    &ObjectId { api_version: api_version.into(), kind: kind.into(), namespace: None, name },
                    misfit,
                )
            })
        };
        self.source.list(api_version, kind, query)?.iter().map(parse).collect()
    }

    /// Like [`Context::is_served`]. An empty `kind` stands for any of that version.
    pub fn is_served(&self, api_version: &str, kind: &str) -> Result<bool> {
        Feature::Discovery.check(&self.features, "DynamicReads::is_served")?;
        self.source.is_served(api_version, kind)
    }

    /// Like [`Context::server_version`].
    pub fn server_version(&self) -> Result<ServerVersion> {
        Feature::Discovery.check(&self.features, "DynamicReads::server_version")?;
        Ok(self.source.server_version())
    }
}
