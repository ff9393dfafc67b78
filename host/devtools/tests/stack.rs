//! The stack, started for real.

use std::{
    io::{BufRead, BufReader},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use pintle_devtools::localstack::{ControlPlane, Options, Programs, Scratch};
use serde_json::{Value, json};

fn tool(name: &str) -> PathBuf {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/tools")).arg(name).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

fn eventually(claim: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true that {claim}");
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn the_cluster_enforces_rbac_audits_collects_garbage_and_survives_a_restart() {
    let programs = Programs {
        etcd: tool("etcd"),
        api_server: tool("kube-apiserver"),
        controller_manager: tool("kube-controller-manager"),
    };
    let options = Options { audit_log: true, enforce_owner_references: true, ..Options::default() };
    let plane = ControlPlane::start(&programs, &options).unwrap();
    let (api, maps) = (plane.api(), "/api/v1/namespaces/default/configmaps");
    let status = |path: &str| api.get(path).unwrap().status;

    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"});
    api.post(maps, &json!({"metadata": {"name": "orphan", "ownerReferences": [owner]}})).unwrap().success().unwrap();
    eventually("the orphan is collected", || status(&format!("{maps}/orphan")) == 404);

    let metrics = api.get("/metrics").unwrap().body;
    assert!(metrics.as_str().unwrap().contains(r#"name="OwnerReferencesPermissionEnforcement""#));

    eventually("the default account exists", || status("/api/v1/namespaces/default/serviceaccounts/default") == 200);
    let mut kubectl = Command::new(tool("kubectl"));
    kubectl.env("KUBECONFIG", plane.kubeconfig_for("default", "default").unwrap()).args(["get", "--raw", maps]);
    let refusal = String::from_utf8(kubectl.output().unwrap().stderr).unwrap();
    assert!(refusal.contains(r#""system:serviceaccount:default:default" cannot list"#), "{refusal}");
    eventually("the refusal is audited", || {
        std::fs::read_to_string(plane.audit_log()).unwrap().contains("system:serviceaccount:default:default")
    });

    api.post(maps, &json!({"metadata": {"name": "kept"}})).unwrap().success().unwrap();
    plane.stop_api_server();
    assert!(api.get(maps).is_err());
    plane.restart_api_server().unwrap();
    assert_eq!(status(&format!("{maps}/kept")), 200);

    let folder = plane.scratch().path().to_owned();
    drop(plane);
    assert!(!folder.exists());
}

#[test]
fn killing_the_owner_leaves_no_server_and_no_folder() {
    let mut owner = Command::new(std::env::var_os("CARGO_BIN_EXE_pintle-localstack").unwrap())
        .args(["etcd", "kube-apiserver", "kube-controller-manager", "crane"].map(tool))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (kubeconfig, registry) = (lines.next().unwrap(), lines.next().unwrap());
    let config: Value = serde_json::from_slice(&std::fs::read(&kubeconfig).unwrap()).unwrap();
    let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap().trim_start_matches("https://");
    let listens = |address: &str| TcpStream::connect(address).is_ok();
    assert!(listens(server) && listens(&registry));

    owner.kill().unwrap();
    owner.wait().unwrap();

    eventually("the servers are gone", || !listens(server) && !listens(&registry));
    eventually("the folder is gone", || !Path::new(&kubeconfig).parent().unwrap().exists());
}

#[test]
fn a_server_that_dies_while_starting_is_reported_with_its_log() {
    let scratch = Scratch::new().unwrap();
    let mut process = scratch.spawn("server", Command::new("sh").args(["-c", "echo no such flag; exit 3"])).unwrap();
    let error = process.wait_ready(|_| false).unwrap_err().to_string();
    assert_eq!(error, "server ended while starting (exit status: 3). Its log ends:\nno such flag");
}
