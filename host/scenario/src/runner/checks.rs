//! The steps that compare what is, or what has happened, with what the scenario expects.

use std::{collections::BTreeMap, sync::Arc};

use pintle_engine::Hooks;
use pintle_model::{
    id::{Kind, ObjectKey},
    input::to_yaml,
    object::Object,
};
use serde_json::{Value, json};

use super::{
    Runner,
    admission::Change,
    naming::{DEFAULT_NAMESPACE, reference, reference_to},
};
use crate::{Admit, Cause, Convert, Expect, Failure, Many, Span};

impl<G: Hooks> Runner<'_, G> {
    pub(super) async fn assert(&mut self, patterns: &Many<Value>) -> Result<(), Failure> {
        for (index, pattern) in patterns.0.iter().enumerate() {
            self.assert_one(pattern).await.map_err(|failure| failure.in_item(index))?;
        }
        Ok(())
    }

    async fn assert_one(&mut self, pattern: &Value) -> Result<(), Failure> {
        let (kind, key) = self.identify(pattern)?;
        let mut failures = Vec::new();
        for object in self.candidates(&kind, key.as_ref(), pattern) {
            let value = self.as_asked(&kind, &object, pattern).await?;
            match self.matcher.check(&reference(&object), pattern, &value) {
                Err(failure) if failure.cause == Cause::Unmet => failures.push(failure),
                decided => return decided,
            }
        }
        let nearest = failures.into_iter().min_by_key(|failure| failure.diff.matches("\n-").count());
        Err(nearest.unwrap_or_else(|| {
            let message = key.map_or_else(|| format!("there is no {}", kind.kind), |key| self.not_found(&key));
            Failure::new(Cause::Unmet, message)
        }))
    }

    pub(super) async fn assert_absent(&mut self, patterns: &Many<Value>) -> Result<(), Failure> {
        for (index, pattern) in patterns.0.iter().enumerate() {
            if let Some(found) = self.find_matching(pattern).await.map_err(|failure| failure.in_item(index))? {
                let mut message = format!("{} exists", reference(&found));
                if found.is_terminating() {
                    message += &format!("; its deletion waits for {}", found.meta().finalizers.join(", "));
                }
                return Err(Failure::new(Cause::Unmet, message).in_item(index));
            }
        }
        Ok(())
    }

    async fn find_matching(&mut self, pattern: &Value) -> Result<Option<Arc<Object>>, Failure> {
        if let Some(reference) = pattern.as_str() {
            return Ok(self.cluster().find(&self.key_of(reference)?));
        }
        let (kind, key) = self.identify(pattern)?;
        for object in self.candidates(&kind, key.as_ref(), pattern) {
            let value = self.as_asked(&kind, &object, pattern).await?;
            if self.matcher.matches(pattern, &value)? {
                return Ok(Some(object));
            }
        }
        Ok(None)
    }

    /// A pattern with no plain name is for any object of its kind, in any namespace that it does not rule out.
    fn candidates(&self, kind: &Kind, key: Option<&ObjectKey>, pattern: &Value) -> Vec<Arc<Object>> {
        let has_plain_namespace = !pattern["metadata"]["namespace"].is_object();
        if let Some(key) = key.filter(|_| has_plain_namespace) {
            return self.cluster().find(key).into_iter().collect();
        }
        let mut objects = self.cluster().objects();
        objects.retain(|object| object.kind().is(&kind.api_version, &kind.kind));
        objects
    }

    async fn as_asked(&mut self, kind: &Kind, object: &Object, pattern: &Value) -> Result<Value, Failure> {
        match pattern["apiVersion"].as_str() {
            Some(version) => self.in_version(kind, object.value(), version).await,
            None => Ok(object.value()),
        }
    }

    pub(super) async fn check_admission(&mut self, admit: &Admit) -> Result<(), Failure> {
        let (key, change, object) = match (&admit.apply, &admit.patch) {
            (Some(object), None) => ("apply", Change::Apply, object),
            (None, Some(object)) => ("patch", Change::Patch, object),
            _ => return Err(Failure::new(Cause::Malformed, "give either apply or patch")),
        };
        let submitted = self.submit(change, object, admit.user.as_ref()).await.map_err(|failure| failure.in_key(key));
        let warnings = self.check_denial(submitted, admit.denied.as_ref())?.unwrap_or_default();
        let Some(patterns) = &admit.warnings else { return Ok(()) };
        let warnings: Vec<_> = warnings.into_iter().map(Value::from).collect();
        self.matcher.check_in_order("warnings", patterns, &warnings).map_err(|failure| failure.in_key("warnings"))
    }

    pub(super) async fn check_conversion(&mut self, convert: &Convert) -> Result<(), Failure> {
        let (kind, _, object) = self.complete(&convert.object).map_err(|failure| failure.in_key("object"))?;
        if self.subject.controller_of(&kind).is_none() {
            return Err(Failure::new(Cause::Malformed, format!("the plugin does not serve {kind}")).in_key("object"));
        }
        let converted = self.in_version(&kind, object, &convert.to).await;
        match (self.check_denial(converted, convert.denied.as_ref())?, &convert.expect) {
            (Some(converted), Some(pattern)) => {
                self.matcher.check("the converted object", pattern, &converted).map_err(|it| it.in_key("expect"))
            }
            _ => Ok(()),
        }
    }

    /// `None` if it was denied as expected.
    fn check_denial<T>(&mut self, result: Result<T, Failure>, denied: Option<&Value>) -> Result<Option<T>, Failure> {
        let Some(pattern) = denied else { return result.map(Some) };
        let checked = match result {
            Ok(_) => Err(Failure::new(Cause::Unmet, "it was not denied")),
            Err(denial) if denial.cause == Cause::Denied => {
                self.matcher.check("the message", pattern, &denial.message.into())
            }
            Err(other) => return Err(other),
        };
        checked.map(|()| None).map_err(|failure| failure.in_key("denied"))
    }

    /// The host's writes to children and to the targets of patches, such as `created CronJob/a`.
    pub(super) fn writes(&self) -> Vec<String> {
        let changes = self.activity.passes.iter().flat_map(|pass| &pass.changes);
        changes.map(|(id, outcome)| format!("{outcome} {}", reference_to(&id.key()))).collect()
    }

    fn events(&self) -> Vec<Value> {
        let mut events = Vec::new();
        for pass in &self.activity.passes {
            for event in &pass.events {
                let mut event = json!(event);
                event["object"] = reference(&pass.parent).into();
                events.push(event);
            }
        }
        events
    }

    pub(super) fn expect(&mut self, expect: &Expect) -> Result<(), Failure> {
        if *expect == Expect::default() {
            return Err(Failure::new(Cause::Malformed, "it expects nothing; `writes: []` says that there were none"));
        }
        let in_default = format!("/{DEFAULT_NAMESPACE}/");
        let short = |write: &Value| write.as_str().map_or(write.clone(), |it| it.replacen(&in_default, "/", 1).into());
        let writes = expect.writes.as_ref().map(|writes| writes.iter().map(short).collect());
        let logs = self.activity.logs.iter().map(|(level, message)| json!({"level": level, "message": message}));
        for (key, patterns, values) in [
            ("writes", &writes, self.writes().into_iter().map(Value::from).collect()),
            ("events", &expect.events, self.events()),
            ("requests", &expect.requests, self.requests()),
            ("logs", &expect.logs, logs.collect()),
        ] {
            if let Some(patterns) = patterns {
                self.matcher.check_in_order(key, patterns, &values).map_err(|failure| failure.in_key(key))?;
            }
        }
        for (parent, pattern) in &expect.gauges {
            self.check_gauges(parent, pattern).map_err(|failure| failure.in_key(parent).in_key("gauges"))?;
        }
        for (parent, span) in &expect.requeue_after {
            self.check_requeue(parent, *span).map_err(|failure| failure.in_key(parent).in_key("requeueAfter"))?;
        }
        Ok(())
    }

    fn check_gauges(&mut self, parent: &str, pattern: &Value) -> Result<(), Failure> {
        let slot = self.slots.get(&self.find(&self.key_of(parent)?)?.key());
        let gauges: BTreeMap<_, _> = slot.into_iter().flat_map(|slot| slot.gauges.clone()).collect();
        self.matcher.check(&format!("the set of gauges of {parent}"), pattern, &json!(gauges))
    }

    fn check_requeue(&self, parent: &str, expected: Option<Span>) -> Result<(), Failure> {
        let due = self.slots.get(&self.find(&self.key_of(parent)?)?.key()).and_then(|slot| slot.due);
        let found = due.map(|due| Span(due.duration_since(self.cluster().now()).try_into().unwrap_or_default()));
        if found == expected {
            return Ok(());
        }
        let failure = Failure::new(Cause::Unmet, format!("the next pass over {parent} is due at another time"));
        Err(failure.with_diff(&to_yaml(&json!(expected)), &to_yaml(&json!(found))))
    }
}
