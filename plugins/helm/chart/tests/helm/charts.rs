//! The objects and functions that Helm gives to templates.

use serde_json::json;

use crate::compare::{assert_both_refuse, assert_same_objects, assert_templates_same_as_helm};
use crate::support::{chart, render, write, write_chart};

#[test]
fn built_in_objects_are_helms() {
    let chart = write_chart(
        r#"
-- Chart.yaml --
apiVersion: v2
name: shop
version: 1.2.3-rc.1+build
appVersion: 1.10
kubeVersion: ">=1.25"
description: |
  Two
  lines
home: https://example.com
keywords: [a, 2]
sources: [https://example.com/shop]
maintainers: [{name: Ada, email: ada@example.com}]
annotations: {licence: MIT, stable: true}
deprecated: true
unknown: field
dependencies:
  - {name: db, alias: store, version: 1.x, repository: "", tags: [data], condition: "a,b", import-values: [x, {child: c, parent: p}]}
  - {name: db, alias: off_, version: 1.x, condition: never}
-- values.yaml --
never: false
a: {b: {c: 1}}
-- charts/db/templates/db.yaml --
apiVersion: v1
kind: ConfigMap
chart: {{ toJson .Chart }}
template: {{ toJson .Template }}
annotation: {{ .Chart.Annotations.missing | quote }}
-- templates/deep/objects.yaml --
apiVersion: v1
kind: ConfigMap
chart: {{ toJson .Chart }}
release: {{ toJson .Release }}
template: {{ toJson .Template }}
top: {{ keys . | sortAlpha | toJson }}
subchart: {{ .Subcharts.store.Chart.Name }} {{ keys .Subcharts }} {{ keys .Subcharts.store | sortAlpha }}
types:
{{- range list . .Values .Values.a .Values.AsMap .Chart .Chart.Annotations .Chart.Keywords .Release .Release.Revision .Files .Template .Subcharts.store .Subcharts.store.Values .Capabilities .Capabilities.KubeVersion .Capabilities.APIVersions }}
  - {{ typeOf . | quote }}
{{- end }}
methods: {{ list (.Values.Table "a.b") (.Values.PathValue "a.b.c") .Values.YAML | toJson }}
{{- with .Capabilities }}
version: {{ .KubeVersion }} {{ .KubeVersion.Version }} {{ .KubeVersion.GitVersion }} {{ .KubeVersion.Major }} {{ .KubeVersion.Minor }}
versionAsJson: {{ toJson .KubeVersion }}
helm: {{ semverCompare "4.2.x" .HelmVersion.Version }} {{ regexMatch "{(v[0-9])*[^}]*}}$" (toString .) }}
{{- $versions := .APIVersions }}
served: {{ if $versions }}{{ range list "v1" "apps/v1" "apps/v1/Deployment" "v1/Pod" "apps" "" "v1/" "x.io/v1" }}{{ $versions.Has . }} {{ end }}{{ end }}
{{- end }}
lookup: {{ lookup "v1" "Secret" "team" "x" | toJson }}
"#,
    );
    assert_same_objects(chart.path(), &[""]);
}

#[test]
fn files_are_helms() {
    let chart = write_chart(
        r#"
-- .helmignore --
# A comment
*.bak
/only-top.txt
build/
conf/secret-?.ini
[^a-w]ray
-- Chart.lock --
digest: x
-- values.yaml --
-- values.schema.json --
{}
-- README.md --
-- a.bak --
-- only-top.txt --
-- xray --
-- tray --
-- conf/only-top.txt --
one

three
-- conf/a.ini --
a = 1
-- conf/b.bak --
-- conf/secret-1.ini --
-- conf/build --
-- conf/deep/c.ini --
c = <no value>
-- build/out --
-- charts/db.prov --
-- charts/_unused/values.yaml --
-- templates/.hidden.yaml --
{{ fail "hidden" }}
-- templates/files.yaml --
apiVersion: v1
kind: ConfigMap
all: {{ toJson .Files }}
globs:
{{- range list "*" "**" "conf/*" "conf/**.ini" "**/*.ini" "conf/?.ini" "{tray,conf/a.*}" "[r-t]*" "[!t]*" "[" "tr\\ay" "" }}
  - {{ quote . }}: [{{ range $name, $_ := $.Files.Glob . }}{{ $name }},{{ end }}]
{{- end }}
get: {{ list (.Files.Get "conf/a.ini") (.Files.Get "none") (.Files.GetBytes "conf/a.ini") (.Files.GetBytes "none") | toJson }}
text: {{ index .Files "conf/a.ini" | toString | quote }}
lines: {{ list (.Files.Lines "conf/only-top.txt") (.Files.Lines "none") | toJson }}
config: {{ (.Files.Glob "conf/**").AsConfig | quote }}
secrets: {{ (.Files.Glob "{conf/**,*.bin}").AsSecrets | quote }}
none: {{ (.Files.Glob "none").AsConfig }}
binary: {{ .Files.Get "logo.bin" | b64enc }}
marked: {{ .Files.Get "marked.txt" | b64enc }}
"#,
    );
    write(chart.path(), "logo.bin", b"\x00\xff\xfe\x80");
    write(chart.path(), "marked.txt", b"\xEF\xBB\xBFtext\r\n");
    assert_same_objects(chart.path(), &[""]);
}

#[test]
fn include_tpl_required_and_fail_are_helms() {
    let values = "name: web\nempty: ''\nzero: 0\ntext: '{{ .Values.name }}-{{ .Values.none }}-{{ .Release.Name }}'";
    assert_templates_same_as_helm(
        values,
        &[
            r#"{{ define "a" }}<{{ . }}>{{ end }}{{ include "a" 1 | upper }}{{ include "a" nil }}"#,
            r#"{{ define "b" }}{{ if . }}{{ first . }}{{ include "b" (rest .) }}{{ end }}{{ end }}{{ include "b" (until 30) }}"#,
            r#"{{ tpl .Values.text . }}|{{ tpl "" . }}|{{ tpl "<no value>x" . }}|{{ tpl "{{ . }}" 5 }}"#,
            r#"{{ tpl "{{ tpl .Values.text . }} {{ .Template.Name }}" . }}"#,
            r#"{{ define "c" }}outer{{ end }}{{ tpl `{{ define "c" }}inner{{ end }}{{ include "c" . }}` . }} {{ include "c" . }}"#,
            r#"{{ required "m" .Values.name }} {{ required "m" .Values.zero }} {{ required "m" false }} {{ required "m" list }}"#,
            r#"{{ getHostByName "localhost" | quote }}"#,
            "\n{{ required \"a name is needed\" .Values.none }}",
            "\n\n{{ .Values.empty | required \"it is empty\" }}",
            "{{ if true }}\n{{ fail \"one\\ntwo\" }}{{ end }}",
            "{{ define \"d\" }}\n{{ fail \"deep\" }}{{ end }}\n\n{{ include \"d\" . }}",
            "{{ define \"d\" }}\n{{ fail \"deep\" }}{{ end }}\n\n{{ template \"d\" . }}",
            "\n{{ tpl \"\\n\\n{{ fail `in tpl` }}\" . }}",
            "\n{{ tpl \"{{ if }}\" . }}",
            "\n{{ tpl .Values.none . }}",
            "\n{{ include \"missing\" . }}",
            "\n{{ .Values.none.deeper }}",
            "\n{{ .Capabilities.Missing }}",
            "\n{{ env \"HOME\" }}",
            "{{ define \"e\" }}{{ include \"e\" . }}{{ end }}{{ include \"e\" . }}",
        ],
    );
}

#[test]
fn templates_run_in_helms_order_and_share_what_they_change() {
    let step = r#"{{ $_ := set .Values.global.log "steps" (append .Values.global.log.steps .Template.Name) }}
apiVersion: v1
kind: ConfigMap
steps: {{ toJson .Values.global.log.steps }}
winner: {{ include "name" . }}
{{ define "name" }}FILE{{ end }}"#;
    let chart = write_chart("-- values.yaml --\nglobal: {log: {steps: []}}\n-- charts/db/values.yaml --");
    for path in ["templates/a.yaml", "templates/b.yaml", "templates/z/a.yaml", "charts/db/templates/a.yaml"] {
        write(chart.path(), path, step.replace("FILE", path));
    }
    assert_same_objects(chart.path(), &[""]);
}

#[test]
fn an_error_names_the_file_and_line_of_the_call_and_of_the_partial() {
    let chart = write_chart(
        r#"
-- charts/db/templates/_helpers.tpl --
{{ define "db.password" }}

{{ required "set db.password" .Values.password }}
{{ end }}
-- charts/db/templates/secret.yaml --
kind: Secret
password: {{ include "db.password" . }}
"#,
    );
    assert_eq!(
        assert_both_refuse(chart.path(), ""),
        "shop/charts/db/templates/secret.yaml:2: set db.password (in shop/charts/db/templates/_helpers.tpl:3)"
    );
}

#[test]
fn a_syntax_error_fails_even_in_a_partial_that_nothing_uses() {
    let chart = write_chart("-- templates/_unused.tpl --\n{{ define \"x\" }}\n{{ nothing 1 }}{{ end }}");
    let message = assert_both_refuse(chart.path(), "");
    assert_eq!(message, "shop/templates/_unused.tpl:2: function \"nothing\" not defined");
}

#[test]
fn kube_version_is_enforced_for_the_top_chart_only() {
    let needs_old = "{apiVersion: v2, name: NAME, version: 1.0.0, kubeVersion: '<1.20'}";
    let top = write_chart(&format!("-- Chart.yaml --\n{}", needs_old.replace("NAME", "shop")));
    let message = assert_both_refuse(top.path(), "");
    assert_eq!(message, "the chart's kubeVersion requires Kubernetes <1.20, but the cluster runs v1.36.0");

    let below = write_chart(&format!("-- charts/db/Chart.yaml --\n{}", needs_old.replace("NAME", "db")));
    assert_same_objects(below.path(), &[""]);
}

#[test]
fn notes_are_the_top_charts() {
    let chart = chart("-- templates/NOTES.txt --\nHello, {{ .Release.Name }}\n-- charts/db/templates/NOTES.txt --\nNo");
    let rendered = render(&chart, &json!({})).unwrap();
    assert_eq!((rendered.notes.as_str(), rendered.objects.len()), ("Hello, demo\n", 0));
}

#[test]
fn check_names_all_that_cannot_be_supported() {
    let chart = chart(
        r##"
-- Chart.yaml --
{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: cache, version: 1.0.0}]}
-- templates/a.yaml --
{{ $fine := .Capabilities.APIVersions }}
{{ has "apps/v1" .Capabilities.APIVersions }}
-- charts/db/templates/b.yaml --

{{ env "HOME" }}
-- charts/db/crds/broken.yaml --
a: [
-- values.schema.json --
{"properties": {"a": {"$ref": "other.json"}, "b": {"$ref": "#/none"}, "c": {"unevaluatedItems": false}, "$dynamicRef": {}}}
"##,
    );
    let found: Vec<String> = chart.check().iter().map(ToString::to_string).collect();
    let expected = [
        "shop/Chart.yaml: shop depends on cache, which charts/ lacks",
        "shop/templates/a.yaml:2: `.Capabilities.APIVersions` cannot be read as a list",
        "shop/values.schema.json: $ref \"#/none\" points to nothing",
        "shop/values.schema.json: $ref \"other.json\" leaves the file",
        "shop/values.schema.json: the keyword unevaluatedItems is not supported",
        "shop/charts/db/templates/b.yaml:2: function \"env\" not defined",
        "shop/charts/db/crds/broken.yaml: document 1 of the output is not valid YAML",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}
