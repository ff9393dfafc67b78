//! Plugins that are Helm charts. A build attaches the charts, and a manifest that follows from them, to the engine.

mod assemble;
mod crd;
mod descriptions;
mod engine;
mod fetch;
mod kinds;
mod new;
mod operator_sdk;
mod roles;
mod settings;
mod survey;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Context;
use async_trait::async_trait;
use pintle_model::{attachment, text::one_line};

use self::settings::Settings;
pub use self::{fetch::Source, new::create};
use super::{Compiled, Toolchain};
use crate::{
    build::{Project, component},
    file::File,
    new::Plugin,
    report,
    tools::setting,
};

/// A chart's names and messages reach the terminal, up to this length.
const MAX_MESSAGE_BYTES: usize = 2000;

pub struct Helm;

#[async_trait(?Send)]
impl Toolchain for Helm {
    fn name(&self) -> &'static str {
        "helm"
    }

    fn project_file(&self) -> &'static str {
        settings::FILE
    }

    fn new_files(&self, plugin: &Plugin, _folder: &Path) -> anyhow::Result<Vec<File>> {
        new::with_starter_chart(plugin)
    }

    async fn compile(&self, projects: &[&Project]) -> anyhow::Result<Vec<Compiled>> {
        let roots: BTreeSet<_> = projects.iter().map(|project| &project.root).collect();
        let mut compiled = Vec::new();
        for root in roots {
            let settings = Settings::read(root)?;
            let assembly = assemble::assemble(root, &settings)?;
            for warning in &assembly.warnings {
                report::warning(one_line(&format!("{}: {warning}", settings.name), MAX_MESSAGE_BYTES));
            }
            let mut bytes = engine::component().await?;
            for (name, data) in &assembly.attachments {
                attachment::append(&mut bytes, name, data);
            }
            let target_dir = setting("CARGO_TARGET_DIR").map_or_else(|| root.join("target"), PathBuf::from);
            let wasm = target_dir.join("helm").join(format!("{}.wasm", settings.name));
            component::replace(&wasm, &bytes).with_context(|| format!("cannot write {}", wasm.display()))?;
            compiled.push(Compiled { name: settings.name, wasm, target_dir });
        }
        Ok(compiled)
    }

    /// A chart may be outside the project.
    async fn source_folders(&self, project: &Project) -> anyhow::Result<Vec<PathBuf>> {
        let controllers = Settings::read(&project.root)?.controllers;
        let charts = controllers.iter().map(|controller| project.root.join(&controller.chart));
        Ok([project.root.clone()].into_iter().chain(charts).collect())
    }
}
