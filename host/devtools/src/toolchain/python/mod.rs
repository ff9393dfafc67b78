//! Plugins in Python, built with componentize-py.

mod compile;
mod types;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use async_trait::async_trait;

use super::{Compiled, Toolchain};
use crate::{assets, build::Project, file::File, new::Plugin, tools::setting};

const SOURCE_FROM_CRD: &str = include_str!("../../../templates/python-from-crd/plugin.py");
const TEST_FROM_CRD: &str = include_str!("../../../templates/python-from-crd/test_plugin.py");

pub struct Python;

#[async_trait(?Send)]
impl Toolchain for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn project_file(&self) -> &'static str {
        "pyproject.toml"
    }

    fn new_files(&self, plugin: &Plugin, _folder: &Path) -> anyhow::Result<Vec<File>> {
        let mut files = assets::folder("python-template", "");
        for file in &mut files {
            file.text = plugin.fill(&file.text);
        }
        if let Some(types) = plugin.types(|_| {}) {
            let source = SOURCE_FROM_CRD.replace("PLUGIN_SPEC", types.spec_expression());
            let test = TEST_FROM_CRD.replace("PLUGIN_SAMPLE", &format!("{:#}", plugin.sample()));
            files.retain(|file| !file.path.ends_with(".py"));
            files.push(File::new("plugin.py", plugin.fill(&source)));
            files.push(File::new("test_plugin.py", test));
            files.push(File::new("model.py", types::module(&types, &plugin.type_name(), plugin.kind())));
        }
        files.extend(sdk_files());
        files.push(plugin.readme("plugin.py", "python3 -m unittest", Some("pintle")));
        files.push(File::new(".gitignore", "/target\n__pycache__/\n"));
        Ok(files)
    }

    async fn compile(&self, projects: &[&Project]) -> anyhow::Result<Vec<Compiled>> {
        let roots: BTreeSet<_> = projects.iter().map(|project| &project.root).collect();
        let mut compiled = Vec::new();
        for root in roots {
            let name = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let target_dir = setting("CARGO_TARGET_DIR").map_or_else(|| root.join("target"), PathBuf::from);
            let wasm = compile::component(root, &name, &target_dir).await?;
            compiled.push(Compiled { name, wasm, target_dir });
        }
        Ok(compiled)
    }
}

/// The Python package `pintle`, with the contract in `pintle/wit`.
fn sdk_files() -> Vec<File> {
    assets::folder("python-sdk", "pintle/")
}
