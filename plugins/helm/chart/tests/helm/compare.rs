//! Runs `helm template` and this crate on the same input.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use helm_chart::{Entropy, Error, Object, Offline, Seeded, parse_objects, parse_values};
use serde_json::Value as Json;
use tempfile::TempDir;

use crate::support::{self, write, write_chart};

static HELM: LazyLock<PathBuf> = LazyLock::new(|| {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../scripts/tools");
    // Another version of Helm on PATH would differ in details.
    let output = Command::new(tools).arg("helm").env("CI", "true").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
});

/// Helm, with no cluster and none of the user's settings.
pub fn helm_command(home: &Path) -> Command {
    let mut command = Command::new(&*HELM);
    command.env_clear().env("HOME", home);
    command
}

/// Helm's output, or else its error.
pub fn helm(args: &[&str], chart: &Path) -> Result<String, String> {
    let home = TempDir::new().unwrap();
    let output = helm_command(home.path()).args(args).arg(chart).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// The objects of `crds/`, then the ordinary ones, then the hooks.
fn helm_objects(chart: &Path, values: Option<&Path>) -> Result<Vec<Object>, String> {
    let release = support::release();
    let mut args = vec!["template", &release.name, "--namespace", &release.namespace, "--include-crds"];
    args.extend(values.iter().flat_map(|file| ["--values", file.to_str().unwrap()]));
    let output = format!("\n{}", helm(&args, chart)?);
    let mut objects = Vec::new();
    for document in output.strip_suffix('\n').unwrap_or(&output).split("\n---\n# Source: ").skip(1) {
        let (source, text) = document.split_once('\n').unwrap_or((document, ""));
        // `helm template` prints objects without a kind, which `helm install` refuses.
        objects.extend(parse_objects(source, text).map_err(|error| error.to_string())?);
    }
    Ok(objects)
}

struct Ours {
    crds: Vec<Object>,
    objects: Vec<Object>,
    hooks: Vec<Object>,
}

/// Each `round` has other random values and another date.
fn our_objects(chart: &Path, values: Option<&Path>, round: u8) -> Result<Ours, Error> {
    let chart = support::load(chart)?;
    let values = parse_values(&values.map_or(Vec::new(), |file| std::fs::read(file).unwrap()))?;
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + u64::from(round) * 34_567_891;
    let mut random = Seeded::new(Entropy { seed: [round; 32], unix_nanos: seconds as i64 * 1_000_000_000 });
    let rendered = chart.render(&support::release(), &values, Rc::new(Offline::default()), &mut random)?;
    let hooks = rendered.hooks.into_iter().map(|hook| hook.object).collect();
    Ok(Ours { crds: chart.crds(&values)?, objects: rendered.objects, hooks })
}

impl Ours {
    /// Helm prints CRDs and hooks in an order that means nothing, so only the order of the others counts.
    fn into_json(self) -> Json {
        let sorted = |mut objects: Vec<Object>| {
            objects.sort_by_key(|object| (object.source.clone(), object.kind().to_owned(), object.name().to_owned()));
            objects
        };
        let all = [sorted(self.crds), self.objects, sorted(self.hooks)].into_iter().flatten();
        all.map(|object| Json::from_iter([(object.source, object.body)])).collect()
    }
}

#[derive(Debug)]
pub enum Agreement {
    SameObjects,
    /// With our error.
    BothRefuse(Error),
}

/// An `Err` says how the two differ.
pub fn compare(chart: &Path, values: Option<&Path>) -> Result<Agreement, String> {
    let (ours, mut theirs) = match (our_objects(chart, values, 0), helm_objects(chart, values)) {
        (Ok(ours), Ok(theirs)) => (ours, theirs),
        (Err(ours), Err(theirs)) if is_same_error(&ours, &theirs) => return Ok(Agreement::BothRefuse(ours)),
        (Err(ours), Err(theirs)) => return Err(format!("we fail with: {ours}\nHelm fails with: {theirs}")),
        (Err(ours), Ok(_)) => return Err(format!("only we fail: {ours}")),
        (Ok(_), Err(theirs)) => return Err(format!("only Helm fails: {theirs}")),
    };
    if theirs.len() != ours.crds.len() + ours.objects.len() + ours.hooks.len() {
        let sources = |objects: &[Object]| objects.iter().map(|object| object.source.clone()).collect::<Vec<_>>();
        let ours = [ours.crds, ours.objects, ours.hooks].concat();
        return Err(format!("we have objects from {:?}\nHelm has them from {:?}", sources(&ours), sources(&theirs)));
    }
    let hooks = theirs.split_off(ours.crds.len() + ours.objects.len());
    let objects = theirs.split_off(ours.crds.len());
    let (ours, theirs) = (ours.into_json(), Ours { crds: theirs, objects, hooks }.into_json());
    if ours != theirs {
        let again = our_objects(chart, values, 1).map_err(|error| error.to_string())?.into_json();
        same_but_for_random(&ours, &again, &theirs, "")?;
    }
    Ok(Agreement::SameObjects)
}

/// A scalar, or a line of one, counts as random when it differs between two renders of ours.
fn same_but_for_random(ours: &Json, again: &Json, theirs: &Json, path: &str) -> Result<(), String> {
    let lines = |text: &str| text.split('\n').collect::<Json>();
    match (ours, again, theirs) {
        _ if ours == theirs => Ok(()),
        (Json::Object(a), _, Json::Object(b)) if a.keys().eq(b.keys()) => {
            a.keys().try_for_each(|key| same_but_for_random(&a[key], &again[key], &b[key], &format!("{path}/{key}")))
        }
        (Json::Array(a), _, Json::Array(b)) if a.len() == b.len() => (0..a.len())
            .try_for_each(|index| same_but_for_random(&a[index], &again[index], &b[index], &format!("{path}/{index}"))),
        (Json::String(a), Json::String(again), Json::String(b))
            if a.contains('\n') && [again, b].iter().all(|other| other.lines().count() == a.lines().count()) =>
        {
            same_but_for_random(&lines(a), &lines(again), &lines(b), path)
        }
        (Json::String(_), _, Json::String(_)) | (Json::Number(_), _, Json::Number(_)) if ours != again => Ok(()),
        _ => Err(format!("at {path}\n  we have  {:.1000}\n  Helm has {:.1000}", ours.to_string(), theirs.to_string())),
    }
}

/// Our wording is our own, but the cause, the file, the line and the message of a `fail` are the same.
fn is_same_error(ours: &Error, theirs: &str) -> bool {
    match ours {
        Error::Template { file, line, message } => {
            let message = message.rsplit_once(" (in ").map_or(message.as_str(), |(message, _)| message);
            let is_fail = theirs.contains("execution error at (");
            [":", ")"].iter().any(|end| theirs.contains(&format!("{file}:{line}{end}")))
                && (!is_fail || theirs.contains(message))
        }
        Error::Values(_) => theirs.contains("specifications of the schema") || theirs.contains("type mismatch"),
        Error::KubeVersion { required, .. } => theirs.contains(&format!("kubeVersion: {required}")),
        Error::Manifest { file, .. } => theirs.contains(&format!("{file}: ")),
        Error::Chart(_) => !theirs.contains("/templates/"),
    }
}

/// Compares the chart under each text of a values file. Helm has to render it.
#[track_caller]
pub fn assert_same_objects(chart: &Path, values: &[&str]) {
    for values in values {
        match compare_with(chart, values) {
            Agreement::SameObjects => {}
            Agreement::BothRefuse(error) => panic!("with the values {values:?}, both fail: {error}"),
        }
    }
}

/// Asserts that both refuse the chart for the same cause, and returns our message.
#[track_caller]
pub fn assert_both_refuse(chart: &Path, values: &str) -> String {
    match compare_with(chart, values) {
        Agreement::SameObjects => panic!("with the values {values:?}, neither fails"),
        Agreement::BothRefuse(error) => error.to_string(),
    }
}

#[track_caller]
fn compare_with(chart: &Path, values: &str) -> Agreement {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "values.yaml", values);
    match compare(chart, Some(&folder.path().join("values.yaml"))) {
        Ok(agreement) => agreement,
        Err(difference) => panic!("with the values {values:?}: {difference}"),
    }
}

