//! A fault that the proxy only pretends to stage would let every test of it pass, so each is checked here.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

use pintle_harness::{Fault, Proxy, Request, Test, config_map, json, wait_until};

struct Stage {
    t: Test,
    proxy: Proxy,
}

/// An HTTP/1.0 answer, which has no chunks and ends with its connection.
struct Answer(BufReader<TcpStream>);

impl Answer {
    /// Empty at the end.
    fn line(&mut self) -> String {
        let mut line = String::new();
        let _ = self.0.read_line(&mut line);
        line
    }

    /// None if the connection was closed in its place.
    fn status(&mut self) -> Option<u16> {
        let status = self.line().split(' ').nth(1)?.parse().ok();
        while !self.line().trim().is_empty() {}
        status
    }

    fn is_silent(&mut self) -> bool {
        self.0.get_ref().set_read_timeout(Some(Duration::from_millis(500))).unwrap();
        let silent = self.0.fill_buf().is_err();
        self.0.get_ref().set_read_timeout(None).unwrap();
        silent
    }
}

impl Stage {
    fn new() -> Self {
        let t = Test::new();
        Self { proxy: Proxy::start(t.cluster.api()), t }
    }

    fn send(&self, method: &str, query: &str, headers: &str, body: &str) -> Answer {
        let mut stream = TcpStream::connect(self.proxy.url().trim_start_matches("http://")).unwrap();
        let (ns, token, length) = (&self.t.ns, self.t.cluster.api().token(), body.len());
        let request = format!(
            "{method} /api/v1/namespaces/{ns}/configmaps{query} HTTP/1.0\r\nauthorization: Bearer {token}\r\n\
             {headers}content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        Answer(BufReader::new(stream))
    }

    fn create(&self, name: &str) -> Answer {
        self.send("POST", "", "", &config_map(name, json!({})).to_string())
    }

    fn watch(&self) -> Answer {
        let mut answer = self.send("GET", "?watch=true&resourceVersion=0", "", "");
        assert_eq!(answer.status(), Some(200));
        answer
    }

    fn exists(&self, name: &str) -> bool {
        self.t.object("ConfigMap", name).exists()
    }
}

#[test]
fn requests_are_recorded_refused_cut_and_held() {
    let s = Stage::new();
    assert_eq!(s.create("plain").status(), Some(201));
    assert_eq!(s.send("GET", "", "impersonate-user: nobody\r\n", "").status(), Some(403));
    assert_eq!(s.proxy.writes().iter().map(Request::summary).collect::<Vec<_>>(), ["POST configmaps/plain"]);
    assert_eq!(s.proxy.requests()[1].impersonated.as_deref(), Some("nobody"));

    for (name, fault, status, lands) in [
        ("a", Fault::Status(429), Some(429), false),
        ("b", Fault::Cut, None, false),
        ("c", Fault::LoseAnswer, None, true),
    ] {
        let _fault = s.proxy.inject(fault, Request::is_write);
        assert_eq!((s.create(name).status(), s.exists(name)), (status, lands), "{fault:?}");
    }

    let held = s.proxy.hold(Request::is_write);
    let mut late = s.create("contested");
    held.wait();
    assert_eq!(s.create("contested").status(), Some(201));
    assert_eq!((held.release(), late.status()), (409, Some(409)));
}

#[test]
fn watches_are_stalled_delayed_silenced_and_cut() {
    let s = Stage::new();
    let mut watch = s.watch();
    let stall = s.proxy.inject(Fault::Stall, Request::is_watch);
    s.create("stalled").status();
    assert!(watch.is_silent());
    drop(stall);
    assert!(watch.line().contains("stalled"));

    let (lag, start) = (Duration::from_millis(700), Instant::now());
    let delay = s.proxy.inject(Fault::Delay(lag), Request::is_watch);
    thread::scope(|scope| {
        scope.spawn(|| s.create("late").status());
        assert!(watch.line().contains("late") && start.elapsed() >= lag);
    });
    drop(delay);

    s.proxy.silence_watches(|_| true);
    s.create("unheard").status();
    assert!(watch.is_silent());

    s.proxy.cut_watches(|_| true);
    assert_eq!(watch.line(), "");
    wait_until("no watch is open", || s.proxy.watches().is_empty());
}

#[test]
fn an_expired_watch_stays_so_until_its_client_lists_again() {
    let s = Stage::new();
    let mut watch = s.watch();
    s.proxy.expire_watches(|_| true);
    assert!(watch.line().contains(r#""code":410"#));
    assert!(s.watch().line().contains(r#""code":410"#));

    assert_eq!(s.send("GET", "", "", "").status(), Some(200));
    s.create("fresh").status();
    assert!(s.watch().line().contains("ADDED"));
}
