use super::support::*;

#[test]
fn a_change_to_what_was_read_reconciles_its_readers_alone_and_costs_no_watch() {
    let (t, host, _) = start(json!({}));
    let reader = |n: usize| {
        let spec =
            json!({"get": [format!("ConfigMap/input-{n}")], "status": {"read": "${/get/0/object/data/key|nothing}"}});
        t.apply(puppet().parent(&format!("reader-{n}"), spec))
    };
    let readers: Vec<_> = (0..8).map(reader).collect();
    readers.iter().for_each(|reader| drop(reader.wait_for(json!({"status": {"read": "nothing"}}))));
    host.settle();
    let passes = host.passes(&readers[1]);

    let input = t.apply(note("input-0"));
    readers[0].wait_for(json!({"status": {"read": "value"}}));
    input.patch(json!({"data": {"key": "changed"}}));
    readers[0].wait_for(json!({"status": {"read": "changed"}}));
    input.delete();
    readers[0].wait_for(json!({"status": {"read": "nothing"}}));
    assert_eq!(host.passes(&readers[1]), passes);
    let watches = host.proxy().watches();
    let on_config_maps = watches.iter().filter(|watch| watch.resource == "configmaps" && watch.namespace == t.ns);
    assert_eq!(on_config_maps.count(), 2, "one for the children and one for the reads");
}

#[test]
fn a_list_follows_objects_into_and_out_of_its_selector_even_across_an_expired_watch() {
    let (t, host, parent) = start(
        json!({"list": [{"kind": "ConfigMap", "labels": "role=member"}], "status": {"members": "${/list/0/names}"}}),
    );
    let object = t.apply(note("a"));
    let label = |role: &str| drop(object.patch(json!({"metadata": {"labels": {"role": role}}})));
    label("member");
    parent.wait_for(json!({"status": {"members": ["a"]}}));
    label("guest");
    parent.wait_for(json!({"status": {"members": []}}));

    let is_read_watch = |request: &Request| {
        request.is_watch() && !request.query.contains_key("labelSelector") && request.resource == "configmaps"
    };
    let cut = host.proxy().inject(Fault::Cut, is_read_watch);
    label("member");
    host.proxy().expire_watches(is_read_watch);
    drop(cut);
    parent.wait_for(json!({"status": {"members": ["a"]}}));
}

#[test]
fn a_change_wakes_a_parent_that_was_invalid_because_of_what_it_read() {
    let (t, _host, parent) = start(json!({}));
    t.apply(config_map("input", json!({"state": "bad"})));
    set_spec(
        &parent,
        json!({"get": ["ConfigMap/input"], "invalid": {"reason": "Input", "message": "it is ${/get/0/object/data/state}"}}),
    );
    parent.wait_message("Stalled", "it is bad");
    t.apply(config_map("input", json!({"state": "worse"})));
    parent.wait_message("Stalled", "it is worse");
}

#[test]
fn a_read_beyond_the_manifest_is_denied_and_never_sent() {
    let (t, host, parent) = start(json!({}));
    let get = |kind: &str, namespace: &str| json!({"kind": kind, "namespace": namespace, "name": "forbidden"});
    let reads = [get("Pod", &t.ns), get("Secret", "default"), get("Secret", &t.host_ns)];
    let reasons = ["get/0", "get/1", "get/2", "list/0"].map(|read| format!("${{/{read}/error/reason}}"));
    let spec = json!({"get": reads, "list": [{"kind": "Secret", "namespace": "*"}], "status": {"reasons": reasons}});
    assert_eq!(reconcile(&parent, spec)["status"]["reasons"], json!(vec!["ReadDenied"; 4]));
    assert!(host.proxy().matching(|request| request.name == "forbidden").is_empty());
}
