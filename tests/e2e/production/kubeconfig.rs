//! How a command finds the cluster: kubeconfig files and proxies.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    process::Command,
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use pintle_harness::{Run, Test, Value, json, run, run_with_input};

/// No resolver knows this name, so only the test's proxy can reach it.
const HIDDEN_SERVER: &str = "cluster.invalid:6443";

/// An HTTP or SOCKS5 proxy that leads every connection to the test's API server.
struct Tunnel {
    address: SocketAddr,
    /// What each client said before its tunnel opened.
    greetings: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    fn start(t: &Test) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let tunnel = Self { address: listener.local_addr().unwrap(), greetings: Arc::default() };
        let server = t.cluster.api().url().trim_start_matches("https://").to_owned();
        let greetings = tunnel.greetings.clone();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut from_client = BufReader::new(client.try_clone().unwrap());
                greetings.lock().push(greet(&mut from_client, &mut client).unwrap());
                let mut from_server = TcpStream::connect(&server).unwrap();
                let mut to_server = from_server.try_clone().unwrap();
                thread::spawn(move || io::copy(&mut from_server, &mut client));
                thread::spawn(move || {
                    io::copy(&mut from_client, &mut to_server).and(to_server.shutdown(Shutdown::Both))
                });
            }
        });
        tunnel
    }

    fn take_greetings(&self) -> String {
        self.greetings.lock().drain(..).collect()
    }
}

fn greet(from_client: &mut BufReader<TcpStream>, client: &mut TcpStream) -> io::Result<String> {
    const SOCKS5: u8 = 5;
    if from_client.fill_buf()?.first() != Some(&SOCKS5) {
        let head: Vec<_> = from_client.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(head.join("\n"));
    }
    let mut read = |length: usize| {
        let mut bytes = vec![0; length];
        from_client.read_exact(&mut bytes).map(|()| bytes)
    };
    // RFC 1928: the methods of logging in, and then a request for a name and a port.
    let methods = read(2)?[1];
    read(methods.into())?;
    client.write_all(&[SOCKS5, 0])?;
    let name_length = read(5)?[4];
    let name = read(name_length.into())?;
    read(2)?;
    client.write_all(&[SOCKS5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
    Ok(format!("SOCKS {}", String::from_utf8_lossy(&name)))
}

fn kubeconfig(t: &Test) -> Value {
    serde_json::from_slice(&fs::read(t.kubeconfig()).unwrap()).unwrap()
}

fn hidden_kubeconfig(t: &Test) -> Value {
    let mut file = kubeconfig(t);
    file["clusters"][0]["cluster"]["server"] = format!("https://{HIDDEN_SERVER}").into();
    file["clusters"][0]["cluster"]["tls-server-name"] = "127.0.0.1".into();
    file
}

/// A cluster with one registration, which `pintle status` names if it gets there.
fn start() -> Test {
    let t = Test::new();
    let _host = t.host();
    t.register("reached", json!({"image": "file://absent.wasm"}));
    t.plugin_status("reached").wait_exists();
    t
}

fn status(t: &Test) -> Command {
    let mut command = t.pintle_command();
    command.args(["status", "-n", &t.host_ns]);
    for name in ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"] {
        command.env_remove(name);
    }
    command
}

#[track_caller]
fn assert_reached(run: Run) {
    assert!(run.stdout.contains("reached"), "{}{}", run.stdout, run.stderr);
}

#[test]
fn https_proxy_is_used_with_its_login_but_not_for_a_server_on_loopback() {
    let t = start();
    let tunnel = Tunnel::start(&t);
    let variables = [("HTTPS_PROXY", format!("me:p%40ss@{}", tunnel.address)), ("NO_PROXY", ",other.invalid,".into())];
    assert_reached(run(status(&t).envs(variables.clone())));
    assert_eq!(tunnel.take_greetings(), "");

    let hidden = t.write("hidden", hidden_kubeconfig(&t).to_string());
    assert_reached(run(status(&t).envs(variables).env("KUBECONFIG", hidden)));
    let greetings = tunnel.take_greetings();
    assert!(greetings.starts_with(&format!("CONNECT {HIDDEN_SERVER} ")), "{greetings}");
    assert!(greetings.contains("Basic bWU6cEBzcw=="), "{greetings}");
}

#[test]
fn proxy_url_holds_whatever_no_proxy_says_and_with_an_exec_plugin() {
    let t = start();
    let tunnel = Tunnel::start(&t);
    let api_version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": t.cluster.api().token()}});
    let login = json!({"apiVersion": api_version, "command": "cat", "args": [t.write("login", credential.to_string())], "interactiveMode": "Never"});
    let mut file = hidden_kubeconfig(&t);
    file["users"][0]["user"] = json!({"exec": login});
    for (scheme, greeting) in [("http", "CONNECT cluster.invalid"), ("socks5", "SOCKS cluster.invalid")] {
        file["clusters"][0]["cluster"]["proxy-url"] = format!("{scheme}://{}", tunnel.address).into();
        assert_reached(run(status(&t).env("NO_PROXY", "*").env("KUBECONFIG", t.write("proxied", file.to_string()))));
        assert!(tunnel.take_greetings().starts_with(greeting));
    }
}

#[test]
fn an_absent_file_in_kubeconfig_is_skipped_and_a_broken_one_is_not() {
    let t = start();
    let (good, absent) = (t.kubeconfig().display().to_string(), t.dir().join("absent").display().to_string());
    assert_reached(run(status(&t).env("KUBECONFIG", format!("{absent}::{good}:{absent}"))));
    assert!(run(status(&t).env("KUBECONFIG", &absent)).err().contains(&absent));
    assert!(run(status(&t).args(["--kubeconfig", &absent])).err().contains(&absent));
    let broken = t.write("broken", "clusters: [");
    assert!(run(status(&t).env("KUBECONFIG", format!("{broken}:{good}"))).err().contains(&broken));
}

#[test]
fn a_kubeconfig_may_be_a_pipe_but_not_an_endless_one() {
    let t = start();
    let from_pipe = |input: Vec<u8>| run_with_input(status(&t).args(["--kubeconfig", "/dev/stdin"]), input);
    assert_reached(from_pipe(kubeconfig(&t).to_string().into()));
    // This comes first, so that a build with no limit fails before it is given a file that really has no end.
    assert!(from_pipe(vec![b'\n'; 33 << 20]).err().contains("/dev/stdin is larger than 32 MiB"));
    assert!(run(status(&t).env("KUBECONFIG", "/dev/zero")).err().contains("/dev/zero is larger than 32 MiB"));
}
