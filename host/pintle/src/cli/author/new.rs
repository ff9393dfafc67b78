//! `pintle new`.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use pintle_model::{input, text::one_line};
use pintle_scaffold::{ExistingCrd, File, Language, Membership, Naming, Plugin};

use super::report;

/// Make a small working plugin: types, a reconciler, a test, a sample object and the SDK
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pintle new greeting
  pintle new shop --group shop.example.com --version v1alpha1 --kind Storefront --lang python
  kubectl get crd widgets.example.com -o yaml | pintle new widgets --from-crd -")]
pub struct Args {
    /// The plugin's name, and the folder to make; of a path, the last part is the name
    #[arg(value_hint = clap::ValueHint::DirPath)]
    name: PathBuf,
    /// The kind's API group [default: example.com]
    #[arg(long)]
    group: Option<String>,
    /// The kind's API version [default: v1, or the one that the CRD stores]
    #[arg(long)]
    version: Option<String>,
    /// The kind [default: the name in CamelCase]
    #[arg(long)]
    kind: Option<String>,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Lang::Rust, ignore_case = true)]
    lang: Lang,
    /// Make the types from this CRD ("-" for standard input); --kind and --group choose among several
    #[arg(long, value_name = "FILE")]
    from_crd: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Lang {
    Rust,
    Python,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let folder = resolve(&self.name)?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let naming = Naming { group: self.group, version: self.version, kind: self.kind };
        let plugin = match &self.from_crd {
            Some(file) => Plugin::of_existing_kind(&name, read_crd(file, &naming)?)?,
            None => Plugin::of_new_kind(&name, &naming)?,
        };
        let scaffold = plugin.scaffold(match self.lang {
            Lang::Rust => Language::Rust { sdk_from_workspace: joins_workspace(&folder)? },
            Lang::Python => Language::Python,
        });
        refuse_to_overwrite(&folder, &scaffold.files)?;
        write_files(&folder, &scaffold.files)?;
        report::step("Created", format_args!("{}, the operator of {}", self.name.display(), plugin.kind()));
        scaffold.notes.iter().for_each(|note| report::note(one_line(note, 500)));
        report::step("Next", "run `pintle dev` in that folder; its README.md has the other commands");
        Ok(())
    }
}

/// An absolute path with no `..` or link in the part that exists.
fn resolve(folder: &Path) -> anyhow::Result<PathBuf> {
    let full = std::path::absolute(folder).context("the plugin needs a name")?;
    let resolved = |existing: &Path| {
        let rest = full.strip_prefix(existing).ok()?;
        Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    full.ancestors().find_map(resolved).with_context(|| format!("cannot open {}", folder.display()))
}

fn read_crd(file: &Path, naming: &Naming) -> anyhow::Result<ExistingCrd> {
    let is_stdin = file == Path::new("-");
    let source = if is_stdin { "standard input".into() } else { file.display().to_string() };
    let read = || {
        let reader: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(fs::File::open(file)?) };
        let mut bytes = Vec::new();
        reader.take(input::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    Ok(ExistingCrd::read(&read().with_context(|| format!("cannot read {source}"))?, &source, naming)?)
}

/// A workspace of the plugin's own, among the members of another, would stop cargo in both.
fn joins_workspace(folder: &Path) -> anyhow::Result<bool> {
    let around = |root: &Path| {
        let manifest = root.join("Cargo.toml");
        Some((Membership::of(&fs::read_to_string(&manifest).ok()?, folder.strip_prefix(root).ok()?)?, manifest))
    };
    match folder.ancestors().skip(1).find_map(around) {
        Some((Membership::WithSdk, _)) => Ok(true),
        Some((Membership::WithoutSdk, manifest)) => bail!(
            "the members of {} take in this folder; add it to `exclude` there, or pintle-sdk to \
             [workspace.dependencies]",
            manifest.display()
        ),
        Some((Membership::Outside, _)) | None => Ok(false),
    }
}

fn refuse_to_overwrite(folder: &Path, files: &[File]) -> anyhow::Result<()> {
    // The other language's manifest would make it two plugins.
    let paths = ["Cargo.toml", "pyproject.toml"].into_iter().chain(files.iter().map(|file| file.path.as_str()));
    match paths.map(|path| folder.join(path)).find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => bail!("{} exists already; choose another name, or move it away", path.display()),
        None => Ok(()),
    }
}

pub fn write_files(folder: &Path, files: &[File]) -> anyhow::Result<()> {
    for File { path, text } in files {
        let path = folder.join(path);
        let write = || fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
