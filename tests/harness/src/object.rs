//! A handle on one object of the cluster, which need not exist.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use pintle_devtools::localstack::Response;
use serde_json::{Value, json};

use crate::{
    Cluster,
    cluster::{Served, items},
    contains, eventually,
    wait::show,
};

/// The condition of the given type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, r#type: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
}

#[derive(Clone)]
pub struct Object {
    cluster: Arc<Cluster>,
    served: Served,
    /// Empty for a cluster-scoped kind.
    pub namespace: String,
    pub name: String,
}

/// As the host names objects in logs and messages.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.served.namespaced { "/" } else { "" };
        write!(f, "{} {}{slash}{}", self.served.kind, self.namespace, self.name)
    }
}

impl Object {
    pub(crate) fn new(cluster: &Arc<Cluster>, served: Served, namespace: &str, name: &str) -> Self {
        let namespace = if served.namespaced { namespace } else { "" };
        Self { cluster: cluster.clone(), served, namespace: namespace.into(), name: name.into() }
    }

    /// Its path in the API.
    pub fn path(&self) -> String {
        format!("{}/{}", self.served.collection(&self.namespace), self.name)
    }

    /// The object, or None if the server says that there is none.
    #[track_caller]
    pub fn find(&self) -> Option<Value> {
        eventually(&format!("{self} can be read"), || self.read())
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.find().unwrap_or_else(|| panic!("{self} does not exist"))
    }

    #[track_caller]
    pub fn exists(&self) -> bool {
        self.find().is_some()
    }

    #[track_caller]
    pub fn uid(&self) -> String {
        self.get()["metadata"]["uid"].as_str().expect("every object has a UID").to_owned()
    }

    /// A merge patch, or a JSON patch if it is a list. Returns the result.
    #[track_caller]
    pub fn patch(&self, patch: Value) -> Value {
        self.done("patch", self.cluster.api().patch(&self.path(), &patch))
    }

    /// Like [`Object::patch`], for a patch that may be refused.
    #[track_caller]
    pub fn try_patch(&self, patch: Value) -> Response {
        self.cluster.api().patch(&self.path(), &patch).expect("the API server is up")
    }

