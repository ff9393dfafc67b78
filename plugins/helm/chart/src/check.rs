//! Finds, before any release exists, what a chart uses that cannot be rendered as Helm would.

use std::fmt;
use std::rc::Rc;

use go_template::{Templates, Use, Used};

use crate::capabilities::CANNOT_LIST;
use crate::{Chart, Error, Offline, functions, schema};

/// Something in a chart that cannot be supported.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unsupported {
    pub file: String,
    pub line: Option<usize>,
    pub what: String,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.what),
            None => write!(f, "{}: {}", self.file, self.what),
        }
    }
}

impl Chart {
    /// All that cannot be supported in this chart and its subcharts, whether enabled or not. What shows only with
    /// certain values, such as text that reaches `tpl`, fails the render instead.
    pub fn check(&self) -> Vec<Unsupported> {
        let name = &self.metadata.name;
        let in_file = |file: String, what: String| Unsupported { file, line: None, what };
        let mut found =
            Vec::from_iter(self.why_not_installable().map(|why| in_file(format!("{name}/Chart.yaml"), why)));
        for (path, chart) in self.with_subcharts(name.clone()) {
            let (templates, syntax_errors) = parse(chart, &path);
            found.extend(syntax_errors);
            for name in templates.names() {
                found.extend(listed_api_versions(&templates.uses(&name).unwrap_or_default()));
            }
            for what in chart.schema().iter().flat_map(schema::unsupported) {
                found.push(in_file(format!("{path}/values.schema.json"), what));
            }
            if let Err(Error::Manifest { file, message }) = chart.own_crds(&path) {
                found.push(in_file(file, message));
            }
        }
        found
    }
}

pub(crate) fn has_syntax_error(chart: &Chart) -> bool {
    !parse(chart, &chart.metadata.name).1.is_empty()
}

/// The templates of this chart alone, parsed in full, and their syntax errors. An unknown function is one.
fn parse(chart: &Chart, path: &str) -> (Templates, Vec<Unsupported>) {
    let mut templates = Templates::new(functions::all(Rc::new(Offline::default())));
    let mut errors = Vec::new();
    for template in chart.used_templates() {
        let file = format!("{path}/{}", template.name);
        if let Err(error) = templates.parse(&file, &template.data[..]) {
            let line = error.location().map(|location| location.line);
            errors.push(Unsupported { file, line, what: error.root_message().to_owned() });
        }
    }
    (templates, errors)
}

/// Finds `.Capabilities.APIVersions` on a line with a function that needs all of them. Keeping it in a variable, to
/// call `Has` later, is fine.
fn listed_api_versions(uses: &[Use]) -> Vec<Unsupported> {
    const NEED_ALL: &[&str] = &["has", "mustHas", "index", "join", "len", "sortAlpha", "toJson", "toString", "toYaml"];
    let mut found = Vec::new();
    for line in uses.chunk_by(|a, b| a.location.line == b.location.line) {
        let has_field = line.iter().any(|used| match &used.what {
            Used::Field(names) => names.ends_with(&["Capabilities".into(), "APIVersions".into()]),
            _ => false,
        });
        let has_function = line
            .iter()
            .any(|used| matches!(&used.what, Used::Function { name, .. } if NEED_ALL.contains(&name.as_str())));
        if has_field && has_function {
            let location = &line[0].location;
            found.push(Unsupported {
                file: location.file.clone(),
                line: Some(location.line),
                what: CANNOT_LIST.into(),
            });
        }
    }
    found
}
