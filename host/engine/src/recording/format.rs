//! The file that holds recorded calls. People keep such files as tests, so a change needs a new version.

use std::{fmt, sync::Arc, time::Duration};

use pintle_model::{
    call::{Circumstances, HttpError, Limits, Observed, Query, ReadError, Scope, ServerVersion},
    credentials::TokenRequest,
    id::ObjectId,
    manifest::Manifest,
    reply::Problem,
};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeStruct};
use serde_json::{Value, json};

use crate::{Function, Reply, credentials::Credentials, pass::CallReport};

const FORMAT: &str = "pintle-recording";
/// Version 2 adds the answers of `discovery` and `credentials`. A file that has none of them is written as version 1.
const VERSION: u64 = 2;
const WARNING: &str = "This file holds all that the plugin saw, including Secrets and the seed of its passwords.";

#[derive(Default, Deserialize)]
pub struct Recording {
    /// Oldest first.
    pub calls: Vec<RecordedCall>,
}

/// Objects stay the text that the plugin was given, so that it is given the same bytes again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedCall {
    /// Without its CRD.
    pub manifest: Manifest,
    pub image: String,
    pub digest: String,
    pub function: Function,
    pub now_ms: u64,
    pub seed: Seed,
    pub config: Option<Arc<str>>,
    pub write_failures: Vec<(ObjectId, Problem)>,
    pub timeout_ms: u64,
    pub memory_limit: usize,
    /// Left out if it is the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http_request_limit: Option<usize>,
    pub parent: Arc<str>,
    pub children: Vec<Observed>,
    pub answers: Vec<Answer>,
    pub reply: Reply,
}

/// One question of the plugin's, and what it was told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Secret {
        key: String,
        value: Bytes,
    },
    Get {
        id: ObjectId,
        result: Result<Option<String>, ReadError>,
    },
    List {
        query: Query,
        result: Result<Vec<String>, ReadError>,
    },
    Http {
        method: String,
        url: String,
        result: Result<Response, HttpError>,
    },
    #[serde(rename_all = "camelCase")]
    Served {
        api_version: String,
        kind: String,
        result: Result<bool, ReadError>,
    },
    Version {
        result: Result<ServerVersion, String>,
    },
    Token {
        request: TokenRequest,
        result: Result<String, ReadError>,
    },
    /// The private keys are here for the redactor, and are never written.
    Tls {
        #[serde(skip)]
        keys: Vec<String>,
        result: Result<(), Problem>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, Bytes)>,
    pub body: Bytes,
}

/// Written as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bytes(pub Vec<u8>);

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, text).map(Self)
    }
}

/// Written as hex.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seed([u8; 32]);

impl From<Seed> for String {
    fn from(seed: Seed) -> Self {
        hex::encode(seed.0)
    }
}

impl TryFrom<String> for Seed {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl Serialize for Recording {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let version = self.calls.iter().flat_map(|call| &call.answers).map(Answer::version).max().unwrap_or(1);
        let mut fields = serializer.serialize_struct("Recording", 4)?;
        fields.serialize_field("format", FORMAT)?;
        fields.serialize_field("version", &version)?;
        fields.serialize_field("sensitive", WARNING)?;
        fields.serialize_field("calls", &self.calls)?;
        fields.end()
    }
}

impl Recording {
    /// `source` names the file in an error.
    pub fn from_value(value: Value, source: &str) -> Result<Self, String> {
        if value["format"] != FORMAT {
            return Err(format!("{source} is not a recording; `pintle explain --save-recording` makes one"));
        }
        if !value["version"].as_u64().is_some_and(|version| (1..=VERSION).contains(&version)) {
            let version = &value["version"];
            return Err(format!(
                "{source} is a recording of version {version}, and this pintle reads versions 1 to {VERSION}"
            ));
        }
        // Only the place is named, since serde's own message may quote a Secret.
        let recording: Self = serde_path_to_error::deserialize(value).map_err(|error| {
            let cause = error.inner().to_string();
            let cause = if cause.starts_with("missing field") { &cause } else { "unexpected value" };
            format!("the recording is damaged: {source}: {}: {cause}", error.path())
        })?;
        if recording.calls.is_empty() {
            return Err(format!("{source} holds no call"));
        }
        Ok(recording)
    }
}

