use std::fmt;

/// Why a chart could not be loaded or rendered.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The chart cannot be loaded, or cannot be installed with any values.
    #[error("{0}")]
    Chart(String),
    /// The values do not fit the chart.
    #[error("the values do not fit the chart: {}", list(.0))]
    Values(Vec<FieldError>),
    #[error("the chart's kubeVersion requires Kubernetes {required}, but the cluster runs {found}")]
    KubeVersion { required: String, found: String },
    /// A template has a syntax error or failed, also by `fail` or `required`.
    #[error("{file}:{line}: {message}")]
    Template { file: String, line: usize, message: String },
    /// What a template printed is not a Kubernetes object.
    #[error("{file}: {message}")]
    Manifest { file: String, message: String },
}

/// What is wrong with one value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldError {
    /// Such as `image.tag` or `ports[0]`. It is empty for the values as a whole.
    pub path: String,
    pub message: String,
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.path, self.message) }
    }
}

/// The path of the field `key` of the value at `path`.
pub(crate) fn field_path(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

fn list(errors: &[FieldError]) -> String {
    const SHOWN: usize = 20;
    let mut lines: Vec<String> = errors.iter().take(SHOWN).map(FieldError::to_string).collect();
    if errors.len() > SHOWN {
        lines.push(format!("and {} more", errors.len() - SHOWN));
    }
    lines.join("; ")
}

impl Error {
    /// Places the error where Helm does: at the outermost call. The message names the innermost one, if that differs.
    pub(crate) fn in_template(file: &str, error: &go_template::Error) -> Error {
        let mut in_files = error.locations().iter().filter(|location| location.file != crate::functions::TPL_NAME);
        let (file, line) = in_files.next().map_or((file, 1), |location| (&location.file, location.line));
        let mut message = error.root_message().trim().to_owned();
        if let Some(inner) = in_files.next_back() {
            message = format!("{message} (in {}:{})", inner.file, inner.line);
        }
        Error::Template { file: file.to_owned(), line, message }
    }
}
