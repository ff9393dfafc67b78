//! Charts written out in tests, and ways to render them.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use helm_chart::{Chart, Cluster, Entropy, Error, Offline, Release, Rendered, Seeded};
use serde_json::Value as Json;
use tempfile::TempDir;

/// Writes a chart to a new folder. A line `-- PATH --` starts each file. Each chart that lacks a `Chart.yaml` gets one.
pub fn write_chart(files: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    for file in format!("\n{files}").split("\n-- ").skip(1) {
        let (path, text) = file.split_once(" --").unwrap();
        for (at, _) in path.match_indices("charts/") {
            if let Some((name, _)) = path[at + "charts/".len()..].split_once('/') {
                let chart_yaml = format!("{}charts/{name}/Chart.yaml", &path[..at]);
                if !folder.path().join(&chart_yaml).exists() {
                    write(folder.path(), &chart_yaml, format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
                }
            }
        }
        let text = text.strip_prefix('\n').unwrap_or(text);
        write(
            folder.path(),
            path,
            if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") },
        );
    }
    folder
}

pub fn write(folder: &Path, path: &str, content: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Loads a chart, and takes it through its packed form as a plugin does.
pub fn load(path: &Path) -> Result<Chart, Error> {
    let chart = Chart::load(path)?;
    let unpacked = Chart::unpack(chart.pack()).unwrap();
    assert!(chart == unpacked, "packing changed {}", path.display());
    Ok(unpacked)
}

pub fn chart(files: &str) -> Chart {
    load(write_chart(files).path()).unwrap()
}

pub fn release() -> Release {
    Release { name: "demo".into(), namespace: "team".into(), revision: 1, is_upgrade: false }
}

pub fn render(chart: &Chart, values: &Json) -> Result<Rendered, Error> {
    render_on(chart, values, Rc::new(Offline::default()))
}

pub fn render_on(chart: &Chart, values: &Json, cluster: Rc<dyn Cluster>) -> Result<Rendered, Error> {
    chart.render(&release(), values, cluster, &mut Seeded::new(Entropy { seed: [1; 32], unix_nanos: 0 }))
}

/// A small generator with a fixed seed.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Up to `most` of the pieces, joined.
    pub fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| self.pick(pieces)).collect()
    }
}
