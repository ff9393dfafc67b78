//! Turns a recorded call into a scenario that sets its scene, runs one pass, and expects what the recorded reply led to.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pintle_engine::{
    Function, Guest, Hooks, Reply,
    recording::{Answer, RecordedCall},
};
use pintle_model::{
    call::{Call, Called, Effects, HttpError, Observed},
    manifest::Manifest,
    reply::{Admitted, Problem},
};
use serde_json::{Map, Value, json};
use url::Url;

use crate::{Discovery, HttpAnswer, Many, Runner, Scenario, Seed, Step, Subject, pattern, reference, snapshot};

/// Gives the recorded reply.
struct Recorded<'a>(&'a RecordedCall);

impl Guest for Recorded<'_> {
    fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    async fn call(&self, function: Function, call: Call, parent: &str, children: &[Observed]) -> (Reply, Effects) {
        self.0.call(function, call, parent, children).await
    }
}

impl Hooks for Recorded<'_> {
    async fn admit(&self, _: Call, _: &str, _: Option<&str>) -> Called<Result<Admitted, Problem>> {
        Called { result: Ok(Ok(Admitted::default())), effects: Effects::default() }
    }

    async fn convert(&self, _: Call, object: &str, _: &str) -> Called<Result<String, Problem>> {
        Called { result: Ok(Ok(object.into())), effects: Effects::default() }
    }
}

/// Also returns what the plugin was told that a scenario cannot say.
pub async fn from_recording(name: String, call: &RecordedCall) -> Result<(Scenario, Vec<String>), String> {
    let mut scene = Scene::default();
    for object in [&call.parent].into_iter().chain(call.children.iter().map(|child| &child.object)) {
        scene.add_object(object);
    }
    call.answers.iter().for_each(|answer| scene.add_answer(answer));
    if !call.write_failures.is_empty() {
        scene.gaps.push("the failed writes of the pass before".into());
    }
    let mut scenario = Scenario {
        name,
        time: i64::try_from(call.now_ms).ok().and_then(|now| Timestamp::from_millisecond(now).ok()),
        seed: Seed::Exact(call.circumstances().seed),
        settle: false,
        checks: Vec::new(),
        exceptions: Vec::new(),
        allow_traps: matches!(call.reply, Reply::Fault(_)),
        registration: Some(scene.registration(call)).filter(|keys| !keys.is_empty()),
        secrets: Some(scene.secrets).filter(|secrets| !secrets.is_empty()),
        discovery: Some(scene.discovery).filter(|discovery| *discovery != Discovery::default()),
        http: Some(scene.http).filter(|answers| !answers.is_empty()),
        objects: scene.objects,
        steps: Vec::new(),
    };
    scenario.steps = steps(&scenario, call).await?;
    Ok((scenario, scene.gaps))
}

async fn steps(scenario: &Scenario, call: &RecordedCall) -> Result<Vec<Step>, String> {
    let subject = Subject::new(vec![Recorded(call)])?;
    let mut runner = Runner::start(&subject, scenario).await.map_err(|failure| failure.message)?;
    let before = runner.cluster().objects();
    let uid = &scenario.objects.first().ok_or("it holds no parent")?["metadata"]["uid"];
    let parent = before.iter().find(|object| object.uid() == uid).ok_or("its parent has no UID")?;
    let mut steps = vec![Step::Reconcile(reference(parent).into())];
    runner.step(&steps[0]).await.map_err(|failure| failure.message)?;

    let written = snapshot::take(runner.cluster()).into_iter().map(|(name, mut object)| {
        // A child's status is not the plugin's doing.
        if name != reference(parent) {
            json_patch::merge(&mut object, &json!({"status": null}));
        }
        pattern::literal(object)
    });
    let gone = before.iter().filter(|object| runner.cluster().find(&object.key()).is_none());
    let (written, gone): (Vec<_>, Vec<_>) = (written.collect(), gone.map(|object| reference(object).into()).collect());
    steps.extend((!written.is_empty()).then_some(Step::Assert(Many(written))));
    steps.extend((!gone.is_empty()).then_some(Step::Absent(Many(gone))));
    Ok(steps)
}

#[derive(Default)]
struct Scene {
    objects: Vec<Value>,
    secrets: BTreeMap<String, String>,
    discovery: Discovery,
    http: Vec<HttpAnswer>,
    gaps: Vec<String>,
}

impl Scene {
    fn add_object(&mut self, json: &str) {
        let Ok(object) = serde_json::from_str::<Value>(json) else { return };
        let identity = |object: &Value| {
            ["/kind", "/metadata/namespace", "/metadata/name"].map(|field| object.pointer(field).cloned())
        };
        if !self.objects.iter().any(|known| identity(known) == identity(&object)) {
            self.objects.push(object);
        }
    }

    fn add_answer(&mut self, answer: &Answer) {
        match answer {
            Answer::Secret { key, value } => {
                let text = self.text(&value.0, format!("the bytes of the secret {key}"));
                self.secrets.insert(key.clone(), text);
            }
            Answer::Get { result: Ok(found), .. } => found.iter().for_each(|object| self.add_object(object)),
            Answer::List { result: Ok(found), .. } => found.iter().for_each(|object| self.add_object(object)),
            Answer::Served { api_version, kind, result: Ok(is_served) } => {
                self.discovery.served.insert(format!("{api_version}/{kind}").trim_end_matches('/').into(), *is_served);
            }
            Answer::Version { result: Ok(version) } => self.discovery.version = Some(version.git_version.clone()),
            Answer::Http { result: Err(HttpError::Denied(_)), .. } => {}
            Answer::Http { method, url, result } => {
                let url = Url::parse(url).map_or(url.clone(), String::from);
                let mut answer = HttpAnswer { method: Some(method.clone()), url, times: Some(1), ..Default::default() };
                match result {
                    Ok(response) => {
                        answer.status = Some(response.status);
                        answer.body =
                            Some(self.text(&response.body.0, format!("the bytes from {}", answer.url)).into());
                        for (name, value) in &response.headers {
                            answer.headers.insert(name.clone(), String::from_utf8_lossy(&value.0).into());
                        }
                    }
                    Err(HttpError::Failed(cause)) => answer.error = Some(cause.clone()),
                    Err(other) => answer.error = Some(format!("{other:?}")),
                }
                self.http.push(answer);
            }
            Answer::Token { result: Ok(_), .. } | Answer::Tls { .. } => {}
            _ => self.gaps.push("a read that failed".into()),
        }
    }

    fn text(&mut self, bytes: &[u8], what: String) -> String {
        if str::from_utf8(bytes).is_err() {
            self.gaps.push(format!("{what}, which are not text"));
        }
        String::from_utf8_lossy(bytes).into()
    }

    fn registration(&self, call: &RecordedCall) -> Map<String, Value> {
        let mut keys = Map::new();
        if let Some(config) = &call.config {
            let parsed = serde_json::from_str(config).ok().filter(Value::is_object);
            keys.insert("config".into(), parsed.unwrap_or_else(|| config.as_ref().into()));
        }
        let urls = self.http.iter().filter_map(|answer| Url::parse(&answer.url).ok());
        let mut origins: Vec<_> = urls.map(|url| url.origin().ascii_serialization()).collect();
        origins.sort();
        origins.dedup();
        if !origins.is_empty() {
            keys.insert("allowedHosts".into(), origins.into());
        }
        if call.manifest.needs_outside_children() {
            keys.insert("outsideChildren".into(), true.into());
        }
        keys.extend(call.http_request_limit.map(|limit| ("httpRequestLimit".into(), limit.into())));
        keys
    }
}
