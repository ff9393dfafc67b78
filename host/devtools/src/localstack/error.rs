use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("{program} {outcome}. Its log ends:\n{log}")]
    NotReady { program: String, outcome: String, log: String },
    #[error("could not make the cluster's certificates: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("a request to the API server failed: {0}")]
    Request(String),
}

impl Error {
    pub(super) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}
