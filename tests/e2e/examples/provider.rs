//! A DNS provider's API, on loopback.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread,
    time::Instant,
};

use parking_lot::{Mutex, MutexGuard};
use pintle_harness::Value;

pub const TOKEN: &str = "open-sesame";

#[derive(Default)]
pub struct State {
    /// By path.
    pub records: BTreeMap<String, Value>,
    /// When each request came, and its method.
    pub requests: Vec<(Instant, String)>,
    /// A status line with headers, and a body, to give in place of the real answer.
    pub canned: Option<(String, String)>,
    pub silent: bool,
}

pub struct Provider {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Provider {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = Arc::downgrade(&provider.state);
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { return };
                thread::spawn(move || answer(connection, &state));
            }
        });
        provider
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

fn answer(mut connection: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(&connection);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let words: Vec<&str> = head.first().map_or(Vec::new(), |line| line.split(' ').collect());
    let [method, path, _] = words[..] else { return Ok(()) };

    let mut state = state.lock();
    state.requests.push((Instant::now(), method.into()));
    if state.silent {
        drop(state);
        return io::copy(&mut reader, &mut io::sink()).map(drop);
    }
    let (status, body) = match state.canned.clone() {
        Some(canned) => canned,
        None if header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
            ("401 Unauthorized".into(), String::new())
        }
        None => {
            if method == "PUT" {
                state.records.insert(path.into(), serde_json::from_slice(&body)?);
            }
            let record = if method == "DELETE" { state.records.remove(path) } else { state.records.get(path).cloned() };
            record.map_or(("404 Not Found".into(), String::new()), |record| ("200 OK".into(), record.to_string()))
        }
    };
    drop(state);
    write!(connection, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
