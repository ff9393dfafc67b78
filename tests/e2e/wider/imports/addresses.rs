use pintle_harness::{Object, Test, Value, json};

use super::{ask, assert_holds, puppet};
use crate::production::{
    identity::{apply_manifest, installed_host},
    support::{Answer, Authority, Server},
};

fn port_of(server: &Server) -> u16 {
    server.address.rsplit(':').next().unwrap().parse().unwrap()
}

#[track_caller]
fn get(parent: &Object, url: &str) -> Value {
    ask(parent, "http", json!({"http": [{"url": url}]})).remove(0)
}

#[test]
fn a_range_admits_a_name_only_by_the_address_that_is_connected_to() {
    let t = Test::new();
    let host = t.host();
    let server = Server::start(None, |_| Answer::ok("hello"));
    let port = port_of(&server);
    let requests =
        ["localhost", "127.0.0.1", "[::ffff:127.0.0.1]"].map(|name| json!({"url": format!("http://{name}:{port}/")}));

    t.install_with(&puppet().build(), json!({"allowedHosts": format!("127.0.0.2/31:{port}, 127.0.0.1/32")}));
    let parent = t.apply(puppet().parent("parent", json!({})));
    ask(&parent, "http", json!({"http": requests})).iter().for_each(|answer| assert_holds(answer, "Denied"));
    host.wait_log(&format!("http://localhost:{port} is not in the registration's allowedHosts: it has no address in"));
    assert!(server.requests().is_empty());

    t.install_with(&puppet().build(), json!({"allowedHosts": format!("127.0.0.0/31:{port}")}));
    for name in ["localhost", "127.0.0.1"] {
        assert_eq!(get(&parent, &format!("http://{name}:{port}/"))["body"], "hello");
        assert_eq!(server.requests().last().unwrap().headers["host"], format!("{name}:{port}"));
    }
}

#[test]
fn a_parents_own_service_leads_only_to_the_pods_that_it_selects() {
    let t = Test::new();
    let host = installed_host(&t);
    let (ns, authority) = (&t.ns, Authority::new("ours"));
    let (service_name, member_name) = (format!("db.{ns}.svc"), format!("db-0.db.{ns}.svc.cluster.local"));
    let server =
        Server::keeping_alive(authority.serving(&[&service_name, &member_name, "127.0.0.1"]), |_| Answer::ok("hello"));
    let port = port_of(&server);
    let image = t.push(&puppet().build(), "1");
    let bundle = format!("caBundle={}", authority.pem());
    let allowed = "allowedHosts=parent/services, https://parent/pods:*";
    apply_manifest(&t, &image, &["--namespaces", ns, "--set", allowed, "--set", &bundle]);
    t.wait_running("puppet", &image);

    let service = |name: &str, spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
    let selecting = |app: &str| json!({"selector": {"app": app}, "ports": [{"port": 443, "targetPort": "api"}]});
    // No kubelet runs here, so the test reports the Pod's address: that of its own server.
    let pod = |name: &str, app: &str, host_network: bool| {
        let container = json!({"name": "main", "image": "db", "ports": [{"name": "api", "containerPort": port}]});
        let spec = json!({"containers": [container], "hostname": name, "subdomain": app, "hostNetwork": host_network});
        let metadata = json!({"name": name, "labels": {"app": app}});
        let pod = t.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        let ready = json!([{"type": "Ready", "status": "True"}]);
        pod.patch_status(
            json!({"phase": "Running", "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}], "conditions": ready}),
        );
        pod
    };
    t.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}));
    let member = pod("db-0", "db", false);
    pod("node-0", "node", true);
    t.apply(service("theirs", selecting("db")));
    let children = [
        service("db", selecting("db")),
        service("node", selecting("node")),
        service("alias", json!({"type": "ExternalName", "externalName": "localhost", "selector": {"app": "db"}})),
        service("manual", json!({"ports": [{"port": 443, "targetPort": port}]})),
    ];
    let parent = t.apply(puppet().parent("parent", json!({"children": children})));
    let neighbour = t.apply(puppet().parent("neighbour", json!({})));
    parent.reconciled();

    let urls = [service_name.clone(), format!("{member_name}:{port}"), server.address.clone()]
        .map(|to| format!("https://{to}/"));
    urls.iter().for_each(|url| assert_eq!(get(&parent, url)["body"], "hello", "{url}"));
    assert_eq!(server.requests()[0].headers["host"], service_name);
    host.settle();
    let reached = server.requests().len();
    assert_holds(&get(&parent, &format!("https://node.{ns}.svc/")), "has no ready Pod on the Pod network");

    let refused = |parent: &Object, url: &str, cause: &str| {
        assert_holds(&get(parent, url), "Denied");
        host.wait_log(cause);
    };
    refused(&neighbour, &urls[0], &format!("the parent has no child Service {ns}/db"));
    refused(&neighbour, &urls[2], "no running Pod at 127.0.0.1 is a child");
    refused(&parent, &format!("https://theirs.{ns}.svc/"), &format!("the parent has no child Service {ns}/theirs"));
    refused(&parent, &format!("https://alias.{ns}.svc/"), "alias is an ExternalName, or has no selector");
    refused(&parent, &format!("https://manual.{ns}.svc/"), "manual is an ExternalName, or has no selector");
    refused(&parent, &format!("https://db.{}.svc/", t.host_ns), "is not in the parent's namespace");

    member.patch_status(json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    assert_holds(&get(&parent, &urls[0]), "has no ready Pod");
    // The address of a Pod that has ended may be someone else's by now.
    member.patch_status(json!({"phase": "Succeeded"}));
    assert_holds(&get(&parent, &urls[1]), "has no running Pod named db-0");
    assert_holds(&get(&parent, &urls[2]), "Denied");
    assert_eq!(server.requests().len(), reached);
    assert!(host.proxy().matching(|request| request.resource.starts_with("endpoint")).is_empty());
}
