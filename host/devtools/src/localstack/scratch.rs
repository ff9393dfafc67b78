//! A folder and a group of processes that end with their owner, however it ends.

use std::{
    fs::{self, OpenOptions, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{Error, Result};

/// Start-up takes about five seconds; the rest is for a machine that is busy compiling.
const START_TIMEOUT: Duration = Duration::from_secs(240);

/// Kills the process group and deletes the folder. Only the owner holds the pipe to the script's input, so `read`
/// returns when the owner closes it or dies. The deletion is retried because a dying process may still add a file.
const CLEANUP_SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
kill -s KILL -- "-$1"
for _ in 1 2 3 4 5; do rm -rf -- "$2" && break; sleep 1; done
"#;

/// A private temporary folder, and the processes started through it.
pub struct Scratch {
    path: PathBuf,
    /// Leads the process group, which keeps its id reserved while servers come and go.
    leader: Child,
    cleanup: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("pintle-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(Error::io("create a temporary folder"))?;
        let leader = shell("read -r _").spawn().map_err(Error::io("run /bin/sh"))?;
        let cleanup = shell(CLEANUP_SCRIPT)
            .arg(leader.id().to_string())
            .arg(folder.path())
            .spawn()
            .map_err(Error::io("run /bin/sh"))?;
        Ok(Self { path: folder.keep(), leader, cleanup })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::write(&path, contents).map_err(Error::io(format!("write {}", path.display())))?;
        Ok(path)
    }

    /// Starts a process whose output is appended to `<name>.log` in the folder. The terminal's Ctrl-C does not
    /// reach it.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log = self.path.join(format!("{name}.log"));
        let open =
            || OpenOptions::new().create(true).append(true).open(&log).map_err(Error::io(format!("open {name}'s log")));
        command.stdin(Stdio::null()).stdout(open()?).stderr(open()?).process_group(self.leader.id().cast_signed());
        let child = command.spawn().map_err(Error::io(format!("run {}", command.get_program().display())))?;
        Ok(Process { name: name.to_owned(), child, log })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `wait` closes the child's input first, which is its signal.
        let _ = self.cleanup.wait();
        let _ = self.leader.wait();
    }
}

/// The shell gets its own process group, so that it survives a signal to the owner's group.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "pintle-cleanup"]).current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// A process of a [`Scratch`]. Dropping it kills it.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// How it ended, if it has.
    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Does nothing once the process has ended, because its id may have been reused.
    pub fn signal(&mut self, signal: Signal) {
        if self.exited().is_none() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Polls until `ready` holds. Fails, with the end of the log, as soon as the process exits.
    pub fn wait_ready(&mut self, mut ready: impl FnMut(&Self) -> bool) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        let outcome = loop {
            if let Some(status) = self.exited() {
                break format!("ended while starting ({status})");
            }
            if ready(self) {
                return Ok(());
            }
            if Instant::now() > deadline {
                break format!("was not ready after {} s", START_TIMEOUT.as_secs());
            }
            thread::sleep(Duration::from_millis(50));
        };
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let log = lines[lines.len().saturating_sub(15)..].join("\n");
        Err(Error::NotReady { program: self.name.clone(), outcome, log })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
