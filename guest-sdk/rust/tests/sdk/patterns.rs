use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        batch::v1::Job,
        core::v1::{ConfigMap, Secret},
    },
    patterns::{GeneratedSecret, checksum, roll, run_once},
    prelude::*,
    testing::Simulation,
};

use crate::{lines, operator};

operator!(Passwords, |it| it.child::<Secret>(), |spec, cx| {
    let mut secret = GeneratedSecret::new(cx, "login")?;
    let password = secret.password("password");
    secret.set("uri", format!("{password}@{}", spec["host"]));
    Ok(Desired::new().child(secret.child()).status(&json!({ "password": password })))
});

#[test]
fn a_password_outlasts_changes_to_the_rest_of_its_secret() {
    let mut sim = Simulation::<Passwords>::new("spec: { host: a }");
    sim.assert_stable();
    let (first, password) = (sim.child::<Secret>("login"), sim.status()["password"].take());
    assert!(regex::Regex::new("^[[:alnum:]]{32}$").unwrap().is_match(password.as_str().unwrap()));
    sim.patch_parent("spec: { host: b }");
    sim.assert_stable();
    assert_eq!(sim.status()["password"], password);
    assert_ne!(sim.child::<Secret>("login")["data"]["uri"], first["data"]["uri"]);
}

#[test]
fn a_password_that_somebody_changed_is_taken_up() {
    let mut sim = Simulation::<Passwords>::new("{}");
    sim.settle().unwrap();
    sim.patch_child::<Secret>("login", "data: { password: c2VzYW1l }");
    sim.assert_stable();
    assert_eq!(sim.status()["password"], "sesame");
}

operator!(Migration, |it| it.child::<Job>().child::<ConfigMap>(), |spec, cx| {
    let run = run_once(cx, Child::of::<Job>("migrate", json!({ "spec": { "ttlSecondsAfterFinished": spec["ttl"] } })))?;
    Ok(run.desired.status(&run.state))
});

#[test]
fn a_finished_job_goes_after_its_ttl_and_does_not_come_back() {
    for (health, state) in [(Health::Ready, "Succeeded"), (Health::Failed("no luck".into()), "Failed")] {
        let mut sim = Simulation::<Migration>::new("spec: { ttl: 60 }");
        sim.assert_stable();
        assert_eq!(sim.child::<Job>("migrate")["spec"], json!({}), "Kubernetes must not delete it unseen");
        assert_eq!(sim.status()["state"], "Running");
        sim.set_health::<Job>("migrate", health);
        sim.assert_stable();
        sim.advance(Duration::from_secs(60));
        assert_eq!(lines(sim.settle()), ["deleted Job migrate"]);
        // As after a restore.
        sim.patch_parent("status: null");
        assert_eq!(lines(sim.settle()), ["wrote the status"]);
        assert_eq!(sim.status()["state"], state);
    }
}

#[test]
fn a_job_stays_until_its_outcome_is_stored() {
    let mut sim = Simulation::<Migration>::new("spec: { ttl: 0 }");
    sim.settle().unwrap();
    sim.refuse::<ConfigMap>("migrate-run", true);
    sim.set_health::<Job>("migrate", Health::Ready);
    sim.settle().unwrap_err();
    assert_eq!(sim.names::<Job>(), ["migrate"]);
}

#[test]
fn a_job_that_is_deleted_midway_has_failed() {
    let mut sim = Simulation::<Migration>::new("{}");
    sim.settle().unwrap();
    sim.delete::<Job>("migrate");
    sim.assert_stable();
    assert_eq!((sim.names::<Job>().len(), &sim.status()["state"]), (0, &json!("Failed")));
}

operator!(Members, |it| it.child::<StatefulSet>(), |spec, cx| {
    let rollout = roll(cx, ["a", "b", "c"].map(|name| Child::of::<StatefulSet>(name, json!({ "spec": spec }))))?;
    Ok(Desired::new().children(rollout.children).status(&json!({ "done": rollout.done })))
});

fn images(sim: &mut Simulation<Members>) -> Value {
    sim.settle().unwrap();
    ["a", "b", "c"].map(|name| sim.child::<StatefulSet>(name)["spec"]["image"].take()).into()
}

fn upgrading() -> Simulation<Members> {
    let mut sim = Simulation::new("spec: { image: 1 }");
    sim.settle_ready().unwrap();
    sim.patch_parent("spec: { image: 2 }");
    sim
}

#[test]
fn members_are_updated_one_at_a_time() {
    let mut sim = upgrading();
    for (name, expected) in [("a", [2, 1, 1]), ("b", [2, 2, 1]), ("c", [2, 2, 2])] {
        assert_eq!((images(&mut sim), &sim.status()["done"]), (json!(expected), &json!(false)));
        sim.set_health::<StatefulSet>(name, Health::Ready);
    }
    sim.assert_stable();
    assert_eq!(sim.status()["done"], true);
}

#[test]
fn a_bad_change_stops_at_one_member_and_reverting_recovers() {
    let mut sim = upgrading();
    sim.settle().unwrap();
    sim.set_health::<StatefulSet>("a", Health::Failed("no such image".into()));
    sim.set_health::<StatefulSet>("c", Health::Progressing("restarting".into()));
    assert_eq!(images(&mut sim), json!([2, 1, 1]));
    sim.set_health::<StatefulSet>("c", Health::Ready);
    sim.patch_parent("spec: { image: 1 }");
    assert_eq!(images(&mut sim), json!([1, 1, 1]));
}

#[test]
fn a_member_that_is_down_goes_before_a_healthy_one() {
    let mut sim = upgrading();
    sim.set_health::<StatefulSet>("c", Health::Failed("crashing".into()));
    assert_eq!(images(&mut sim), json!([1, 1, 2]));
}

#[test]
fn a_stuck_rollout_does_not_hold_back_a_lost_member() {
    let mut sim = upgrading();
    sim.settle().unwrap();
    sim.delete::<StatefulSet>("c");
    assert_eq!(lines(sim.settle()), ["created StatefulSet c"]);
}

#[test]
fn the_checksum_of_a_float_does_not_depend_on_how_it_is_printed() {
    assert_eq!(checksum(&json!({ "a": [1e16] })), "ca390342dd5d658949da04fd2844f7da");
}

#[test]
fn a_checksum_ignores_the_order_of_keys() {
    #[derive(Serialize)]
    struct Backwards {
        b: u8,
        a: u8,
    }
    assert_eq!(checksum(&Backwards { b: 2, a: 1 }), checksum(&json!({ "a": 1, "b": 2 })));
    assert_ne!(checksum(&Backwards { b: 1, a: 2 }), checksum(&json!({ "a": 1, "b": 2 })));
}
