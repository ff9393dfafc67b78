//! Tells the user how the database is, and what it waits for.

use pintle_sdk::prelude::*;

use crate::{
    api::{LastBackup, Phase, SampleDb, Status, owner},
    decide::{Progress, View, can_fail_over},
    names::Names,
    observe::Observation,
    record::{Member, Record, Stage},
    rules::Established,
};

pub struct Report<'a> {
    pub db: &'a SampleDb,
    pub names: Names<'a>,
    pub record: &'a Record,
    pub view: &'a View,
    pub seen: &'a Observation,
    pub refusal: Option<Error>,
    /// Whether the decision was to do nothing.
    pub settled: bool,
}

impl Report<'_> {
    pub fn add_to(&self, desired: Desired, established: Established, cx: &Context) -> Desired {
        let Self { record, names, .. } = *self;
        let status = Status {
            phase: self.phase(),
            primary: (record.stage != Stage::New).then(|| names.pod(record.primary)),
            partner: record.partner.filter(|_| record.proven).map(|partner| names.pod(partner)),
            ready_members: self.view.ready.len() as u8,
            image: established.image,
            storage: established.storage,
            last_backup: self.last_backup(),
        };
        let before = self.db.status.as_ref().and_then(|status| status.primary.as_ref());
        if let (Some(old), Some(new)) = (before, &status.primary)
            && old != new
        {
            cx.event("PrimaryChanged", format_args!("{new} takes over from {old}"));
        }
        let backed_up = self.backed_up(status.last_backup.as_ref());
        backed_up.into_iter().fold(desired.status(&status).condition(self.ready()), Desired::condition)
    }

    fn phase(&self) -> Phase {
        let Self { record, view, seen, .. } = *self;
        let takes_writes = seen.is_ready(record.primary) && record.partner.is_none_or(|partner| seen.is_ready(partner));
        if record.stage == Stage::Serving && record.owner == owner(self.db) && takes_writes {
            Phase::Running
        } else if self.restore_failed() || (self.trouble(record.primary).is_some() && !can_fail_over(record, view)) {
            Phase::Failed
        } else {
            Phase::Pending
        }
    }

    fn ready(&self) -> Condition {
        let Self { record, names, view, seen, .. } = *self;
        if let Some(refusal) = &self.refusal {
            return Condition::not_ready(refusal.reason(), refusal.message());
        }
        let mut primary_first = [record.primary].into_iter().chain(record.standbys());
        if let Some((member, trouble)) = primary_first.find_map(|member| Some((member, self.trouble(member)?))) {
            return Condition::not_ready("MemberFailed", format_args!("{}: {trouble}", names.pod(member)));
        }
        if let Some(cause) =
            ["member", "order", "restore", "survey"].into_iter().find_map(|kind| seen.unschedulable(kind))
        {
            return Condition::not_ready("Unschedulable", cause);
        }
        let primary = names.pod(record.primary);
        let (reason, message) = match record.stage {
            _ if record.owner != owner(self.db) => (
                "CheckingRecord",
                format!("the objects were restored; waiting for {primary} and its partner to confirm them"),
            ),
            Stage::New => ("Creating", format!("waiting for {primary} to start")),
            Stage::Restoring if self.restore_failed() => {
                let last = seen.outcomes("restore").max_by_key(|outcome| outcome.time);
                ("RestoreFailed", last.map_or("its Job failed", |outcome| outcome.message).to_owned())
            }
            Stage::Restoring => ("Restoring", "the backup is being loaded".to_owned()),
            Stage::Serving if !seen.is_ready(record.primary) && can_fail_over(record, view) => {
                ("FailingOver", format!("{primary} is not ready, and is replaced unless it is back soon"))
            }
            Stage::Serving if !seen.is_ready(record.primary) => (
                "PrimaryNotReady",
                format!("waiting for {primary}, since no ready member is known to hold all its writes"),
            ),
            Stage::Serving if !view.outdated.is_empty() => {
                ("Updating", format!("{} of {} members are yet to be updated", view.outdated.len(), view.size))
            }
            Stage::Serving => match record.standbys().find(|&member| !seen.is_ready(member)) {
                Some(member) => ("MemberNotReady", format!("waiting for {}", names.pod(member))),
                None if record.proven && self.settled => return Condition::ready(),
                None => ("Synchronizing", format!("waiting for proof that {primary} and its partner are in step")),
            },
        };
        Condition::not_ready(reason, message)
    }

    fn restore_failed(&self) -> bool {
        self.record.stage == Stage::Restoring && self.view.restore == Some(Progress::Failed)
    }

    fn trouble(&self, member: Member) -> Option<&str> {
        self.seen.members.get(&member)?.trouble.as_deref()
    }

    /// A backup's Pod ends with the backup's name and time. The status remembers them once the Pod is gone.
    fn last_backup(&self) -> Option<LastBackup> {
        let succeeded = self.seen.outcomes("backup").filter(|outcome| outcome.succeeded);
        let remembered = self.db.status.as_ref().and_then(|status| status.last_backup.clone());
        succeeded
            .filter_map(|outcome| outcome.message.split_once(' '))
            .filter_map(|(name, time)| Some(LastBackup { name: name.into(), time: time.parse().ok()? }))
            .chain(remembered)
            .max_by_key(|backup| backup.time)
    }

    fn backed_up(&self, last: Option<&LastBackup>) -> Option<Condition> {
        self.db.spec.backup.as_ref()?;
        let failures = self.seen.outcomes("backup").filter(|outcome| !outcome.succeeded);
        let failure = failures.filter(|failure| last.is_none_or(|last| last.time < failure.time));
        Some(match (failure.max_by_key(|failure| failure.time), self.seen.unschedulable("backup"), last) {
            (Some(failure), ..) => Condition::new("BackedUp", false, "BackupFailed", failure.message),
            (_, Some(cause), None) => Condition::new("BackedUp", false, "Unschedulable", cause),
            (.., Some(last)) => Condition::new("BackedUp", true, "Succeeded", format_args!("{} succeeded", last.name)),
            (.., None) => Condition::new("BackedUp", false, "NoBackupYet", "no backup has been made yet"),
        })
    }
}
