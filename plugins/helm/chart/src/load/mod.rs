//! From a folder or an archive to a [`Chart`].

mod archive;
mod chart_yaml;
mod folder;
mod ignore;

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;

use crate::chart::File;
use crate::{Chart, Error, check, parse_values, yaml};

/// The first two are Helm's limits, but here nested archives count towards the total too.
const MAX_FILE_BYTES: u64 = 5 << 20;
const MAX_TOTAL_BYTES: u64 = 100 << 20;
const MAX_FILES: usize = 20_000;
const MAX_SUBCHART_DEPTH: usize = 16;

/// What the files of one chart have taken of the limits so far.
#[derive(Default)]
struct Totals {
    bytes: u64,
    files: usize,
}

impl Totals {
    /// Counts a file or a folder. Call it before reading the file.
    fn add(&mut self, name: &str, size: u64) -> Result<(), String> {
        if size > MAX_FILE_BYTES {
            return Err(format!("{name:?} is larger than {} MiB, the limit for a file", MAX_FILE_BYTES >> 20));
        }
        self.files += 1;
        self.bytes += size + name.len() as u64;
        if self.files > MAX_FILES {
            return Err(format!("the chart has more than {MAX_FILES} files"));
        }
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(format!("the chart is larger than {} MiB when unpacked", MAX_TOTAL_BYTES >> 20));
        }
        Ok(())
    }
}

/// The files of a chart's archive, by their paths within the chart's folder. No path leaves that folder.
pub fn read_archive(tgz: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let files = archive::read(tgz, &mut Totals::default()).map_err(Error::Chart)?;
    Ok(files.into_iter().collect())
}

/// The files of a chart's folder, without those that its `.helmignore` names.
pub fn read_folder(path: &Path) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let files = folder::read(path, &mut Totals::default()).map_err(Error::Chart)?;
    Ok(files.into_iter().collect())
}

impl Chart {
    /// Loads a folder, without what its `.helmignore` names, or a `.tgz`.
    pub fn load(path: &Path) -> Result<Chart, Error> {
        let mut totals = Totals::default();
        let files = if path.is_dir() {
            folder::read(path, &mut totals)
        } else {
            std::fs::File::open(path).map_err(|error| error.to_string()).and_then(|tgz| archive::read(tgz, &mut totals))
        };
        let chart = files.and_then(|files| assemble(files, &mut totals, 0));
        chart.map_err(|error| Error::Chart(format!("{}: {error}", path.display())))
    }

    /// Loads the bytes of a `.tgz`.
    pub fn from_archive(tgz: &[u8]) -> Result<Chart, Error> {
        let mut totals = Totals::default();
        archive::read(tgz, &mut totals).and_then(|files| assemble(files, &mut totals, 0)).map_err(Error::Chart)
    }
}

/// Contents by path.
type Files = BTreeMap<String, Vec<u8>>;

fn assemble(mut files: Files, totals: &mut Totals, depth: usize) -> Result<Chart, String> {
    if depth > MAX_SUBCHART_DEPTH {
        return Err(format!("subcharts nest deeper than {MAX_SUBCHART_DEPTH} levels"));
    }
    let chart_yaml = files.remove("Chart.yaml").ok_or("there is no Chart.yaml, so this is no Helm chart")?;
    let metadata = chart_yaml::parse(&chart_yaml, files.get("requirements.yaml").map(Vec::as_slice))?;
    let values = parse_values(&files.remove("values.yaml").unwrap_or_default());
    let values = values.map_err(|error| format!("values.yaml: {error}"))?.to_string().into();
    let schema = files.remove("values.schema.json").map(|schema| compact_json(&schema));
    let schema = schema.transpose().map_err(|error| format!("values.schema.json: {error}"))?;
    let mut chart = Chart { metadata, values, schema, ..Chart::default() };

    let mut subcharts: BTreeMap<String, Files> = BTreeMap::new();
    for (name, data) in files {
        if let Some(inner) = name.strip_prefix("charts/").filter(|inner| !inner.ends_with(".prov")) {
            let (entry, rest) = inner.split_once('/').unwrap_or((inner, ""));
            subcharts.entry(entry.to_owned()).or_default().insert(rest.to_owned(), data);
            continue;
        }
        let data = Bytes::from(data);
        let data = data.slice_ref(data.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&data));
        match name.as_str() {
            "Chart.lock" => {}
            "requirements.yaml" | "requirements.lock" if chart.metadata.api_version != "v1" => {}
            _ if name.starts_with("templates/") => chart.templates.push(File { name, data }),
            _ => chart.files.push(File { name, data }),
        }
    }
    chart.has_syntax_error = check::has_syntax_error(&chart);

    for (entry, files) in subcharts.into_iter().filter(|(entry, _)| !entry.starts_with(['_', '.'])) {
        let files = match files.get("") {
            Some(tgz) if entry.ends_with(".tgz") => archive::read(tgz.as_slice(), totals),
            _ => Ok(files),
        };
        let subchart = files.and_then(|files| assemble(files, totals, depth + 1));
        chart.subcharts.push(subchart.map_err(|error| format!("charts/{entry}: {error}"))?);
    }
    Ok(chart)
}

fn compact_json(file: &[u8]) -> Result<Bytes, String> {
    let json: serde_json::Value = serde_json::from_str(&yaml::decode(file)?).map_err(|error| error.to_string())?;
    Ok(json.to_string().into())
}
