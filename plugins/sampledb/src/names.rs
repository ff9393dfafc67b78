//! What a SampleDB's objects are called and labelled. The scripts know `member` and `read_write` too.

use pintle_sdk::{patterns::checksum, prelude::*};

use crate::{
    api::Restore,
    record::{MAX_MEMBERS, Member, Record},
};

/// Leaves room for the longest suffix within the 52 characters of a CronJob and the 63 of a Job.
pub const MAX_NAME_LENGTH: usize = 40;

pub const COMPONENT: &str = "app.kubernetes.io/component";
/// On a member's Pod template: a hash of the rest of it.
pub const REVISION: &str = "sampledb.example.com/revision";
const INSTANCE: &str = "app.kubernetes.io/instance";
const APPLICATION: &str = "app.kubernetes.io/name";
const MEMBER: &str = "sampledb.example.com/member";

#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a str);

impl Names<'_> {
    /// Its StatefulSet, claim and Service.
    pub fn member(self, member: Member) -> String {
        self.with(member)
    }

    pub fn member_of(self, name: &str) -> Option<Member> {
        (0..MAX_MEMBERS).find(|&member| self.member(member) == name)
    }

    pub fn pod(self, member: Member) -> String {
        self.with(format_args!("{member}-0"))
    }

    pub fn record(self) -> String {
        self.with("record")
    }

    pub fn scripts(self) -> String {
        self.with("scripts")
    }

    pub fn credentials(self) -> String {
        self.with("credentials")
    }

    pub fn superuser(self) -> String {
        self.with("superuser")
    }

    pub fn read_write(self) -> String {
        self.with("rw")
    }

    pub fn read_only(self) -> String {
        self.with("ro")
    }

    pub fn budget(self) -> String {
        self.with("members")
    }

    pub fn backup_claim(self) -> String {
        self.with("backups")
    }

    pub fn backup_schedule(self) -> String {
        self.with("backup")
    }

    pub fn backup_job(self, backup: &str) -> String {
        self.with(format_args!("backup-{}", &checksum(&backup)[..10]))
    }

    pub fn restore_job(self, restore: &Restore) -> String {
        self.with(format_args!("restore-{}", &checksum(restore)[..10]))
    }

    /// With the id in it, a Job left by an earlier database of this name proves nothing.
    pub fn order_job(self, record: &Record) -> String {
        self.with(format_args!("order-{:05x}-{}", record.id >> 12, record.epoch))
    }

    pub fn survey_job(self, owner: u32) -> String {
        self.with(format_args!("survey-{owner:08x}"))
    }

    pub fn is_order_job(self, name: &str) -> bool {
        name.starts_with(&self.with("order-"))
    }

    /// Selects every Pod of the database.
    pub fn selector(self) -> String {
        format!("{APPLICATION}=sampledb,{INSTANCE}={}", self.0)
    }

    pub fn labels(self, component: &str) -> Value {
        json!({ APPLICATION: "sampledb", INSTANCE: self.0, COMPONENT: component })
    }

    pub fn select_member(self, member: impl ToString) -> Value {
        let mut labels = self.labels("member");
        labels[MEMBER] = member.to_string().into();
        labels
    }

    pub fn select_all_but(self, member: Member) -> Value {
        let mut labels = self.labels("member");
        labels[other_than(member)] = "true".into();
        labels
    }

    /// A Service cannot select by "is not", and relabelling a Pod by its role would restart it. So each Pod says
    /// which members it is not.
    pub fn member_labels(self, member: Member) -> Value {
        let mut labels = self.select_member(member);
        for other in (0..MAX_MEMBERS).filter(|&other| other != member) {
            labels[other_than(other)] = "true".into();
        }
        labels
    }

    fn with(self, suffix: impl std::fmt::Display) -> String {
        format!("{}-{suffix}", self.0)
    }
}

fn other_than(member: Member) -> String {
    format!("sampledb.example.com/not-{member}")
}
