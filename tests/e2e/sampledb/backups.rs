//! The scripts that back up and restore.

use std::{fs, path::Path, process::Command};

use pintle_harness::{root, run};

use super::containers::{Containers, Member, POSTGRES_USER};

/// A backup that release 0.1.0 made before a deletion, and the SQL that had filled its database.
const RELEASED_BACKUP: &str = "tests/compatibility/0.1.0.sampledb-backup";
const CONTENT: &str = include_str!("../../compatibility/0.1.0.sampledb-backup.sql");

fn empty_database(db: &Containers) -> Member<'_> {
    db.set_record("epoch=1 term=1 stage=new members=0 primary=0 partner=");
    db.start(0).ready()
}

fn copy_backup(backup: &Path, db: &Containers, name: &str) {
    run(Command::new("cp").arg("-R").arg(backup).arg(db.path("backups").join(name))).ok();
}

/// pg_dump prints the roles' settings in no fixed order.
fn sorted_lines(dump: &str) -> Vec<&str> {
    let mut lines: Vec<_> = dump.lines().collect();
    lines.sort_unstable();
    lines
}

#[track_caller]
fn assert_same_dump(restored: &str, source: &str) {
    let lost: Vec<_> = source.lines().filter(|line| !restored.contains(line)).collect();
    assert!(
        sorted_lines(restored) == sorted_lines(source),
        "the restored database lacks {lost:#?}\nand is\n{restored}"
    );
}

#[test]
fn a_restored_database_dumps_as_its_source_does() {
    let (source_db, copy_db) = (Containers::new(POSTGRES_USER), Containers::new(1_000_660_000));
    let (source, copy) = (empty_database(&source_db), empty_database(&copy_db));
    source.sql(CONTENT);
    source.sql("ALTER DATABASE app CONNECTION LIMIT 40; ALTER DATABASE app OWNER TO \"Report's \"\"owner\"\"\"");
    source_db.job("backup", &[("BACKUP", "monday")]).ok();
    assert!(source_db.termination_message("backup").starts_with("monday 20"));

    copy_backup(&source_db.path("backups/monday"), &copy_db, "monday");
    // The second run is a Job that is retried after its work was done.
    for _ in 0..2 {
        copy_db.job("restore", &[("BACKUP", "monday")]).ok();
        assert_same_dump(&copy.full_dump(), &source.full_dump());
    }
}

#[test]
fn a_last_backup_shuts_clients_out_of_its_source_only_whichever_release_made_it() {
    let source_db = Containers::new(POSTGRES_USER);
    let source = empty_database(&source_db);
    source.sql(CONTENT);
    let expected = source.full_dump();
    source_db.job("backup", &[("BACKUP", "final"), ("LAST", "true")]).ok();
    assert!(source.connect_as_app().err().contains("too many connections"));

    for backup in [root().join(RELEASED_BACKUP), source_db.path("backups/final")] {
        let db = Containers::new(POSTGRES_USER);
        let copy = empty_database(&db);
        copy_backup(&backup, &db, "final");
        db.job("restore", &[("BACKUP", "final")]).ok();
        assert_same_dump(&copy.full_dump(), &expected);
        copy.connect_as_app().ok();
    }
}

#[test]
fn a_restore_that_cannot_load_everything_fails_and_loads_nothing() {
    let db = Containers::new(POSTGRES_USER);
    let member = empty_database(&db);
    let empty = member.full_dump();
    let damaged = |name: &str, file: &str, damage: fn(&mut Vec<u8>)| {
        copy_backup(&root().join(RELEASED_BACKUP), &db, name);
        let path = db.path("backups").join(name).join(file);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(path, bytes).unwrap();
    };
    damaged("cut-short", "app.dump", |dump| dump.truncate(dump.len() - 100));
    damaged("bad-role", "roles.sql", |roles| roles.extend(b"ALTER ROLE app SET no_such_setting = 1;\n"));

    for (backup, cause) in
        [("cut-short", "end of file"), ("bad-role", "no_such_setting"), ("absent", "holds: bad-role cut-short")]
    {
        let error = db.job("restore", &[("BACKUP", backup)]).err();
        assert!(error.contains(cause), "{error}");
        assert_same_dump(&member.full_dump(), &empty);
    }
}

#[test]
fn only_this_databases_oldest_scheduled_backups_expire() {
    let db = Containers::new(POSTGRES_USER);
    let _member = empty_database(&db);
    for name in ["monday", "scheduled-1", "scheduled-19990101", "scheduled-20010101"] {
        copy_backup(&root().join(RELEASED_BACKUP), &db, name);
    }
    fs::write(db.path("backups/scheduled-1/id"), "0000cafe\n").unwrap();

    db.job("backup", &[("KEEP", "2")]).ok();
    let message = db.termination_message("backup");
    let entries = fs::read_dir(db.path("backups")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    assert_eq!(names, ["monday", "scheduled-1", "scheduled-20010101", message.split(' ').next().unwrap()]);
}