/// Asserts that each template prints the same bytes as in Helm, or fails in both on the same line.
///
/// All that we can render go through one run of Helm, so they share `define`d names. Each gets its own copy of the
/// values. Each that we refuse takes a run of its own.
#[track_caller]
pub fn assert_templates_same_as_helm(values_yaml: &str, templates: &[&str]) {
    let mut differences = String::new();
    let mut rendered = Vec::new();
    for template in templates {
        let chart = chart_of(values_yaml, &[template]);
        match our_objects(chart.path(), None, 0) {
            Ok(ours) => rendered.push((*template, printed(&ours.objects[0]))),
            Err(_) => {
                // Errors name the outermost file, so here the template has to be a file that Helm runs itself.
                let chart = write_chart("");
                write(chart.path(), "values.yaml", values_yaml);
                write(chart.path(), "templates/NOTES.txt", template);
                if let Err(difference) = compare(chart.path(), None).and_then(expect_refusal) {
                    writeln!(differences, "{template}\n  {difference}\n").unwrap();
                }
            }
        }
    }
    differences_in_output(values_yaml, &rendered, &mut differences);
    assert!(differences.is_empty(), "these differ from Helm:\n\n{differences}");
}

fn expect_refusal(agreement: Agreement) -> Result<(), String> {
    match agreement {
        Agreement::BothRefuse(_) => Ok(()),
        Agreement::SameObjects => Err("we fail only when another template includes it".into()),
    }
}

