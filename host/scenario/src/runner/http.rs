//! Answers the plugin's HTTP requests from the scenario. No request leaves the process.

use std::{collections::BTreeMap, sync::Arc};

use pintle_engine::memory::MemoryCluster;
use pintle_model::{
    call::{HttpError, HttpRequest, HttpResponse},
    hosts::{
        AllowedHosts, Destination,
        own::{self, Target},
    },
    id::{Kind, Name, ObjectKey},
    manifest::Manifest,
};
use regex::Regex;
use serde_json::{Value, json};

use super::settings::CallFor;
use crate::{Cause, Failure, HttpAnswer};

#[derive(Default)]
pub struct Http {
    /// Each with the URLs that it fits. `times` counts down.
    answers: Vec<(Regex, HttpAnswer)>,
    /// As `expect` sees them.
    pub requests: Vec<Value>,
}

/// The call that makes a request.
pub struct Caller {
    pub allowed_hosts: AllowedHosts,
    pub max_body: usize,
    pub purpose: CallFor,
    pub manifest: Arc<Manifest>,
    pub parent: Name,
    pub cluster: MemoryCluster,
}

impl Http {
    pub fn set_answers(&mut self, answers: &[HttpAnswer]) -> Result<(), Failure> {
        self.answers.clear();
        for (index, answer) in answers.iter().enumerate() {
            let malformed = |key, cause: &str| Failure::new(Cause::Malformed, cause).in_key(key).in_item(index);
            if answer.status.is_some_and(|status| !(100..600).contains(&status)) {
                return Err(malformed("status", "an HTTP status is from 100 to 599"));
            }
            let parts: Vec<_> = answer.url.split('*').map(regex::escape).collect();
            let urls =
                Regex::new(&format!("^{}$", parts.join(".*"))).map_err(|_| malformed("url", "it is too long"))?;
            self.answers.push((urls, answer.clone()));
        }
        Ok(())
    }

    pub fn answer(&mut self, caller: &Caller, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        let url = caller.check(request).map_err(HttpError::Denied)?;
        self.requests.push(describe(request, &url));
        let fits = |(urls, answer): &&mut (Regex, HttpAnswer)| {
            let has_method = answer.method.as_ref().is_none_or(|method| method.eq_ignore_ascii_case(&request.method));
            has_method && answer.times != Some(0) && urls.is_match(&url)
        };
        let Some((_, answer)) = self.answers.iter_mut().find(fits) else {
            return Err(HttpError::Failed(format!("the scenario has no answer to {} {url}", request.method)));
        };
        answer.times = answer.times.map(|times| times - 1);
        if let Some(error) = &answer.error {
            return Err(HttpError::Failed(error.clone()));
        }
        let body = match &answer.body {
            None => Vec::new(),
            Some(Value::String(text)) => text.clone().into(),
            Some(other) => other.to_string().into(),
        };
        if body.len() > caller.max_body {
            return Err(HttpError::TooLarge);
        }
        let headers = answer.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone().into())).collect();
        Ok(HttpResponse { status: answer.status.unwrap_or(200), headers, body })
    }
}

impl Caller {
    /// Returns the URL as the host would send it. No name is resolved, so one that only a range could allow passes.
    fn check(&self, request: &HttpRequest) -> Result<String, String> {
        let Destination { url, lookup } = self.allowed_hosts.check(&request.url)?;
        if self.purpose == CallFor::Hook && !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err(format!("a hook may send only GET and HEAD, not {}", request.method));
        }
        if let Some(lookup) = lookup.filter(|lookup| !lookup.has_ranges())
            && let Some(Target::Service(service) | Target::Member { service, .. }) = lookup.own
        {
            let found = self.cluster.find(&ObjectKey::new(&Kind::new("v1", "Service", "services", true), &service));
            if !found.is_some_and(|service| own::is_child(&service, &self.manifest, &self.parent)) {
                return Err(Destination::refusal(&url));
            }
        }
        Ok(url.into())
    }
}

fn describe(request: &HttpRequest, url: &str) -> Value {
    let text = |bytes| String::from_utf8_lossy(bytes);
    let headers: BTreeMap<_, _> =
        request.headers.iter().map(|(key, value)| (key.to_lowercase(), text(value))).collect();
    let mut described = json!({"method": request.method, "url": url, "headers": headers, "body": text(&request.body)});
    if let Ok(parsed) = serde_json::from_slice(&request.body) {
        described["json"] = parsed;
    }
    if let Some(tls) = &request.tls {
        let certificate = tls.identity.as_ref().map(|identity| &identity.certificate);
        described["tls"] = json!({"authority": tls.authority, "certificate": certificate});
    }
    described
}
