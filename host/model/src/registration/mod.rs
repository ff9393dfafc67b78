//! A registration: the ConfigMap that asks the host to run a plugin.

pub mod rollout;
#[cfg(test)]
mod tests;
pub mod values;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::{
    call::Limits,
    credentials,
    hosts::AllowedHosts,
    input::{self, did_you_mean},
    reply::Problem,
    selector::Selector,
};

const DEFAULT_CONCURRENCY: usize = 16;
const MAX_CONCURRENCY: usize = 256;
const DEFAULT_REQUESTS_PER_SECOND: u32 = 50;
const MAX_REQUESTS_PER_SECOND: usize = 10_000;
/// Each namespace costs a watch for every kind.
const MAX_NAMESPACES: usize = 256;
const MIN_MEMORY: usize = 1024 * 1024;
const MIN_TIMEOUT: Duration = Duration::from_millis(10);
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(7 * 24 * 3600);
/// The list of errors is cut here, so that the message fits in a condition.
const MAX_ERRORS: usize = 8;

const KEYS: [&str; 22] = [
    "image",
    "serviceAccount",
    "pullSecret",
    "plainHTTP",
    "pollInterval",
    "publicKey",
    "config",
    "configSecret",
    "namespaces",
    "selector",
    "installCRD",
    "outsideChildren",
    "failurePolicy",
    "allowedHosts",
    "caBundle",
    "httpRequestLimit",
    "memoryLimit",
    "timeout",
    "concurrency",
    "requestsPerSecond",
    "paused",
    "rollout",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    pub image: String,
    pub service_account: Option<String>,
    pub pull_secret: Option<String>,
    /// PEM.
    pub public_key: Option<String>,
    pub config_secret: Option<String>,
    pub plain_http: bool,
    pub poll_interval: Option<Duration>,
    /// JSON.
    pub config: Option<Arc<str>>,
    /// Sorted. Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Selector,
    pub install_crd: bool,
    /// Whether a namespaced parent may have children outside its namespace.
    pub outside_children: bool,
    /// For the admission hook. With `None`, an owner's fails closed and a decorator's fails open.
    pub failure_policy: Option<FailurePolicy>,
    pub allowed_hosts: AllowedHosts,
    /// PEM. For the plugin's requests, it replaces the system's authorities.
    pub ca_bundle: Option<Arc<str>>,
    pub limits: Limits,
    pub concurrency: usize,
    /// The rate of the request budget. It is never zero.
    pub requests_per_second: u32,
    pub paused: bool,
    /// With `None`, a new digest replaces the old one at once.
    pub rollout: Option<rollout::Staged>,
}

/// What the API server does with a request when the admission hook gives no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

impl FailurePolicy {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "Fail" => Ok(Self::Fail),
            "Ignore" => Ok(Self::Ignore),
            _ => Err(format!("{text:?} is neither Fail nor Ignore")),
        }
    }
}

impl Registration {
    /// The registration that has only an `image`.
    pub fn new(image: impl Into<String>) -> Self {
        Self {
            image: image.into(),
            service_account: None,
            pull_secret: None,
            public_key: None,
            config_secret: None,
            plain_http: false,
            poll_interval: None,
            config: None,
            namespaces: Vec::new(),
            selector: Selector::default(),
            install_crd: true,
            outside_children: false,
            failure_policy: None,
            allowed_hosts: AllowedHosts::default(),
            ca_bundle: None,
            limits: Limits::default(),
            concurrency: DEFAULT_CONCURRENCY,
            requests_per_second: DEFAULT_REQUESTS_PER_SECOND,
            paused: false,
            rollout: None,
        }
    }

    /// Reads a ConfigMap's `data`, and reports every bad key at once.
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, Problem> {
        let mut registration = Self::new("");
        let mut errors: Vec<String> = data.iter().filter_map(|(key, text)| registration.set(key, text).err()).collect();
        if data.get("image").is_none_or(|image| values::trim(image).is_empty()) {
            errors.push("image is missing; give one such as registry.example.com/plugins/crontab:1.0.0".into());
        }
        if errors.is_empty() {
            return Ok(registration);
        }
        errors.truncate(MAX_ERRORS);
        Err(Problem::new("InvalidRegistration", errors.join(". ").replace("?. ", "? ")))
    }

    fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        if !KEYS.contains(&key) {
            let advice = did_you_mean(key, KEYS);
            if advice.is_empty() {
                return Err(format!("unknown key {key:?}; the keys are {}", KEYS.join(", ")));
            }
            return Err(format!("unknown key {key:?}{advice}"));
        }
        match key {
            // Indentation matters here, so it is not trimmed.
            "config" => {
                let config = input::value(text, key).map_err(|error| error.to_string())?;
                self.config = config.map(|config| config.to_string().into());
            }
            "rollout" => self.rollout = rollout::parse(text)?,
            _ => self.set_value(key, values::trim(text)).map_err(|cause| format!("{key}: {cause}"))?,
        }
        Ok(())
    }

    fn set_value(&mut self, key: &str, text: &str) -> Result<(), String> {
        match key {
            // These two refuse an empty value. A template may leave one empty by mistake, and that must not turn
            // signature checks off or widen the plugin to every namespace.
            "namespaces" => self.namespaces = values::namespaces(text, MAX_NAMESPACES)?,
            "publicKey" => self.public_key = Some(values::public_key(text)?),
            _ if text.is_empty() => {}
            "image" => self.image = values::word(text)?,
            "serviceAccount" => self.service_account = Some(values::name(text)?),
            "pullSecret" => self.pull_secret = Some(values::name(text)?),
            "configSecret" => self.config_secret = Some(values::name(text)?),
            "plainHTTP" => self.plain_http = values::boolean(text)?,
            "installCRD" => self.install_crd = values::boolean(text)?,
            "outsideChildren" => self.outside_children = values::boolean(text)?,
            "failurePolicy" => self.failure_policy = Some(FailurePolicy::parse(text)?),
            "paused" => self.paused = values::boolean(text)?,
            "pollInterval" if matches!(text, "0" | "0s") => self.poll_interval = None,
            "pollInterval" => self.poll_interval = Some(values::duration(text, MIN_POLL_INTERVAL..=MAX_POLL_INTERVAL)?),
            "timeout" => self.limits.timeout = Self::parse_timeout(text)?,
            "memoryLimit" => self.limits.memory = Self::parse_memory_limit(text)?,
            "concurrency" => self.concurrency = values::count(text, 1..=MAX_CONCURRENCY)?,
            "requestsPerSecond" => self.requests_per_second = values::count(text, 1..=MAX_REQUESTS_PER_SECOND)? as u32,
            "selector" => self.selector = values::selector(text)?,
            "allowedHosts" => self.allowed_hosts = AllowedHosts::parse(values::list(text))?,
            "caBundle" => self.ca_bundle = Some(credentials::ca_bundle(text)?.into()),
            "httpRequestLimit" => self.limits.http_requests = Self::parse_http_request_limit(text)?,
            _ => unreachable!("{key} is in KEYS, so it needs a parser"),
        }
        Ok(())
    }

    /// Reads `paused` alone, since a pause must work whatever is wrong with the other keys. `None` for a bad value.
    pub fn parse_paused(data: &BTreeMap<String, String>) -> Option<bool> {
        let mut registration = Self::new("");
        registration.set("paused", data.get("paused").map_or("", String::as_str)).ok()?;
        Some(registration.paused)
    }

    pub fn parse_timeout(text: &str) -> Result<Duration, String> {
        values::duration(text, MIN_TIMEOUT..=Limits::MAX_TIMEOUT)
    }

    pub fn parse_http_request_limit(text: &str) -> Result<usize, String> {
        values::count(text, 1..=Limits::MAX_HTTP_REQUESTS)
    }

    pub fn parse_memory_limit(text: &str) -> Result<usize, String> {
        values::bytes(text, MIN_MEMORY..=Limits::MAX_MEMORY)
    }
}
