//! Builds a plugin whenever its source changes.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::bail;
use tokio::sync::watch;

use crate::{
    build::{self, Project},
    report,
    sources::Snapshot,
};

const POLL: Duration = Duration::from_millis(200);

/// Sends the plugin's name each time that `out_dir` has a new component. A failed build is shown, and ends nothing.
pub async fn on_every_save(
    project: &Project,
    samples: &[PathBuf],
    out_dir: &Path,
    built: watch::Sender<Option<String>>,
    building: &AtomicBool,
) -> anyhow::Result<()> {
    let mut folders = vec![project.root.clone()];
    loop {
        let listed = project.toolchain.source_folders(project).await;
        if let Ok(listed) = &listed {
            folders.clone_from(listed);
        }
        let snapshot = || Snapshot::of(&folders).map(|snapshot| snapshot.without(samples));
        // The snapshot is taken before the build, so that a save during the build starts another.
        let source = snapshot()?;
        let outcome = match listed {
            // The running host checks each build as it loads it, and logs a refusal.
            Ok(_) => build::build(std::slice::from_ref(project), Some(out_dir), async |_, _| Ok(())).await,
            Err(error) => Err(error),
        };
        match outcome.as_deref() {
            Ok([plugin]) if plugin.changed || built.borrow().is_none() => _ = built.send(Some(plugin.name.clone())),
            Ok([_]) => {}
            Ok(several) => {
                bail!("{} holds {} plugins; name the folder of one", project.within.display(), several.len())
            }
            Err(error) => {
                report::error(error);
                let meanwhile = if built.borrow().is_some() { "; the last good build keeps running" } else { "" };
                report::step("Waiting", format_args!("for the next save{meanwhile}"));
            }
        }
        // An editor may write several times for one save, so wait until the files have stopped changing.
        let mut last = None;
        loop {
            tokio::time::sleep(POLL).await;
            let now = snapshot()?;
            building.store(now != source, Ordering::Relaxed);
            if now != source && last.as_ref() == Some(&now) {
                break;
            }
            last = Some(now);
        }
    }
}
