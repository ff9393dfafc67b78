//! Cases that the random rounds meet too seldom to be left to them.

use super::{
    bodies::{GADGETS, NETWORKING, declared_kinds, gadget_crd},
    damage::restore,
};
use crate::faults::support::*;

/// One child, whose parent can ask for another `spec`.
struct Trial {
    t: Test,
    host: Host,
    parent: Object,
    child: Object,
    body: Value,
}

impl Trial {
    fn start(api_version: &str, kind: &str, spec: Value) -> Self {
        let t = Test::new();
        let host = t.host();
        t.apply(gadget_crd());
        let body = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "child"}, "spec": spec});
        let puppet = Puppet::new().manifest(json!({"children": declared_kinds()}));
        let parent = puppet.start(&t, json!({"children": [body]}));
        parent.reconciled();
        let child = t.object(&format!("{api_version}/{kind}"), "child");
        Self { t, host, parent, child, body }
    }

    fn gadget(spec: Value) -> Self {
        Self::start(GADGETS, "Gadget", spec)
    }

    fn ask_for(&self, spec: Value) {
        let mut body = self.body.clone();
        body["spec"] = spec;
        set_spec(&self.parent, json!({"children": [body]}));
    }

    fn edit(&self, merge_patch: Value) {
        self.t
            .cluster
            .api()
            .patch(&format!("{}?fieldManager=kubectl-edit", self.child.path()), &merge_patch)
            .unwrap()
            .success()
            .unwrap();
    }

    fn clear_managed_fields(&self) {
        self.edit(json!({"metadata": {"managedFields": [{}]}}));
    }

    /// The child's `spec`, once a host that has been down since before `meanwhile` has come to rest.
    fn spec_after(&self, meanwhile: impl FnOnce()) -> Value {
        self.host.kill();
        meanwhile();
        self.host.restart();
        self.host.force_pass(&[&self.parent]);
        self.parent.reconciled();
        self.host.assert_quiet(&[&self.parent]);
        assert_quiet_after_restart(&self.host, &[&self.parent]);
        self.child.get()["spec"].take()
    }
}

#[test]
fn a_map_or_list_that_has_lost_its_last_part_is_repaired() {
    // The restored copy shares `args`, so it takes a patch to drop them, and that patch makes the other fields.
    let trial = Trial::gadget(json!({"args": ["a"]}));
    let wanted = json!({
        "limits": {"zero": 0}, "tags": ["a"], "endpoints": [{"port": 1, "mode": "plain"}],
        "source": {"oci": {"url": "o", "ref": "v1"}}, "retry": {"count": 3},
    });
    let restored = trial.spec_after(|| {
        restore(&trial.t, &trial.child);
        trial.ask_for(wanted.clone());
    });
    assert_eq!(restored, wanted);

    let swap = json!({"source": {"oci": null, "git": {"url": "theirs"}}});
    for edit in [json!({"limits": {"zero": null}}), json!({"tags": []}), swap] {
        assert_eq!(trial.spec_after(|| trial.edit(json!({"spec": edit}))), wanted);
    }
    let renumbered = trial.spec_after(|| trial.edit(json!({"spec": {"endpoints": [{"port": 9999}]}})));
    assert_eq!(ports(&renumbered), [(1, "plain"), (9999, "plain")]);
}

fn ports(spec: &Value) -> Vec<(u64, &str)> {
    let endpoints = spec["endpoints"].as_array().unwrap().iter();
    let mut ports: Vec<_> = endpoints.map(|it| (it["port"].as_u64().unwrap(), it["mode"].as_str().unwrap())).collect();
    ports.sort();
    ports
}

#[test]
fn an_item_that_shares_its_port_is_dropped_after_a_restore_and_someone_elses_never_is() {
    let [plain, tls, quic] =
        [json!({"port": 1}), json!({"port": 1, "mode": "tls"}), json!({"port": 1, "mode": "quic"})];
    let trial = Trial::gadget(json!({"endpoints": [plain, tls, quic]}));
    let restored_with = |endpoints| {
        trial.spec_after(|| {
            restore(&trial.t, &trial.child);
            trial.ask_for(json!({"endpoints": endpoints}));
        })
    };
    assert_eq!(ports(&restored_with(json!([tls, quic]))), [(1, "quic"), (1, "tls")]);

    trial.child.patch(json!([{"op": "add", "path": "/spec/endpoints/-", "value": {"port": 1, "mode": "theirs"}}]));
    assert_eq!(ports(&restored_with(json!([tls]))), [(1, "theirs"), (1, "tls")]);
    let spec = trial.spec_after(|| trial.ask_for(json!({"endpoints": [{"port": 2}]})));
    assert_eq!(ports(&spec), [(1, "theirs"), (2, "plain")]);
}

