//! Runs SampleDB's scripts against a real PostgreSQL, each in a bubblewrap container with the mounts of its Pod.
//!
//! The test plays the plugin, by writing the record, and the kubelet. Each member listens on its own loopback address.

use std::{
    fs,
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
};

use pintle_harness::{Process, Run, Scratch, eventually, free_port, root, run, run_with_input, tool, wait_until};

/// The stock image's user, and the only one in the containers' `/etc/passwd`.
pub const POSTGRES_USER: u32 = 999;
const ID: &str = "0000beef";
const MEMBERS: [u8; 3] = [0, 1, 2];

/// The volumes, Secrets and ConfigMaps of a SampleDB named `db`.
pub struct Containers {
    folder: Scratch,
    port: u16,
    user: u32,
}

/// A member's running container. Dropping it kills the member, as a crash of its node would.
pub struct Member<'a> {
    containers: &'a Containers,
    number: u8,
    process: Process,
}

fn address(member: u8) -> String {
    format!("127.0.0.{}", 10 + member)
}

fn postgres_program(name: &str) -> PathBuf {
    tool("postgres").with_file_name(name)
}

impl Containers {
    pub fn new(user: u32) -> Self {
        let containers = Self { folder: Scratch::new().unwrap(), port: free_port().unwrap(), user };
        for folder in ["etc", "backups", "sampledb/scripts", "sampledb/secrets", "sampledb/record"] {
            fs::create_dir_all(containers.path(folder)).unwrap();
        }
        let write = |name: &str, text: &str| fs::write(containers.path(name), text).unwrap();
        write("sampledb/secrets/app", "app's password");
        write("sampledb/secrets/system", r"back\slash:colon");
        write("etc/passwd", &format!("postgres:x:{POSTGRES_USER}:{POSTGRES_USER}::/nonexistent:/bin/bash\n"));
        write("etc/nsswitch.conf", "passwd: files\nhosts: files\n");
        let hosts = MEMBERS.map(|member| format!("{} db-{member}\n", address(member))).concat();
        write("etc/hosts", &format!("{hosts}{} db-rw\n", address(0)));

        // The containers share the machine's network, so the one edit to the scripts keeps the servers on loopback.
        let mut edits = 0;
        for entry in fs::read_dir(root().join("plugins/sampledb/scripts")).unwrap().map(Result::unwrap) {
            let script = fs::read_to_string(entry.path()).unwrap();
            edits += script.matches("listen_addresses = '*'").count();
            let script = script.replace("listen_addresses = '*'", "listen_addresses = '$POD_IP'");
            write(&format!("sampledb/scripts/{}", entry.file_name().display()), &script);
        }
        assert_eq!(edits, 1);
        containers
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn volume(&self, member: u8) -> PathBuf {
        self.path(&format!("db-{member}/data"))
    }

    /// Stores a record, given without its id, and returns the whole line.
    pub fn set_record(&self, fields: &str) -> String {
        let record = format!("id={ID} {fields}");
        fs::write(self.path("sampledb/record/record"), format!("{record}\n")).unwrap();
        record
    }

    /// Stores a record, and waits until its order has proven it.
    #[track_caller]
    pub fn prove(&self, fields: &str) {
        let mut command = self.container("order");
        command.env("RECORD", self.set_record(fields)).args(["bash", "/sampledb/scripts/order.sh"]);
        let mut order = self.folder.spawn("order", &mut command).unwrap();
        let status = eventually("the order ends", || order.exited().ok_or_else(|| order.log()));
        assert!(status.success(), "{}", order.log());
    }

    /// Runs a script as its Job does.
    pub fn job(&self, script: &str, variables: &[(&str, &str)]) -> Run {
        let record = fs::read_to_string(self.path("sampledb/record/record")).unwrap();
        let mut command = self.container(script);
        command.env("RECORD", record.trim_end()).envs(variables.iter().copied());
        command.arg("--bind").arg(self.path("backups")).arg("/backups");
        run(command.args(["bash", &format!("/sampledb/scripts/{script}.sh")]))
    }

    pub fn termination_message(&self, pod: &str) -> String {
        fs::read_to_string(self.path(pod).join("termination-log")).unwrap()
    }

    pub fn start(&self, member: u8) -> Member<'_> {
        self.start_with(member, "/data", &["bash", "/sampledb/scripts/member.sh"])
    }

