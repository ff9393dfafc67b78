//! One registration for each plugin name, and one owner for each parent kind. The oldest wins.
//!
//! Registrations decide independently. To keep two from running at once, each first publishes a bid of
//! [`Stage::Active`], and runs only while it then sees no rival's.

use std::collections::{BTreeMap, BTreeSet};

use pintle_model::{
    id::Name,
    manifest::{Hook, Manifest, Role},
    pluginstatus::{FinalizerScope, PluginStatus, Running},
    reply::Problem,
    rollout::Rollout,
};

use crate::finalizers::finalizer_scopes;

/// What a plugin cannot share with another. It has all of its claim, or none.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub plugin: String,
    /// As `plural.group`. Decorators share their kinds.
    pub owns: BTreeSet<String>,
}

impl Claim {
    pub fn of(manifest: &Manifest) -> Self {
        Self { plugin: manifest.name.clone(), owns: BTreeSet::new() }.and(manifest)
    }

    /// That of the stable build, with the kinds that a rollout's candidate serves beside it.
    pub(crate) fn held(running: &Running, rollout: Option<&Rollout>) -> Self {
        rollout.iter().flat_map(|rollout| &rollout.added_controllers).fold(Self::of(&running.manifest), Self::and)
    }

    pub(crate) fn and(mut self, manifest: &Manifest) -> Self {
        let owned = manifest.parents().filter(|(_, role)| *role == Role::Owner);
        self.owns.extend(owned.map(|(parent, _)| parent.resource()));
        self
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.plugin == other.plugin && self.owns.is_superset(&other.owns)
    }

    fn clashes_with(&self, other: &Self) -> bool {
        self.plugin == other.plugin || !self.owns.is_disjoint(&other.owns)
    }

