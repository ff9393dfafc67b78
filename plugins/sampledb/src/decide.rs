//! The next step for a database: a pure function of the stored record and of how the members look.
//!
//! Safety rests on the record alone, so a stale or wrong view of the members can cost time but no data:
//!
//! - Only a proven partner is promoted. It holds every acknowledged write, and by ceasing to confirm the old
//!   primary's commits it fences that primary.
//! - Every change of primary or partner takes the proof away, until an order for that very epoch succeeds.

use std::collections::BTreeSet;

use crate::record::{Doubt, MAX_MEMBERS, Member, Record, Stage};

/// Long enough for a restarted container to come back.
const PRIMARY_GRACE_MS: u64 = 8_000;
/// Shorter, since commits wait meanwhile and a change of partner costs little.
const PARTNER_GRACE_MS: u64 = 4_000;

#[derive(Clone, Debug, Default)]
pub struct View {
    pub now_ms: u64,
    pub size: Member,
    /// Members whose Pod is ready, and is the one that its StatefulSet asks for.
    pub ready: BTreeSet<Member>,
    /// Members whose Pod has tried to run and cannot.
    pub failed: BTreeSet<Member>,
    /// Members whose StatefulSet asks for another image or other settings than the spec does.
    pub outdated: BTreeSet<Member>,
    /// The Job that carries the record's epoch to the members.
    pub order: Progress,
    /// The Job that loads a backup, if the spec asks for one.
    pub restore: Option<Progress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Pending,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Rest,
    /// Decide again after this many milliseconds.
    Wait(u64),
    /// Replace the record, if it is still the one that was read.
    Store(Record),
    /// Give these members the spec's image and settings, which restarts them.
    Update(BTreeSet<Member>),
}

pub fn decide(record: &Record, view: &View) -> Step {
    let state = State { record, view };
    if record.stage == Stage::New {
        return state.bootstrap();
    }
    state
        .note_progress()
        .or_else(|| state.replace_the_missing())
        .or_else(|| state.resize())
        .or_else(|| state.find_a_partner())
        .or_else(|| state.roll())
        .unwrap_or(Step::Rest)
}

/// Takes over a restored record, given the newest that its primary and partner know of.
pub fn adopt(newest: Record, owner: u32) -> Step {
    Step::Store(Record { owner, epoch: newest.epoch + 1, proven: false, handover: false, doubt: None, ..newest })
}

/// Whether the primary could be replaced now.
pub fn can_fail_over(record: &Record, view: &View) -> bool {
    record.proven && record.partner.is_some_and(|partner| view.ready.contains(&partner))
}

struct State<'a> {
    record: &'a Record,
    view: &'a View,
}

