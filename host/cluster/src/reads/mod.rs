//! A plugin's reads of objects that are not its children.
//!
//! A controller caches the answers that its parents' last calls were given, and nothing else. One watch for each
//! readable kind keeps them current, and wakes the parents whose answer has changed. Hooks and previews read live.

mod batch;
mod cache;
mod entry;
mod index;
mod interests;
mod question;
mod table;
#[cfg(test)]
mod tests;
mod wakes;

use pintle_engine::reads::{AllowedList, ReadRules, denied, malformed};
use pintle_model::{
    call::{Query, ReadError, ServerVersion},
    id::{Kind, Name, ObjectId},
};

pub use self::interests::{Interests, ReadMode, ReadWatches};
use self::question::{Bounds, Question, size_of_all};
use crate::{
    Api, ApiError, answer,
    discovery::{self, Fact},
};

/// Answers the reads of calls on one parent, within what the manifest declares.
pub struct Reader<'a> {
    pub api: &'a Api,
    pub rules: ReadRules<'a>,
    /// Where to find cached answers, and to note what was read.
    pub interests: Option<&'a Interests>,
}

impl Reader<'_> {
    pub async fn get(&self, id: &ObjectId) -> Result<Option<String>, ReadError> {
        let (kind, name) = self.rules.check_get(id)?;
        let question =
            Question { metadata_only: self.rules.manifest.reads_only_metadata(&kind), ..Question::get(kind, name) };
        Ok(self.read(question, usize::MAX).await?.pop())
    }

    pub async fn list(&self, query: &Query, max_bytes: usize) -> Result<Vec<String>, ReadError> {
        let AllowedList { kind, namespace, labels } = self.rules.check_list(query)?;
        let (place, metadata_only) = (Name::new(&namespace, ""), self.rules.manifest.reads_only_metadata(&kind));
        self.read(Question { kind, place, labels, fields: query.field_selector.clone(), metadata_only }, max_bytes)
            .await
    }

    async fn read(&self, question: Question, max_bytes: usize) -> Result<Vec<String>, ReadError> {
        if self.is_absent(&question.kind).await? {
            return Ok(Vec::new());
        }
        let noted = match self.interests {
            Some(interests) => interests.read(self.api, &question, max_bytes).await,
            None => None,
        };
        let objects = match noted {
            Some(objects) => objects.map_err(read_error)?,
            None => question.ask(self.api, self.rules.scope, Bounds::of(max_bytes)).await.map_err(read_error)?.objects,
        };
        let bytes = size_of_all(&objects);
        if bytes > max_bytes {
            return Err(ReadError::too_large());
        }
        pintle_budget::charge(bytes).await;
        Ok(objects.iter().map(|object| object.json().to_string()).collect())
    }

    /// Any kind may be asked about, since every account may read discovery.
    pub async fn is_served(&self, api_version: String, kind: String) -> Result<bool, ReadError> {
        let is_served = discovery::is_served(self.api, &api_version, &kind).await.map_err(|error| {
            let subject = format!("{api_version} {kind}");
            ReadError::Unavailable(format!("cannot tell whether the cluster serves {}: {error}", subject.trim_end()))
        })?;
        self.interests.inspect(|interests| interests.add_fact(Fact::Served { api_version, kind, is_served }));
        Ok(is_served)
    }

    pub async fn version(&self) -> Result<ServerVersion, String> {
        let version = discovery::version(self.api).await;
        let version = version.map_err(|error| format!("cannot tell the version of the cluster: {error}"))?;
        self.interests
            .inspect(|interests| interests.add_fact(Fact::Version { git_version: version.git_version.clone() }));
        Ok(version)
    }

    /// A read of an optional kind that is not served finds nothing, and costs no request.
    async fn is_absent(&self, kind: &Kind) -> Result<bool, ReadError> {
        Ok(kind.optional && !self.is_served(kind.api_version.clone(), kind.kind.clone()).await?)
    }
}

fn read_error(error: ApiError) -> ReadError {
    match error.code {
        403 => denied(error.message),
        answer::TOO_LARGE => ReadError::too_large(),
        400 | 422 => malformed(error.message),
        _ => ReadError::Unavailable(error.message),
    }
}