/// When Helm fails, halving the templates finds those that it fails on.
fn differences_in_output(values_yaml: &str, rendered: &[(&str, Vec<u8>)], differences: &mut String) {
    let templates: Vec<&str> = rendered.iter().map(|(template, _)| *template).collect();
    match helm_objects(chart_of(values_yaml, &templates).path(), None) {
        Ok(objects) => {
            assert_eq!(objects.len(), rendered.len());
            for ((template, ours), theirs) in rendered.iter().zip(objects.iter().map(printed)) {
                if *ours != theirs {
                    let (ours, theirs) = (ours.escape_ascii(), theirs.escape_ascii());
                    writeln!(differences, "{template}\n  we print    {ours}\n  Helm prints {theirs}\n").unwrap();
                }
            }
        }
        Err(error) if templates.len() <= 1 => {
            writeln!(differences, "{templates:?}\n  only Helm fails: {error}").unwrap()
        }
        Err(_) => {
            for half in rendered.chunks(rendered.len().div_ceil(2)) {
                differences_in_output(values_yaml, half, differences);
            }
        }
    }
}

/// A chart with one object for each template, which holds the template's output in Base64.
fn chart_of(values_yaml: &str, templates: &[&str]) -> TempDir {
    let chart = write_chart("");
    write(chart.path(), "values.yaml", values_yaml);
    let mut objects = String::from("{{ $values := deepCopy .Values }}");
    for (index, template) in templates.iter().enumerate() {
        write(chart.path(), &format!("templates/_{index}.tpl"), template);
        let output = format!(r#"include "shop/templates/_{index}.tpl" (set $ "Values" (deepCopy $values))"#);
        writeln!(objects, "\n---\napiVersion: v1\nkind: Output\nprinted: '{{{{ {output} | b64enc }}}}'").unwrap();
    }
    write(chart.path(), "templates/objects.yaml", objects);
    chart
}

fn printed(object: &Object) -> Vec<u8> {
    BASE64_STANDARD.decode(object.body["printed"].as_str().unwrap()).unwrap()
}
