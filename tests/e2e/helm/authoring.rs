//! `pintle new --helm`, and what `pintle build` makes of a chart.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
    thread,
};

use pintle_harness::{Test, assert_contains, json, run};

use super::{Project, assert_holds, helm, shop};

/// Serves the files of a folder over HTTP, and returns its URL.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let body = fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

#[test]
fn a_chart_from_a_folder_an_archive_a_registry_or_a_repository_gives_the_same_plugin() {
    let t = Test::new();
    let packages = t.dir().join("packages").display().to_string();
    let (archive, registry) =
        (format!("{packages}/shop-1.0.0.tgz"), format!("oci://{}/{}", t.cluster.registry.address(), t.ns));
    helm(&t, &["package", &shop(), "--destination", &packages]);
    helm(&t, &["push", &archive, &registry, "--plain-http"]);
    helm(&t, &["repo", "index", &packages]);
    let url = serve(packages.into());
    helm(&t, &["repo", "add", "ours", &url]);

    let sources: [&[&str]; 5] = [
        &[&shop()],
        &[&archive],
        &[&format!("{registry}/shop"), "--helm-version", "1.0.0"],
        &["shop", "--helm-repo", &url],
        &["ours/shop"],
    ];
    let built = sources.map(|source| {
        let (project, made) = Project::try_new(&t, &[&["--kind", "Store", "--helm"], source].concat());
        made.ok();
        let component = project.build();
        let sample = project.folder.join("sample.yaml").display().to_string();
        assert_holds(&t.pintle(&["render", component.path(), "-f", &sample]).ok(), &["index.html: Hello"]);
        fs::remove_dir_all(&project.folder).unwrap();
        component
    });
    assert!(built.iter().all(|component| component.bytes() == built[0].bytes()));
}

#[test]
fn a_new_project_passes_its_own_scenario() {
    for flags in [["--helm", &*shop()], ["--lang", "helm"]] {
        let t = Test::new();
        let (project, made) = Project::try_new(&t, &flags);
        made.ok();
        run(project.pintle().arg("test").arg(&project.folder)).ok();
    }
}

#[test]
fn the_manifest_and_the_crd_follow_from_the_chart() {
    let t = Test::new();
    let project = Project::of_shop(&t);
    let monitor =
        "{{- if .Values.monitored }}\napiVersion: monitoring.coreos.com/v1\nkind: PodMonitor\nmetadata: {}\n{{- end }}";
    project.write("chart/templates/monitor.yaml", monitor);
    let manifest = project.manifest();
    let kinds: Vec<_> =
        manifest["children"].as_array().unwrap().iter().map(|kind| kind["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["ConfigMap", "Secret", "Service", "ServiceAccount", "Deployment", "Job", "PodMonitor"]);
    assert_contains(&manifest["children"][6], json!({"plural": "podmonitors", "optional": true}));
    assert_contains(&manifest, json!({"version": "1.0.0", "hooks": ["finalize"], "reads": [{"kind": "Secret"}]}));
    let spec = &manifest["crd"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let replicas = json!({"type": "integer", "minimum": 0, "description": "How many Pods serve it."});
    assert_contains(&spec["properties"], json!({"replicas": replicas, "users": {"items": {"type": "string"}}}));
}

#[test]
fn what_cannot_be_a_plugin_is_refused_with_its_file_and_line() {
    let t = Test::new();
    let refusal = |chart: &str| {
        let (project, made) = Project::try_new(&t, &["--helm", chart]);
        assert!(!project.folder.exists());
        made.exits(2).stderr
    };
    assert_holds(&refusal("./absent"), &["there is no ./absent"]);
    assert_holds(&refusal(&t.write("text.tgz", "text")), &["text.tgz", "no chart archive"]);
    t.write("odd/Chart.yaml", "apiVersion: v2\nname: odd\nversion: 1.0.0\n");
    t.write("odd/templates/a.yaml", "a: 1\nb: {{ env \"HOME\" }}\n");
    assert_holds(&refusal(&t.dir().join("odd").display().to_string()), &["odd/templates/a.yaml:2", "\"env\""]);

    let project = Project::of_shop(&t);
    project.edit("pintle-helm.yaml", "scope: Namespaced", "scope: Global");
    assert_holds(&project.try_build().exits(2).stderr, &["pintle-helm.yaml:7", "controllers[0].scope", "Global"]);
}

#[test]
fn a_binding_to_a_role_that_the_chart_does_not_make_is_named() {
    let t = Test::new();
    let project = Project::of_shop(&t);
    let object =
        |kind: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "a"}});
    let mut binding = object("RoleBinding");
    binding["roleRef"] = json!({"kind": "Role", "name": "a"});
    project.write("chart/templates/binding.yaml", &binding.to_string());
    let warning = "shop/templates/binding.yaml grants a Role that the chart does not make";
    assert_holds(&project.try_build().exits(0).stderr, &[warning]);

    project.write("chart/templates/role.yaml", &object("Role").to_string());
    assert!(!project.try_build().exits(0).stderr.contains("does not make"));
}

#[test]
fn values_that_become_objects_are_warned_of_whatever_their_key() {
    let t = Test::new();
    t.write("open/Chart.yaml", "apiVersion: v2\nname: open\nversion: 1.0.0\n");
    t.write("open/templates/db.yaml", "apiVersion: postgresql.cnpg.io/v1\nkind: Cluster\nmetadata:\n  name: db\n");
    let (project, made) = Project::try_new(&t, &["--helm", &t.dir().join("open").display().to_string()]);
    made.ok();
    let is_warned =
        || t.pintle(&["manifest", project.build().path()]).exits(0).stderr.contains("can use the plugin's rights");
    assert!(!is_warned());
    let children = project.manifest()["children"].take();
    assert!(children.as_array().unwrap().iter().all(|kind| kind["namespaced"] == true), "{children}");

    project.write("chart/templates/more.yaml", "{{ range .Values.more }}\n---\n{{ toYaml . }}\n{{ end }}\n");
    assert!(is_warned());
}
