//! Finds and reads kubeconfig files as kubectl does.

use std::{
    env,
    error::Error,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use kube::config::Kubeconfig;
use pintle_model::input::MAX_BYTES;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The files that `KUBECONFIG` lists.
pub(crate) fn listed_files() -> Vec<PathBuf> {
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// Reads the given file, or else those of `KUBECONFIG` that exist, or else `~/.kube/config`.
pub(crate) fn read(given: Option<&Path>) -> Result<Kubeconfig> {
    if let Some(path) = given {
        return read_file(path);
    }
    let listed = listed_files();
    let Some(first) = listed.first() else {
        return read_file(&env::home_dir().ok_or("there is no home folder")?.join(".kube/config"));
    };
    // A file that cannot be looked at is not skipped, since the next one may lead to another cluster.
    let present: Vec<_> = listed.iter().filter(|path| path.try_exists().unwrap_or(true)).collect();
    if present.is_empty() {
        return Err(format!("no file in KUBECONFIG exists, such as {}", first.display()).into());
    }
    present.into_iter().try_fold(Kubeconfig::default(), |merged, path| Ok(merged.merge(read_file(path)?)?))
}

fn read_file(path: &Path) -> Result<Kubeconfig> {
    // kube reads without a limit, and a path may name a device or a pipe that never ends.
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("{}: {error}", path.display()))?;
    if bytes.len() > MAX_BYTES {
        return Err(format!("{} is larger than {} MiB", path.display(), MAX_BYTES >> 20).into());
    }
    // Only `read_from` resolves the relative paths in a file, but a pipe cannot be read a second time.
    let file =
        if path.is_file() { Kubeconfig::read_from(path) } else { Kubeconfig::from_yaml(str::from_utf8(&bytes)?) };
    Ok(file.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The `proxy-url` of the cluster that a context names.
pub(crate) fn proxy_url(file: &Kubeconfig, context: Option<&str>) -> Option<String> {
    let name = context.or(file.current_context.as_deref())?;
    let context = file.contexts.iter().find(|context| context.name == name)?.context.as_ref()?;
    let cluster = file.clusters.iter().find(|cluster| cluster.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.clone()
}
