//! A folder outside the repository, and the programs that an author has on PATH.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use pintle_harness::{
    Process, Run, Scratch, eventually, guest_target_dir, pintle_command, pintle_path, root, run, tool,
};

/// All workshops share one target folder, so no two may build plugins of the same name.
pub struct Workshop {
    pub scratch: Scratch,
    path: OsString,
}

impl Workshop {
    pub fn new() -> Self {
        Self::with_tools(&[])
    }

    pub fn with_tools(names: &[&str]) -> Self {
        let programs = [pintle_path()].into_iter().chain(["wasm-cargo"].iter().chain(names).map(|name| tool(name)));
        let folders = programs.filter_map(|program| program.parent().map(Path::to_owned));
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(folders.chain(env::split_paths(&inherited))).unwrap();
        Self { scratch: Scratch::new().unwrap(), path }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert_eq!(text.matches(old).count(), 1, "{name} should have this once:\n{old}\nIt is:\n{text}");
        fs::write(self.file(name), text.replace(old, new)).unwrap();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in pintle_command().get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // The cargo that runs the tests names itself here.
        command.env_remove("CARGO").env("PATH", &self.path).env("CARGO_TARGET_DIR", guest_target_dir());
        command.env("KUBECACHEDIR", self.file("kubectl")).current_dir(self.scratch.path());
        command
    }

    pub fn pintle(&self, args: &[&str]) -> Run {
        run(self.command(pintle_path()).args(args))
    }

    #[track_caller]
    pub fn scaffold(&self, name: &str, flags: &[&str]) {
        self.pintle(&[&["new", name], flags].concat()).ok();
        self.pin_dependencies(name);
    }

    /// To the versions that the repository's own plugins are built with, which are compiled already.
    pub fn pin_dependencies(&self, name: &str) {
        if self.file(name).join("Cargo.toml").exists() {
            fs::copy(root().join("Cargo.lock"), self.file(name).join("Cargo.lock")).unwrap();
        }
    }

    /// Returns the component's path.
    #[track_caller]
    pub fn build(&self, name: &str) -> String {
        self.pintle(&["build", name, "--out-dir", self.file("out").to_str().unwrap()]).ok().trim_end().to_owned()
    }
}

/// A program that goes on running, with a place in its output.
pub struct Watched {
    pub process: Process,
    seen: usize,
}

impl Watched {
    pub fn start(workshop: &Workshop, command: &mut Command) -> Self {
        Self { process: workshop.scratch.spawn("watched", command).unwrap(), seen: 0 }
    }

    /// Waits for lines like these, in any order, after those that were waited for before.
    #[track_caller]
    pub fn wait_for(&mut self, patterns: &[&str]) {
        self.seen += eventually(&format!("it prints {patterns:#?}"), || {
            let (exited, log) = (self.process.exited(), self.process.log());
            let position = |pattern: &&str| log.lines().skip(self.seen).position(|line| is_like(line, pattern));
            let positions: Option<Vec<_>> = patterns.iter().map(position).collect();
            assert!(positions.is_some() || exited.is_none(), "it ended before it printed {patterns:#?}:\n{log}");
            positions.map(|found| found.into_iter().max().map_or(0, |last| last + 1)).ok_or(log)
        });
    }

    /// As Ctrl-C would.
    #[track_caller]
    pub fn interrupt(&mut self) {
        self.process.signal(rustix::process::Signal::INT);
        let status = eventually("it ends", || self.process.exited().ok_or_else(|| self.process.log()));
        assert!(status.success(), "it ended with {status}:\n{}", self.process.log());
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- it printed\n{}", self.process.log());
        }
    }
}

/// Whether the line is the pattern, in which `...` stands for any text and spacing does not count.
pub fn is_like(line: &str, pattern: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let parts: Vec<_> = pattern.split("...").map(|part| regex::escape(&squeeze(part))).collect();
    regex::Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&squeeze(line))
}

/// Checks that a command has printed lines like these, in this order.
#[track_caller]
pub fn assert_prints<'a>(command: &str, output: &str, patterns: impl IntoIterator<Item = &'a str>) {
    let mut lines = output.lines();
    for pattern in patterns {
        assert!(lines.any(|line| is_like(line, pattern)), "`{command}` should print {pattern:?}:\n{output}");
    }
}
