//! Hooks run in Helm's order, and once for each change.

use pintle_harness::{Host, Test, json};

use super::{Project, assert_holds, parent, wait_deployed};

fn created_jobs(host: &Host) -> usize {
    host.proxy().writes().iter().filter(|write| write.resource == "jobs" && write.method != "DELETE").count()
}

#[test]
fn hooks_run_once_around_an_install_an_upgrade_and_a_deletion() {
    let t = Test::new();
    let host = t.host();
    t.install(&Project::of_shop(&t).build());
    let shop = t.apply(parent(&t, "one", json!({"hooks": true})));
    let [migrate, announce, drain, sweep] =
        ["migrate", "announce", "drain", "sweep"].map(|name| t.object("Job", &format!("one-{name}")));
    let (page, account) = (t.object("ConfigMap", "one"), t.object("ServiceAccount", "one-hooks"));

    shop.wait_message("Ready", "pre-install hook Job");
    host.restart();
    host.assert_quiet(&[&shop]);
    assert!(account.exists() && !page.exists() && !announce.exists());
    let first = migrate.complete_job()["metadata"]["uid"].take();
    // As with Helm, the hook does not wait until the Deployment is ready.
    announce.wait_exists();
    assert!(t.object("Deployment", "one").exists());
    announce.complete_job();
    wait_deployed(&shop, 1);
    announce.wait_gone();
    account.wait_gone();
    host.restart();
    host.assert_quiet(&[&shop]);
    assert!(migrate.exists() && !announce.exists());

    host.proxy().clear();
    shop.patch(json!({"spec": {"message": "Bye"}}));
    migrate.wait("is made anew", |job| job["metadata"]["uid"] != first);
    host.settle();
    assert_eq!(page.get()["data"]["index.html"], "Hello");
    migrate.complete_job();
    announce.wait_exists();
    assert_eq!(page.get()["data"]["index.html"], "Bye");
    announce.complete_job();
    wait_deployed(&shop, 2);
    announce.wait_gone();
    assert_eq!(created_jobs(&host), 2);

    t.cluster.wake_garbage_collector();
    shop.delete_with("Foreground");
    drain.wait_exists();
    host.settle();
    assert!(page.exists() && !sweep.exists());
    drain.complete_job();
    sweep.wait_exists();
    assert!(!page.exists() && !t.object("Deployment", "one").exists());
    sweep.complete_job();
    shop.wait_gone();
    t.object("Secret", "one").wait_gone();
    t.object("Secret", "pintle.helm.shop.one").wait_gone();
    assert!(t.object("ConfigMap", "one-ledger").exists());
}

#[test]
fn a_failed_hook_holds_the_release_until_it_is_deleted_and_runs_again() {
    let t = Test::new();
    let _host = t.host();
    t.install(&Project::of_shop(&t).build());
    let shop = t.apply(parent(&t, "one", json!({"hooks": true})));
    let migrate = t.object("Job", "one-migrate");
    let first = migrate.wait_exists()["metadata"]["uid"].take();
    let condition =
        |r#type| json!({"type": r#type, "status": "True", "reason": "BackoffLimitExceeded", "message": "gave up"});
    let conditions = [condition("FailureTarget"), condition("Failed")];
    migrate.patch_status(json!({"startTime": "2030-01-01T00:00:00Z", "failed": 1, "conditions": conditions}));
    assert_holds(&shop.wait_reason("Ready", "HookFailed"), &["pre-install hook Job", "one-migrate", "delete it"]);
    assert!(!t.object("Deployment", "one").exists());

    migrate.delete_with("Background");
    migrate.wait("is made anew", |job| job["metadata"]["uid"] != first);
    migrate.complete_job();
    t.object("Deployment", "one").wait_exists();
}
