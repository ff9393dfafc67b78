//! The values of `--output`.

/// For a report.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// For Kubernetes objects.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Syntax {
    Yaml,
    Json,
}
