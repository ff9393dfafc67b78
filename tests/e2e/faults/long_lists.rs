//! A list of more than one page is streamed where the server can, and read in pages where it cannot.

use pintle_harness::{Cluster, Options};

use super::support::*;

/// A page has 250.
const CHILDREN: usize = 300;

fn is_stream(request: &Request) -> bool {
    request.query.contains_key("sendInitialEvents")
}

fn is_later_page(request: &Request) -> bool {
    request.is_list() && request.query.contains_key("continue")
}

/// Restarts the host, and returns how many streams and how many later pages it asked for.
fn assert_restart_sees_every_child(t: &Test, host: &Host, parent: &Object) -> (usize, usize) {
    host.kill();
    t.object("ConfigMap", "c99").delete();
    host.proxy().clear();
    host.restart();
    t.object("ConfigMap", "c99").wait_exists();
    host.assert_quiet(&[parent]);
    assert_eq!(child_writes(host), ["PATCH configmaps/c99"]);
    let counts = (host.proxy().matching(is_stream).len(), host.proxy().matching(is_later_page).len());

    t.object("ConfigMap", "c98").delete();
    t.object("ConfigMap", "c98").wait_exists();
    counts
}

#[test]
fn a_long_list_is_streamed_and_else_read_in_pages() {
    // Kubernetes 1.30 has the feature, but turned off.
    let options = Options { api_server_flags: vec!["--feature-gates=WatchList=true".into()], ..Options::default() };
    let t = Test::on(Cluster::start_on("etcd-current", &options));
    let host = t.host();
    let children: Vec<_> = (0..CHILDREN).map(|index| note(&format!("c{index}"))).collect();
    let parent = puppet().start(&t, json!({"children": children}));
    parent.reconciled();
    // A busy server may refuse a stream.
    eventually("the list is streamed", || match assert_restart_sees_every_child(&t, &host, &parent) {
        (1, 0) => Ok(()),
        counts => Err(format!("{counts:?}")),
    });

    let _refused = host.proxy().inject(Fault::Status(422), is_stream);
    assert_eq!(assert_restart_sees_every_child(&t, &host, &parent), (1, 1));
}
