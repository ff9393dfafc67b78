//! The host's image.

use std::{fs, process::Command};

use pintle_harness::{Value, json, root, run, tool};

use super::support::{open_registry, outside, scratch};

/// What follows an instruction in the Dockerfile.
fn dockerfile(instruction: &str) -> String {
    let text = fs::read_to_string(root().join("deploy/Dockerfile")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(instruction)).unwrap().trim().to_owned()
}

#[test]
fn the_image_is_pushed_with_no_docker_engine_as_the_dockerfile_describes_it_and_runs() {
    let (registry, folder) = (open_registry(), scratch());
    let image = format!("{}/pintle:1", registry.address());
    // A small program that loads libraries stands in for the host, whose debug build is slow to compress.
    let push = || {
        let mut command = Command::new(root().join("deploy/push-image"));
        run(command.args(["/bin/echo", &image]).env("DOCKER_CONFIG", folder.path())).ok()
    };
    assert_eq!(push(), push(), "the same files give the same digest");

    let config = outside(&folder, "crane", &["config", &image]).json();
    let list = |instruction| serde_json::from_str::<Value>(&dockerfile(instruction)).unwrap();
    let described = json!({
        "Env": [dockerfile("ENV")], "User": dockerfile("USER"), "Entrypoint": list("ENTRYPOINT"), "Cmd": list("CMD"),
    });
    assert_eq!(config["config"], described);

    outside(&folder, "crane", &["export", &image, "root.tar"]).ok();
    run(Command::new("tar").args(["-xf", "root.tar", "--one-top-level"]).current_dir(folder.path())).ok();
    let mut container = Command::new(tool("bwrap"));
    container.args(["--unshare-user", "--ro-bind"]).arg(folder.path().join("root"));
    assert_eq!(run(container.args(["/", "/usr/local/bin/pintle", "it runs"])).ok(), "it runs\n");
}
