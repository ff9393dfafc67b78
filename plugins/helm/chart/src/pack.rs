//! The form in which a loaded chart is stored. Opening it copies no file and parses no YAML.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::chart::File;
use crate::{Chart, Error, Metadata};

/// Changes whenever `Packed` or `Metadata` does, since the encoding names no fields.
const HEADER: &[u8] = b"helm-chart 1\n";

#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    metadata: Metadata,
    values: &'a [u8],
    schema: Option<&'a [u8]>,
    templates: Vec<(&'a str, &'a [u8])>,
    has_syntax_error: bool,
    files: Vec<(&'a str, &'a [u8])>,
    subcharts: Vec<Packed<'a>>,
}

impl Chart {
    /// The chart as bytes for [`Chart::unpack`]. The same files always give the same bytes.
    #[cfg(feature = "load")]
    pub fn pack(&self) -> Vec<u8> {
        postcard::to_extend(&self.to_packed(), HEADER.to_vec()).expect("strings, bytes and lists can always be encoded")
    }

    /// Opens what [`Chart::pack`] made.
    pub fn unpack(packed: impl Into<Bytes>) -> Result<Chart, Error> {
        let bytes = packed.into();
        let Some(body) = bytes.strip_prefix(HEADER) else {
            return Err(Error::Chart("this is no packed chart, or another version packed it; pack it again".into()));
        };
        match postcard::from_bytes(body) {
            Ok(packed) => Ok(Chart::from_packed(packed, &bytes)),
            Err(error) => Err(Error::Chart(format!("the packed chart is damaged ({error}); pack it again"))),
        }
    }

    #[cfg(feature = "load")]
    fn to_packed(&self) -> Packed<'_> {
        Packed {
            metadata: self.metadata.clone(),
            values: &self.values,
            schema: self.schema.as_deref(),
            templates: self.templates().collect(),
            has_syntax_error: self.has_syntax_error,
            files: self.files().collect(),
            subcharts: self.subcharts.iter().map(Chart::to_packed).collect(),
        }
    }

    fn from_packed(packed: Packed<'_>, whole: &Bytes) -> Chart {
        let file = |(name, data): (&str, &[u8])| File { name: name.to_owned(), data: whole.slice_ref(data) };
        Chart {
            metadata: packed.metadata,
            values: whole.slice_ref(packed.values),
            schema: packed.schema.map(|schema| whole.slice_ref(schema)),
            templates: packed.templates.into_iter().map(file).collect(),
            has_syntax_error: packed.has_syntax_error,
            files: packed.files.into_iter().map(file).collect(),
            subcharts: packed.subcharts.into_iter().map(|subchart| Chart::from_packed(subchart, whole)).collect(),
        }
    }
}
