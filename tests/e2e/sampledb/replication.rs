//! The members' scripts: bootstrap, clone, promotion and rewind.

use std::fs;

use super::containers::{Containers, Member, POSTGRES_USER};

const ROWS: &str = "SELECT string_agg(word, ' ' ORDER BY word) FROM words";
/// Holds one copy of a new database with its log, but not two.
const SMALL_VOLUME: u64 = 85 << 20;

/// A primary and its proven partner, which both hold the row `first`.
fn pair(db: &Containers) -> (Member<'_>, Member<'_>) {
    db.set_record("epoch=1 term=1 stage=new members=0,1 primary=0 partner=");
    let primary = db.start(0).ready();
    let partner = db.start(1).ready();
    db.prove("epoch=2 term=1 stage=serving members=0,1 primary=0 partner=1");
    primary.sql("CREATE TABLE words (word text); INSERT INTO words VALUES ('first')");
    (primary, partner)
}

/// Makes a stopped standby clone at its next start, and marks its data so that the test can tell it from a clone.
fn force_clone(db: &Containers, member: u8) {
    let data = db.volume(member).join("pgdata");
    fs::rename(data.join("standby.signal"), data.join("old-copy")).unwrap();
}

fn has_old_copy(db: &Containers, member: u8) -> bool {
    db.volume(member).join("pgdata/old-copy").exists()
}

fn fail_over_and_rewind(db: &Containers) {
    let (old, new) = pair(db);
    old.connect_as_app().ok();
    drop(new);
    old.sql("SET synchronous_commit = local; INSERT INTO words VALUES ('unacknowledged')");
    drop(old);

    let new = db.start(1).ready();
    db.prove("epoch=3 term=2 stage=serving members=0,1 primary=1 partner=");
    new.sql("INSERT INTO words VALUES ('second')");
    new.connect_as_app().ok();

    let old = db.start(0).ready();
    db.prove("epoch=4 term=2 stage=serving members=0,1 primary=1 partner=0");
    old.wait_answer(ROWS, "first second");
    assert!(old.log().contains("rewinding to member 1") && !old.log().contains("cloning"), "{}", old.log());

    // A record that was restored from before the failover gives way to the one that the members know.
    db.set_record("epoch=2 term=1 stage=serving members=0,1 primary=0 partner=1");
    db.job("survey", &[]).ok();
    assert!(db.termination_message("survey").contains("epoch=4 term=2"));
}

#[test]
fn the_partner_takes_over_with_every_acknowledged_write_and_the_old_primary_is_rewound() {
    fail_over_and_rewind(&Containers::new(POSTGRES_USER));
}

#[test]
fn members_run_as_a_user_that_the_image_does_not_know() {
    fail_over_and_rewind(&Containers::new(1_000_660_000));
}

#[test]
fn a_primary_with_an_empty_volume_makes_no_new_database() {
    let db = Containers::new(POSTGRES_USER);
    db.set_record("epoch=2 term=1 stage=serving members=0 primary=0 partner=");
    assert!(db.start(0).refusal().contains("its volume is empty"));
    assert!(!db.volume(0).join("pgdata").exists());
}

#[test]
fn data_makes_room_for_a_clone_only_once_no_acknowledged_write_depends_on_it() {
    let db = Containers::new(POSTGRES_USER);
    let (primary, partner) = pair(&db);
    drop(partner);
    force_clone(&db, 1);
    let assert_keeps_its_data = || {
        let refusal = db.start_on_small_volume(1, SMALL_VOLUME).refusal();
        assert!(refusal.contains("spec.storage"), "{refusal}");
        assert!(has_old_copy(&db, 1));
    };
    assert_keeps_its_data();

    // Another partner is named, but holds nothing yet.
    let record = "epoch=3 term=1 stage=serving members=0,1,2 primary=0 partner=2";
    db.set_record(record);
    primary.wait_answer("SHOW synchronous_standby_names", "member_2_term_1");
    assert_keeps_its_data();

    let new_partner = db.start(2).ready();
    db.prove(record);
    db.start_on_small_volume(1, SMALL_VOLUME).ready().wait_answer(ROWS, "first");

    // The stale member of a pair is never promoted, so it need not wait either.
    drop(new_partner);
    db.prove("epoch=4 term=1 stage=serving members=0,1 primary=0 partner=");
    db.start_on_small_volume(1, SMALL_VOLUME).ready().wait_answer(ROWS, "first");

    fs::remove_dir_all(db.volume(1)).unwrap();
    assert!(db.start_on_small_volume(1, 20 << 20).refusal().contains("does not fit"));
}

#[test]
fn a_crash_between_the_two_renames_of_a_clone_loses_neither_copy() {
    let db = Containers::new(POSTGRES_USER);
    drop(pair(&db));
    fs::rename(db.volume(1).join("pgdata"), db.volume(1).join("incoming")).unwrap();
    fs::create_dir(db.volume(1).join("outgoing")).unwrap();

    db.start(1).ready().wait_answer(ROWS, "first");
}
