//! The one durable decision: who is the primary, and whom its commits wait for.
//!
//! It lives in a ConfigMap that is only written conditionally, and nothing acts on it until it has been read back.
//! Its text is one line of `key=value` words, which the members' shell scripts read too.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

/// A member's number, below [`MAX_MEMBERS`].
pub type Member = u8;

pub const MAX_MEMBERS: Member = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Tells this database from an earlier one of the same name.
    pub id: u32,
    /// Stands for the UID of the SampleDB that stored it. Under another, it was restored and may be out of date.
    pub owner: u32,
    /// Rises with every change that members must hear of. A member never goes back to a lower one.
    pub epoch: u64,
    /// Rises with every change of primary.
    pub term: u64,
    pub stage: Stage,
    pub members: BTreeSet<Member>,
    pub primary: Member,
    /// The only standby that commits wait for, and so the only one that may be promoted.
    pub partner: Option<Member>,
    /// Whether the primary is known to wait for this partner, and the partner to hold every acknowledged write.
    pub proven: bool,
    /// The proof is being renewed for a switchover, so that the primary never gives way to a partner that has died.
    pub handover: bool,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The only stage in which `initdb` may run. Clients are kept out, so nothing can be lost to it.
    New,
    /// A backup is being loaded, and clients are still kept out.
    Restoring,
    Serving,
}

/// A member that is replaced in its role unless it is back soon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub member: Member,
    pub since_ms: u64,
}

impl Record {
    pub fn new(id: u32, owner: u32, size: Member) -> Self {
        Self {
            id,
            owner,
            epoch: 1,
            term: 1,
            stage: Stage::New,
            members: (0..size).collect(),
            primary: 0,
            partner: (size > 2).then_some(1),
            proven: false,
            handover: false,
            doubt: None,
        }
    }

    pub fn standbys(&self) -> impl DoubleEndedIterator<Item = Member> + Clone + '_ {
        self.members.iter().copied().filter(|&member| member != self.primary)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, owner, epoch, term, primary, proven, .. } = self;
        let stage = match self.stage {
            Stage::New => "new",
            Stage::Restoring => "restoring",
            Stage::Serving => "serving",
        };
        let members = self.members.iter().map(Member::to_string).collect::<Vec<_>>().join(",");
        let partner = self.partner.map(|partner| partner.to_string()).unwrap_or_default();
        write!(f, "id={id:08x} owner={owner:08x} epoch={epoch} term={term} stage={stage} members={members} ")?;
        write!(f, "primary={primary} partner={partner} proven={proven}")?;
        if self.handover {
            f.write_str(" handover=true")?;
        }
        self.doubt.map_or(Ok(()), |doubt| write!(f, " doubt={}:{}", doubt.member, doubt.since_ms))
    }
}

impl FromStr for Record {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        let words = Words(line.split_whitespace().filter_map(|word| word.split_once('=')).collect());
        let member = |text: &str| text.parse().ok().filter(|&member| member < MAX_MEMBERS);
        // The members count with signed numbers, and nothing real comes near this bound.
        let counter = |text: &str| text.parse::<u32>().ok().map(u64::from);
        let record = Self {
            id: words.read("id", |text| u32::from_str_radix(text, 16).ok())?,
            owner: words.read("owner", |text| u32::from_str_radix(text, 16).ok())?,
            epoch: words.read("epoch", counter)?,
            term: words.read("term", counter)?,
            stage: words.read("stage", |text| match text {
                "new" => Some(Stage::New),
                "restoring" => Some(Stage::Restoring),
                "serving" => Some(Stage::Serving),
                _ => None,
            })?,
            members: words.read("members", |text| text.split(',').map(member).collect())?,
            primary: words.read("primary", member)?,
            partner: words.read("partner", |text| if text.is_empty() { Some(None) } else { member(text).map(Some) })?,
            proven: words.read("proven", |text| text.parse().ok())?,
            handover: words.0.get("handover") == Some(&"true"),
            doubt: words.0.get("doubt").and_then(|text| {
                let (who, since) = text.split_once(':')?;
                Some(Doubt { member: member(who)?, since_ms: since.parse().ok()? })
            }),
        };
        let partner_fits = record.partner.is_none_or(|partner| record.standbys().any(|standby| standby == partner));
        if !record.members.contains(&record.primary) || !partner_fits {
            return Err("its primary and partner must be two of its members".into());
        }
        Ok(record)
    }
}

struct Words<'a>(BTreeMap<&'a str, &'a str>);

impl Words<'_> {
    fn read<T>(&self, key: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, String> {
        self.0.get(key).and_then(|text| parse(text)).ok_or_else(|| format!("it has no valid {key}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str =
        "id=0000beef owner=00000001 epoch=7 term=2 stage=serving members=0,2,3 primary=2 partner=0 proven=true";

    #[test]
    fn the_stored_form_reads_back_as_it_was_written() {
        for line in
            [STORED.to_owned(), format!("{STORED} handover=true doubt=2:1000"), Record::new(1, 1, 1).to_string()]
        {
            assert_eq!(format!("{line}\n").parse::<Record>().unwrap().to_string(), line);
        }
    }

    #[test]
    fn a_damaged_record_is_refused_and_never_guessed_at() {
        for (good, bad) in [
            ("epoch=7", "epoch=x"),
            ("stage=serving", ""),
            ("primary=2", "primary=1"),
            ("partner=0", "partner=2"),
            ("members=0,2,3", "members=0,2,10"),
        ] {
            assert!(STORED.replace(good, bad).parse::<Record>().is_err(), "{bad}");
        }
    }
}
