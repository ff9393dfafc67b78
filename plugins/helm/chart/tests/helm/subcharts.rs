//! Values, and how they reach subcharts.

use serde_json::{Value as Json, json};

use crate::compare::{assert_both_refuse, assert_same_objects};
use crate::support::{Random, write, write_chart};

const SHOW_VALUES: &str = "apiVersion: v1\nkind: ConfigMap\nchart: {{ .Chart.Name }}\nvalues: {{ toJson .Values }}\n";

/// Writes a chart in which each of the given charts prints its values.
fn showing_values(files: &str, charts: &[&str]) -> tempfile::TempDir {
    let chart = write_chart(files);
    for path in charts {
        write(chart.path(), &format!("{path}templates/values.yaml"), SHOW_VALUES);
    }
    chart
}

#[test]
fn nulls_remove_defaults() {
    let files = "
-- values.yaml --
a: 1
b: {c: 2, d: {e: 3}, unset: null}
unset: null
list: [1, null, {x: null}]
db: {user: null, size: 2}
---
b: {later: 1000000}
-- charts/db/values.yaml --
user: admin
size: 1
tls: {enabled: true, ca: null}
";
    let values = [
        "",
        "{a: null, b: {d: null, unset: null, new: null}, new: null, list: []}",
        "{a: {now: map}, b: text, unset: {x: null}}",
        "db: {size: null, tls: {enabled: null}}",
        "db: null",
    ];
    assert_same_objects(showing_values(files, &["", "charts/db/"]).path(), &values);
}

#[test]
fn conditions_tags_and_aliases_choose_the_subcharts() {
    let files = "
-- Chart.yaml --
apiVersion: v2
name: shop
version: 1.0.0
dependencies:
  - {name: db, version: ^1, alias: orders, condition: 'orders.enabled,global.data', tags: [data]}
  - {name: db, version: ^1, alias: users, tags: [data, people]}
  - {name: cache, version: 2.x, alias: never}
-- charts/cache/values.yaml --
-- charts/unlisted/values.yaml --
-- charts/db/Chart.yaml --
{apiVersion: v1, name: db, version: 1.4.0}
-- charts/db/requirements.yaml --
dependencies: [{name: metrics, version: '*', condition: metrics.enabled, tags: [watch]}]
-- charts/db/crds/table.yaml --
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tables.example.com}}
-- charts/db/crds/README.md --
-- charts/db/charts/metrics/values.yaml --
port: 9000
";
    let charts = ["", "charts/db/", "charts/cache/", "charts/unlisted/", "charts/db/charts/metrics/"];
    let values = [
        "",
        "tags: {data: false}",
        "{tags: {data: false, people: true, watch: false}, orders: {enabled: true, metrics: {enabled: true}}}",
        "{orders: {enabled: 'no'}, global: {data: false}, users: {metrics: {enabled: false}}}",
    ];
    let chart = showing_values(files, &charts);
    assert_same_objects(chart.path(), &values);
    let message = assert_both_refuse(chart.path(), "users: {metrics: 5}");
    assert!(message.contains("users.metrics: must be an object"), "{message}");
}

#[test]
fn globals_and_imports_flow_as_in_helm() {
    let files = "
-- Chart.yaml --
apiVersion: v2
name: shop
version: 1.0.0
dependencies:
  - name: db
    version: 1.0.0
    condition: db.enabled
    import-values: [public, missing, {child: connection, parent: imported.db}, {child: connection, parent: .}]
-- values.yaml --
global: {registry: top, labels: {team: a}, clash: {is: table}}
imported: {db: {port: 1}}
db: {connection: {host: overridden}}
-- charts/db/values.yaml --
global: {registry: db, own: 1, labels: {tier: data}, clash: scalar}
connection: {host: db, port: 5432}
exports: {public: {shared: {from: db}}}
-- charts/db/charts/deep/values.yaml --
global: {own: 2, deepest: true}
";
    let values =
        ["", "db: {enabled: false}", "{global: {labels: null}, db: {connection: {port: 2}, global: {registry: x}}}"];
    assert_same_objects(showing_values(files, &["", "charts/db/", "charts/db/charts/deep/"]).path(), &values);
}

#[test]
fn generated_values_coalesce_as_in_helm() {
    fn table(random: &mut Random, depth: usize) -> Json {
        let entry = |random: &mut Random| {
            let value = match random.below(if depth == 0 { 2 } else { 5 }) {
                0 => Json::Null,
                1 => random.below(100).into(),
                _ => table(random, depth - 1),
            };
            (random.pick(&["a", "b", "c"]), value)
        };
        (0..random.below(4)).map(|_| entry(random)).collect()
    }
    /// Values for a chart with subcharts of these names, each within the one before.
    fn values(random: &mut Random, subcharts: &[&str]) -> Json {
        let mut own = table(random, 2);
        if random.below(3) > 0 {
            own["global"] = table(random, 1);
        }
        if let Some((name, deeper)) = subcharts.split_first().filter(|_| random.below(4) > 0) {
            own[name] = values(random, deeper);
        }
        own
    }

    let random = &mut Random(1);
    let chart = write_chart("");
    let (mut given, mut dependencies) = (json!({}), Vec::new());
    for index in 0..60 {
        let name = format!("case{index}");
        let mut path = format!("charts/{name}/");
        let names = [name.as_str(), "mid", "leaf"];
        for level in 0..names.len() {
            let below = &names[level + 1..];
            // Helm takes other steps when a subchart is listed as a dependency.
            let listed = below.first().filter(|_| index % 2 == 0);
            let imports = json!([{"child": "a", "parent": "b"}]);
            let listed =
                Vec::from_iter(listed.map(|name| json!({"name": name, "version": "1", "import-values": imports})));
            let mut metadata = json!({"apiVersion": "v2", "name": names[level], "version": "1.0.0"});
            if !listed.is_empty() {
                metadata["dependencies"] = listed.into();
            }
            write(chart.path(), &format!("{path}Chart.yaml"), metadata.to_string());
            write(chart.path(), &format!("{path}values.yaml"), values(random, below).to_string());
            write(chart.path(), &format!("{path}templates/values.yaml"), SHOW_VALUES);
            path += &format!("charts/{}/", below.first().unwrap_or(&""));
        }
        given[&name] = values(random, &names[1..]);
        dependencies.push(json!({"name": name, "version": "1"}));
    }
    assert_same_objects(chart.path(), &["", &given.to_string()]);
    let metadata = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0", "dependencies": dependencies});
    write(chart.path(), "Chart.yaml", metadata.to_string());
    assert_same_objects(chart.path(), &["", &given.to_string()]);
}

#[test]
fn a_library_chart_gives_only_its_partials_and_cannot_be_installed() {
    let chart = write_chart(
        r#"
-- charts/lib/Chart.yaml --
{apiVersion: v2, name: lib, version: 1.0.0, type: library}
-- charts/lib/templates/_map.tpl --
{{ define "lib.map" }}{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Chart.Name }}}}{{ end }}
-- charts/lib/templates/ignored.yaml --
{{ not even valid
-- templates/map.yaml --
{{ include "lib.map" . }}
"#,
    );
    assert_same_objects(chart.path(), &[""]);
    let message = assert_both_refuse(&chart.path().join("charts/lib"), "");
    assert!(message.starts_with("lib is a library chart"), "{message}");
}

#[test]
fn a_missing_dependency_is_named() {
    let chart =
        write_chart("-- Chart.yaml --\n{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db}]}");
    let message = assert_both_refuse(chart.path(), "");
    assert_eq!(message, "shop depends on db, which charts/ lacks; run `helm dependency build`");
}
