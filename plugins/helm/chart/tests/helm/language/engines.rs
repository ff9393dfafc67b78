//! Runs many templates through both engines, with two runs of Helm.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use go_template::{Call, Entropy, Error, ErrorKind, Functions, Seeded, Templates, Unrepeatable, json};
use tempfile::TempDir;

use crate::compare::{helm, helm_command};
use crate::support::{write, write_chart};

/// The dot of every template.
const DATA: &str = include_str!("cases/data.json");
pub const CASE: &str = "shop/templates/_case.tpl";

/// A template that shows a pipeline's result with its type.
pub fn show(pipeline: &str) -> String {
    let opaque = r#"{{ if has (kindOf $r) (list "struct" "ptr") }}{{ $r }} {{ toJson $r }}"#;
    [r#"{{ $r := "#, pipeline, r#" }}{{ typeOf $r }} "#, opaque, r#"{{ else }}{{ printf "%#v" $r }}{{ end }}"#].concat()
}

pub fn parse(template: &str) -> Result<Templates, Error> {
    let mut templates = Templates::new(Functions::sprig());
    templates.parse(CASE, template).map(|()| templates)
}

struct Counted(Seeded, usize);

impl Unrepeatable for Counted {
    fn result(&mut self, call: &Call, make: &dyn Fn(&Entropy) -> Result<String, Error>) -> Result<String, Error> {
        self.1 += 1;
        self.0.result(call, make)
    }
}

/// A template with our result.
pub struct Case {
    template: String,
    pub result: Result<Vec<u8>, Error>,
    pub is_repeatable: bool,
}

impl Case {
    pub fn run(template: String) -> Self {
        let mut random = Counted(Seeded::new(Entropy { seed: [7; 32], unix_nanos: 1_800_000_000_000_000_000 }), 0);
        let data = || json::decode(DATA.as_bytes()).unwrap();
        let result = parse(&template).and_then(|templates| templates.execute(CASE, &data(), &mut random));
        let case = Self { template, result, is_repeatable: random.1 == 0 };
        if case.is_repeatable && !case.result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Parse) {
            let mut lazy = Templates::new(Functions::sprig());
            let result =
                lazy.parse_lazily(CASE, &case.template).and_then(|()| lazy.execute(CASE, &data(), &mut random));
            let text = |result: &Result<_, Error>| result.clone().map_err(|error| error.to_string());
            assert_eq!(text(&result), text(&case.result), "parsing lazily changes {}", case.template);
        }
        case
    }
}

/// The templates that succeed share one set in Helm, so the names that they define must differ.
#[track_caller]
pub fn assert_same(cases: Vec<Case>) {
    let (printed, failed): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.result.is_ok());
    let mut differences = String::new();
    compare_outputs(&printed, &mut differences);
    compare_errors(&failed, &mut differences);
    println!("compared {} outputs and {} errors", printed.len(), failed.len());
    assert!(differences.is_empty(), "these differ from Helm:\n\n{differences}");
}

/// What Helm prints for each template.
pub fn helm_outputs(templates: &[&str]) -> Result<Vec<Vec<u8>>, String> {
    let chart = write_chart("");
    write(chart.path(), "data.json", DATA);
    let mut list = String::from("{{ $data := .Files.Get `data.json` | fromJson }}outputs:\n");
    for (index, template) in templates.iter().enumerate() {
        write(chart.path(), &format!("templates/_{index}.tpl"), template);
        writeln!(list, "- ={{{{ include `shop/templates/_{index}.tpl` (deepCopy $data) | b64enc }}}}").unwrap();
    }
    write(chart.path(), "templates/outputs.yaml", list);
    let output = helm(&["template"], chart.path())?;
    Ok(output
        .lines()
        .filter_map(|line| line.strip_prefix("- ="))
        .map(|text| BASE64_STANDARD.decode(text).unwrap())
        .collect())
}

fn compare_outputs(cases: &[&Case], differences: &mut String) {
    let templates: Vec<_> = cases.iter().map(|case| case.template.as_str()).collect();
    let outputs = match helm_outputs(&templates) {
        Ok(outputs) => outputs,
        Err(error) => {
            // Helm stops at its first error, so the others run again without the template that it names.
            let index = error.split("shop/templates/_").skip(1).find_map(|after| after.split('.').next()?.parse().ok());
            let mut others = cases.to_vec();
            let culprit = others.remove(index.unwrap_or_else(|| panic!("{error}")));
            writeln!(differences, "{}\n  only Helm fails: {error}", culprit.template).unwrap();
            return compare_outputs(&others, differences);
        }
    };
    assert_eq!(outputs.len(), cases.len());
    for (case, theirs) in cases.iter().zip(outputs) {
        let ours = case.result.as_ref().unwrap();
        if *ours != theirs {
            let (template, ours, theirs) = (&case.template, ours.escape_ascii(), theirs.escape_ascii());
            writeln!(differences, "{template}\n  we print    {ours}\n  Helm prints {theirs}\n").unwrap();
        }
    }
}

/// `helm template` stops at one error. `helm lint` has the same engine, and takes many charts at once.
fn compare_errors(cases: &[&Case], differences: &mut String) {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "values.json", serde_json::json!({"data": DATA}).to_string());
    let notes = format!("{{{{ template `{CASE}` fromJson .Values.data }}}}");
    for (index, case) in cases.iter().enumerate() {
        write(folder.path(), &format!("{index}/Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}");
        write(folder.path(), &format!("{index}/templates/NOTES.txt"), &notes);
        write(folder.path(), &format!("{index}/templates/_case.tpl"), &case.template);
    }
    let charts = (0..cases.len()).map(|index| index.to_string());
    let mut lint = helm_command(folder.path());
    let output = lint.current_dir(&folder).args(["lint", "--values", "values.json"]).args(charts).output().unwrap();
    let output = String::from_utf8_lossy(&output.stdout);
    let reports: Vec<_> = output.split("==> Linting ").skip(1).collect();
    assert_eq!(reports.len(), cases.len());
    for (case, report) in cases.iter().zip(reports) {
        let ours = case.result.as_ref().unwrap_err();
        let theirs = report.split_once("[ERROR] templates/: ").map_or("no error", |(_, error)| error.trim_end());
        if !as_helm_words_it(ours).iter().any(|ours| collapse(ours) == collapse(theirs)) {
            writeln!(differences, "{}\n  we fail with    {ours}\n  Helm fails with {theirs}\n", case.template).unwrap();
        }
    }
}

/// Helm keeps only the last clause of a parse error, and lays out some others on three lines.
fn as_helm_words_it(error: &Error) -> Vec<String> {
    let text = error.to_string();
    let clauses: Vec<_> = text.split(": ").collect();
    if error.kind() == ErrorKind::Parse {
        return vec![format!("parse error at ({}): {}", clauses[1], clauses[clauses.len() - 1])];
    }
    vec![format!("{} {}", clauses[1], clauses[2..].join(": ")), text]
}

/// Helm's bytes that are not UTF-8 were replaced otherwise than ours.
fn collapse(text: &str) -> String {
    text.replace(char::REPLACEMENT_CHARACTER, "").split_whitespace().collect::<Vec<_>>().join(" ")
}
