//! Has the engine run a plugin's `admit` or `convert` hook for a review. An error is the message for the user.

use std::{sync::Arc, time::Duration};

use pintle_engine::hooks;
use pintle_model::{
    call::{Call, Called},
    id::Name,
    object::Object,
    reply::Problem,
    selection::ParentSelection,
    text,
};
use serde_json::{Value, json, value::RawValue};
use tracing::Instrument;

use crate::{host::Host, imports::LiveImports, program::Program, telemetry::log_for_plugin};

/// This is below the API server's 30 s, so that a user reads of the plugin's timeout and not of the webhook's.
const MAX_CALL_TIME: Duration = Duration::from_secs(25);
pub const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_WARNING_BYTES: usize = 256;

/// The answer for an object that may be stored.
#[derive(Default)]
pub struct Allowed {
    pub warnings: Vec<String>,
    /// The operations of a JSON Patch.
    pub patch: Vec<Value>,
}

pub async fn admit(
    host: &Host,
    program: &Arc<Program>,
    object: &str,
    old: Option<&str>,
    dry_run: bool,
) -> Result<Allowed, String> {
    let kind = Arc::new(program.manifest().parent.clone());
    let parse = |json| Object::parse(&kind, json).map_err(|error| format!("the object is malformed: {error}"));
    let object = parse(object)?;
    let old = old.map(parse).transpose()?;
    if !ParentSelection::new(program.manifest(), &program.registration, &host.namespace).includes(&object) {
        return Ok(Allowed::default());
    }

    let given = object.value();
    let old = old.map(|old| old.value());
    let hook = |call| hooks::admit(&*program.plugin, call, &given, old.as_ref());
    let accepted = call(host, program, object.name(), dry_run, hook).await?;
    Ok(Allowed {
        warnings: accepted.warnings.iter().map(|warning| text::one_line(warning, MAX_WARNING_BYTES)).collect(),
        patch: json_patch::diff(&given, &accepted.object).iter().map(|operation| json!(operation)).collect(),
    })
}

/// Converts all of `objects` to the API version `desired`, or none.
pub async fn convert(
    host: &Host,
    program: &Arc<Program>,
    objects: &[&RawValue],
    desired: &str,
) -> Result<Vec<Value>, String> {
    let mut converted = Vec::with_capacity(objects.len());
    for object in objects {
        converted.push(convert_one(host, program, object.get(), desired).await?);
    }
    Ok(converted)
}

async fn convert_one(host: &Host, program: &Arc<Program>, json: &str, desired: &str) -> Result<Value, String> {
    let original: Value = serde_json::from_str(json).map_err(|error| format!("the object is malformed: {error}"))?;
    let field = |name: &str| original["metadata"][name].as_str().unwrap_or_default();
    let name = Name::new(field("namespace"), field("name"));
    let converted =
        call(host, program, &name, false, |call| hooks::convert(&*program.plugin, call, &original, desired));
    let kind = &program.manifest().parent.kind;
    converted.await.map_err(|cause| format!("{kind} {name} cannot be converted to {desired}: {cause}"))
}

/// Whoever can reach the port can make a hook run, so hooks get a preview's HTTP, which changes nothing.
async fn call<T, F: Future<Output = Called<Result<T, Problem>>>>(
    host: &Host,
    program: &Arc<Program>,
    object: &Name,
    dry_run: bool,
    hook: impl FnOnce(Call) -> F,
) -> Result<T, String> {
    let manifest = program.manifest();
    let imports = LiveImports {
        api: host.api_for(&program.registration).map_err(|problem| problem.message)?,
        program: program.clone(),
        scope: Arc::new(host.scope(&program.registration)),
        parent: object.clone(),
        interests: None,
        dry_run: true,
    };
    let mut call = imports.into_call();
    call.circumstances.dry_run = dry_run;
    call.limits.timeout = call.limits.timeout.min(MAX_CALL_TIME);
    let span = tracing::info_span!("hook", plugin = manifest.name, object = %format_args!("{} {object}", manifest.parent.kind));
    let Called { result, effects } = hook(call).instrument(span.clone()).await;

    let _entered = span.entered();
    for (level, line) in &effects.logs {
        log_for_plugin(*level, line);
    }
    match result {
        Ok(answer) => answer.map_err(|problem| problem.message),
        Err(fault) => {
            host.metrics.plugin(&manifest.name).traps.inc();
            tracing::warn!(cause = text::one_line(&fault.to_string(), MAX_MESSAGE_BYTES), "hook failed");
            Err(format!("{}: {fault}", manifest.name))
        }
    }
}
