use base64::{Engine, prelude::BASE64_STANDARD};
use pintle_harness::{Test, Value, json, pintle};

use super::{ask, assert_holds, puppet};
use crate::production::identity::{apply_manifest, installed_host};

fn account(t: &Test, namespace: &str) {
    t.apply(
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "login", "namespace": namespace}}),
    );
}

fn wanted(account: &str, audiences: &[&str], namespace: Option<&str>) -> Value {
    json!({"serviceAccount": account, "audiences": audiences, "namespace": namespace})
}

#[test]
fn a_token_is_issued_once_as_the_plugin_and_shows_only_in_the_secret_that_it_was_put_in() {
    let t = Test::new();
    let host = installed_host(&t);
    let image = t.push(&puppet().build(), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns]);
    t.wait_running("puppet", &image);
    account(&t, &t.ns);
    let said = "token ${/tokens/0/token}";
    let data = json!({"held": "${/tokens/0/token}"});
    let spec = json!({
        "tokens": [wanted("login", &["vault"], None)],
        "children": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "copy"}, "stringData": data}],
        "logs": [said],
        "events": [{"type": "Normal", "reason": "Leaked", "message": said}],
        "status": {"said": said},
        "metadata": {"annotations": {"said": said}},
    });
    let mut parent = puppet().parent("parent", spec);
    parent["metadata"]["annotations"] = json!({"pintle.dev/record": "true"});
    let parent = t.apply(parent);
    assert_eq!(parent.reconciled()["status"]["said"], "token [redacted]");
    let encoded = t.object("Secret", "copy").get()["data"]["held"].as_str().unwrap().to_owned();
    let token = String::from_utf8(BASE64_STANDARD.decode(&encoded).unwrap()).unwrap();

    let review = |audiences: &[&str]| {
        let review = json!({"spec": {"token": token, "audiences": audiences}});
        t.cluster.api().post("/apis/authentication.k8s.io/v1/tokenreviews", &review).unwrap().body["status"].take()
    };
    assert_eq!(review(&["vault"])["user"]["username"], format!("system:serviceaccount:{}:login", t.ns));
    assert!(review(&["other"])["authenticated"] != true && review(&[])["authenticated"] != true);

    let requests = || host.proxy().matching(|request| request.subresource == "token");
    (0..3).for_each(|_| host.force_pass(&[&parent]));
    // The first asks which audiences are the API server's own.
    let audiences: Vec<_> = requests().iter().map(|request| request.body["spec"]["audiences"].clone()).collect();
    assert_eq!(audiences, [json!([]), json!(["vault"])]);
    let plugin = format!("system:serviceaccount:{}:plugin-puppet", t.host_ns);
    assert!(requests().iter().all(|request| request.impersonated.as_ref() == Some(&plugin)));

    let explain = ["explain", "puppets.puppet.example.com", "parent", "--host-namespace", &t.host_ns];
    let recording = t.pintle(&[&explain[..], &["--save-recording", "-"]].concat()).ok();
    let explained = t.pintle(&explain).ok();
    assert_holds(&explained, "a token of login for vault: given");
    let event = parent.wait_event(json!({"reason": "Leaked"}));
    for text in [parent.get().to_string(), event.to_string(), host.log(), explained, recording.clone()] {
        assert!(!text.contains(&token) && !text.contains(&encoded), "the token shows in: {text}");
    }
    assert_eq!(serde_json::from_str::<Value>(&recording).unwrap()["version"], 2);
    assert_holds(&pintle(&["replay", &t.write("calls.json", recording)]).ok(), "the same reply");
    let other = puppet().version("2").build();
    let diff = t.pintle(&["diff", "puppet", other.path(), "--host-namespace", &t.host_ns, "--show-secrets"]);
    assert_holds(&diff.exits(1).stdout, "token placeholder-for-a-token");

    let elsewhere = t.namespace("elsewhere");
    account(&t, &elsewhere);
    account(&t, &t.host_ns);
    let cases = [
        (wanted("default", &["vault"], None), "ServiceAccount default: the manifest does not list it among its tokens"),
        (wanted("login", &["vault", "third"], None), "third"),
        (wanted("login", &[], None), "name at least one of the audiences"),
        (wanted("login", &["vault"], Some(&elsewhere)), "only in its own namespace"),
        (wanted("login", &["vault"], Some(&t.host_ns)), "only in its own namespace"),
        (wanted("absent", &["vault"], None), "absent does not exist; create it"),
    ];
    let answers =
        ask(&parent, "tokens", json!({"children": null, "tokens": cases.each_ref().map(|(request, _)| request)}));
    answers.iter().zip(&cases).for_each(|(answer, (_, cause))| assert_holds(&answer["error"], cause));
    assert!(requests()[2..].iter().all(|request| request.name == "absent"));
}

#[test]
fn a_cluster_scoped_parent_gets_no_token_beyond_the_registration_or_for_the_api_server() {
    let t = Test::new();
    let _host = installed_host(&t);
    let elsewhere = t.namespace("elsewhere");
    [&t.ns, &t.host_ns, &elsewhere].into_iter().for_each(|namespace| account(&t, namespace));
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/login/token", t.ns);
    let own = t.cluster.api().post(&path, &json!({"spec": {}})).unwrap().body["spec"]["audiences"][0].take();
    let tokens = json!([{"serviceAccount": "login", "audiences": ["vault", own]}]);
    let puppet = puppet().cluster_scoped(&t).manifest(json!({"tokens": tokens}));
    let image = t.push(&puppet.build(), "1");
    apply_manifest(&t, &image, &["--namespaces", &t.ns]);
    t.wait_running("puppet", &image);

    let parent = t.apply(puppet.parent(&t.ns, json!({})));
    let cases = [
        (wanted("login", &["vault"], Some(&t.ns)), r#"{"token":"[redacted]"}"#),
        (wanted("login", &["vault"], None), "name its namespace"),
        (wanted("login", &["vault"], Some("../x")), "cannot be a namespace's name"),
        (wanted("login", &["vault"], Some(&elsewhere)), "is not in the registration's namespaces"),
        (wanted("login", &["vault"], Some(&t.host_ns)), "is the host's own"),
        (wanted("login", &[own.as_str().unwrap()], Some(&t.ns)), "is an audience of the API server"),
    ];
    let answers = ask(&parent, "tokens", json!({"tokens": cases.each_ref().map(|(request, _)| request)}));
    assert_eq!(answers.len(), cases.len());
    answers.iter().zip(&cases).for_each(|(answer, (_, expected))| assert_holds(answer, expected));
}
