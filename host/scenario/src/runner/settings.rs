//! The registration and the world around the cluster, and the calls that are made in them.

use std::{collections::BTreeMap, sync::Arc};

use pintle_engine::{
    Hooks,
    memory::{self, Surroundings},
};
use pintle_model::{
    call::{Call, ServerVersion},
    id::ObjectKey,
    input::FieldPath,
    registration::Registration,
    scope::NamespaceScope,
};
use serde_json::Value;

use super::{Runner, http::Caller};
use crate::{Cause, Controller, Discovery, Failure, Settings};

pub const HOST_NAMESPACE: &str = "pintle-system";

#[derive(Clone, Copy, PartialEq)]
pub enum CallFor {
    Pass,
    Hook,
}

impl<G: Hooks> Runner<'_, G> {
    pub(super) fn configure(&mut self, settings: &Settings) -> Result<(), Failure> {
        if let Some(keys) = &settings.registration {
            self.registration = Registration::new("");
            let mut data = BTreeMap::from([("image".to_owned(), "test".to_owned())]);
            // The keys are added one by one, so that an error is known to be that key's.
            for (key, value) in keys {
                data.insert(key.clone(), as_in_config_map(key, value));
                let at_key = |problem| Failure::new(Cause::Malformed, problem).in_key(key).in_key("registration");
                self.registration = Registration::parse(&data).map_err(at_key)?;
            }
        }
        if let Some(secrets) = &settings.secrets {
            self.secrets = secrets.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect();
        }
        if let Some(discovery) = &settings.discovery {
            self.world.memory.discovery = parse_discovery(discovery).map_err(|failure| failure.in_key("discovery"))?;
        }
        if let Some(answers) = &settings.http {
            self.http.lock().set_answers(answers).map_err(|failure| failure.in_key("http"))?;
        }
        // The host cannot know that a server now answers differently, so that alone brings no pass.
        if settings.registration.is_some() || settings.secrets.is_some() || settings.discovery.is_some() {
            self.revision += 1;
        }
        Ok(())
    }

    pub(super) fn new_call(&mut self, controller: &Controller<G>, object: &ObjectKey, purpose: CallFor) -> Call {
        let cluster = self.cluster().seen_by(controller.manifest.clone());
        let caller = Caller {
            allowed_hosts: self.registration.allowed_hosts.clone(),
            max_body: self.registration.limits.http_body,
            purpose,
            manifest: controller.manifest.clone(),
            parent: object.to_name(),
            cluster: cluster.seen_by(controller.manifest.clone()),
        };
        let http = self.http.clone();
        let surroundings = Surroundings {
            config: self.registration.config.clone(),
            secrets: self.secrets.clone(),
            limits: self.registration.limits,
            scope: NamespaceScope::of(&self.registration, HOST_NAMESPACE),
            http: Some(Arc::new(move |request| Box::pin(std::future::ready(http.lock().answer(&caller, &request))))),
            ..Surroundings::default()
        };
        self.calls += 1;
        cluster.call(object, &surroundings, self.seed.of_call(self.calls - 1))
    }
}

/// A ConfigMap holds only text, whereas a scenario may write a list, a number or the configuration itself.
fn as_in_config_map(key: &str, value: &Value) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Null => String::new(),
        Value::Array(items) if key != "config" => items.iter().map(text).collect::<Vec<_>>().join("\n"),
        other => text(other),
    }
}

fn parse_discovery(given: &Discovery) -> Result<memory::Discovery, Failure> {
    let mut discovery = memory::Discovery::default();
    let at = |keys: &[&str], cause: &str| Failure::new(Cause::Malformed, cause).under(&FieldPath::of(keys));
    if let Some(version) = &given.version {
        discovery.version = ServerVersion::parse(version).map_err(|cause| at(&["version"], &cause))?;
    }
    for (name, is_served) in &given.served {
        let (api_version, kind) = memory::Discovery::parse_kind(name).map_err(|cause| at(&["served", name], cause))?;
        discovery.set_served(&api_version, &kind, *is_served);
    }
    Ok(discovery)
}
