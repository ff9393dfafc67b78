use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_harness::{Test, Value, json, pintle};

use super::{ask, assert_holds, puppet};
use crate::production::support::{Answer, Authority, Server};

#[test]
fn a_calls_authority_and_identity_reach_no_other_call_and_its_key_reaches_no_log_status_or_recording() {
    let t = Test::new();
    let host = t.host();
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let server = Server::keeping_alive(ours.serving(&["127.0.0.1"]), |_| Answer::ok("hello"));
    let url = format!("https://{}/", server.address);
    let ((ada, ada_key), (bob, bob_key)) = (ours.issue(&["ada"]), ours.issue(&["bob"]));
    let key = ada_key.serialize_pem();
    let data = json!({"tls.key": key, "all": format!("x{}{key}", ada.pem())});
    let login = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": data});
    t.apply(login.clone());
    let mut in_host = login;
    in_host["metadata"]["namespace"] = json!(t.host_ns);
    t.apply(in_host);
    let mut keys = json!({"allowedHosts": server.address, "configSecret": "login"});
    t.install_with(&puppet().build(), keys.clone());
    let parent = t.apply(puppet().parent("parent", json!({})));
    let plain = json!({"url": url});
    let with = |tls: Value| json!({"url": url, "tls": tls});

    let answers = ask(&parent, "http", json!({"http": [plain, with(json!({"authority": ours.pem()})), plain]}));
    assert_holds(&answers[0], "UnknownIssuer; give the server's authority as the registration's caBundle");
    assert_eq!((&answers[1]["body"], &answers[2]["body"]), (&json!("hello"), &json!("hello")));
    assert_holds(&ask(&parent, "http", json!({"http": [plain]}))[0], "UnknownIssuer");

    keys["caBundle"] = json!(ours.pem());
    t.install_with(&puppet().build(), keys.clone());
    parent.wait_for(json!({"status": {"answers": [{"status": 200}]}}));
    let as_ada = with(json!({"certificate": ada.pem(), "key": "${/secrets/tls.key}"}));
    let as_bob = with(json!({"certificate": bob.pem(), "key": bob_key.serialize_pem()}));
    let mismatched = with(json!({"certificate": bob.pem(), "key": "${/secrets/tls.key}"}));
    let mut requests =
        [plain.clone(), as_ada.clone(), plain.clone(), as_bob, mismatched, plain.clone(), with(json!({}))];
    for (index, request) in requests.iter_mut().enumerate() {
        request["url"] = json!(format!("{url}step-{index}"));
    }
    let requests =
        [&requests[..], &[with(json!({"authority": theirs.pem()})), with(json!({"authority": "a"}))]].concat();
    let answers = ask(&parent, "http", json!({"secrets": ["tls.key"], "http": requests}));
    assert_holds(&answers[4], "InvalidTls: the client key is not that of the client certificate");
    assert_holds(&answers[7], "UnknownIssuer");
    assert_holds(&answers[8], "InvalidTls: the authority holds no certificate");
    let seen = |path: &str| server.requests().into_iter().find(|request| request.path == path).unwrap();
    let clients = [0, 1, 2, 3, 5, 6].map(|index| seen(&format!("/step-{index}")).client);
    let (ada, bob) = (Some(ada.der().to_vec()), Some(bob.der().to_vec()));
    assert_eq!(clients, [None, ada.clone(), ada, bob.clone(), bob, None]);
    assert_eq!(seen("/step-1").connection, seen("/step-2").connection);

    // Another plugin, with the very same settings, gets a connection of its own.
    let other = puppet().named("other").own_group(&t);
    t.install_with(&other.build(), keys);
    t.apply(other.parent("other", json!({"http": [{"url": format!("{url}other")}]}))).reconciled();
    assert_ne!(seen("/other").connection, seen("/step-0").connection);
    assert_eq!(seen("/").client, None);

    let said = "key ${/secrets/tls.key} in ${/get/0/object/data/all}";
    let events = json!([{"type": "Normal", "reason": "Leaked", "message": said}]);
    let spec =
        json!({"get": ["Secret/login"], "http": [as_ada], "logs": [said], "events": events, "status": {"said": said}});
    parent.patch(json!({"metadata": {"annotations": {"pintle.dev/record": "true"}}, "spec": spec}));
    let status = parent.reconciled()["status"].to_string();
    let event = parent.wait_event(json!({"reason": "Leaked"})).to_string();
    host.settle();
    let kind = "puppets.puppet.example.com";
    let explain = ["explain", kind, "parent", "--host-namespace", &t.host_ns];
    let recording = t.pintle(&[&explain[..], &["--save-recording", "-"]].concat()).ok();
    assert_holds(&status, "[redacted]");
    assert_holds(&recording, &BASE64_STANDARD.encode("AAAAAAAAAAAA"));
    let forms = [key.clone(), data["all"].as_str().unwrap().into()].map(|pem| BASE64_STANDARD.encode(pem));
    for text in [status, event, host.log(), t.pintle(&explain).ok(), recording.clone()] {
        let mut lines = key.lines().filter(|line| !line.starts_with("-----")).chain(forms.iter().map(String::as_str));
        assert!(!lines.any(|line| text.contains(line)), "the key shows in: {text}");
    }
    assert_holds(&pintle(&["replay", &t.write("calls.json", recording)]).ok(), "the same reply");
}

#[test]
fn render_takes_an_authority_a_request_limit_and_what_is_served() {
    let authority = Authority::new("ours");
    let server = Server::keeping_alive(authority.serving(&["127.0.0.1"]), |_| Answer::ok("hello"));
    let kind = |api_version, kind| json!({"apiVersion": api_version, "kind": kind});
    let spec = json!({
        "http": vec![json!({"url": format!("https://{}/", server.address)}); 33],
        "served": [kind("v1", "Secret"), kind("v1", "Pod"), kind("a.test/v1", ""), kind("a.test/v1", "B"), kind("b.test/v1", "B")],
        "serverVersion": true,
        "tokens": [{"serviceAccount": "login", "audiences": ["vault"]}, {"serviceAccount": "default", "audiences": ["vault"]}],
        "status": {"body": "${/http/32/body}", "served": "${/served}", "version": "${/serverVersion}", "tokens": "${/tokens}"},
    });
    let folder = tempfile::tempdir().unwrap();
    let [parent, ca] = [("parent.json", puppet().parent("parent", spec).to_string()), ("ca.crt", authority.pem())].map(
        |(name, text)| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).unwrap();
            path.display().to_string()
        },
    );
    let component = puppet().build();
    let render = |flags: &str| {
        let args = ["render", component.path(), "-f", &parent, "--allowed-hosts", &server.address, "--ca-bundle", &ca];
        pintle(&args.into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
    };
    assert_holds(&render("-o json").err(), "httpRequestLimit");
    assert_holds(&render("--served ServiceMonitor").exits(2).stderr, "such as apps/v1");

    let flags =
        "-o json --with-parents --http-request-limit 33 --served a.test/v1/A --not-served v1/Pod --kube-version 1.30";
    let status = render(flags).json()["items"][0]["status"].take();
    assert_eq!(status["body"], "hello");
    assert_eq!(status["served"], json!([true, false, true, false, false].map(|served| json!({"served": served}))));
    assert_eq!(status["version"], json!({"major": 1, "minor": 30, "gitVersion": "v1.30.0"}));
    assert_eq!(status["tokens"][0]["token"], "placeholder-for-a-token");
    assert_eq!(status["tokens"][1]["error"]["reason"], "TokenDenied");
}
