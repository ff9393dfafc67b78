//! What a parent meets when a user applies it.

use pintle_engine::hooks;
use pintle_model::{
    admission::AdmissionRules,
    crd::Violation,
    fields::merge_patch,
    id::{Kind, Name, ObjectKey},
    manifest::Hook,
};
use serde_json::Value;

use super::{document::Document, native::finish, simulation::Simulation};
use crate::{
    error::{Error, Result},
    operator::Operator,
};

/// Acting as a user.
impl<O: Operator> Simulation<O> {
    /// Puts the parent through what `kubectl apply` of a new object meets, in the API server's order: the check for
    /// unknown fields, the admission hook if there is one, the CRD's schema, and its CEL rules.
    ///
    /// It stores the hook's changes, and returns the hook's warnings and one for each CEL rule that only an API server
    /// can evaluate. A refusal by the CRD has the reason `Invalid`. Any refusal changes nothing.
    pub fn admit(&mut self) -> Result<Vec<String>> {
        self.store_if_admitted(self.clone(), None)
    }

    /// Like [`Simulation::patch_parent`], but through the checks of [`Simulation::admit`], and the transition rules,
    /// which read `oldSelf`. As in a cluster, an invalid value that the patch leaves alone is no cause for refusal.
    #[track_caller]
    pub fn admit_patch(&mut self, patch: impl Document) -> Result<Vec<String>> {
        let mut patched = self.clone();
        patched.patch_parent(patch);
        self.store_if_admitted(patched, Some(&self.parent.value()))
    }

    fn store_if_admitted(&mut self, mut next: Self, old: Option<&Value>) -> Result<Vec<String>> {
        if let Some(validator) = &self.validator {
            refuse(&validator.unknown_fields(&next.parent.value(), old))?;
        }
        // The hook is a mutating webhook, so it comes before validation, and may supply a required field.
        let mut warnings = if next.is_shown_to_hook() { next.call_admit_hook(old)? } else { Vec::new() };
        if let Some(validator) = &self.validator {
            let validation = validator.validate(&next.parent.value(), old);
            refuse(&validation.violations)?;
            warnings.extend(validation.notes);
        }
        *self = next;
        Ok(warnings)
    }

    /// A decorator's hook sees only what it selects. The labels of a Namespace count if the test has put one.
    fn is_shown_to_hook(&self) -> bool {
        let kind = Kind::new("v1", "Namespace", "namespaces", false);
        let namespace = self.cluster.find(&ObjectKey::new(&kind, &Name::new("", self.parent.name().namespace())));
        let labels = namespace.map(|namespace| namespace.meta().labels);
        let rules = AdmissionRules::unregistered(&self.manifest);
        self.manifest.has(Hook::Admit) && rules.why_excluded(&self.parent, labels.as_ref()).is_none()
    }

    fn call_admit_hook(&mut self, old: Option<&Value>) -> Result<Vec<String>> {
        let given = self.parent.value();
        let called = self.with_guest(|guest, mut call| {
            call.circumstances.requester = self.requester.clone();
            finish(hooks::admit(guest, call, &given, old))
        });
        let accepted = called.result.unwrap_or_else(|fault| Err(fault.problem()));
        let accepted = accepted.map_err(|problem| Error::invalid(&problem.reason, &problem))?;
        self.patch_parent(merge_patch(&given, &accepted.object));
        Ok(accepted.warnings)
    }
}

fn refuse(violations: &[Violation]) -> Result<()> {
    if violations.is_empty() {
        return Ok(());
    }
    let causes: Vec<_> = violations.iter().map(ToString::to_string).collect();
    Err(Error::invalid("Invalid", causes.join("; ")))
}
