//! What a user's object meets on its way into the cluster, in the API server's order.

use std::{collections::BTreeMap, sync::Arc};

use pintle_engine::{Hooks, hooks};
use pintle_model::{
    admission::AdmissionRules,
    call::{Called, User},
    crd::{Validator, Violation},
    fields::merge_patch,
    id::{Kind, Name, ObjectKey, version_of},
    input::is_dns_subdomain,
    manifest::Hook,
    object::Object,
    registration::FailurePolicy,
    reply::Problem,
};
use serde_json::{Value, json};

use super::{
    Runner,
    naming::{checked, reference_to},
    settings::{CallFor, HOST_NAMESPACE},
};
use crate::{Cause, Controller, Failure, Requester};

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Apply,
    Patch,
}

/// What a hook said, or why it said nothing of use.
enum Answer<T> {
    Given(T),
    Refused(Problem),
    Failed(Problem),
}

impl<G: Hooks> Runner<'_, G> {
    /// Stores a change as `kubectl apply` or `kubectl patch --type merge` would, and returns the hook's warnings.
    pub(super) async fn submit(
        &mut self,
        change: Change,
        given: &Value,
        user: Option<&Requester>,
    ) -> Result<Vec<String>, Failure> {
        let (kind, key, mut patch) = match change {
            Change::Apply => self.complete(given)?,
            Change::Patch => match self.identify(given)? {
                (kind, Some(key)) => {
                    self.find(&key)?;
                    let patch = checked(given, &key)?;
                    (kind, key, patch)
                }
                (_, None) => return Err(Failure::new(Cause::Malformed, "a patch needs metadata.name")),
            },
        };
        let (old, applied) = (self.cluster().find(&key), patch.clone());
        let version = given["apiVersion"].as_str().unwrap_or(&kind.api_version);
        let mut old_as_given = None;
        if let Some(old) = &old {
            old_as_given = Some(self.in_version(&kind, old.value(), version).await?);
            if let Some(before) = self.last_applied.get(&key).filter(|_| change == Change::Apply) {
                patch = with_removals(before, patch);
            }
        }
        let mut object = old_as_given.clone().unwrap_or_else(|| json!({}));
        json_patch::merge(&mut object, &patch);

        // The status is a subresource, which no hook is asked about.
        let is_only_status = old_as_given.as_ref().is_some_and(|old| {
            merge_patch(old, &object).as_object().is_some_and(|changed| changed.keys().eq(["status"]))
        });
        let mut warnings = Vec::new();
        if let Some(controller) = self.subject.controller_of(&kind).filter(|_| !is_only_status) {
            warnings = self.admit(controller, &key, &mut object, old_as_given.as_ref(), user).await?;
        }
        let object = self.in_version(&kind, object, &kind.api_version).await?;
        match &old {
            Some(old) => self.world.patch(old, &merge_patch(&old.value(), &object)).await?,
            None => self.world.create(&kind, object).await?,
        }
        if change == Change::Apply {
            self.last_applied.insert(key, applied);
        }
        Ok(warnings)
    }

    /// `object` and `old` are in the version that the user wrote, by whose schema the server validates.
    async fn admit(
        &mut self,
        controller: &Controller<G>,
        key: &ObjectKey,
        object: &mut Value,
        old: Option<&Value>,
        user: Option<&Requester>,
    ) -> Result<Vec<String>, Failure> {
        let kind = &controller.manifest.parent;
        let version = object["apiVersion"].as_str().unwrap_or_default().to_owned();
        let validator = validator(controller, &version)?;
        if let Some(validator) = validator {
            if !is_dns_subdomain(&key.name) {
                let rule = "metadata.name: must be at most 253 lower-case letters, digits, and inner dashes and dots";
                return Err(Failure::new(Cause::Denied, rule).in_key("name").in_key("metadata"));
            }
            refuse(validator.unknown_fields(object, old))?;
            validator.schema.apply_defaults(object);
        }
        let mut warnings = Vec::new();
        if controller.manifest.has(Hook::Admit) {
            let own = self.in_version(kind, object.clone(), &kind.api_version).await?;
            let accepted = self.call_admit_hook(controller, key, &own, user).await?;
            warnings = accepted.warnings;
            if accepted.object != own {
                *object = self.in_version(kind, accepted.object, &version).await?;
            }
        }
        if let Some(validator) = validator {
            validator.schema.prune(object);
            validator.schema.apply_defaults(object);
            refuse(validator.validate(object, old).violations)?;
        }
        Ok(warnings)
    }

    async fn call_admit_hook(
        &mut self,
        controller: &Controller<G>,
        key: &ObjectKey,
        object: &Value,
        user: Option<&Requester>,
    ) -> Result<hooks::Accepted, Failure> {
        let unchanged = |warnings| hooks::Accepted { object: object.clone(), warnings };
        let rules = AdmissionRules::new(&controller.manifest, &self.registration, HOST_NAMESPACE);
        let parsed = Object::parse(&Arc::new(controller.manifest.parent.clone()), &object.to_string());
        let parsed = parsed.map_err(|error| Failure::new(Cause::Malformed, error))?;
        if rules.why_excluded(&parsed, Some(&self.namespace_labels(&key.namespace))).is_some() {
            return Ok(unchanged(Vec::new()));
        }
        let mut call = self.new_call(controller, key, CallFor::Hook);
        let anyone = Requester { name: "test".into(), uid: String::new(), groups: vec!["system:authenticated".into()] };
        let Requester { name, uid, groups } = user.cloned().unwrap_or(anyone);
        call.circumstances.requester = Some(User { name, uid, groups });
        let old = self.cluster().find(key).map(|old| old.value());
        let called = hooks::admit(&controller.guest, call, object, old.as_ref()).await;
        match self.answer(key, called)? {
            Answer::Given(accepted) => Ok(accepted),
            Answer::Failed(cause) if rules.failure_policy == FailurePolicy::Ignore => {
                Ok(unchanged(vec![format!("admitted unchanged, since a hook failed: {cause}")]))
            }
            Answer::Refused(problem) | Answer::Failed(problem) => Err(Failure::new(Cause::Denied, problem)),
        }
    }

    fn namespace_labels(&self, namespace: &str) -> BTreeMap<String, String> {
        let key = ObjectKey::new(&Kind::new("v1", "Namespace", "namespaces", false), &Name::new("", namespace));
        let mut labels = self.cluster().find(&key).map(|object| object.meta().labels).unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), namespace.into());
        labels
    }

    fn answer<T>(&mut self, key: &ObjectKey, called: Called<Result<T, Problem>>) -> Result<Answer<T>, Failure> {
        self.activity.logs.extend(called.effects.logs);
        Ok(match called.result {
            Ok(Ok(answer)) => Answer::Given(answer),
            Ok(Err(problem)) if problem.reason == hooks::INVALID_REPLY => Answer::Failed(problem),
            Ok(Err(problem)) => Answer::Refused(problem),
            Err(fault) => {
                self.tolerate(&reference_to(key), &fault)?;
                Answer::Failed(fault.problem())
            }
        })
    }

    /// An object as the server would give it at a version. Only the plugin's own kinds differ between versions.
    pub(super) async fn in_version(&mut self, kind: &Kind, mut object: Value, to: &str) -> Result<Value, Failure> {
        let from = object["apiVersion"].as_str().unwrap_or_default().to_owned();
        if from == to {
            return Ok(object);
        }
        let Some(controller) = self.subject.controller_of(kind) else {
            object["apiVersion"] = to.into();
            return Ok(object);
        };
        if let Some(validator) = validator(controller, &from)? {
            validator.schema.apply_defaults(&mut object);
        }
        let target = validator(controller, to)?;
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
        let key = ObjectKey::new(kind, &Name::new(field("namespace"), field("name")));
        let call = self.new_call(controller, &key, CallFor::Hook);
        let called = hooks::convert(&controller.guest, call, &object, to).await;
        match self.answer(&key, called)? {
            Answer::Given(mut converted) => {
                if let Some(validator) = target {
                    validator.schema.prune(&mut converted);
                    validator.schema.apply_defaults(&mut converted);
                }
                Ok(converted)
            }
            Answer::Refused(problem) | Answer::Failed(problem) => Err(Failure::new(Cause::Denied, problem)),
        }
    }
}

