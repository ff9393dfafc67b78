//! Whether a new plugin's folder belongs to a cargo workspace around it.

use std::{fs, path::Path};

use anyhow::bail;
use regex::Regex;
use toml_edit::{DocumentMut, Item};

/// A plugin among a workspace's members must join it. If it declared its own workspace, cargo would refuse both.
pub fn joins_workspace(folder: &Path) -> anyhow::Result<bool> {
    for root in folder.ancestors().skip(1) {
        let path = root.join("Cargo.toml");
        let Ok(manifest) = fs::read_to_string(&path) else { continue };
        match Membership::of(&manifest, folder.strip_prefix(root)?) {
            None => continue,
            Some(Membership::Outside) => return Ok(false),
            Some(Membership::WithSdk) => return Ok(true),
            Some(Membership::WithoutSdk) => bail!(
                "the members of {} take in this folder; add it to `exclude` there, or pintle-sdk to \
                 [workspace.dependencies]",
                path.display()
            ),
        }
    }
    Ok(false)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Membership {
    /// The plugin is a workspace of its own.
    Outside,
    /// The workspace's `members` include the folder, and it has the SDK among its dependencies.
    WithSdk,
    WithoutSdk,
}

impl Membership {
    /// `folder` is relative to the folder of the Cargo.toml. Returns `None` if that declares no workspace.
    fn of(manifest: &str, folder: &Path) -> Option<Self> {
        let manifest = manifest.parse::<DocumentMut>().ok()?;
        let workspace = manifest.get("workspace")?;
        let paths =
            |key| workspace.get(key).and_then(Item::as_array).into_iter().flatten().filter_map(|path| path.as_str());
        let paths = |key| paths(key).map(|path| path.trim_start_matches("./").trim_end_matches('/'));
        let is_member = paths("members").any(|pattern| matches(pattern, folder))
            && !paths("exclude").any(|excluded| folder.starts_with(excluded));
        let has_sdk = workspace.get("dependencies").is_some_and(|all| all.get("pintle-sdk").is_some());
        Some(match (is_member, has_sdk) {
            (false, _) => Self::Outside,
            (true, true) => Self::WithSdk,
            (true, false) => Self::WithoutSdk,
        })
    }
}

fn matches(glob: &str, folder: &Path) -> bool {
    let pattern = regex::escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]");
    Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(&folder.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::{Membership::*, *};

    #[test]
    fn only_a_folder_that_members_take_in_is_a_member() {
        let manifest = "[workspace]\nmembers = ['./plugins/*']\nexclude = ['plugins/old']\n";
        let of = |manifest: &str, folder| Membership::of(manifest, Path::new(folder));
        assert_eq!(of(manifest, "plugins/new"), Some(WithoutSdk));
        assert_eq!(of(&format!("{manifest}dependencies.pintle-sdk = '1'"), "plugins/new"), Some(WithSdk));
        assert_eq!(["new", "plugins/old", "plugins/a/b"].map(|folder| of(manifest, folder)), [Some(Outside); 3]);
        assert_eq!(of("[package]", "new"), None);
    }
}
