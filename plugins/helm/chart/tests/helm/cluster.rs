//! What templates ask of a cluster, which `helm template` cannot show.

use std::cell::RefCell;
use std::rc::Rc;

use helm_chart::{Cluster, KubeVersion};
use serde_json::{Value as Json, json};

use crate::support::{chart, render_on};

#[derive(Default)]
struct Recorder(RefCell<Vec<String>>);

impl Cluster for Recorder {
    fn version(&self) -> KubeVersion {
        self.0.borrow_mut().push("version".into());
        KubeVersion { major: 1, minor: 33, git_version: "v1.33.4-gke.1245000".into() }
    }

    fn is_served(&self, api_version: &str, kind: &str) -> Result<bool, String> {
        self.0.borrow_mut().push(format!("served {api_version} {kind}"));
        Ok(true)
    }

    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Option<Json>, String> {
        self.0.borrow_mut().push(format!("lookup {api_version} {kind} {namespace} {name}"));
        match name {
            "web" => Ok(Some(json!({"spec": {"replicas": 1000000}}))),
            "forbidden" => Err("that namespace is not granted".into()),
            _ => Ok(None),
        }
    }
}

/// The template's output or error, and what it asked.
fn run(template: &str) -> (String, Vec<String>) {
    let cluster = Rc::new(Recorder::default());
    let rendered = render_on(&chart(&format!("-- templates/NOTES.txt --\n{template}")), &json!({}), cluster.clone());
    (rendered.map_or_else(|error| error.to_string(), |rendered| rendered.notes.trim().into()), cluster.0.take())
}

#[test]
fn the_cluster_is_asked_only_for_what_a_template_reads() {
    let template = "{{ $_ := deepCopy . }}{{ if and .Capabilities .Capabilities.APIVersions }}yes{{ end }}";
    assert_eq!(run(template), ("yes".into(), vec![]));
    assert_eq!(run("{{ .Capabilities.KubeVersion }}"), ("v1.33.4-gke.1245000".into(), vec!["version".into()]));

    let (_, asked) = run(
        r#"{{ range list "v1" "v1/Pod" "a.io/v2" "a.io/v2/B" "a.io" }}{{ $.Capabilities.APIVersions.Has . }}{{ end }}"#,
    );
    assert_eq!(asked, ["served v1 ", "served v1 Pod", "served a.io/v2 ", "served a.io/v2 B"]);
}

#[test]
fn lookup_gives_integers_an_empty_map_or_an_error_with_its_line() {
    let (output, asked) = run(r#"{{ (lookup "apps/v1" "Deployment" "team" "web").spec.replicas }}"#);
    assert_eq!((output.as_str(), asked), ("1000000", vec!["lookup apps/v1 Deployment team web".to_owned()]));
    assert_eq!(run(r#"{{ lookup "v1" "Secret" "team" "none" }}"#).0, "map[]");
    assert_eq!(
        run("\n{{ lookup \"v1\" \"Secret\" \"other\" \"forbidden\" }}").0,
        "shop/templates/NOTES.txt:2: that namespace is not granted"
    );
}

#[test]
fn reading_the_api_versions_as_a_list_fails_and_is_never_rendered_wrongly() {
    for template in
        ["{{ range .Capabilities.APIVersions }}{{ end }}", "{{ $all := .Capabilities.APIVersions }}{{ has `v1` $all }}"]
    {
        let (message, _) = run(template);
        assert!(message.contains("cannot be read as a list"), "{template}: {message}");
    }
}

#[test]
fn a_vendors_suffix_does_not_fail_kube_version() {
    let chart = chart("-- Chart.yaml --\n{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: '>=1.33'}");
    render_on(&chart, &json!({}), Rc::new(Recorder::default())).unwrap();
}
