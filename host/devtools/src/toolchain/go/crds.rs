//! Runs controller-gen on a plugin's API packages.

use std::{
    collections::BTreeMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    process::Stdio,
    sync::LazyLock,
};

use anyhow::{Context, ensure};
use pintle_model::{input, manifest};
use regex::{Captures, Regex};
use serde_json::Value;
use tokio::process::Command;

use super::{OLDEST_GO, SDK, go, packages::Package};
use crate::{
    assets,
    file::{self, File},
    report,
    sources::Snapshot,
    tools,
};

/// Each option only admits more: floats, and the labels and annotations of a template within the spec.
const GENERATOR: &str = "crd:allowDangerousTypes=true,generateEmbeddedObjectMeta=true";
/// It leaves room for the rest of the manifest. A few Pod templates in a CRD have this much in descriptions.
const MAX_BYTES_WITH_DESCRIPTIONS: usize = manifest::MAX_BYTES - (64 << 10);
const APIMACHINERY: &str = "k8s.io/apimachinery";

/// The marker that makes a package one of API types.
pub(super) static GROUP_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[\s\x{feff}]*//\s*\+groupName=(\S+)").expect("the pattern is valid"));

/// The CRDs, as a JSON list. `packages` ends with the main one. The answer is kept in `work` until the types change.
pub async fn generate(packages: &[Package], work: &Path) -> anyhow::Result<String> {
    let mut apis = Vec::new();
    for package in packages {
        if package.sources()?.iter().any(|file| GROUP_NAME.is_match(&file.text)) {
            apis.push(package);
        }
    }
    let Some(main) = packages.last().filter(|_| !apis.is_empty()) else { return Ok("[]".into()) };
    let is_needed = |package: &&Package| {
        apis.iter().any(|api| api.import_path == package.import_path || api.deps.contains(&package.import_path))
    };
    let needed: Vec<_> = packages.iter().filter(is_needed).collect();

    let [program] = tools::locate(["controller-gen"]).await?;
    let sources = needed.iter().map(|package| package.sources()).collect::<anyhow::Result<Vec<_>>>()?;
    let mut inputs = DefaultHasher::new();
    (sources, fs::read(main.module.dir.join("go.mod"))?, Snapshot::of(std::slice::from_ref(&program))?, GENERATOR)
        .hash(&mut inputs);
    let stamp = format!("{}\n", inputs.finish());
    let cache = work.join("crds");
    if let Some(crds) = fs::read_to_string(&cache).unwrap_or_default().strip_prefix(&stamp) {
        return Ok(crds.into());
    }

    let scratch = tempfile::tempdir()?;
    let mut folder = main.module.dir.clone();
    if needed.iter().any(|package| package.import_path == format!("{SDK}/metav1")) {
        folder = scratch.path().canonicalize()?;
        copy_with_apimachinery(main, &needed, &folder).await?;
    }
    let generator = ControllerGen { program: &program, folder: &folder, module: &main.module.dir, apis: &apis };
    let mut crds = generator.run(GENERATOR).await?;
    if crds.len() > MAX_BYTES_WITH_DESCRIPTIONS {
        report::note("the CRDs are too large with their descriptions, so those are left out");
        crds = generator.run(&format!("{GENERATOR},maxDescLen=0")).await?;
    }
    fs::write(&cache, stamp + &crds)?;
    Ok(crds)
}

struct ControllerGen<'a> {
    program: &'a Path,
    /// Where it runs: the module's folder, or a copy of it.
    folder: &'a Path,
    module: &'a Path,
    apis: &'a [&'a Package],
}

impl ControllerGen<'_> {
    async fn run(&self, generator: &str) -> anyhow::Result<String> {
        let mut command = Command::new(self.program);
        command.args([generator, "output:crd:stdout"]);
        command.args(self.apis.iter().map(|api| format!("paths={}", api.import_path)));
        if self.folder != self.module {
            command.env("GOWORK", "off");
        }
        let output = command.current_dir(self.folder).stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.with_context(|| format!("cannot run {}", self.program.display()))?;
        if !output.status.success() {
            // Its errors end with a line of usage that is about none of them.
            let messages = String::from_utf8_lossy(&output.stderr);
            let messages = messages.split("run `controller-gen").next().unwrap_or_default();
            eprint!("{}", messages.replace(&*self.folder.to_string_lossy(), &self.module.to_string_lossy()));
        }
        ensure!(output.status.success(), "controller-gen failed ({}); its messages are above", output.status);

        let documents = input::objects(&String::from_utf8_lossy(&output.stdout), "the output of controller-gen")?;
        Ok(documents.into_iter().map(|document| document.value).collect::<Value>().to_string())
    }
}

/// controller-gen takes a type for a kind only if it embeds the metadata of apimachinery. So it is given a copy of the
/// module that imports that in place of the SDK's `metav1`. If the module has no apimachinery, that package stands in.
async fn copy_with_apimachinery(main: &Package, needed: &[&Package], folder: &Path) -> anyhow::Result<()> {
    let import = Regex::new(&format!(r#"(\w+[ \t]+)?"{}/metav1""#, regex::escape(SDK)))?;
    let real = |found: &Captures| match found.get(1).map_or("", |word| word.as_str()) {
        keyword if matches!(keyword.trim(), "" | "import") => {
            format!("{keyword}metav1 \"{APIMACHINERY}/pkg/apis/meta/v1\"")
        }
        alias => format!("{alias}\"{APIMACHINERY}/pkg/apis/meta/v1\""),
    };
    let mut files = Vec::new();
    let mut replaced = BTreeMap::new();
    for package in needed {
        if package.module.path == main.module.path {
            let sources = package.sources()?.into_iter();
            files.extend(sources.map(|file| File::new(file.path, import.replace_all(&file.text, real))));
        } else {
            replaced.insert(package.module.path.as_str(), package.module.dir.clone());
        }
    }

    let go_mod = fs::read_to_string(main.module.dir.join("go.mod"))?;
    let mut edits = vec!["mod".to_owned(), "edit".to_owned()];
    if !go_mod.split_whitespace().any(|word| word == APIMACHINERY) {
        files.extend(assets::folder("go-sdk/metav1", "_apimachinery/pkg/apis/meta/v1/"));
        files.push(File::new("_apimachinery/go.mod", format!("module {APIMACHINERY}\n\ngo {OLDEST_GO}\n")));
        edits.push(format!("-require={APIMACHINERY}@v0.0.0"));
        replaced.insert(APIMACHINERY, folder.join("_apimachinery"));
    }
    files.push(File::new("go.mod", go_mod));
    files.push(File::new("go.sum", fs::read_to_string(main.module.dir.join("go.sum")).unwrap_or_default()));
    file::write_all(folder, &files)?;

    edits.extend(replaced.iter().map(|(module, dir)| format!("-replace={module}={}", dir.display())));
    go(folder, &edits.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    Ok(())
}
