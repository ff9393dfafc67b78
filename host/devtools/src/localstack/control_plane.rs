//! etcd, kube-apiserver and kube-controller-manager, with no node.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;

use super::{Api, Error, Process, Result, Scratch, credentials::Credentials, port::on_free_port};

/// etcd asks for no login, so it listens on a socket in the private folder. It wants the name shaped as `host:port`.
const ETCD_SOCKET: &str = "localhost:2379";
const ETCD_PEER_URL: &str = "unix://localhost:2380";
const ETCD_DATA: &str = "etcd";

const AUDIT_POLICY: &str = r#"{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
  "rules": [{"level": "None", "users": ["system:apiserver", "system:kube-controller-manager"]}, {"level": "Metadata"}]}"#;

/// Absolute paths, or names on PATH.
#[derive(Clone, Debug)]
pub struct Programs {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// As kube-controller-manager's `--controllers` names them. With none, it is not started.
    pub controllers: Vec<String>,
    /// Whether to record who made each request; see [`ControlPlane::audit_log`].
    pub audit_log: bool,
    /// Turns on the OwnerReferencesPermissionEnforcement admission plugin. For up to 30 seconds after a CRD is
    /// created, it refuses children of that kind from anyone but an administrator.
    pub enforce_owner_references: bool,
    /// Further flags for kube-apiserver.
    pub api_server_flags: Vec<String>,
}

impl Default for Options {
    /// The controllers that deletion and RBAC need. None of them writes a workload's status.
    fn default() -> Self {
        let controllers = [
            "garbagecollector",
            "namespace",
            "serviceaccount",
            "clusterrole-aggregation",
            "pvc-protection",
            "pv-protection",
            "ttl-after-finished",
        ];
        Self {
            controllers: controllers.map(String::from).into(),
            audit_log: false,
            enforce_owner_references: false,
            api_server_flags: Vec::new(),
        }
    }
}

impl Options {
    /// Adds the controllers that turn workloads into Pods, which stay Pending for want of a node.
    pub fn with_workloads(mut self) -> Self {
        self.controllers.extend(["deployment", "replicaset", "statefulset", "job", "cronjob"].map(String::from));
        self
    }
}

/// A running cluster. Dropping it ends its processes and deletes its data.
pub struct ControlPlane {
    launcher: Launcher,
    api: Api,
    port: u16,
    kubeconfig: PathBuf,
    controller_manager: Mutex<Option<Process>>,
    api_server: Mutex<Process>,
    etcd: Mutex<Process>,
    scratch: Scratch,
}

impl ControlPlane {
    /// Returns once the API server is ready and the namespace `default` exists.
    pub fn start(programs: &Programs, options: &Options) -> Result<Self> {
        Self::start_in(Scratch::new()?, programs, options)
    }

    /// Starts new servers, with new credentials, on a copy of what [`ControlPlane::save`] left in `folder`.
    pub fn restore(programs: &Programs, options: &Options, folder: &Path) -> Result<Self> {
        let scratch = Scratch::new()?;
        copy_folder(folder, &scratch.path().join(ETCD_DATA)).map_err(Error::io("copy the saved cluster"))?;
        Self::start_in(scratch, programs, options)
    }

    /// Ends the cluster, and leaves its objects in `folder`.
    pub fn save(mut self, folder: &Path) -> Result<()> {
        *self.controller_manager.get_mut() = None;
        self.stop_api_server();
        self.etcd.get_mut().signal(Signal::TERM);
        while self.etcd.get_mut().exited().is_none() {
            thread::sleep(Duration::from_millis(10));
        }
        copy_folder(&self.scratch.path().join(ETCD_DATA), folder).map_err(Error::io("save the cluster"))
    }

    fn start_in(scratch: Scratch, programs: &Programs, options: &Options) -> Result<Self> {
        let credentials = Credentials::create(&scratch)?;
        let launcher = Launcher { programs: programs.clone(), options: options.clone(), credentials };
        let etcd = launcher.etcd(&scratch)?;
        let (port, api, api_server) = on_free_port(|port| {
            let Credentials { ca_pem, admin_token, .. } = &launcher.credentials;
            let api = Api::new(format!("https://127.0.0.1:{port}"), ca_pem, admin_token.clone())?;
            let process = launcher.api_server(&scratch, port, &api)?;
            Ok((port, api, process))
        })?;
        let plane = Self {
            kubeconfig: scratch.write("kubeconfig", launcher.kubeconfig(api.url(), api.token()))?,
            launcher,
            api,
            port,
            controller_manager: Mutex::new(None),
            api_server: Mutex::new(api_server),
            etcd: Mutex::new(etcd),
            scratch,
        };
        plane.restart_controller_manager()?;
        Ok(plane)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The API server's port on the loopback address.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn api_server_pid(&self) -> u32 {
        self.api_server.lock().id()
    }

    /// The certificate that the API server's is signed with.
    pub fn ca_pem(&self) -> &str {
        &self.launcher.credentials.ca_pem
    }

    /// The cluster's folder, with each server's log. What is started through it ends with the cluster.
    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// One JSON audit event a line, if [`Options::audit_log`] was set.
    pub fn audit_log(&self) -> PathBuf {
        self.scratch.path().join("audit.log")
    }

