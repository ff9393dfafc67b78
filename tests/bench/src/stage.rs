//! The servers that contestants run against.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use pintle_devtools::localstack::Programs;
use pintle_harness::{Api, ControlPlane, Options, Registry, Response, Scratch, condition, tool};
use serde_json::{Value, json};

use crate::usage::Usage;

pub const PATIENCE: Duration = Duration::from_secs(600);
pub const HOST_NAMESPACE: &str = "pintle-system";
const ACCOUNT: &str = "contestant";

/// What lasts for the whole run.
pub struct Bench {
    pub registry: Registry,
    programs: Programs,
    scratch: Scratch,
}

impl Bench {
    pub fn start() -> Self {
        let programs = Programs {
            etcd: tool("etcd-current"),
            api_server: tool("kube-apiserver"),
            controller_manager: tool("kube-controller-manager"),
        };
        let registry = Registry::start(&tool("crane")).expect("the registry starts");
        Self { registry, programs, scratch: Scratch::new().expect("a temporary folder can be made") }
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        let path = self.scratch.path().join(name);
        fs::create_dir_all(&path).expect("the folder can be made");
        path
    }

    pub fn plugin_dir(&self) -> PathBuf {
        self.folder("plugins")
    }

    /// A cluster with only the contestants' account. That is no administrator's token, which would skip RBAC and
    /// the server's priority and fairness.
    pub fn empty_stage(&self) -> Stage {
        let plane = ControlPlane::start(&self.programs, &no_controllers()).expect("the control plane starts");
        let account = json!({"kind": "ServiceAccount", "name": ACCOUNT, "namespace": HOST_NAMESPACE});
        for object in [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOST_NAMESPACE}}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT, "namespace": HOST_NAMESPACE}}),
            json!({
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": ACCOUNT},
                "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [account],
            }),
        ] {
            create(plane.api(), &object);
        }
        Stage::on(plane)
    }

    /// Fresh servers on a copy of what [`Stage::save`] kept.
    pub fn restore(&self, saved: &Path) -> Stage {
        Stage::on(ControlPlane::restore(&self.programs, &no_controllers(), saved).expect("the control plane starts"))
    }
}

/// Their watches would only be noise.
fn no_controllers() -> Options {
    Options { controllers: Vec::new(), ..Options::default() }
}

pub struct Stage {
    pub plane: ControlPlane,
    /// For contestants.
    pub kubeconfig: PathBuf,
}

impl Stage {
    fn on(plane: ControlPlane) -> Self {
        Self { kubeconfig: plane.kubeconfig_for(HOST_NAMESPACE, ACCOUNT).expect("the account exists"), plane }
    }

    pub fn save(self, folder: PathBuf) -> PathBuf {
        self.plane.save(&folder).expect("the cluster can be saved");
        folder
    }

    pub fn api(&self) -> &Api {
        self.plane.api()
    }

    /// Of kube-apiserver, without etcd.
    pub fn server(&self) -> Usage {
        Usage { pid: self.plane.api_server_pid() }
    }

    pub fn get(&self, path: &str) -> Value {
        self.api().get(path).and_then(Response::success).unwrap_or_else(|error| panic!("GET {path}: {error}"))
    }

    pub fn patch(&self, path: &str, patch: Value) -> Value {
        let answer = self.api().patch(path, &patch).and_then(Response::success);
        answer.unwrap_or_else(|error| panic!("PATCH {path}: {error}"))
    }

    pub fn create(&self, object: &Value) {
        create(self.api(), object);
    }

    pub fn create_all(&self, objects: &[Value]) {
        thread::scope(|scope| {
            for share in objects.chunks(objects.len().div_ceil(16).max(1)) {
                scope.spawn(|| share.iter().for_each(|object| self.create(object)));
            }
        });
    }

    pub fn patch_registration(&self, name: &str, patch: Value) {
        self.patch(&format!("/api/v1/namespaces/{HOST_NAMESPACE}/configmaps/{name}"), patch);
    }

    /// Waits until exactly `count` plugins say that they are ready, and `also` holds of each one's status.
    pub fn wait_plugins(&self, count: usize, also: impl Fn(&Value) -> bool) {
        wait_until("the plugins are ready", || {
            // A long list is dear for the server, so it is asked for less often.
            thread::sleep(Duration::from_millis(250 + 2 * count as u64));
            let list = self.api().get(PLUGIN_STATUSES).expect("the API server is up").body;
            let plugins = list["items"].as_array().into_iter().flatten();
            plugins.filter(|plugin| is_ready(plugin) && also(&plugin["status"])).count() == count
        });
    }
}

pub const PLUGIN_STATUSES: &str = "/apis/pintle.dev/v1/pluginstatuses";

pub fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}

/// Every kind used here has a regular plural.
fn create(api: &Api, object: &Value) {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let (version, kind) = text("/apiVersion").zip(text("/kind")).expect("an object has a type");
    let prefix = if version.contains('/') { "apis" } else { "api" };
    let scope = text("/metadata/namespace").map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    let path = format!("/{prefix}/{version}{scope}/{}s", kind.to_lowercase());
    if let Err(error) = api.post(&path, object).and_then(Response::success) {
        panic!("POST {path}: {error}");
    }
}

/// Polls often enough for the end of the wait to be a measurement.
#[track_caller]
pub fn wait_until(claim: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain until {claim}");
        thread::sleep(Duration::from_millis(10));
    }
}
