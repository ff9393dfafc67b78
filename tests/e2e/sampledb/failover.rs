use pintle_harness::{json, wait_until};

use super::database::Database;

#[test]
fn a_failover_goes_on_from_the_record_when_the_host_is_killed_in_the_middle() {
    let db = Database::running(json!({"size": 3}));
    db.host.kill_after_writes(1, |write| write.name == "db-record" && write.body.to_string().contains("term=2"));
    db.set_ready(0, false);
    db.host.wait_exit();
    db.wait_served_by("0");

    db.host.restart();
    db.wait_served_by("1");
    db.complete_job("db-order-");
    db.parent.wait_for(json!({"status": {"phase": "Running", "primary": "db-1-0", "partner": "db-2-0"}}));
    db.parent.wait_event(json!({"reason": "PrimaryChanged"}));
}

#[test]
fn a_promotion_decided_on_a_stale_record_is_never_stored() {
    let db = Database::running(json!({"size": 3}));
    let promotion =
        db.host.proxy().hold(|write| write.name == "db-record" && write.body.to_string().contains("term=2"));
    db.set_ready(0, false);
    promotion.wait();

    // As if another host had meanwhile chosen a new partner.
    let newer = db.record().replace("epoch=2", "epoch=3").replace("partner=1 proven=true", "partner=2 proven=false");
    db.t.object("ConfigMap", "db-record").patch(json!({"data": {"record": newer}}));
    assert_eq!(promotion.release(), 409);

    db.parent.wait_reason("Ready", "PrimaryNotReady");
    wait_until("the doubt is dropped", || !db.record().contains("doubt"));
    assert!(db.record().contains("term=1") && db.record().contains("primary=0 partner=2"), "{}", db.record());
    db.wait_served_by("0");
}
