//! What happens to a parent between `kubectl apply` and its first reconcile.

use anyhow::{anyhow, bail};
use pintle_engine::hooks;
use pintle_model::{
    call::{Call, Called},
    crd::{self, Schema, Validator, Violation},
    id::version_of,
    input::{Document, FieldPath, Step, is_dns_subdomain},
    manifest::Hook,
    reply::Problem,
};
use pintle_sandbox::Plugin;
use serde_json::Value;

use crate::cli::preview::terminal;

/// Finding a line reads the file again, and nobody reads more errors than this.
const MAX_SHOWN: usize = 20;

pub struct Admission<'a> {
    plugin: &'a Plugin,
    crd: Option<Value>,
}

impl<'a> Admission<'a> {
    pub fn new(plugin: &'a Plugin) -> Result<Self, Problem> {
        Ok(Self { plugin, crd: crd::prepare(plugin.manifest())? })
    }

    pub fn schema(&self, api_version: &str) -> Option<Schema> {
        Schema::of(self.crd.as_ref()?, version_of(api_version))
    }

    /// Defaults, converts, admits and validates the parent. `call` makes what each hook needs.
    /// The admit hook is asked only about a parent that `is_selected`.
    pub async fn admit(&self, parent: &mut Document, is_selected: bool, call: impl Fn() -> Call) -> anyhow::Result<()> {
        let manifest = self.plugin.manifest();
        let wanted = &manifest.parent.api_version;
        let given = parent.value["apiVersion"].as_str().unwrap_or_default().to_owned();
        let Some(validator) = self.crd.as_ref().and_then(|crd| Validator::of(crd, version_of(&given))) else {
            if given == *wanted {
                return self.ask_plugin(parent, is_selected, call()).await;
            }
            let message = format!("{} does not know {given:?}; use {wanted}", manifest.name);
            bail!(parent.error(&FieldPath::of(&["apiVersion"]), message));
        };
        if !is_dns_subdomain(parent.value["metadata"]["name"].as_str().unwrap_or_default()) {
            let rule = "must be at most 253 lower-case letters, digits, and inner dashes and dots";
            bail!(parent.error(&FieldPath::of(&["metadata", "name"]), rule));
        }
        let schema = &validator.schema;
        let mut violations = schema.prune(&mut parent.value);
        schema.apply_defaults(&mut parent.value);
        let as_given = schema.validate(&parent.value);

        let hooks = async {
            refuse(parent, violations.clone())?;
            if given != *wanted {
                parent.value = self.convert(parent, wanted, call()).await?;
            }
            self.ask_plugin(parent, is_selected, call()).await
        };
        if let Err(error) = hooks.await {
            // The hook comes first, since it may supply a required field, but the schema names the line.
            violations.extend(as_given);
            return refuse(parent, violations).and(Err(error));
        }

        // The API server validates an object in the version that the user wrote.
        let mut admitted = self.convert(parent, &given, call()).await?;
        schema.prune(&mut admitted);
        schema.apply_defaults(&mut admitted);
        let validation = validator.validate(&admitted, None);
        validation.notes.iter().for_each(terminal::note);
        refuse(parent, validation.violations)?;

        if let Some(schema) = self.schema(wanted) {
            schema.prune(&mut parent.value);
            schema.apply_defaults(&mut parent.value);
        }
        Ok(())
    }

    async fn convert(&self, parent: &Document, api_version: &str, call: Call) -> anyhow::Result<Value> {
        answer(parent, "cannot convert it", hooks::convert(self.plugin, call, &parent.value, api_version).await)
    }

    async fn ask_plugin(&self, parent: &mut Document, is_selected: bool, call: Call) -> anyhow::Result<()> {
        let is_terminating = !parent.value["metadata"]["deletionTimestamp"].is_null();
        if !self.plugin.manifest().has(Hook::Admit) || !is_selected || is_terminating {
            return Ok(());
        }
        let accepted = answer(parent, "does not admit it", hooks::admit(self.plugin, call, &parent.value, None).await)?;
        accepted.warnings.iter().for_each(|warning| eprintln!("warning: {}", terminal::one_line(warning)));
        parent.value = accepted.object;
        Ok(())
    }
}

fn answer<T>(parent: &Document, refusal: &str, called: Called<Result<T, Problem>>) -> anyhow::Result<T> {
    let result = called.result.unwrap_or_else(|fault| Err(fault.problem()));
    result.map_err(|problem| super::renderer::blame(parent, &format!("the plugin {refusal}"), &problem).into())
}

fn refuse(parent: &Document, mut violations: Vec<Violation>) -> anyhow::Result<()> {
    // The server takes no status from a user, so one copied from a cluster is shown to the plugin as it is.
    violations.retain(|violation| !matches!(violation.field.0.first(), Some(Step::Key(key)) if key == "status"));
    let more = violations.split_off(violations.len().min(MAX_SHOWN)).len();
    let shown =
        violations.iter().map(|violation| terminal::one_line(parent.error(&violation.field, &violation.message)));
    let lines: Vec<_> = shown.chain((more > 0).then(|| format!("and {more} more"))).collect();
    if lines.is_empty() { Ok(()) } else { Err(anyhow!(lines.join("\nerror: "))) }
}