    /// A token, good for a day, of a ServiceAccount that exists.
    pub fn token_for(&self, namespace: &str, account: &str) -> Result<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let answer = self.api.post(&path, &json!({"spec": {"expirationSeconds": 24 * 3600}}))?.success()?;
        let token = answer["status"]["token"].as_str();
        token.map(String::from).ok_or_else(|| Error::Request(format!("{path} gave no token")))
    }

    /// A kubeconfig that acts as a ServiceAccount that exists.
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> Result<PathBuf> {
        self.kubeconfig_with(self.api.url(), &self.token_for(namespace, account)?)
    }

    /// A kubeconfig with any token, for this server or a proxy in front of it.
    pub fn kubeconfig_with(&self, server: &str, token: &str) -> Result<PathBuf> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("kubeconfig-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.scratch.write(&name, self.launcher.kubeconfig(server, token))
    }

    /// Kills the API server, as a crash would. [`ControlPlane::restart_api_server`] brings it back.
    pub fn stop_api_server(&self) {
        self.api_server.lock().kill();
    }

    /// Kills the API server if it runs, and starts it again with the same address and data.
    pub fn restart_api_server(&self) -> Result<()> {
        let mut process = self.api_server.lock();
        process.kill();
        *process = self.launcher.api_server(&self.scratch, self.port, &self.api)?;
        Ok(())
    }

    /// `etcdctl`, pointed at this cluster's etcd.
    pub fn etcdctl(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.scratch.path()).arg(format!("--endpoints=unix://{ETCD_SOCKET}"));
        command
    }

    /// Stops the API server and etcd, and starts them again on a copy of the etcd data in `folder`.
    pub fn replace_etcd_data(&self, folder: &Path) -> Result<()> {
        self.stop_api_server();
        let mut etcd = self.etcd.lock();
        etcd.kill();
        let data = self.scratch.path().join(ETCD_DATA);
        fs::remove_file(self.scratch.path().join(ETCD_SOCKET))
            .and_then(|()| fs::remove_dir_all(&data))
            .and_then(|()| copy_folder(folder, &data))
            .map_err(Error::io("replace etcd's data"))?;
        *etcd = self.launcher.etcd(&self.scratch)?;
        self.restart_api_server()
    }

    /// Makes the garbage collector learn of new CRDs now; by itself it looks every 30 seconds.
    pub fn restart_controller_manager(&self) -> Result<()> {
        let mut process = self.controller_manager.lock();
        *process = None;
        if !self.launcher.options.controllers.is_empty() {
            *process = Some(self.launcher.controller_manager(&self.scratch, &self.api)?);
        }
        Ok(())
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() { copy_folder(&from, &to) } else { fs::copy(from, to).map(drop) }
    })
}

/// Knows each server's flags. Servers run in the cluster's folder, so the file names are relative.
struct Launcher {
    programs: Programs,
    options: Options,
    credentials: Credentials,
}

impl Launcher {
    fn etcd(&self, scratch: &Scratch) -> Result<Process> {
        let mut command = Command::new(&self.programs.etcd);
        command.current_dir(scratch.path()).args([
            &format!("--data-dir={ETCD_DATA}"),
            // The data is thrown away with the cluster.
            "--unsafe-no-fsync",
            &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
            &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
            &format!("--listen-peer-urls={ETCD_PEER_URL}"),
            &format!("--initial-advertise-peer-urls={ETCD_PEER_URL}"),
            &format!("--initial-cluster=default={ETCD_PEER_URL}"),
        ]);
        // etcd reads these variables as flags, and refuses to start if one is also on its command line.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ETCD_")) {
            command.env_remove(name);
        }
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let mut process = scratch.spawn("etcd", &mut command)?;
        process.wait_ready(|_| scratch.path().join(ETCD_SOCKET).exists())?;
        Ok(process)
    }

    fn api_server(&self, scratch: &Scratch, port: u16, api: &Api) -> Result<Process> {
        let mut command = Command::new(&self.programs.api_server);
        command.current_dir(scratch.path()).args([
            &format!("--etcd-servers=unix://{ETCD_SOCKET}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            // An Endpoints object may not hold a loopback address.
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            // As in nearly every real cluster. No Pod runs here.
            "--allow-privileged",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--profiling=false",
        ]);
        if self.options.enforce_owner_references {
            command.arg("--enable-admission-plugins=OwnerReferencesPermissionEnforcement");
        }
        if self.options.audit_log {
            scratch.write("audit-policy.json", AUDIT_POLICY)?;
            command.args(["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log"]);
        }
        let mut process = scratch.spawn("kube-apiserver", command.args(&self.options.api_server_flags))?;
        let answers = |path| api.get(path).is_ok_and(|response| response.status == 200);
        process.wait_ready(|_| answers("/readyz") && answers("/api/v1/namespaces/default"))?;
        Ok(process)
    }

    fn controller_manager(&self, scratch: &Scratch, api: &Api) -> Result<Process> {
        scratch.write("controllers.kubeconfig", self.kubeconfig(api.url(), &self.credentials.controller_token))?;
        // Readiness is read from the log, so an earlier run's must not count.
        scratch.write("kube-controller-manager.log", "")?;
        let mut command = Command::new(&self.programs.controller_manager);
        command.current_dir(scratch.path()).args([
            &format!("--controllers={}", self.options.controllers.join(",")),
            "--kubeconfig=controllers.kubeconfig",
            "--root-ca-file=ca.crt",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]);
        let mut process = scratch.spawn("kube-controller-manager", &mut command)?;
        process.wait_ready(|process| process.log().contains("Started controller"))?;
        Ok(process)
    }

    /// It is written as JSON, which kubectl reads as well as YAML.
    fn kubeconfig(&self, server: &str, token: &str) -> String {
        let authority = STANDARD.encode(&self.credentials.ca_pem);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "pintle-local",
            "contexts": [{"name": "pintle-local", "context": {"cluster": "pintle-local", "user": "pintle-local"}}],
            "clusters": [{"name": "pintle-local", "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": "pintle-local", "user": {"token": token}}],
        });
        format!("{config:#}\n")
    }
}
