//! One call: read the record, look at the members, decide, and describe the children.

use std::collections::BTreeSet;

use pintle_sdk::{k8s::core::v1::ConfigMap, prelude::*};

use crate::{
    api::{LastBackup, Phase, SampleDb, Status, owner},
    children::{self, Builder},
    decide::{self, Step, View},
    names::Names,
    observe::{self, Observation},
    record::{Record, Stage},
    rules::{self, Established},
    status::Report,
};

pub fn reconcile(db: &SampleDb, cx: &Context) -> Result<Desired> {
    match stored_record(db, cx) {
        Ok(Some(record)) => run(db, cx, &record, None),
        Ok(None) => create(db, cx),
        Err(cause) => Ok(freeze(db, cx, &cause)),
    }
}

pub fn finalize(db: &SampleDb, cx: &Context) -> Result<Progress> {
    let Some(deleted) = db.metadata.deletion_timestamp.as_ref().filter(|_| db.spec.backs_up_on_delete()) else {
        return Ok(Progress::Done);
    };
    let names = Names(db.name());
    let time = Time::from(deleted.clone()).to_string();
    let backup = format!("final-{}", time.replace(['-', ':', 'Z'], "").replace('T', "-"));
    // Success is stored first, since this may be called again when some of the children are already gone.
    let status = db.status.clone().unwrap_or_default();
    if status.last_backup.as_ref().is_some_and(|last| last.name == backup) {
        cx.event("BackedUp", format_args!("the last backup is {backup}, on the claim {}", names.backup_claim()));
        return Ok(Progress::Done);
    }
    if observe::progress(cx, &names.backup_job(&backup)) == decide::Progress::Succeeded {
        let status = Status { last_backup: Some(LastBackup { name: backup, time: cx.now() }), ..status };
        return Ok(Progress::Pending(children::freeze(db, cx).status(&status).requeue_after(Duration::ZERO)));
    }
    let record = match stored_record(db, cx) {
        Ok(Some(record)) if record.stage == Stage::Serving => record,
        // No client has ever been let in.
        Ok(_) => return Ok(Progress::Done),
        Err(cause) => return Ok(Progress::Pending(freeze(db, cx, &cause))),
    };
    let waiting = format!("waiting for the backup {backup}; unset spec.backup.onDelete to delete without it");
    let desired = run(db, cx, &record, Some(&backup))?;
    Ok(Progress::Pending(desired.condition(Condition::not_ready("BackingUp", waiting))))
}

/// `None` only if there can be no data. Guessing at a lost record could make a stale member the primary.
fn stored_record(db: &SampleDb, cx: &Context) -> Result<Option<Record>> {
    let names = Names(db.name());
    let name = names.record();
    let lost = |cause: String| {
        let advice = "nothing is changed, and there is no failover, until it is put back from a member's /data/record";
        Error::invalid("RecordLost", format_args!("ConfigMap {name} {cause}; {advice}"))
    };
    if let Some(stored) = cx.child::<ConfigMap>(&name) {
        let line: String = stored.field("/data/record")?.unwrap_or_default();
        return line.parse().map(Some).map_err(|cause| lost(format!("is damaged: {cause}")));
    }
    match observe::claim_with_data(cx, names)? {
        Some(claim) if *claim.health() == Health::Terminating => {
            Err(Error::retry("WaitingForOldVolumes", format_args!("the claim {} is still being deleted", claim.name())))
        }
        Some(claim) => Err(lost(format!("is gone, but the claim {} may hold data", claim.name()))),
        None => Ok(None),
    }
}

/// Stores the first record. The members follow once it has been read back.
fn create(db: &SampleDb, cx: &Context) -> Result<Desired> {
    if let Err(refusal) = rules::check_name(db.name()).and_then(|()| rules::check(&db.spec, &Established::default())) {
        // An error carries no status, so the phase is stored first.
        if db.status.as_ref().is_some_and(|status| status.phase == Phase::Failed) {
            return Err(refusal);
        }
        return Ok(with_phase(db, children::keep_all(cx), Phase::Failed, &refusal).requeue_after(Duration::ZERO));
    }
    let id = cx.random_bytes(4).into_iter().fold(0, |id, byte| id << 8 | u32::from(byte));
    let record = children::record(db, cx, &Record::new(id, owner(db), db.spec.size))?;
    Ok(children::keep_all(cx)
        .child(record)
        .status(&Status::default())
        .condition(Condition::not_ready("Creating", "the database is being created")))
}

fn freeze(db: &SampleDb, cx: &Context, cause: &Error) -> Desired {
    let phase = if cause.is_retried() { Phase::Pending } else { Phase::Failed };
    with_phase(db, children::freeze(db, cx), phase, cause)
}

fn with_phase(db: &SampleDb, desired: Desired, phase: Phase, cause: &Error) -> Desired {
    let last_backup = db.status.as_ref().and_then(|status| status.last_backup.clone());
    desired
        .status(&Status { phase, last_backup, ..Status::default() })
        .condition(Condition::not_ready(cause.reason(), cause.message()))
}

fn run(db: &SampleDb, cx: &Context, record: &Record, last_backup: Option<&str>) -> Result<Desired> {
    let names = Names(db.name());
    let seen = Observation::new(cx, names, record)?;
    let established = seen.established(cx, names, record)?;
    // A refused spec is not an error, since that would stop failover too. The database just stays as it is.
    let refusal = rules::check(&db.spec, &established).err();
    let builder = Builder { db, cx, names, record, seen: &seen, accepted: refusal.is_none() };

    let view = View {
        now_ms: u64::try_from(cx.now().0.as_millisecond()).unwrap_or_default(),
        size: if builder.accepted { db.spec.size } else { record.members.len() as u8 },
        ready: record.members.iter().copied().filter(|&member| seen.is_ready(member)).collect(),
        failed: seen
            .members
            .iter()
            .filter(|(_, state)| state.trouble.is_some() || state.unschedulable)
            .map(|(&member, _)| member)
            .collect(),
        outdated: builder.outdated(),
        order: observe::progress(cx, &names.order_job(record)),
        restore: db.spec.restore.as_ref().map(|restore| observe::progress(cx, &names.restore_job(restore))),
    };
    let step =
        if record.owner == owner(db) { decide::decide(record, &view) } else { check_restored(db, cx, record, &seen)? };
    let (next, updating) = match &step {
        Step::Store(next) => (next, BTreeSet::new()),
        Step::Update(members) => (record, members.clone()),
        Step::Rest | Step::Wait(_) => (record, BTreeSet::new()),
    };
    let desired = builder.build(next, &updating, last_backup)?;
    let report = Report { db, names, record, view: &view, seen: &seen, refusal, settled: step == Step::Rest };
    let desired = report.add_to(desired, established, cx);
    Ok(match step {
        Step::Wait(ms) => desired.requeue_after(Duration::from_millis(ms)),
        _ => desired,
    })
}

/// Decides nothing on a restored record until the members have said whether they know a newer one.
fn check_restored(db: &SampleDb, cx: &Context, record: &Record, seen: &Observation) -> Result<Step> {
    let names = Names(db.name());
    if record.stage == Stage::New && observe::claim_with_data(cx, names)?.is_none() {
        return Ok(decide::adopt(record.clone(), owner(db)));
    }
    let job = names.survey_job(owner(db));
    let answers = seen.outcomes("survey").filter(|outcome| outcome.succeeded && outcome.pod.starts_with(&job));
    let newest = answers.filter_map(|outcome| outcome.message.parse().ok()).next();
    Ok(newest.map_or(Step::Rest, |newest| decide::adopt(newest, owner(db))))
}
