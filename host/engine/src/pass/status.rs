//! Writes the parent's status, if it has changed.

use std::sync::Arc;

use jiff::Timestamp;
use pintle_model::{crd::Schema, keys, manifest::Role, object::Object, reply::Problem, status};
use serde_json::{Map, Value};

use super::{Conclusion, Exit, Run};
use crate::{cluster::Cache, parent};

impl Run<'_> {
    pub(super) async fn write_status(&mut self, conclusion: &Conclusion) -> Result<(), Exit> {
        if self.manifest.role == Role::Decorator {
            return Ok(());
        }
        let held = status::held(self.parent(), &keys::manager(&self.manifest.name));
        let now = Timestamp::from_millisecond(self.pass.call.circumstances.now_ms as i64).unwrap_or_default();
        let wanted = status::compose(self.parent(), &held, conclusion.status.as_ref(), &conclusion.verdict, now);
        self.store_status(wanted, &held).await
    }

    /// Stores the plugin's fields from a reply that was abandoned, since they may hold what it cannot learn again,
    /// such as an outside ID. The conditions stay as they are, for the next pass to decide.
    pub(super) async fn save_plugins_status(&mut self, returned: &Map<String, Value>) {
        let held = status::held(self.parent(), &keys::manager(&self.manifest.name));
        let mut wanted = returned.clone();
        for field in ["conditions", "observedGeneration"] {
            match held.get(field) {
                Some(value) => wanted.insert(field.into(), value.clone()),
                None => wanted.remove(field),
            };
        }
        let _the_next_pass_reports_it = self.store_status(wanted.into(), &held).await;
    }

    async fn store_status(&mut self, mut wanted: Value, held: &Value) -> Result<(), Exit> {
        let schema = self.pass.schema;
        if let Some(schema) = schema {
            self.report.unfit_status.extend(fit(schema, &mut wanted));
        }
        let is_empty = |status: &Value| status.as_object().is_none_or(Map::is_empty);
        let is_current =
            is_empty(&wanted) && is_empty(held) || status::is_current(&wanted, held, &self.parent().status(), schema);
        let written = if is_current { Ok(()) } else { self.send_status(&wanted).await };
        self.report.status = Some(wanted);
        written
    }

    async fn send_status(&mut self, wanted: &Value) -> Result<(), Exit> {
        let cluster = self.pass.cluster;
        let plugin = &self.manifest.name;
        let on_status = self.pass.schema.is_none_or(Schema::has_status_subresource);
        let written = parent::write_status(cluster, self.parent(), plugin, wanted, on_status).await;
        let Err(error) = &written else { return self.after_parent_write(written, "status").await };

        // An edit of the parent does not void the status, which may hold what the plugin cannot learn again.
        if error.is_conflict()
            && let Some(live) = self.live_parent().await
        {
            let rewritten = parent::write_status(cluster, &live, plugin, wanted, on_status).await;
            self.wrote |= rewritten.is_ok();
            cluster.update_cache(Cache::Parents, None, Some(&rewritten.unwrap_or(live)));
            return Err(Exit::Outdated("the parent has changed".into()));
        }
        // A CRD that has lost its status subresource answers as if the parent were gone.
        if error.is_absent() && self.live_parent().await.is_some() {
            let message = format!("the parent's status cannot be written; has its CRD lost the subresource? {error}");
            return Err(Problem::new("WriteRefused", message).into());
        }
        self.after_parent_write(written, "status").await
    }

    /// This very parent as the server has it now.
    async fn live_parent(&self) -> Option<Arc<Object>> {
        let seen = self.parent();
        self.pass.cluster.get(seen.kind(), seen.name()).await.ok()?.filter(|live| live.uid() == seen.uid())
    }
}

/// Cuts a status down to what the CRD can hold, and returns the fields that had to go.
fn fit(schema: &Schema, status: &mut Value) -> Vec<String> {
    let mut unfit = schema.fit_status(status);
    if schema.has_status_subresource() {
        return unfit;
    }
    // Each status write then raises the generation, which could never be caught up with.
    let conditions = status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
    for condition in conditions.filter_map(Value::as_object_mut) {
        condition.remove("observedGeneration");
    }
    if status.as_object_mut().and_then(|fields| fields.remove("observedGeneration")).is_some() {
        unfit.push("status.observedGeneration (it has no status subresource)".into());
    }
    unfit
}
