//! The Go source of a Kubebuilder project. It is searched as text, so that `pintle new` needs no Go and no download.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use anyhow::{Context, ensure};
use pintle_model::id::Kind;
use regex::Regex;

use crate::{file::File, toolchain::go::crds::GROUP_NAME};

const MAX_BYTES: usize = 256 << 20;

pub struct Project {
    pub module: String,
    pub go_mod: String,
    /// The files of each folder, tests aside.
    packages: BTreeMap<String, Vec<File>>,
}

/// A package that has the type of a kind.
pub struct Version {
    pub name: String,
    pub folder: String,
    /// Whether the other versions convert to it.
    pub is_hub: bool,
    /// Whether it converts to the hub.
    pub is_spoke: bool,
}

impl Project {
    pub fn read(root: &Path) -> anyhow::Result<Self> {
        let go_mod = fs::read_to_string(root.join("go.mod"));
        let go_mod = go_mod.with_context(|| format!("{} is not a Kubebuilder project: no go.mod", root.display()))?;
        let module = find(r#"(?m)^module\s+"?([\w./~-]+)"#, &go_mod);
        let module = module.with_context(|| format!("{}/go.mod names no module", root.display()))?;

        let (mut packages, mut bytes) = (BTreeMap::<_, Vec<_>>::new(), 0);
        let mut waiting = vec![String::new()];
        while let Some(folder) = waiting.pop() {
            let entries = fs::read_dir(root.join(&folder));
            for entry in entries.with_context(|| format!("cannot read {}", root.join(&folder).display()))? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                let path = Path::new(&folder).join(&name).to_string_lossy().into_owned();
                if name.starts_with(['.', '_']) || matches!(name.as_str(), "vendor" | "testdata") {
                    continue;
                }
                if entry.file_type()?.is_dir() {
                    waiting.push(path);
                } else if name.ends_with(".go") && !name.ends_with("_test.go") {
                    let text = fs::read_to_string(entry.path());
                    let text = text.with_context(|| format!("cannot read {}", entry.path().display()))?;
                    bytes += text.len();
                    ensure!(bytes <= MAX_BYTES, "{} has more than {} MiB of Go", root.display(), MAX_BYTES >> 20);
                    packages.entry(folder.clone()).or_default().push(File::new(path, text));
                }
            }
        }
        Ok(Self { module, go_mod, packages })
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.packages.values().flatten()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.files().any(|file| file.text.contains(text))
    }

    pub fn versions_of(&self, kind: &Kind) -> Vec<Version> {
        let name = regex::escape(&kind.kind);
        let mut versions = Vec::new();
        for (folder, files) in &self.packages {
            let search = |pattern: &str| files.iter().find_map(|file| find(pattern, &file.text));
            let has_method = |method: &str| search(&format!(r"func \(\w* ?\*{name}\) ({method})\(")).is_some();
            let is_of_group = |file: &File| GROUP_NAME.captures(&file.text).is_some_and(|it| &it[1] == kind.group());
            if files.iter().any(is_of_group) && search(&format!(r"(?m)^(type |\t){name} struct")).is_some() {
                versions.push(Version {
                    name: search(r"\+versionName=(\S+)")
                        .or_else(|| search(r"(?m)^\x{feff}?package (\w+)"))
                        .unwrap_or_default(),
                    folder: folder.clone(),
                    is_hub: has_method("Hub"),
                    is_spoke: has_method("ConvertTo"),
                });
            }
        }
        versions
    }

    /// The files of these packages, and of those in the project that they import. Webhooks, which older projects keep
    /// beside their types, stay behind: they import all of controller-runtime.
    pub fn with_imports(&self, folders: BTreeSet<String>) -> Vec<File> {
        let import = Regex::new(&format!(r#""{}/([^"]+)""#, regex::escape(&self.module))).expect("it is escaped");
        let (mut seen, mut waiting, mut copies) = (BTreeSet::new(), Vec::from_iter(folders), Vec::new());
        while let Some(folder) = waiting.pop() {
            let Some(files) = self.packages.get(&folder).filter(|_| seen.insert(folder.clone())) else { continue };
            for file in files.iter().filter(|file| !file.text.contains("NewWebhookManagedBy")) {
                waiting.extend(import.captures_iter(&file.text).map(|found| found[1].to_owned()));
                copies.push(File::new(&file.path, &file.text));
            }
        }
        copies
    }
}

/// The first group of the first match.
fn find(pattern: &str, text: &str) -> Option<String> {
    Some(Regex::new(pattern).expect("the pattern is valid").captures(text)?[1].to_owned())
}