impl RecordedCall {
    /// The call's tokens and the keys that it gave to `set-tls` are blanked, wherever they turn up.
    pub fn new(manifest: &Manifest, image: &str, digest: &str, limits: Limits, call: &CallReport) -> Self {
        let Circumstances { now_ms, config, seed, write_failures, dry_run: _, requester: _ } =
            call.circumstances.clone();
        let recorded = Self {
            manifest: Manifest { crd: None, ..manifest.clone() },
            image: image.into(),
            digest: digest.into(),
            function: call.function,
            now_ms,
            seed: Seed(seed),
            config,
            write_failures,
            timeout_ms: limits.timeout.as_millis() as u64,
            memory_limit: limits.memory,
            http_request_limit: Some(limits.http_requests).filter(|limit| *limit != Limits::default().http_requests),
            parent: call.parent.clone(),
            children: call.children.clone(),
            answers: call.answers.clone(),
            reply: call.reply.clone(),
        };
        let credentials = Credentials::of(&call.answers);
        if credentials.is_empty() {
            return recorded;
        }
        let mut value = json!(recorded);
        credentials.blank(&mut value);
        serde_json::from_value(value).expect("the filler is valid as text, as base64 and as hex")
    }

    pub fn circumstances(&self) -> Circumstances {
        Circumstances {
            now_ms: self.now_ms,
            dry_run: false,
            config: self.config.clone(),
            seed: self.seed.0,
            write_failures: self.write_failures.clone(),
            requester: None,
        }
    }

    /// No higher than a registration could have set them, whatever the file says.
    pub(super) fn limits(&self) -> Limits {
        let defaults = Limits::default();
        Limits {
            timeout: Duration::from_millis(self.timeout_ms).min(Limits::MAX_TIMEOUT),
            memory: self.memory_limit.min(Limits::MAX_MEMORY),
            http_requests: self.http_request_limit.unwrap_or(defaults.http_requests).min(Limits::MAX_HTTP_REQUESTS),
            ..defaults
        }
    }
}

impl Answer {
    /// The first version of the format that has this answer.
    fn version(&self) -> u64 {
        match self {
            Self::Secret { .. } | Self::Get { .. } | Self::List { .. } | Self::Http { .. } => 1,
            Self::Served { .. } | Self::Version { .. } | Self::Token { .. } | Self::Tls { .. } => 2,
        }
    }

    /// The Secrets that were read, as JSON.
    pub(crate) fn secrets(&self) -> &[String] {
        match self {
            Self::Get { id, result: Ok(found) } if is_secret_kind(&id.api_version, &id.kind) => found.as_slice(),
            Self::List { query, result: Ok(found) } if is_secret_kind(&query.api_version, &query.kind) => found,
            _ => &[],
        }
    }
}

pub(super) fn is_secret_kind(api_version: &str, kind: &str) -> bool {
    api_version == "v1" && kind == "Secret"
}

