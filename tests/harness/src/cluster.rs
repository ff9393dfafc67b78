//! A control plane with a registry, and the paths of its kinds.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, LazyLock},
    time::Instant,
};

use parking_lot::Mutex;
use pintle_devtools::localstack::{ControlPlane, Options, Programs, Registry, Scratch};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{eventually, tool, wait_until};

const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// A folder that lasts as long as this run of the tests.
pub(crate) fn run_folder() -> &'static Scratch {
    static FOLDER: LazyLock<Scratch> = LazyLock::new(|| Scratch::new().expect("a temporary folder can be made"));
    &FOLDER
}

/// A kind that the API server serves.
#[derive(Clone)]
pub(crate) struct Served {
    pub api_version: String,
    pub kind: String,
    plural: String,
    pub namespaced: bool,
}

impl Served {
    pub fn collection(&self, namespace: &str) -> String {
        let prefix = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if self.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("/{prefix}/{}{scope}/{}", self.api_version, self.plural)
    }
}

pub struct Cluster {
    plane: ControlPlane,
    pub registry: Registry,
    kinds: Mutex<HashMap<String, Served>>,
    controllers_started: Mutex<Instant>,
}

impl Deref for Cluster {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Cluster {
    pub fn start(options: &Options) -> Arc<Self> {
        Self::start_on("etcd", options)
    }

    /// `etcd` is a name that `scripts/tools` knows.
    pub fn start_on(etcd: &str, options: &Options) -> Arc<Self> {
        let programs = Programs {
            etcd: tool(etcd),
            api_server: tool("kube-apiserver"),
            controller_manager: tool("kube-controller-manager"),
        };
        let controllers_started = Mutex::new(Instant::now());
        let plane = ControlPlane::start(&programs, options).unwrap_or_else(|error| panic!("{error}"));
        let registry = Registry::start(&tool("crane")).unwrap_or_else(|error| panic!("{error}"));
        Arc::new(Self { plane, registry, kinds: Mutex::default(), controllers_started })
    }

    /// The one that this process's tests share. It ends with the process.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> =
            LazyLock::new(|| Cluster::start(&Options { audit_log: true, ..Options::default() }));
        SHARED.clone()
    }

    /// Call it before a deletion that must cascade: the garbage collector can take 30 seconds to notice a new CRD.
    pub fn wake_garbage_collector(&self) {
        let asked = Instant::now();
        let mut started = self.controllers_started.lock();
        if *started > asked {
            return;
        }
        *started = Instant::now();
        self.restart_controller_manager().expect("the controller manager starts");
        let maps = "/api/v1/namespaces/default/configmaps";
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": "0"});
        let orphan = json!({"metadata": {"name": "orphan", "ownerReferences": [owner]}});
        self.api().post(maps, &orphan).expect("the API server is up");
        wait_until("the garbage collector works", || {
            self.api().get(&format!("{maps}/orphan")).is_ok_and(|response| response.status == 404)
        });
    }

    /// `name` is `Kind` or `apiVersion/Kind`. Waits until it is served, since a host may be about to install it.
    #[track_caller]
    pub(crate) fn served(&self, name: &str) -> Served {
        if let Some(served) = self.kinds.lock().get(name) {
            return served.clone();
        }
        let (api_version, kind) = name.rsplit_once('/').unwrap_or(("", name));
        let served = eventually(&format!("the API server serves {name}"), || {
            let mut all = self.discover("/api")?.into_iter().chain(self.discover("/apis")?);
            let found = all.find(|served| served.kind == kind && ["", &served.api_version].contains(&api_version));
            found.ok_or_else(|| "no such kind is served".to_owned())
        });
        self.kinds.lock().insert(name.to_owned(), served.clone());
        served
    }

    /// In the server's order of preference.
    fn discover(&self, path: &str) -> Result<Vec<Served>, String> {
        let request = self.api().request(Method::GET, path).header("accept", DISCOVERY);
        let groups = self.api().send(request).and_then(|answer| answer.success()).map_err(|error| error.to_string())?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut all = Vec::new();
        for group in items(&groups["items"]) {
            for version in items(&group["versions"]) {
                let api_version = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
                all.extend(items(&version["resources"]).iter().map(|resource| Served {
                    api_version: api_version.trim_start_matches('/').to_owned(),
                    kind: text(&resource["responseKind"]["kind"]),
                    plural: text(&resource["resource"]),
                    namespaced: resource["scope"] == "Namespaced",
                }));
            }
        }
        Ok(all)
    }
}

/// The items of a list, or none of anything else.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
