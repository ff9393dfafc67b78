//! Helm charts as plugins. Most tests use the chart in `shop/`.

mod authoring;
mod bounds;
mod folder;
mod hooks;
mod releases;
mod takeover;
mod upgrades;

use std::{fs, path::PathBuf, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_harness::{Component, Object, Run, Test, Value, helm_engine, json, root, run, tool};

fn shop() -> String {
    root().join("tests/e2e/helm/shop").display().to_string()
}

/// A plugin's folder. Its kind is `Shop`, in a group of the test's own.
struct Project<'a> {
    t: &'a Test,
    folder: PathBuf,
}

impl<'a> Project<'a> {
    #[track_caller]
    fn of_shop(t: &'a Test) -> Self {
        let (project, made) = Self::try_new(t, &["--helm", &shop(), "--group", &group(t)]);
        made.ok();
        project
    }

    fn try_new(t: &'a Test, flags: &[&str]) -> (Self, Run) {
        let project = Self { t, folder: t.dir().join("shop") };
        let made = run(project.pintle().arg("new").arg(&project.folder).args(flags));
        (project, made)
    }

    fn pintle(&self) -> Command {
        let mut command = self.t.pintle_command();
        command.env("PINTLE_HELM_ENGINE", helm_engine().path()).env_remove("CARGO_TARGET_DIR");
        with_helm(&mut command, self.t);
        command
    }

    fn write(&self, file: &str, text: &str) {
        self.t.write(&format!("shop/{file}"), text);
    }

    #[track_caller]
    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.folder.join(file)).unwrap();
        assert!(text.contains(old), "{file} does not hold {old:?}:\n{text}");
        self.write(file, &text.replace(old, new));
    }

    fn try_build(&self) -> Run {
        run(self.pintle().arg("build").arg(&self.folder))
    }

    #[track_caller]
    fn build(&self) -> Component {
        Component::from_bytes("shop", &fs::read(self.try_build().ok().trim()).unwrap())
    }

    #[track_caller]
    fn manifest(&self) -> Value {
        self.t.pintle(&["inspect", self.build().path(), "-o", "json"]).json()["manifest"].take()
    }
}

fn group(t: &Test) -> String {
    format!("{}.example.com", t.ns)
}

fn parent(t: &Test, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{}/v1", group(t)), "kind": "Shop", "metadata": {"name": name}, "spec": spec})
}

/// Puts the pinned helm first on `PATH`, and keeps it from the developer's repositories and logins.
fn with_helm<'c>(command: &'c mut Command, t: &Test) -> &'c mut Command {
    let path = format!("{}:{}", tool("helm").parent().unwrap().display(), std::env::var("PATH").unwrap());
    let homes = ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"].map(|name| (name, t.dir().join("helm")));
    command.env("PATH", path).envs(homes).env("DOCKER_CONFIG", t.dir().join("docker"))
}

#[track_caller]
fn helm(t: &Test, args: &[&str]) -> String {
    run(with_helm(&mut Command::new(tool("helm")), t).env("KUBECONFIG", t.kubeconfig()).args(args)).ok()
}

#[track_caller]
fn wait_deployed(parent: &Object, revision: u32) {
    parent.wait_for(json!({"status": {"revision": revision, "phase": "Deployed"}}));
    parent.reconciled();
}

#[track_caller]
fn secret_text(t: &Test, name: &str, key: &str) -> String {
    let secret = t.object("Secret", name).wait(&format!("has {key}"), |secret| secret["data"][key].is_string());
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
}