/// The question and the gist of the answer, with no value in it.
impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let or_cause = |result: Result<String, &ReadError>| match result {
            Ok(gist) => gist,
            Err(ReadError::Refused(problem)) => format!("refused: {problem}"),
            Err(ReadError::Unavailable(cause)) => format!("failed: {cause}"),
        };
        match self {
            Self::Secret { key, .. } => write!(f, "{key} of the configSecret"),
            Self::Get { id, result } => {
                let gist = result.as_ref().map(|found| if found.is_some() { "found" } else { "absent" }.to_owned());
                write!(f, "{id}: {}", or_cause(gist))
            }
            Self::List { query, result } => {
                write!(f, "every {}", query.kind)?;
                if let Scope::InNamespace(namespace) = &query.scope {
                    write!(f, " in {namespace}")?;
                }
                let mut selectors = [&query.label_selector, &query.field_selector].into_iter();
                selectors.try_for_each(
                    |selector| if selector.is_empty() { Ok(()) } else { write!(f, " with {selector}") },
                )?;
                write!(f, ": {}", or_cause(result.as_ref().map(|found| format!("{} found", found.len()))))
            }
            Self::Served { api_version, kind, result } => {
                let gist = result.as_ref().map(|served| if *served { "served" } else { "not served" }.to_owned());
                write!(f, "{}: {}", format!("{api_version} {kind}").trim_end(), or_cause(gist))
            }
            Self::Version { result: Ok(version) } => write!(f, "the server's version: {}", version.git_version),
            Self::Version { result: Err(cause) } => write!(f, "the server's version: failed: {cause}"),
            Self::Token { request, result } => {
                let gist = or_cause(result.as_ref().map(|_| "given".into()));
                write!(f, "a token of {} for {}: {gist}", request.service_account, request.audiences.join(", "))
            }
            Self::Tls { result: Ok(()), .. } => f.write_str("TLS settings: accepted"),
            Self::Tls { result: Err(problem), .. } => write!(f, "TLS settings: refused: {problem}"),
            Self::Http { method, url, result } => {
                // The query may hold a token.
                write!(f, "{method} {}: ", url.split('?').next().unwrap_or_default())?;
                match result {
                    Ok(response) => write!(f, "{}", response.status),
                    Err(HttpError::Denied(cause) | HttpError::Failed(cause)) => f.write_str(cause),
                    Err(HttpError::TooLarge) => f.write_str("too large"),
                    Err(HttpError::Timeout) => f.write_str("timed out"),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use pintle_model::{
        call::Health,
        reply::{RemovalPolicy, UpdatePolicy},
    };
    use serde::de::DeserializeOwned;

    use super::*;

    #[track_caller]
    fn assert_spelt<T: Serialize + DeserializeOwned>(cases: Value) {
        assert_eq!(json!(Vec::<T>::deserialize(&cases).unwrap()), cases);
    }

    #[test]
    fn the_answers_of_version_2_keep_their_spelling() {
        let request = json!({"namespace": null, "serviceAccount": "a", "audiences": ["b"]});
        assert_spelt::<Answer>(json!([
            {"served": {"apiVersion": "v1", "kind": "Pod", "result": {"Ok": true}}},
            {"version": {"result": {"Ok": {"major": 1, "minor": 30, "gitVersion": "v1.30.2"}}}},
            {"token": {"request": request, "result": {"Ok": "AAAA"}}},
            {"tls": {"result": {"Ok": null}}},
        ]));
    }

    /// The spellings are derived from types that have other uses, where a renaming would look harmless.
    #[test]
    fn every_case_keeps_the_spelling_of_version_1() {
        let id = json!({"apiVersion": "v1", "kind": "Pod", "namespace": "n", "name": "a"});
        let problem = json!({"reason": "R", "message": "m"});
        let list = |scope: Value, result: Value| {
            let query =
                json!({"apiVersion": "v1", "kind": "Pod", "scope": scope, "labelSelector": "", "fieldSelector": ""});
            json!({"list": {"query": query, "result": result}})
        };
        let http = |result: Value| json!({"http": {"method": "GET", "url": "https://a.test/", "result": result}});
        assert_spelt::<Answer>(json!([
            {"secret": {"key": "k", "value": "dg=="}},
            {"get": {"id": id, "result": {"Ok": null}}},
            list(json!("parentNamespace"), json!({"Ok": ["{}"]})),
            list(json!({"inNamespace": "n"}), json!({"Err": {"refused": problem}})),
            list(json!("all"), json!({"Err": {"unavailable": "down"}})),
            http(json!({"Ok": {"status": 200, "headers": [["h", "dg=="]], "body": "dg=="}})),
            http(json!({"Err": {"denied": "no"}})),
            http(json!({"Err": {"failed": "no"}})),
            http(json!({"Err": "tooLarge"})),
            http(json!({"Err": "timeout"})),
        ]));
        assert_spelt::<Reply>(json!([
            "done",
            {"failure": {"invalid": problem}},
            {"failure": {"retry": {"problem": problem, "afterMs": 5}}},
            {"fault": {"trap": "panicked"}},
            {"fault": {"limit": {"limit": "timeout", "detail": "slow"}}},
            {"fault": {"unavailable": "down"}},
        ]));
        assert_spelt::<Health>(json!(["ready", {"progressing": "p"}, {"failed": "f"}, "terminating"]));
        assert_spelt::<UpdatePolicy>(json!(["apply", "create-only", "replace"]));
        assert_spelt::<RemovalPolicy>(json!(["standard", "prune", "with-parent", "after-finalize", "retain"]));
    }
}