    fn conflict(&self, rival: &str, theirs: &Self) -> Problem {
        let what = match self.owns.intersection(&theirs.owns).next() {
            Some(resource) if self.plugin != theirs.plugin => format!("the owner of {resource}"),
            _ => format!("the plugin {}", self.plugin),
        };
        Problem::new("RegistrationConflict", format!("{rival} is already {what}; delete one of the two"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bid {
    pub claim: Claim,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It is loaded. A younger registration does not start ahead of it, but one that runs need not stop.
    Waiting,
    /// It has passed every check, so a younger registration must stop.
    Checked,
    /// It may be writing.
    Active,
}

/// What the other registrations know of one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peer {
    /// When its ConfigMap was created. `None` once that is gone.
    pub created: Option<String>,
    /// What its PluginStatus says that it reconciles.
    pub running: Option<Claim>,
    pub admits: bool,
    pub finalizes: Vec<FinalizerScope>,
    /// Whether that PluginStatus is another shard's. Bids are seen only within one process.
    pub is_remote: bool,
    pub bid: Option<Bid>,
    /// Whether its first attempt to run on this replica is still under way.
    pub is_loading: bool,
}

impl Peer {
    pub fn follow_status(&mut self, status: &PluginStatus, is_remote: bool) {
        let running = status.running.as_ref().filter(|running| running.leaving_since.is_none());
        self.running = running.map(|running| Claim::held(running, status.rollout.as_ref()));
        self.admits = running.is_some_and(|running| running.manifest.has(Hook::Admit));
        self.finalizes = finalizer_scopes(status);
        self.is_remote = is_remote;
    }

    fn claim(&self) -> Option<&Claim> {
        match (&self.running, &self.bid) {
            // An upgrade bids for the kinds that it adds before it stores them.
            (Some(running), Some(bid)) if bid.claim.covers(running) => Some(&bid.claim),
            (Some(running), _) => Some(running),
            (None, bid) => bid.as_ref().map(|bid| &bid.claim),
        }
    }

    fn has_reached(&self, stage: Stage) -> bool {
        self.bid.as_ref().is_some_and(|bid| bid.stage >= stage)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers(pub BTreeMap<Name, Peer>);

impl Peers {
    /// Fails if the registration `name` may not have `claim`. A registration that itself loses stands in nobody's way.
    pub(crate) fn check(&self, name: &Name, claim: &Claim, is_running: bool) -> Result<(), Problem> {
        let rivals = self.registered_except(name).filter_map(|(name, peer)| Some((name, peer, peer.claim()?)));
        let mut rivals: Vec<_> = rivals.collect();
        if !rivals.iter().any(|(_, _, theirs)| claim.clashes_with(theirs)) {
            return Ok(());
        }
        // Another shard sees no bid of ours, so what runs there gives way only to what runs here.
        let remote: Vec<_> = rivals.iter().filter(|(_, peer, _)| peer.is_remote).copied().collect();
        let held_remotely = |claim: &Claim| remote.iter().find(|(_, _, theirs)| claim.clashes_with(theirs));
        if !is_running && let Some((rival, _, theirs)) = held_remotely(claim) {
            return Err(claim.conflict(&format!("the registration {}", rival.name()), theirs));
        }
        rivals.retain(|(_, peer, theirs)| peer.running.is_some() || held_remotely(theirs).is_none());
        if is_running {
            rivals.retain(|(_, peer, _)| peer.running.is_some() || peer.has_reached(Stage::Checked));
        }

        // Creation times count whole seconds, so within one second whichever runs already is the older.
        let ours = (self.0.get(name).and_then(|peer| peer.created.as_ref()), !is_running, name);
        rivals.retain(|(name, peer, _)| (peer.created.as_ref(), peer.running.is_none(), *name) < ours);
        rivals.sort_by_key(|(name, peer, _)| (peer.created.as_ref(), peer.running.is_none(), *name));
        let mut winners: Vec<&Claim> = Vec::new();
        for (rival, _, theirs) in rivals {
            if winners.iter().any(|winner| winner.clashes_with(theirs)) {
                continue;
            }
            if claim.clashes_with(theirs) {
                return Err(claim.conflict(&format!("the older registration {}", rival.name()), theirs));
            }
            winners.push(theirs);
        }
        Ok(())
    }

    /// Fails if an upgrade may not widen `held` to `wider`. It takes no kind from a plugin that runs, however young.
    pub(crate) fn check_widening(&self, name: &Name, held: &Claim, wider: &Claim) -> Result<(), Problem> {
        if held.covers(wider) {
            return Ok(());
        }
        for (rival, peer) in self.registered_except(name) {
            let Some(theirs) = &peer.running else { continue };
            if wider.owns.difference(&held.owns).any(|added| theirs.owns.contains(added)) {
                return Err(wider.conflict(&format!("the registration {}", rival.name()), theirs));
            }
        }
        self.check(name, wider, true)
    }

    /// Whether another registration on this replica may be writing under a claim that clashes.
    pub(crate) fn is_in_use(&self, name: &Name, claim: &Claim) -> bool {
        let bids = self.0.iter().filter(|(other, _)| *other != name).filter_map(|(_, peer)| peer.bid.as_ref());
        bids.into_iter().any(|bid| bid.stage == Stage::Active && bid.claim.clashes_with(claim))
    }

    /// The other registration that runs a plugin of that name.
    pub(crate) fn successor(&self, name: &Name, plugin: &str) -> Option<&Peer> {
        let mut peers = self.registered_except(name).map(|(_, peer)| peer);
        peers.find(|peer| peer.running.as_ref().is_some_and(|claim| claim.plugin == plugin))
    }

    /// Whether another registration's bid for a plugin of that name has reached `stage`.
    pub(crate) fn has_bid(&self, name: &Name, plugin: &str, stage: Stage) -> bool {
        let mut bids = self.registered_except(name).filter_map(|(_, peer)| peer.bid.as_ref());
        bids.any(|bid| bid.claim.plugin == plugin && bid.stage >= stage)
    }

    pub fn is_any_loading(&self) -> bool {
        self.0.values().any(|peer| peer.is_loading)
    }

    /// The names of the registered plugins that have an admit hook.
    pub fn admitting(&self) -> impl Iterator<Item = &str> {
        let peers = self.0.values().filter(|peer| peer.created.is_some() && peer.admits);
        peers.filter_map(|peer| Some(peer.running.as_ref()?.plugin.as_str()))
    }

    fn registered_except(&self, name: &Name) -> impl Iterator<Item = (&Name, &Peer)> {
        self.0.iter().filter(move |(other, peer)| *other != name && peer.created.is_some())
    }
}