    /// Waits for this Job, and gives it the status that the Job controller gives one that has succeeded.
    #[track_caller]
    pub fn complete_job(&self) -> Value {
        self.wait_exists();
        let mut conditions = vec![json!({"type": "Complete", "status": "True"})];
        // Kubernetes 1.30 refuses this condition on an ordinary Job, and later versions require it.
        if self.done("ask for the server of", self.cluster.api().get("/version"))["minor"] != "30" {
            conditions.insert(0, json!({"type": "SuccessCriteriaMet", "status": "True"}));
        }
        let time = "2030-01-01T00:00:00Z";
        self.patch_status(json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}))
    }

    /// Merges `status` into the status, as the kind's own controller would.
    #[track_caller]
    pub fn patch_status(&self, status: Value) -> Value {
        let path = format!("{}/status", self.path());
        self.done("patch the status of", self.cluster.api().patch(&path, &json!({"status": status})))
    }

    #[track_caller]
    pub fn annotate(&self, key: &str, value: impl Into<Value>) -> Value {
        self.patch(json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    /// Changes an annotation that means nothing, which forces a pass.
    #[track_caller]
    pub fn touch(&self) -> Value {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        self.annotate("example.com/touched", COUNT.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// Asks for a background deletion, and does not wait for it.
    #[track_caller]
    pub fn delete(&self) {
        self.delete_with("Background");
    }

    /// `policy` is `Background`, `Foreground` or `Orphan`.
    #[track_caller]
    pub fn delete_with(&self, policy: &str) {
        self.done("delete", self.cluster.api().delete(&self.path(), &json!({"propagationPolicy": policy})));
    }

    /// Waits until it exists and `holds`, and returns it as it then is.
    #[track_caller]
    pub fn wait(&self, claim: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        eventually(&format!("{self} {claim}"), || match self.read()? {
            Some(object) if holds(&object) => Ok(object),
            Some(object) => Err(format!("it is {}", show(&object))),
            None => Err("it does not exist".to_owned()),
        })
    }

    /// Waits until it [`contains`] the pattern.
    #[track_caller]
    pub fn wait_for(&self, pattern: Value) -> Value {
        self.wait(&format!("has {pattern}"), |object| contains(object, &pattern))
    }

    #[track_caller]
    pub fn wait_exists(&self) -> Value {
        self.wait("exists", |_| true)
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        eventually(&format!("{self} is gone"), || {
            self.read()?.map_or(Ok(()), |object| Err(format!("it is {}", show(&object))))
        });
    }

    /// Waits for a condition of the current generation, and returns the whole object.
    #[track_caller]
    pub fn wait_condition(&self, r#type: &str, status: &str) -> Value {
        self.wait(&format!("has {type}={status}"), |object| current(object, r#type)["status"] == status)
    }

    /// Waits for a condition of the current generation, and returns its message.
    #[track_caller]
    pub fn wait_reason(&self, r#type: &str, reason: &str) -> String {
        let object =
            self.wait(&format!("has {type} for {reason}"), |object| current(object, r#type)["reason"] == reason);
        message(condition(&object, r#type)).to_owned()
    }

    /// Waits until a condition's message holds `text`, and returns the condition.
    #[track_caller]
    pub fn wait_message(&self, r#type: &str, text: &str) -> Value {
        let says = |object: &Value| message(current(object, r#type)).contains(text);
        condition(&self.wait(&format!("has {type} saying {text:?}"), says), r#type).clone()
    }

    /// Waits until the current generation has been reconciled with success.
    #[track_caller]
    pub fn reconciled(&self) -> Value {
        self.wait_condition("Reconciled", "True")
    }

    /// The Events about it, in their core form: `type`, `reason`, `message`.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let Self { served: Served { kind, .. }, namespace, name, .. } = self;
        let path = format!(
            "/api/v1/events?fieldSelector=involvedObject.kind={kind},involvedObject.namespace={namespace},\
             involvedObject.name={name}"
        );
        items(&self.done("list the Events of", self.cluster.api().get(&path))["items"]).to_vec()
    }

    /// Waits for an Event that [`contains`] the pattern.
    #[track_caller]
    pub fn wait_event(&self, pattern: Value) -> Value {
        eventually(&format!("{self} has an Event with {pattern}"), || {
            let events = self.events();
            let line = |event: &Value| format!("{} {} {}\n", event["type"], event["reason"], event["message"]);
            let found = events.iter().find(|event| contains(event, &pattern)).cloned();
            found.ok_or_else(|| format!("its Events are:\n{}", events.iter().map(line).collect::<String>()))
        })
    }

    fn read(&self) -> Result<Option<Value>, String> {
        match self.cluster.api().get(&self.path()) {
            Ok(Response { status: 404, .. }) => Ok(None),
            answer => answer.and_then(Response::success).map(Some).map_err(|error| error.to_string()),
        }
    }

    #[track_caller]
    fn done(&self, verb: &str, answer: pintle_devtools::localstack::Result<Response>) -> Value {
        match answer.and_then(Response::success) {
            Ok(body) => body,
            Err(error) => panic!("cannot {verb} {self}: {error}"),
        }
    }
}

/// A condition, unless the status that holds it describes an earlier generation.
fn current<'a>(object: &'a Value, r#type: &str) -> &'a Value {
    let observed = &object["status"]["observedGeneration"];
    let stale =
        object["kind"] != "PluginStatus" && !observed.is_null() && *observed != object["metadata"]["generation"];
    if stale { &Value::Null } else { condition(object, r#type) }
}

fn message(condition: &Value) -> &str {
    condition["message"].as_str().unwrap_or_default()
}
