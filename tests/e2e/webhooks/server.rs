//! The webhook port itself, with a client that controls when each byte is sent.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_harness::{Host, Object, Puppet, Test, Value, eventually, free_port, json, wait_until};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::admission::{admitting, denied, refusal};

struct Server {
    host: Host,
    puppet: Puppet,
    configuration: Object,
    address: SocketAddr,
    t: Test,
}

impl Server {
    fn start() -> Self {
        Self::listening_on("127.0.0.1")
    }

    fn listening_on(ip: &str) -> Self {
        let t = Test::new();
        let port = free_port().unwrap();
        let host = (t.host_with())
            .flag("--webhook-url", format!("https://127.0.0.1:{port}/any/prefix"))
            .flag("--webhook-addr", format!("{ip}:{port}"))
            .flag("--admin-addr", format!("{ip}:0"))
            .start();
        let (puppet, configuration) = admitting(&t, &["admit"]);
        t.install(&puppet.build());
        Self { host, puppet, configuration, address: (Ipv4Addr::LOCALHOST, port).into(), t }
    }

    /// A review that the plugin refuses with "spec.size: never".
    fn review(&self) -> String {
        let mut object = denied(&self.puppet);
        object["metadata"]["namespace"] = self.t.ns.clone().into();
        json!({"request": {"uid": "1", "object": object}}).to_string()
    }

    /// Sends a request's headers, and returns once the host waits for its body.
    fn begin(&self, hook: &str, length: usize) -> Client {
        let bundle = self.configuration.get()["webhooks"][0]["clientConfig"]["caBundle"].take();
        let bundle = BASE64_STANDARD.decode(bundle.as_str().unwrap()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&bundle).flatten());
        let config = ClientConfig::builder_with_provider(pintle_runtime::tls::provider());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let name = "127.0.0.1".try_into().unwrap();
        let tls = ClientConnection::new(Arc::new(config.with_no_client_auth()), name).unwrap();

        let mut stream = BufReader::new(StreamOwned::new(tls, TcpStream::connect(self.address).unwrap()));
        let headers = format!("Host: a\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: {length}");
        write!(stream.get_mut(), "POST /{hook}/{} HTTP/1.1\r\n{headers}\r\n\r\n", self.t.ns).unwrap();
        let interim: Vec<_> = stream.by_ref().lines().take(2).map(Result::unwrap).collect();
        assert_eq!(interim, ["HTTP/1.1 100 Continue", ""]);
        Client(stream)
    }
}

struct Client(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Client {
    /// Sends the body and returns the whole response.
    fn finish(mut self, body: &str) -> String {
        self.0.get_mut().write_all(body.as_bytes()).unwrap();
        let mut response = String::new();
        self.0.read_to_string(&mut response).unwrap();
        response
    }

    fn is_unanswered(&mut self) -> bool {
        self.0.get_ref().sock.set_nonblocking(true).unwrap();
        self.0.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

#[test]
fn a_review_that_is_under_way_at_sigterm_is_answered_by_its_plugin() {
    let server = Server::start();
    let review = server.review();
    let client = server.begin("admit", review.len());
    server.host.terminate();
    server.host.wait_log("plugin stopped");

    let response = client.finish(&review);
    assert!(response.contains("spec.size: never"), "{response}");
    assert!(server.host.wait_exit().success());
}

#[test]
fn clients_that_declare_large_bodies_and_send_nothing_hold_up_no_review() {
    let server = Server::start();
    let review = server.review();
    // On a slow machine the silent clients may time out first, which proves nothing either way.
    wait_until("a review is answered while the silent clients still wait", || {
        let mut silent = [server.begin("convert", 64 << 20), server.begin("convert", 64 << 20)];
        let response = server.begin("admit", review.len()).finish(&review);
        response.contains("spec.size: never") && silent.iter_mut().all(Client::is_unanswered)
    });
}

#[test]
fn a_body_that_is_too_large_or_is_no_review_is_refused() {
    let server = Server::start();
    let response = server.begin("admit", 9).finish("[1, 2, 3]");
    assert!(response.starts_with("HTTP/1.1 400") && response.contains("not a v1 review"), "{response}");
    let response = server.begin("admit", 9 << 20).finish("{");
    assert!(response.starts_with("HTTP/1.1 413") && response.contains("8388608 bytes"), "{response}");
}

#[test]
fn both_ports_serve_both_address_families() {
    let mut server = Server::listening_on("");
    let admin_port = server.host.admin_address().parse::<SocketAddr>().unwrap().port();
    for ip in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
        let mut probe = TcpStream::connect((ip, admin_port)).unwrap();
        probe.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
        assert!(std::io::read_to_string(probe).unwrap().ends_with("\r\nok\n"));

        server.address.set_ip(ip);
        let review = server.review();
        assert!(server.begin("admit", review.len()).finish(&review).contains("spec.size: never"));
    }
}

#[test]
fn a_damaged_authority_is_replaced_and_does_not_come_back_when_its_secret_is_deleted() {
    let t = Test::new();
    let authorities = json!([{"created": jiff::Timestamp::now(), "certificate": "damaged", "key": "damaged"}]);
    let data = json!({"authorities.json": BASE64_STANDARD.encode(authorities.to_string())});
    let metadata = json!({"name": "pintle-webhook", "namespace": t.host_ns});
    let secret = t.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
    let host = super::serving_webhooks(&t).start();
    host.wait_log("damaged");

    secret.delete();
    let replaced = secret.wait_exists()["data"].take();
    assert_ne!(replaced, data);
    let (puppet, _) = admitting(&t, &["admit"]);
    t.install(&puppet.build());
    assert!(refusal(&t, &denied(&puppet)).contains("spec.size: never"));

    // A host that knows a good authority puts that one back.
    secret.patch(json!({"data": data}));
    secret.wait_for(json!({"data": replaced}));
}

#[test]
fn the_exclusions_that_a_managed_cluster_adds_to_the_selector_stay_and_other_edits_are_undone() {
    let Server { host, puppet, configuration, t, .. } = Server::start();
    let parent = t.apply(puppet.parent("parent", json!({})));
    parent.reconciled();
    let expressions =
        |configuration: &Value| configuration["webhooks"][0]["namespaceSelector"]["matchExpressions"].clone();
    let ours = expressions(&configuration.get());
    let add = |expression: Value| {
        let path = "/webhooks/0/namespaceSelector/matchExpressions/-";
        configuration.patch(json!([{"op": "add", "path": path, "value": expression}]))
    };

    add(json!({"key": "control-plane", "operator": "DoesNotExist"}));
    let edited = add(json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}));
    // A host checks the configuration as it starts, as it does each minute.
    host.restart();
    host.force_pass(&[&parent]);
    eventually("the host is ready", || host.admin("/readyz").success());
    assert_eq!(configuration.get(), edited);

    add(json!({"key": "never", "operator": "Exists"}));
    host.restart();
    configuration.wait("has our selector again", |configuration| expressions(configuration) == ours);
}