    /// Starts a member on a copy of its data, in a file system of this size. The copy comes back if the member exits.
    pub fn start_on_small_volume(&self, member: u8, bytes: u64) -> Member<'_> {
        let script = "cp -a /saved/. /data; bash /sampledb/scripts/member.sh; rm -rf /saved/*; cp -a /data/. /saved";
        self.start_with(member, "/saved", &["--size", &bytes.to_string(), "--tmpfs", "/data", "bash", "-c", script])
    }

    fn start_with(&self, number: u8, mount_path: &str, arguments: &[&str]) -> Member<'_> {
        let pod = format!("db-{number}");
        fs::create_dir_all(self.volume(number)).unwrap();
        // A new Pod has an empty /run/sampledb.
        let _ = fs::remove_dir_all(self.path(&pod).join("run"));
        let mut command = self.container(&pod);
        command.env("MEMBER", number.to_string()).env("POD_IP", address(number));
        command.env("PARAMETERS", "shared_buffers = '16MB'");
        command.arg("--bind").arg(self.volume(number)).arg(mount_path).args(arguments);
        Member { containers: self, number, process: self.folder.spawn(&pod, &mut command).unwrap() }
    }

    /// The command that starts a container of this Pod, up to its own mounts and its program.
    fn container(&self, pod: &str) -> Command {
        let (run_folder, termination_log) = (self.path(pod).join("run"), self.path(pod).join("termination-log"));
        fs::create_dir_all(&run_folder).unwrap();
        fs::OpenOptions::new().create(true).append(true).open(&termination_log).unwrap();
        let postgres = tool("postgres");
        let installation = postgres.ancestors().nth(2).unwrap();

        let mut command = Command::new(tool("bwrap"));
        command.env_clear().env("PATH", format!("{}/bin:/usr/bin:/bin", installation.display()));
        command.env("LANG", "C.UTF-8").env("LD_LIBRARY_PATH", "/libraries");
        command.env("DB", "db").env("ID", ID).env("PGPORT", self.port.to_string());
        command.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--chdir", "/"]);
        command.args(["--uid", &self.user.to_string(), "--gid", &self.user.to_string()]);
        command.args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]);
        for folder in ["/usr", "/bin", "/lib", "/lib64"] {
            command.args(["--ro-bind-try", folder, folder]);
        }
        let mut mount = |how: &str, source: &Path, target: &str| {
            command.arg(how).arg(source).arg(target);
        };
        mount("--ro-bind", installation, installation.to_str().unwrap());
        mount("--ro-bind", &installation.join("lib/libnss_wrapper.so"), "/libraries/libnss_wrapper.so");
        mount("--ro-bind", &self.path("etc"), "/etc");
        mount("--ro-bind", &self.path("sampledb"), "/sampledb");
        mount("--bind", &run_folder, "/run/sampledb");
        mount("--bind", &termination_log, "/dev/termination-log");
        command
    }
}

impl Member<'_> {
    fn pod(&self) -> String {
        format!("db-{}", self.number)
    }

    /// All that this member has printed, in earlier containers too.
    pub fn log(&self) -> String {
        self.process.log()
    }

    fn is_ready(&self) -> bool {
        let mut probe = self.containers.container(&self.pod());
        run(probe.args(["bash", "/sampledb/scripts/probe.sh", "ready"])).code == Some(0)
    }

    /// Waits until the member is ready or has exited, and tells whether it is ready.
    #[track_caller]
    fn wait_outcome(&mut self) -> bool {
        eventually("the member is ready or exits", || match self.process.exited() {
            Some(_) => Ok(false),
            None if self.is_ready() => Ok(true),
            None => Err(self.log()),
        })
    }

    #[track_caller]
    pub fn ready(mut self) -> Self {
        assert!(self.wait_outcome(), "the member exited\n{}", self.log());
        self
    }

    /// Waits until the member exits, and returns its termination message.
    #[track_caller]
    pub fn refusal(mut self) -> String {
        assert!(!self.wait_outcome(), "the member became ready\n{}", self.log());
        self.containers.termination_message(&self.pod())
    }

    /// A PostgreSQL client, connected as the superuser through the member's Unix socket.
    fn client(&self, program: &str) -> Command {
        let mut command = Command::new(postgres_program(program));
        command.env_clear().env("PGHOST", self.containers.path(&self.pod()).join("run"));
        command.env("PGPORT", self.containers.port.to_string()).env("PGUSER", "postgres").env("PGDATABASE", "app");
        command
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = self.client("psql");
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set", "ON_ERROR_STOP=1"]);
        run_with_input(&mut psql, statements).ok().trim_end().to_owned()
    }

    #[track_caller]
    pub fn wait_answer(&self, query: &str, expected: &str) {
        eventually(&format!("{query} gives {expected}"), || match self.sql(query) {
            answer if answer == expected => Ok(()),
            answer => Err(format!("{answer}\n{}", self.log())),
        });
    }

    /// Connects as an application does, over TCP and with the password of its Secret.
    pub fn connect_as_app(&self) -> Run {
        let mut psql = self.client("psql");
        psql.env("PGHOST", address(self.number)).env("PGUSER", "app").env("PGPASSWORD", "app's password");
        run(psql.args(["--no-psqlrc", "--command", "SELECT"]))
    }

    /// Every role, database, setting, privilege and row, as SQL.
    pub fn full_dump(&self) -> String {
        run(self.client("pg_dumpall").args(["--no-role-passwords", "--restrict-key", "fixed"])).ok()
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.process.kill();
        let server = (address(self.number), self.containers.port);
        wait_until("the server is gone", || TcpStream::connect(&server).is_err());
    }
}