#[test]
fn a_list_of_unnamed_items_loses_ours_and_keeps_theirs_after_a_loss_of_managed_fields() {
    let trial = Trial::gadget(json!({"endpoints": [{"port": 1}, {"port": 2}], "tags": ["a", "b"]}));
    trial.child.patch(json!([{"op": "add", "path": "/spec/tags/-", "value": "theirs"}]));
    let spec = trial.spec_after(|| {
        trial.clear_managed_fields();
        trial.ask_for(json!({"endpoints": [{"port": 2}], "tags": ["b"]}));
    });
    assert_eq!(ports(&spec), [(2, "plain")]);
    assert_eq!(spec["tags"], json!(["b", "theirs"]));
}

#[test]
fn a_refusal_that_hides_behind_another_is_overcome_too() {
    let source = json!({"oci": {"url": "o", "ref": "v1"}});
    let trial = Trial::gadget(json!({"limits": {"one": 1}, "source": source}));
    let spec = trial.spec_after(|| {
        trial.edit(json!({"spec": {"source": {"oci": null, "git": {"url": "theirs"}}}}));
        trial.ask_for(json!({"limits": {}, "source": source}));
    });
    assert_eq!([&spec["limits"], &spec["source"]], [&json!({}), &source]);
}

#[test]
fn a_policy_whose_spec_was_removed_restricts_egress_again() {
    let spec = json!({"podSelector": {}, "egress": [{"to": [{"podSelector": {}}]}]});
    let trial = Trial::start(NETWORKING, "NetworkPolicy", spec);
    assert_eq!(trial.spec_after(|| trial.edit(json!({"spec": null})))["policyTypes"], json!(["Ingress", "Egress"]));
}

#[test]
fn policy_types_that_someone_sets_stay_although_the_same_edit_is_undone_in_part() {
    let trial = Trial::start(NETWORKING, "NetworkPolicy", json!({"podSelector": {}, "ingress": []}));
    let edit = json!({"podSelector": {"matchLabels": {"app": "theirs"}}, "policyTypes": ["Ingress", "Egress"]});
    let spec = trial.spec_after(|| trial.edit(json!({"spec": edit})));
    assert_eq!(spec, json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}));

    let spec = trial.spec_after(|| {
        trial.edit(json!({"spec": {"policyTypes": ["Ingress"]}}));
        trial.ask_for(json!({"podSelector": {}, "egress": [{}]}));
    });
    assert_eq!(spec["policyTypes"], json!(["Ingress"]), "nobody took egress rules of ours");
}

#[test]
fn nobody_is_blamed_for_a_field_that_the_server_leaves_out() {
    let mut spec = deployment("child", "app:1", 0)["spec"].take();
    json_patch::merge(&mut spec["template"]["spec"], &json!({"hostPID": false, "tolerations": []}));
    let trial = Trial::start("apps/v1", "Deployment", spec);
    let spec = trial.spec_after(|| {
        trial.edit(json!({"spec": {"template": {"spec": {"priorityClassName": "theirs"}}}}));
        trial.t.kubectl(&["set", "image", "deployment/child", "*=app:2"]).ok();
    });
    assert_contains(
        &spec["template"]["spec"],
        json!({"priorityClassName": "theirs", "containers": [{"image": "app:1"}]}),
    );
    assert_eq!(message(&trial.parent.get(), "Reconciled"), "");
}

#[test]
fn an_empty_list_that_left_no_mark_is_emptied_again_while_the_host_runs() {
    let trial = Trial::start(NETWORKING, "NetworkPolicy", json!({"podSelector": {}, "ingress": []}));
    // So it is after a merge patch of the host's that no apply has followed.
    trial.spec_after(|| {
        let mark = "/metadata/managedFields/0/fieldsV1/f:spec/f:ingress";
        trial.child.patch(json!([{"op": "remove", "path": mark}]));
    });
    trial.edit(json!({"spec": {"ingress": [{}]}}));
    trial.child.wait_for(json!({"spec": {"ingress": null}}));
}

#[test]
fn a_service_account_that_was_edited_and_then_dropped_goes_with_its_alias() {
    let plain = deployment("child", "app:1", 0)["spec"].take();
    let mut with_account = plain.clone();
    with_account["template"]["spec"]["serviceAccountName"] = "ours".into();
    let trial = Trial::start("apps/v1", "Deployment", with_account);
    let spec = trial.spec_after(|| {
        trial.edit(json!({"spec": {"template": {"spec": {"serviceAccountName": "theirs"}}}}));
        trial.ask_for(plain);
    });
    assert_contains(&spec["template"]["spec"], json!({"serviceAccountName": null, "serviceAccount": null}));
}
