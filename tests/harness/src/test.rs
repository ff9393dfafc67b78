//! One test's share of a cluster.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use parking_lot::Mutex;
use pintle_devtools::localstack::{Options, Response, Scratch};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    Cluster, Component, Host, HostBuilder, Object, Run, block_on,
    cluster::{Served, items},
    component::write_atomically,
    condition, eventually, pintle_command, root, run, run_with_input, tool,
    wait::{merge, show},
};

/// A pushed component.
#[derive(Clone, Debug)]
pub struct Image {
    /// `registry/repository:tag`.
    pub reference: String,
    /// The manifest's `sha256:…`.
    pub digest: String,
}

/// Two namespaces and a folder. When the test fails, it prints its hosts' logs and its plugins' states.
pub struct Test {
    pub cluster: Arc<Cluster>,
    /// Where parents go, and any object that names no namespace. No other test has this name, so it also suits
    /// cluster-scoped objects.
    pub ns: String,
    /// Where its hosts look for registrations.
    pub host_ns: String,
    pub(crate) scratch: Arc<Scratch>,
    pub(crate) host_logs: Arc<Mutex<Vec<PathBuf>>>,
    /// Other tests serve kinds of the same name in other groups.
    applied: Mutex<HashMap<String, Served>>,
}

impl Test {
    /// On the shared cluster. A test that changes a CRD of `plugins/` or stops the API server needs a private one.
    #[expect(clippy::new_without_default, reason = "it starts servers")]
    pub fn new() -> Self {
        Self::on(Cluster::shared())
    }

    /// On a cluster of its own, which costs some seconds.
    pub fn private() -> Self {
        Self::private_with(&Options { audit_log: true, ..Options::default() })
    }

    pub fn private_with(options: &Options) -> Self {
        Self::on(Cluster::start(options))
    }

