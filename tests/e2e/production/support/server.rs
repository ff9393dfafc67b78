//! A small HTTP server on loopback, whose answers a test decides.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Weak},
    thread,
};

use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    /// The number of the connection that it came on.
    pub connection: usize,
    /// The client's certificate, as DER.
    pub client: Option<Vec<u8>>,
}

#[derive(Clone)]
pub enum Answer {
    Whole(u16, Vec<(&'static str, String)>, Vec<u8>),
    /// Sends these bytes of a body, and then nothing until the client gives up.
    Stall(Vec<u8>),
    /// Sends a body that never ends.
    Flood,
}

type Handler = dyn Fn(&Request) -> Answer + Send + Sync;

struct State {
    handler: Box<Handler>,
    requests: Mutex<Vec<Request>>,
    keeps_alive: bool,
}

pub struct Server {
    pub address: String,
    state: Option<Arc<State>>,
}

impl Answer {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::Whole(200, Vec::new(), body.into())
    }

    pub fn status(status: u16) -> Self {
        Self::Whole(status, Vec::new(), Vec::new())
    }

    pub fn with_header(status: u16, name: &'static str, value: impl Into<String>) -> Self {
        Self::Whole(status, vec![(name, value.into())], Vec::new())
    }
}

impl Server {
    pub fn start(tls: Option<ServerConfig>, handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::listen(tls, State { handler: Box::new(handler), requests: Mutex::default(), keeps_alive: false })
    }

    /// One that takes many requests on a connection.
    pub fn keeping_alive(tls: ServerConfig, handler: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        Self::listen(Some(tls), State { handler: Box::new(handler), requests: Mutex::default(), keeps_alive: true })
    }

    fn listen(tls: Option<ServerConfig>, state: State) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(state);
        let weak = Arc::downgrade(&state);
        thread::spawn(move || accept(&listener, tls.map(Arc::new), &weak));
        Self { address, state: Some(state) }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.iter().flat_map(|state| state.requests.lock().clone()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state = None;
        // Wakes the listener, which finds the state gone.
        let _ = TcpStream::connect(&self.address);
    }
}

pub fn serving_tls(certificate: &rcgen::Certificate, key: &rcgen::KeyPair) -> ServerConfig {
    let provider = pintle_runtime::tls::provider();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    builder.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key).unwrap()
}

fn accept(listener: &TcpListener, tls: Option<Arc<ServerConfig>>, state: &Weak<State>) {
    for (connection, socket) in listener.incoming().enumerate() {
        let (Ok(mut socket), Some(state)) = (socket, state.upgrade()) else { return };
        let tls = tls.clone();
        thread::spawn(move || {
            socket.set_nodelay(true)?;
            let Some(tls) = tls else { return serve(socket, &state, connection, None) };
            let mut session = ServerConnection::new(tls).unwrap();
            session.complete_io(&mut socket)?;
            let client = session.peer_certificates().map(|chain| chain[0].to_vec());
            serve(StreamOwned::new(session, socket), &state, connection, client)
        });
    }
}

fn serve(stream: impl Read + Write, state: &State, connection: usize, client: Option<Vec<u8>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let request = Request { connection, client: client.clone(), ..read_request(&mut reader)? };
        respond(reader.get_mut(), state, request)?;
        if !state.keeps_alive {
            return Ok(());
        }
    }
}

fn respond(stream: &mut (impl Read + Write), state: &State, request: Request) -> io::Result<()> {
    let answer = (state.handler)(&request);
    let is_head = request.method == "HEAD";
    state.requests.lock().push(request);
    match answer {
        Answer::Whole(status, mut headers, body) => {
            if !state.keeps_alive {
                headers.push(("connection", "close".into()));
            }
            let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            write!(stream, "HTTP/1.1 {status} \r\n{headers}content-length: {}\r\n\r\n", body.len())?;
            stream.write_all(if is_head { &[] } else { &body })?;
            stream.flush()
        }
        Answer::Stall(start) => {
            stream.write_all(&[b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n", &start[..]].concat())?;
            io::copy(stream, &mut io::sink()).map(drop)
        }
        Answer::Flood => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
            io::copy(&mut io::repeat(b' '), stream).map(drop)
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(str::to_owned);
    let pairs = head.iter().skip(1).filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    Ok(Request { method, path, headers, body, connection: 0, client: None })
}