/// `None` for a kind whose CRD is not the plugin's.
fn validator<'a, G>(controller: &'a Controller<G>, api_version: &str) -> Result<Option<&'a Validator>, Failure> {
    let found = controller.validators.get(version_of(api_version));
    if found.is_none() && !controller.validators.is_empty() {
        let served: Vec<_> = controller.validators.keys().map(String::as_str).collect();
        let message = format!("the CRD does not serve {api_version}; it has {}", served.join(", "));
        return Err(Failure::new(Cause::Malformed, message).in_key("apiVersion"));
    }
    Ok(found.map(Arc::as_ref))
}

/// The merge patch that sets all of `wanted`, and removes what only `before` had.
fn with_removals(before: &Value, mut wanted: Value) -> Value {
    if let (Some(before), Some(members)) = (before.as_object(), wanted.as_object_mut()) {
        for (key, earlier) in before {
            let inner = members.entry(key).or_insert(Value::Null);
            *inner = with_removals(earlier, inner.take());
        }
    }
    wanted
}

fn refuse(violations: Vec<Violation>) -> Result<(), Failure> {
    let Some(first) = violations.first() else { return Ok(()) };
    let causes: Vec<_> = violations.iter().map(ToString::to_string).collect();
    Err(Failure::new(Cause::Denied, causes.join("; ")).under(&first.field))
}
