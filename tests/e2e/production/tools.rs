//! Which copy of a program `scripts/tools` gives.

use std::{env, fs, os::unix::fs::symlink, process::Command};

use pintle_harness::{root, run};

use super::support::scratch;

#[test]
fn a_program_on_path_gives_way_to_the_pin_in_ci_and_when_a_kubernetes_version_is_asked_for() {
    let folder = scratch();
    let own = folder.path().join("kubectl");
    symlink("/bin/true", &own).unwrap();
    // Both pins look installed, so nothing is fetched.
    let [oldest, newest] = ["1.30.3", "1.34.3"].map(|version| {
        let pinned = folder.path().join(format!("kubernetes-client-{version}"));
        fs::create_dir_all(pinned.join("bin")).unwrap();
        fs::write(pinned.join(".complete"), "").unwrap();
        symlink("/bin/true", pinned.join("bin/kubectl")).unwrap();
        pinned.join("bin/kubectl")
    });
    let locate = |settings: &[(&str, &str)]| {
        let path = format!("{}:{}", folder.path().display(), env::var("PATH").unwrap());
        let mut command = Command::new(root().join("scripts/tools"));
        command.env_clear().env("PATH", path).env("PINTLE_TOOLS_DIR", folder.path());
        run(command.envs(settings.iter().copied()).arg("kubectl"))
    };

    assert_eq!(locate(&[]).ok().trim_end(), own.as_os_str());
    assert_eq!(locate(&[("CI", "true")]).ok().trim_end(), newest.as_os_str());
    assert_eq!(locate(&[("PINTLE_KUBERNETES", "1.30")]).ok().trim_end(), oldest.as_os_str());
    assert!(locate(&[("PINTLE_KUBERNETES", "1.29")]).err().contains("ask for 1.30 or 1.34"));
}
