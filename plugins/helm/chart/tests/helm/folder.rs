//! The first half of `make check-charts`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::compare::{Agreement, compare};
use crate::support;

#[test]
#[ignore = "needs a folder of charts: make check-charts CHARTS=DIR"]
fn a_folder_of_charts_renders_as_in_helm() {
    let folder = PathBuf::from(std::env::var_os("CHARTS").expect("CHARTS must name a folder of charts"));
    let charts = entries(&folder, |path| path.join("Chart.yaml").exists() || path.extension() == Some("tgz".as_ref()));
    assert!(!charts.is_empty(), "{} holds no chart's folder and no .tgz", folder.display());

    let (mut same, mut refused, mut different_charts) = (0, 0, 0);
    for chart in &charts {
        let name = chart.file_name().unwrap().display();
        // This comes first also because Helm would fetch a schema's remote references.
        let unsupported = support::load(chart).map(|chart| chart.check()).unwrap_or_default();
        // What is wrong with Chart.yaml, such as a missing dependency, Helm has to refuse too.
        if let Some(first) = unsupported.iter().find(|found| !found.file.ends_with("/Chart.yaml")) {
            println!("UNSUPPORTED {name}: {first}");
            different_charts += 1;
            continue;
        }
        let files = entries(&chart.join("ci"), |path| path.to_string_lossy().ends_with("-values.yaml"));
        let mut is_different = false;
        for values in [None].into_iter().chain(files.iter().map(|file| Some(file.as_path()))) {
            let with = values.map_or(String::new(), |file| format!(" with {}", file.file_name().unwrap().display()));
            match compare(chart, values) {
                Ok(Agreement::SameObjects) => same += 1,
                Ok(Agreement::BothRefuse(error)) => {
                    println!("both refuse {name}{with}: {}", error.to_string().lines().next().unwrap_or_default());
                    refused += 1;
                }
                Err(difference) => {
                    println!("DIFFERENT {name}{with}: {difference}");
                    is_different = true;
                }
            }
        }
        different_charts += usize::from(is_different);
    }
    println!("{} of {} charts match Helm with all their values.", charts.len() - different_charts, charts.len());
    println!("{same} renders gave the same objects, and both refused {refused} for the same cause.");
    assert_eq!(different_charts, 0, "some charts differ from Helm");
}

fn entries(folder: &Path, is_wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| is_wanted(path)).collect();
    paths.sort();
    paths
}