impl State<'_> {
    fn bootstrap(&self) -> Step {
        if self.is_ready(self.record.primary) {
            let stage = if self.view.restore.is_some() { Stage::Restoring } else { Stage::Serving };
            self.announce(Record { stage, ..self.record.clone() })
        } else if self.record.members.len() != usize::from(self.view.size) {
            self.announce(Record::new(self.record.id, self.record.owner, self.view.size))
        } else if self.view.outdated.is_empty() {
            Step::Rest
        } else {
            Step::Update(self.view.outdated.clone())
        }
    }

    fn note_progress(&self) -> Option<Step> {
        let record = self.record;
        match self.view.order {
            Progress::Succeeded if !record.proven => {
                return Some(Step::Store(Record { proven: true, ..record.clone() }));
            }
            // The partner may look ready and still be unable to reach the primary, so the next attempt tries another.
            Progress::Failed if !record.proven => {
                return Some(self.change_partner(record.partner.and(self.spare()).or(record.partner)));
            }
            _ => {}
        }
        let restored =
            record.stage == Stage::Restoring && matches!(self.view.restore, None | Some(Progress::Succeeded));
        restored.then(|| self.announce(Record { stage: Stage::Serving, ..record.clone() }))
    }

    /// The clock runs only while a replacement is at hand, so that after an outage of all members the one that
    /// happens to start first does not at once displace the others.
    fn replace_the_missing(&self) -> Option<Step> {
        let record = self.record;
        let remedy = match record.partner {
            Some(partner) if !self.is_ready(record.primary) && can_fail_over(record, self.view) => {
                Some((record.primary, PRIMARY_GRACE_MS, self.promote(partner)))
            }
            Some(partner) if self.is_ready(record.primary) && !self.is_ready(partner) => {
                self.relieve_partner().map(|step| (partner, PARTNER_GRACE_MS, step))
            }
            _ => None,
        };
        let Some((member, grace_ms, step)) = remedy else {
            return record.doubt.map(|_| Step::Store(Record { doubt: None, ..record.clone() }));
        };
        let now_ms = self.view.now_ms;
        Some(match record.doubt {
            Some(doubt) if doubt.member == member && doubt.since_ms <= now_ms + grace_ms => {
                match (doubt.since_ms + grace_ms).saturating_sub(now_ms) {
                    0 => step,
                    left_ms => Step::Wait(left_ms),
                }
            }
            _ => Step::Store(Record { doubt: Some(Doubt { member, since_ms: now_ms }), ..record.clone() }),
        })
    }

    fn resize(&self) -> Option<Step> {
        let record = self.record;
        let size = usize::from(self.view.size);
        let mut members = record.members.clone();
        if members.len() < size {
            let unused = (0..MAX_MEMBERS).filter(|member| !record.members.contains(member));
            members.extend(unused.take(size - record.members.len()));
            return Some(self.announce(Record { members, ..record.clone() }));
        }
        if members.len() == size || !self.is_ready(record.primary) {
            return None;
        }
        let bystanders = record.standbys().filter(|&member| Some(member) != record.partner);
        let Some(leaving) = bystanders.max_by_key(|&member| (!self.is_ready(member), member)) else {
            return self.relieve_partner();
        };
        // Until the proof, commits may still be waiting for a former partner.
        if !record.proven && self.is_ready(leaving) {
            return Some(Step::Rest);
        }
        members.remove(&leaving);
        Some(self.announce(Record { members, ..record.clone() }))
    }

    fn find_a_partner(&self) -> Option<Step> {
        if self.record.partner.is_some() || !self.is_ready(self.record.primary) {
            return None;
        }
        // In a pair, an outdated standby was relieved so that it can be restarted.
        let spare = self.spare().filter(|&spare| !(self.may_write_alone() && self.is_outdated(spare)))?;
        Some(self.change_partner(Some(spare)))
    }

    /// Updates one member at a time, the primary last, and goes on only while every updated member works.
    fn roll(&self) -> Option<Step> {
        let record = self.record;
        let update = |member| Some(Step::Update(BTreeSet::from([member])));
        if self.view.failed.contains(&record.primary) && self.is_outdated(record.primary) {
            // It could not be replaced, a new member cannot start without it, and the change may be the cure.
            return update(record.primary);
        }
        let waiting = record.members.iter().any(|&member| !self.is_outdated(member) && !self.is_ready(member));
        if waiting || self.view.outdated.is_empty() {
            return record.handover.then(|| Step::Store(Record { handover: false, ..record.clone() }));
        }
        let standbys = record.standbys().filter(|&member| self.is_outdated(member));
        let next = standbys.max_by_key(|&member| (!self.is_ready(member), Some(member) != record.partner, member));
        match (next, record.partner) {
            (Some(standby), _) if !self.is_ready(standby) => update(standby),
            (Some(standby), partner) if partner != Some(standby) => update(standby).filter(|_| self.is_calm()),
            // A primary that is down for want of this change cannot prove anything, and has no commits to hold up.
            (Some(partner), _) if !self.is_ready(record.primary) => update(partner),
            (Some(_), _) => self.relieve_partner().filter(|_| self.is_calm()),
            (None, Some(partner)) if record.proven && record.handover => Some(self.promote(partner)),
            (None, Some(_)) if record.proven => {
                Some(Step::Store(Record { epoch: record.epoch + 1, proven: false, handover: true, ..record.clone() }))
            }
            (None, _) if record.members.len() == 1 || !self.is_ready(record.primary) => update(record.primary),
            (None, _) => None,
        }
    }

    /// Whether a standby that is not the partner can go without anyone noticing.
    fn is_calm(&self) -> bool {
        self.record.proven || !self.is_ready(self.record.primary)
    }

    fn promote(&self, partner: Member) -> Step {
        let record = self.record;
        // With no standby to spare, commits wait for whichever member is likeliest to come back.
        let absent = record.standbys().find(|&member| member != partner).filter(|_| !self.may_write_alone());
        let fallback = absent.map(|absent| if self.is_ready(record.primary) { record.primary } else { absent });
        self.announce(Record {
            term: record.term + 1,
            primary: partner,
            partner: self.spare().or(fallback),
            proven: false,
            ..record.clone()
        })
    }

    fn relieve_partner(&self) -> Option<Step> {
        let spare = self.spare();
        (spare.is_some() || self.may_write_alone()).then(|| self.change_partner(spare))
    }

    fn change_partner(&self, partner: Option<Member>) -> Step {
        self.announce(Record { partner, proven: false, ..self.record.clone() })
    }

    fn announce(&self, record: Record) -> Step {
        Step::Store(Record { epoch: self.record.epoch + 1, handover: false, doubt: None, ..record })
    }

    /// The best ready standby besides the partner: one that needs no restart, and then the next in turn.
    fn spare(&self) -> Option<Member> {
        let partner = self.record.partner;
        let ready = self.record.standbys().filter(|&member| Some(member) != partner && self.is_ready(member));
        ready.min_by_key(|&member| (self.is_outdated(member), Some(member) < partner, member))
    }

    /// A pair would otherwise stop whenever either member does. From three members on, a write is on two volumes.
    fn may_write_alone(&self) -> bool {
        self.record.members.len() <= 2
    }

    fn is_ready(&self, member: Member) -> bool {
        self.view.ready.contains(&member)
    }

    fn is_outdated(&self, member: Member) -> bool {
        self.view.outdated.contains(&member)
    }
}