    pub fn on(cluster: Arc<Cluster>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let ns = format!("t{:03}", COUNT.fetch_add(1, Ordering::Relaxed));
        let scratch = Arc::new(Scratch::new().expect("a temporary folder can be made"));
        let host_ns = format!("{ns}-host");
        let test = Self { cluster, ns, host_ns, scratch, host_logs: Arc::default(), applied: Mutex::default() };
        for name in [&test.ns, &test.host_ns] {
            test.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        }
        fs::create_dir(test.plugin_dir()).expect("the folder is new");
        let kubeconfig = fs::read(test.cluster.kubeconfig()).expect("the cluster has a kubeconfig");
        let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig).expect("it is JSON");
        kubeconfig["contexts"][0]["context"]["namespace"] = test.ns.clone().into();
        test.write("kubeconfig", kubeconfig.to_string());
        test
    }

    /// Creates one more namespace and returns its name.
    pub fn namespace(&self, suffix: &str) -> String {
        let name = format!("{}-{suffix}", self.ns);
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).name
    }

    /// A folder that goes with the test.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// The `--plugin-dir` of its hosts.
    pub fn plugin_dir(&self) -> PathBuf {
        self.dir().join("plugins")
    }

    /// Writes a file under [`Test::dir`], atomically, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.dir().join(name);
        write_atomically(&path, contents.as_ref());
        path.to_string_lossy().into_owned()
    }

    /// Starts `pintle run` for this test's namespaces.
    #[track_caller]
    pub fn host(&self) -> Host {
        self.host_with().start()
    }

    pub fn host_with(&self) -> HostBuilder {
        HostBuilder::new(self)
    }

    /// `kind` is `CronJob` or `batch/v1/CronJob`.
    #[track_caller]
    pub fn object(&self, kind: &str, name: &str) -> Object {
        self.object_in(&self.ns, kind, name)
    }

    #[track_caller]
    pub fn object_in(&self, namespace: &str, kind: &str, name: &str) -> Object {
        Object::new(&self.cluster, self.served(kind), namespace, name)
    }

    /// All of a kind in the test's namespace.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let list = self.cluster.api().get(&self.served(kind).collection(&self.ns)).and_then(Response::success);
        items(&list.expect("the kind can be listed")["items"]).to_vec()
    }

    /// A forced server-side apply. It waits for the kind to be served.
    #[track_caller]
    pub fn apply(&self, object: Value) -> Object {
        self.apply_as("test", object)
    }

    #[track_caller]
    pub fn apply_as(&self, manager: &str, object: Value) -> Object {
        let (handle, response) = self.send_apply(manager, &object);
        if let Err(error) = response.success() {
            panic!("cannot apply {object}: {error}");
        }
        handle
    }

    /// Like [`Test::apply`], for an object that may be refused.
    #[track_caller]
    pub fn try_apply(&self, object: Value) -> Response {
        self.send_apply("test", &object).1
    }

    /// Applies one YAML document. For several, there is [`Test::kubectl_with_input`].
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) -> Object {
        self.apply(serde_saphyr::from_str(yaml).expect("the text is one YAML document"))
    }

    /// Applies `examples/<name>.yaml`.
    #[track_caller]
    pub fn apply_example(&self, name: &str) -> Object {
        self.apply_yaml(&fs::read_to_string(root().join(format!("examples/{name}.yaml"))).expect("it is an example"))
    }

    /// Pushes with `pintle push`, to a repository of this test's.
    #[track_caller]
    pub fn push(&self, component: &Component, tag: &str) -> Image {
        let (registry, repository) = (self.cluster.registry.address(), format!("{}/{}", self.ns, component.name()));
        let reference = format!("{registry}/{repository}:{tag}");
        self.pintle(&["push", component.path(), &reference]).ok();
        let url = format!("http://{registry}/v2/{repository}/manifests/{tag}");
        let request = self.cluster.api().client().request(Method::HEAD, url);
        let answer = block_on(async { request.send().await }).expect("the registry is up");
        let digest = answer.headers()["docker-content-digest"].to_str().expect("a digest is text").to_owned();
        Image { reference, digest }
    }

    /// Creates or replaces a registration, and returns its ConfigMap without waiting. `namespaces` is the test's
    /// own unless `data` gives it, or gives null to leave it out. Values that are not strings go as JSON.
    #[track_caller]
    pub fn register(&self, name: &str, data: Value) -> Object {
        let mut all = json!({"namespaces": self.ns});
        merge(&mut all, data);
        for value in all.as_object_mut().into_iter().flat_map(|all| all.values_mut()).filter(|v| !v.is_string()) {
            *value = value.to_string().into();
        }
        let metadata = json!({"name": name, "namespace": self.host_ns, "labels": {"pintle.dev/plugin": "true"}});
        self.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": all}))
    }

    /// Pushes and registers a component, or upgrades to it, and waits until it runs. A host must be up.
    #[track_caller]
    pub fn install(&self, component: &Component) -> Image {
        self.install_with(component, json!({}))
    }

    /// With further keys for the registration.
    #[track_caller]
    pub fn install_with(&self, component: &Component, mut data: Value) -> Image {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let image = self.push(component, &format!("build-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        data["image"] = image.reference.clone().into();
        self.register(component.name(), data);
        self.wait_running(component.name(), &image);
        image
    }

    /// Waits until a registration is ready and runs the given image.
    #[track_caller]
    pub fn wait_running(&self, name: &str, image: &Image) -> Value {
        self.plugin_status(name).wait(&format!("is ready with {}", image.reference), |plugin| {
            let status = &plugin["status"];
            status["digest"] == *image.digest
                && status["image"] == *image.reference
                && condition(plugin, "Ready")["status"] == "True"
        })
    }

    /// A registration's ConfigMap.
    #[track_caller]
    pub fn registration(&self, name: &str) -> Object {
        self.object_in(&self.host_ns, "ConfigMap", name)
    }

    #[track_caller]
    pub fn plugin_status(&self, name: &str) -> Object {
        self.object_in(&self.host_ns, "PluginStatus", name)
    }

    /// Runs `pintle` with [`Test::kubeconfig`]. The host's namespace is for the caller to pass.
    pub fn pintle(&self, args: &[&str]) -> Run {
        run(self.pintle_command().args(args))
    }

    pub fn pintle_command(&self) -> Command {
        let mut command = pintle_command();
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// Runs kubectl in the test's namespace, unless `args` name another.
    pub fn kubectl(&self, args: &[&str]) -> Run {
        self.kubectl_with_input(args, "")
    }

    pub fn kubectl_with_input(&self, args: &[&str], input: &str) -> Run {
        let mut command = Command::new(tool("kubectl"));
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.dir().join("kubectl"));
        run_with_input(command.current_dir(root()).args(args), input)
    }

    /// The administrator's, with the test's namespace as that of its context.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir().join("kubeconfig")
    }

    #[track_caller]
    fn served(&self, kind: &str) -> Served {
        let known = self.applied.lock().get(kind).cloned();
        known.unwrap_or_else(|| self.cluster.served(kind))
    }

    #[track_caller]
    fn send_apply(&self, manager: &str, object: &Value) -> (Object, Response) {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let (Some(api_version), Some(kind), Some(name)) = (text("/apiVersion"), text("/kind"), text("/metadata/name"))
        else {
            panic!("{object} needs an apiVersion, a kind and a name");
        };
        let served = self.cluster.served(&format!("{api_version}/{kind}"));
        self.applied.lock().insert(kind.to_owned(), served.clone());
        let handle = Object::new(&self.cluster, served, text("/metadata/namespace").unwrap_or(&self.ns), name);
        let response = eventually(&format!("the API server takes {handle}"), || {
            match self.cluster.api().apply(&handle.path(), manager, object) {
                // A new CRD is in discovery a moment before its storage is ready.
                Ok(Response { status: 429 | 503, body }) => Err(body.to_string()),
                answer => answer.map_err(|error| error.to_string()),
            }
        });
        (handle, response)
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        if !thread::panicking() {
            return;
        }
        for path in self.host_logs.lock().iter() {
            eprintln!("--- the end of {}\n{}", path.display(), crate::log::tail(path));
        }
        let path = format!("/apis/pintle.dev/v1/namespaces/{}/pluginstatuses", self.host_ns);
        for plugin in self.cluster.api().get(&path).iter().flat_map(|list| items(&list.body["items"])) {
            eprintln!("--- PluginStatus {}\n{}", plugin["metadata"]["name"], show(&plugin["status"]));
        }
    }
}
