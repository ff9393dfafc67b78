//! Has the engine run a plugin's `admit` or `convert` hook for a review. An error is the message for the user.

use std::{sync::Arc, time::Duration};

use pintle_engine::hooks;
use pintle_model::{
    admission::AdmissionRules,
    call::{Call, Called, User},
    id::Name,
    manifest::Hook,
    object::Object,
    registration::FailurePolicy,
    reply::Problem,
    text,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tracing::Instrument;

use crate::{host::Host, imports::LiveImports, program::Program, telemetry::log_for_plugin};

/// How long the API server waits for a conversion.
const CONVERSION_TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_WARNING_BYTES: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionRequest<'a> {
    pub uid: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    user_info: UserInfo,
    #[serde(borrow)]
    object: &'a RawValue,
    #[serde(borrow, default)]
    old_object: Option<&'a RawValue>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserInfo {
    username: String,
    uid: String,
    groups: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TypeMeta {
    api_version: String,
    kind: String,
}

/// The answer for an object that may be stored.
#[derive(Default)]
pub struct Allowed {
    pub warnings: Vec<String>,
    /// The operations of a JSON Patch.
    pub patch: Vec<Value>,
}

/// Why a hook gave no object.
enum Rejection {
    /// The plugin said no.
    Refused(String),
    /// It crashed, ran out of time, or gave a reply that the host cannot use.
    Failed(String),
}

impl Rejection {
    fn into_message(self) -> String {
        let (Self::Refused(message) | Self::Failed(message)) = self;
        message
    }
}

fn malformed(error: serde_json::Error) -> String {
    format!("the object is malformed: {error}")
}

pub async fn admit(host: &Host, plugin: &Program, request: &AdmissionRequest<'_>) -> Result<Allowed, String> {
    let TypeMeta { api_version, kind } = serde_json::from_str(request.object.get()).map_err(malformed)?;
    // A webhook is registered a moment before the build that has the hook takes over.
    let Some(program) = plugin.controller_of(&api_version, &kind).filter(|it| it.manifest().has(Hook::Admit)) else {
        return Ok(Allowed::default());
    };
    let program = Arc::new(program);
    let kind = Arc::new(program.manifest().parent.clone());
    let mut object = Object::parse(&kind, request.object.get()).map_err(malformed)?;
    let old = request.old_object.map(|old| Object::parse(&kind, old.get())).transpose().map_err(malformed)?;
    if kind.namespaced && object.name().namespace().is_empty() {
        let mut placed = object.value();
        placed["metadata"]["namespace"] = request.namespace.as_str().into();
        object = object.with_body(&kind, &placed).map_err(malformed)?;
    }
    let rules = AdmissionRules::new(program.manifest(), &program.registration, &host.namespace);
    if rules.why_excluded(&object, None).is_some() {
        return Ok(Allowed::default());
    }

    let given = object.value();
    let old = old.map(|old| old.value());
    let hook = |mut call: Call| {
        let UserInfo { username, uid, groups } = &request.user_info;
        call.circumstances.requester = Some(User { name: username.clone(), uid: uid.clone(), groups: groups.clone() });
        call.circumstances.dry_run = request.dry_run;
        hooks::admit(&*program.plugin, call, &given, old.as_ref())
    };
    let (warnings, patch) = match call(host, &program, &name_of(&given), rules.timeout(), hook).await {
        Ok(accepted) => (accepted.warnings, json_patch::diff(&given, &accepted.object).0),
        // The API server applies the policy only when it gets no answer, and this is one.
        Err(Rejection::Failed(cause)) if rules.failure_policy == FailurePolicy::Ignore => {
            (vec![format!("admitted unchanged, since a hook failed: {cause}")], Vec::new())
        }
        Err(rejection) => return Err(rejection.into_message()),
    };
    Ok(Allowed {
        warnings: warnings.iter().map(|warning| text::one_line(warning, MAX_WARNING_BYTES)).collect(),
        patch: patch.iter().map(|operation| json!(operation)).collect(),
    })
}

/// An object with `generateName` gets its name only after admission, so until then that prefix stands for it.
fn name_of(object: &Value) -> Name {
    let field = |name: &str| object["metadata"][name].as_str();
    Name::new(field("namespace").unwrap_or_default(), field("name").or(field("generateName")).unwrap_or_default())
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

async fn convert_one(host: &Host, plugin: &Program, json: &str, desired: &str) -> Result<Value, String> {
    let original: Value = serde_json::from_str(json).map_err(malformed)?;
    let kind = original["kind"].as_str().unwrap_or_default();
    let name = name_of(&original);
    let failed = |cause| format!("{kind} {name} cannot be converted to {desired}: {cause}");
    let Some(program) = plugin.controller_of(original["apiVersion"].as_str().unwrap_or_default(), kind) else {
        return Err(failed(format!("the plugin {} does not serve that kind", plugin.manifest().name)));
    };
    let program = Arc::new(program);
    let hook = |mut call: Call| {
        call.circumstances.dry_run = false;
        hooks::convert(&*program.plugin, call, &original, desired)
    };
    call(host, &program, &name, CONVERSION_TIMEOUT, hook).await.map_err(|rejection| failed(rejection.into_message()))
}

/// Whoever can reach the port can make a hook run, so hooks get a preview's HTTP, which changes nothing.
async fn call<T, F: Future<Output = Called<Result<T, Problem>>>>(
    host: &Host,
    program: &Arc<Program>,
    object: &Name,
    webhook_timeout: Duration,
    hook: impl FnOnce(Call) -> F,
) -> Result<T, Rejection> {
    let manifest = program.manifest();
    let imports = LiveImports {
        api: host.api_for(&program.registration).map_err(|problem| Rejection::Failed(problem.message))?,
        program: program.clone(),
        scope: Arc::new(host.scope(&program.registration)),
        parent: object.clone(),
        interests: None,
        dry_run: true,
    };
    let mut call = imports.into_call();
    // The call ends first, so that a user reads of the plugin's timeout and not of the webhook's.
    call.limits.timeout = call.limits.timeout.min(webhook_timeout * 5 / 6);
    let span = tracing::info_span!("hook", plugin = manifest.name, object = %format_args!("{} {object}", manifest.parent.kind));
    let Called { result, effects } = hook(call).instrument(span.clone()).await;

    let _entered = span.entered();
    for (level, line) in &effects.logs {
        log_for_plugin(*level, line);
    }
    let (cause, message) = match result {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(problem)) if problem.reason != hooks::INVALID_REPLY => return Err(Rejection::Refused(problem.message)),
        Ok(Err(problem)) => (problem.message.clone(), problem.message),
        Err(fault) => {
            host.metrics.plugin(&manifest.name).traps.inc();
            (fault.to_string(), format!("{}: {fault}", manifest.name))
        }
    };
    tracing::warn!(cause = text::one_line(&cause, MAX_MESSAGE_BYTES), "hook failed");
    Err(Rejection::Failed(message))
}
