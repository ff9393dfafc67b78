//! One registration for each plugin name, and one owner for each parent kind. The oldest wins.

use std::collections::{BTreeMap, HashSet};

use parking_lot::Mutex;
use pintle_model::{
    id::Name,
    manifest::{Hook, Manifest, Role},
    reply::Problem,
};
use tokio::sync::watch;

pub const CONFLICT: &str = "RegistrationConflict";

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    plugin: String,
    /// `plural.group`. Decorators share their kind.
    owns: Option<String>,
    admits: bool,
}

impl Claim {
    pub fn of(manifest: &Manifest) -> Self {
        Self {
            plugin: manifest.name.clone(),
            owns: (manifest.role == Role::Owner).then(|| manifest.parent.resource()),
            admits: manifest.has(Hook::Admit),
        }
    }

    /// What the two cannot share, if anything.
    fn clash(&self, other: &Self) -> Option<String> {
        match &self.owns {
            _ if self.plugin == other.plugin => Some(format!("the plugin {}", self.plugin)),
            Some(resource) if self.owns == other.owns => Some(format!("the owner of {resource}")),
            _ => None,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
struct Entry {
    /// When its ConfigMap was made; `None` once that is gone.
    created: Option<String>,
    /// What its PluginStatus says runs, perhaps on another shard.
    recorded: Option<Claim>,
    /// What it is ready to run on this host.
    wanted: Option<Claim>,
    /// Whether it has passed every other check.
    fit: bool,
    /// Whether it was granted that.
    granted: bool,
}

impl Entry {
    fn is_incumbent(&self) -> bool {
        self.granted || self.recorded.is_some()
    }
}

#[derive(Default)]
pub struct Claims {
    entries: Mutex<BTreeMap<Name, Entry>>,
    changes: watch::Sender<()>,
}

impl Claims {
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn registered(&self, name: &Name, created: Option<String>) {
        self.edit(name, |entry| entry.created = created);
    }

    pub fn recorded(&self, name: &Name, claim: Option<Claim>) {
        self.edit(name, |entry| entry.recorded = claim);
    }

    pub fn withdraw(&self, name: &Name) {
        self.edit(name, |entry| (entry.wanted, entry.fit, entry.granted) = (None, false, false));
    }

    /// Fails if an older registration has, or wants, the same.
    pub fn check(&self, name: &Name, claim: &Claim) -> Result<(), Problem> {
        rival(&self.entries.lock(), name, claim, true)
    }

    /// As [`Claims::check`], but a loser is noted as next in line. A winner is not, until it is fit to run.
    pub fn want_unless_beaten(&self, name: &Name, claim: &Claim) -> Result<(), Problem> {
        self.check(name, claim).inspect_err(|_| self.edit(name, |entry| entry.wanted = Some(claim.clone())))
    }

    /// Whether [`Claims::take`] would succeed.
    pub fn is_free(&self, name: &Name, claim: &Claim) -> bool {
        let entries = self.entries.lock();
        [true, false].into_iter().all(|older| rival(&entries, name, claim, older).is_ok())
    }

    /// Fails too while a younger registration has yet to step aside, which this tells it to do.
    pub fn take(&self, name: &Name, claim: &Claim) -> Result<(), Problem> {
        self.edit(name, |entry| (entry.wanted, entry.fit) = (Some(claim.clone()), true));
        let mut entries = self.entries.lock();
        rival(&entries, name, claim, true)?;
        rival(&entries, name, claim, false)?;
        entries.entry(name.clone()).or_default().granted = true;
        Ok(())
    }

    /// Whether another registration runs a plugin of that name, or is fit to and only waits for this one to stop.
    pub fn has_heir(&self, name: &Name, plugin: &str) -> bool {
        self.any_other(name, |entry| {
            entry.wanted.iter().filter(|_| entry.fit).chain(&entry.recorded).any(|claim| claim.plugin == plugin)
        })
    }

    /// Whether another registration has a plugin of that name loaded, which may yet turn out fit to run.
    pub fn has_pretender(&self, name: &Name, plugin: &str) -> bool {
        self.any_other(name, |entry| entry.wanted.as_ref().is_some_and(|claim| claim.plugin == plugin))
    }

    fn any_other(&self, name: &Name, holds: impl Fn(&Entry) -> bool) -> bool {
        self.entries.lock().iter().any(|(other, entry)| other != name && entry.created.is_some() && holds(entry))
    }

    /// The registered plugins whose admit hook is to be served.
    pub fn admitting(&self) -> HashSet<String> {
        let entries = self.entries.lock();
        let running =
            entries.values().filter(|entry| entry.created.is_some()).filter_map(|entry| entry.recorded.as_ref());
        running.filter(|claim| claim.admits).map(|claim| claim.plugin.clone()).collect()
    }

    fn edit(&self, name: &Name, edit: impl FnOnce(&mut Entry)) {
        let mut entries = self.entries.lock();
        let before = entries.remove(name).unwrap_or_default();
        let mut after = before.clone();
        edit(&mut after);
        if after != before {
            self.changes.send_replace(());
        }
        if after != Entry::default() {
            entries.insert(name.clone(), after);
        }
    }
}

/// Looks for a clash with an `older` registration, or else with a younger one that runs.
fn rival(entries: &BTreeMap<Name, Entry>, name: &Name, claim: &Claim, older: bool) -> Result<(), Problem> {
    // Creation times count whole seconds, so within one second whoever runs already is the older.
    let rank = |name: &Name, entry: &Entry| (entry.created.clone(), !entry.is_incumbent(), name.clone());
    let ours = rank(name, entries.get(name).unwrap_or(&Entry::default()));
    for (other, entry) in entries.iter().filter(|(other, entry)| *other != name && entry.created.is_some()) {
        let Some(what) = entry.wanted.iter().chain(&entry.recorded).find_map(|theirs| claim.clash(theirs)) else {
            continue;
        };
        let age = match rank(other, entry) < ours {
            true if older => "the older",
            false if !older && entry.is_incumbent() => "the",
            _ => continue,
        };
        let message = format!("{age} registration {} is already {what}; delete one of the two", other.name());
        return Err(Problem::new(CONFLICT, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(plugin: &str, owns: Option<&str>) -> Claim {
        Claim { plugin: plugin.into(), owns: owns.map(Into::into), admits: false }
    }

    fn registered(times: [&str; 2]) -> (Claims, [Name; 2]) {
        let (claims, names) = (Claims::default(), ["a", "b"].map(|name| Name::new("n", name)));
        names.iter().zip(times).for_each(|(name, time)| claims.registered(name, Some(time.into())));
        (claims, names)
    }

    #[test]
    fn an_older_registration_takes_over_only_after_the_younger_has_stopped() {
        let (claims, [older, younger]) = registered(["1", "2"]);
        claims.take(&younger, &claim("y", Some("things"))).unwrap();
        assert!(claims.take(&older, &claim("o", Some("things"))).is_err());
        assert!(claims.check(&younger, &claim("y", Some("things"))).is_err());
        claims.withdraw(&younger);
        claims.take(&older, &claim("o", Some("things"))).unwrap();
    }

    #[test]
    fn within_one_second_the_one_that_runs_stays() {
        let (claims, [newcomer, incumbent]) = registered(["1", "1"]);
        claims.take(&incumbent, &claim("p", None)).unwrap();
        assert!(claims.take(&newcomer, &claim("p", None)).is_err());
        claims.check(&incumbent, &claim("p", None)).unwrap();
    }

    #[test]
    fn decorators_share_a_kind() {
        let (claims, [first, second]) = registered(["1", "2"]);
        claims.take(&first, &claim("one", None)).unwrap();
        claims.take(&second, &claim("two", None)).unwrap();
    }
}
