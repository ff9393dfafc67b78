//! What values can reach, and the rights that a chart asks for.

use pintle_harness::{Test, Value, condition, config_map, json};

use super::{Project, assert_holds, group, parent, wait_deployed};

fn with_extra(object: &str) -> Value {
    json!({"spec": {"extraObjects": [object]}})
}

fn looking_up(kind: &str, namespace: &str) -> Value {
    let found = format!("{{{{ lookup \"v1\" \"{kind}\" \"{namespace}\" \"theirs\" | dig \"data\" \"a\" \"none\" }}}}");
    with_extra(&format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: copy}}\ndata:\n  a: {found}"))
}

#[test]
fn values_reach_no_undeclared_kind_and_no_other_namespace_without_the_admins_grant() {
    let t = Test::new();
    let _host = t.host();
    let other = t.namespace("other");
    let mut theirs = config_map("theirs", json!({"a": "first"}));
    theirs["metadata"]["namespace"] = other.clone().into();
    let theirs = t.apply(theirs);
    let elsewhere =
        with_extra(&format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: far, namespace: {other}}}"));
    let project = Project::of_shop(&t);
    t.install(&project.build());
    let shop = t.apply(parent(&t, "one", json!({})));
    wait_deployed(&shop, 1);

    shop.patch(with_extra("apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: mine}"));
    assert_holds(&shop.wait_reason("Reconciled", "UndeclaredKind"), &["shop/templates/extra.yaml: RoleBinding mine"]);
    shop.patch(elsewhere.clone());
    shop.wait_reason("Reconciled", "OtherNamespace");
    shop.patch(looking_up("ConfigMap", &t.ns));
    shop.wait_message("Reconciled", "may not read ConfigMap");
    for namespace in [&*other, ""] {
        shop.patch(looking_up("Secret", namespace));
        shop.wait_message("Reconciled", "may read Secret only in the release's namespace");
    }

    // The author's settings are not enough.
    let kinds = "[{apiVersion: v1, kind: ConfigMap, elsewhere: true}]";
    project.edit("pintle-helm.yaml", "children: []", &format!("children: {kinds}\n  reads: {kinds}"));
    let wider = project.build();
    t.register("shop", json!({"image": t.push(&wider, "wider").reference}));
    t.plugin_status("shop").wait("waits for the grant", |it| condition(it, "Loaded")["reason"] == "MissingGrant");
    t.install_with(&wider, json!({"outsideChildren": "true"}));
    shop.patch(looking_up("ConfigMap", &other));
    shop.wait_message("Reconciled", "config.otherNamespaces");
    assert!(!t.object("ConfigMap", "copy").exists() && !t.object_in(&other, "ConfigMap", "far").exists());

    t.install_with(&wider, json!({"outsideChildren": "true", "config": {"otherNamespaces": [other]}}));
    t.object("ConfigMap", "copy").wait_for(json!({"data": {"a": "first"}}));
    theirs.patch(json!({"data": {"a": "second"}}));
    t.object("ConfigMap", "copy").wait_for(json!({"data": {"a": "second"}}));
    shop.patch(elsewhere);
    t.object_in(&other, "ConfigMap", "far").wait_exists();
}

const ROLES: &str = r#"
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}
rules:
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- if .Values.elects }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ .Release.Name }}]
  verbs: [update]
{{- end }}
{{- if .Values.rules }}
- {apiGroups: [batch], resources: ["*"], verbs: [delete]}
{{- end }}
{{- range list (list "Role" .Release.Name) (list "ClusterRole" "view") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ index . 1 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 0 }}, name: {{ index . 1 }}}
{{- end }}
"#;

#[test]
fn the_printed_rights_cover_a_charts_roles_and_crds_but_for_a_wildcard_which_is_named() {
    let t = Test::new();
    let _host = t.host();
    let (project, group) = (Project::of_shop(&t), group(&t));
    project.write("chart/templates/roles.yaml", ROLES);
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("shelves.{group}")},
        "spec": {"group": group, "names": {"kind": "Shelf", "plural": "shelves"}, "scope": "Namespaced", "versions": [version]},
    });
    project.write("chart/crds/shelf.yaml", &crd.to_string());
    project
        .write("chart/templates/shelf.yaml", &format!("apiVersion: {group}/v1\nkind: Shelf\nmetadata:\n  name: top\n"));
    assert_holds(&project.try_build().exits(0).stderr, &["shop/templates/roles.yaml grants delete on * in \"batch\""]);

    let image = t.push(&project.build(), "1");
    let printed =
        t.pintle(&["manifest", &image.reference, "--host-namespace", &t.host_ns, "--namespaces", &t.ns]).exits(0);
    assert_holds(&printed.stderr, &["whoever can create a Shop can use the plugin's rights", "may grant delete on *"]);
    assert!(!printed.stdout.contains('*'), "{}", printed.stdout);
    t.kubectl_with_input(&["apply", "-f", "-"], &printed.stdout).ok();
    t.wait_running("shop", &image);

    let shop = t.apply(parent(&t, "one", json!({"elects": true})));
    wait_deployed(&shop, 1);
    assert!(t.object(&format!("{group}/v1/Shelf"), "top").exists() && t.object("RoleBinding", "view").exists());
    shop.patch(json!({"spec": {"rules": true}}));
    assert_holds(&shop.wait_reason("Reconciled", "WriteRefused"), &["not currently held"]);

    t.registration("shop").delete();
    t.plugin_status("shop").wait_gone();
    assert!(t.object("CustomResourceDefinition", &format!("shelves.{group}")).exists());
}

#[test]
fn a_cluster_scoped_kind_has_its_releases_in_the_namespace_of_its_settings() {
    let t = Test::new();
    let _host = t.host();
    let project = Project::of_shop(&t);
    project.edit("pintle-helm.yaml", "scope: Namespaced", &format!("scope: Cluster\n  namespace: {}", t.ns));
    project.edit("pintle-helm.yaml", "overrideValues: {}", "overrideValues: {message: Fixed, replicas: 5}");
    t.install_with(&project.build(), json!({"config": {"overrideValues": {"replicas": 3}}}));
    wait_deployed(&t.apply(parent(&t, "one", json!({"message": "Mine", "replicas": 9}))), 1);
    assert_eq!(t.object("ConfigMap", "one").get()["data"]["index.html"], "Fixed");
    assert_eq!(t.object("Deployment", "one").get()["spec"]["replicas"], 3);
}
