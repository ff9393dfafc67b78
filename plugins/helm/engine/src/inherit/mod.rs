//! Keeps the random values that a release's objects have already, where the engine's memory does not hold them.
//!
//! That is so when a release is taken over from Helm, when its state was lost, and when a new version of the chart asks
//! for a password in another way. There are two means:
//!
//! - A random text is *recovered*: where the new one lands in an object, the old one is read from the same place, and
//!   is remembered in its stead.
//! - What cannot be undone, such as a checksum or a certificate whose authority's key is gone, is *pinned*: for as long
//!   as the chart renders the same text for that field, the old text is written.

mod fields;
mod recover;

use std::collections::{BTreeMap, BTreeSet};

use go_template::Entropy;
use pintle_sdk::prelude::*;

use self::fields::{Field, pem_in};
use crate::{
    memory::{Memory, is_certificate, is_generated_key, is_plain_text, is_same_place},
    objects::{Key, Object, Rendered},
    release::{self, Release},
    state::{Phase, Progress, State},
    stored_release::StoredRelease,
};

/// A shorter text could be in a field by chance.
const MIN_RECOVERED_BYTES: usize = 5;
/// So that every part of a date differs in the render that finds what depends on the time.
const OTHER_TIME_NANOS: i64 = (400 * 86_400 + 3_661) * 1_000_000_000 + 1_001_001;

type Objects = BTreeMap<Key, Value>;

/// What a release was before the engine had a state for it.
struct Predecessor {
    objects: Objects,
    values: Value,
    progress: Progress,
    /// Whether the objects are known to come from this version of the chart, with `values`.
    is_same_chart: bool,
}

/// Starts the state from Helm's release of this name, or else from the objects that exist.
pub fn take_over(release: &Release, state: &mut State, memory: &mut Memory, cx: &Context) -> Result<()> {
    let Predecessor { mut objects, values, mut progress, is_same_chart } = predecessor(release, cx)?;
    let as_rendered = Progress { revision: progress.revision.max(1), ..progress.clone() };
    let mut rendered = release.render(&values, &as_rendered, memory)?;
    // Helm's record of a failed upgrade has passwords that were never applied, and there may be no record at all.
    if !memory.used.is_empty() {
        objects.extend(existing_secrets(release, &rendered, cx)?);
    }
    if objects.is_empty() {
        return Ok(());
    }
    if recover_into(memory, &fields::paired(&rendered, &objects)) {
        rendered = release.render(&values, &as_rendered, memory)?;
    }

    // What differs in a render with other random values and another time depends on those.
    let other_entropy = || {
        let entropy = release::entropy(cx);
        Entropy { unix_nanos: entropy.unix_nanos + OTHER_TIME_NANOS, ..entropy }
    };
    let mut keys = memory.values.clone();
    keys.retain(|key, _| is_generated_key(key));
    let mut other_memory = Memory::new(keys.clone(), &other_entropy);
    other_memory.make_all_keys_at_once();
    let other = release.render(&values, &as_rendered, &mut other_memory)?;
    let other: Objects = other.all().map(|object| (object.key.clone(), object.body.clone())).collect();
    let unstable = fields::paired(&rendered, &other).into_iter().filter(|field| field.ours != field.theirs);
    let unstable: BTreeSet<_> = unstable.map(|field| field.pin()).collect();

    for field in fields::paired(&rendered, &objects).iter().filter(|field| field.ours != field.theirs) {
        let is_our_key = pem_in(field.ours).is_some_and(|line| keys.values().any(|key| key.contains(&line)));
        // Helm makes new random values for the file that it takes a checksum of, and then forgets them.
        if unstable.contains(&field.pin()) || is_our_key || (is_same_chart && field.is_checksum()) {
            state.pins.insert(field.pin(), field.theirs.into());
        }
    }
    memory.fresh.clear();
    if progress.phase == Phase::Deployed {
        let jobs = rendered.objects.iter().filter(|object| object.key.is("batch", "Job"));
        progress.started_jobs = jobs.map(|job| job.key.to_string()).collect();
    }
    state.progress = progress;
    Ok(())
}

fn predecessor(release: &Release, cx: &Context) -> Result<Predecessor> {
    // A parent that has had a revision has lost its state, and any record of Helm's is older than its children.
    let own_revision = release.parent.status["revision"].as_u64().unwrap_or(0) as u32;
    if own_revision == 0
        && let Some(stored) = StoredRelease::find(release, cx)?
    {
        let values = Value::from(stored.config.clone().unwrap_or_default());
        let is_same_chart = stored.chart.metadata.version == release.chart.metadata().version;
        let is_current = is_same_chart && stored.info.status == "deployed";
        let inputs = if is_current { release.inputs(&values) } else { String::new() };
        let placed = stored.objects()?.into_iter().filter_map(|object| Object::place(object, release, 0).ok());
        cx.event("TakingOver", format_args!("going on from revision {} of Helm's release", stored.version));
        return Ok(Predecessor {
            objects: placed.map(|object| (object.key, object.body)).collect(),
            // Another version of the chart may refuse the old values.
            values: if is_same_chart { values } else { release.values.clone() },
            progress: deployed(stored.version, inputs),
            is_same_chart,
        });
    }
    let objects = live_objects(release)?;
    let progress = match own_revision {
        0 => Progress::default(),
        revision => deployed(revision, release.inputs(&release.values)),
    };
    Ok(Predecessor { objects, values: release.values.clone(), progress, is_same_chart: false })
}

/// The chart's Secrets in the release's namespace as they stand. The host shows one that is not a child yet only after a
/// reply has named it, and by then the state would hold new passwords.
fn existing_secrets(release: &Release, rendered: &Rendered, cx: &Context) -> Result<Objects> {
    let mut found = Objects::new();
    for secret in rendered.all().filter(|it| it.key.is("", "Secret") && it.key.namespace == release.namespace) {
        let live = match release.live.get(&secret.key) {
            Some(child) => Some(child.object()?),
            None => cx.dynamic_reads().get(&secret.id())?,
        };
        found.extend(live.map(|live| (secret.key.clone(), live)));
    }
    Ok(found)
}

fn deployed(revision: u32, inputs: String) -> Progress {
    Progress { revision, inputs, is_upgrade: revision > 1, phase: Phase::Deployed, ..Progress::default() }
}

fn live_objects(release: &Release) -> Result<Objects> {
    let state = crate::state::key(release);
    let children = release.live.iter().filter(|(key, _)| **key != state);
    children.map(|(key, child)| Ok((key.clone(), child.object()?))).collect()
}

/// Recovers values from the children. Returns whether the chart must be rendered again.
pub fn from_children(release: &Release, rendered: &Rendered, memory: &mut Memory) -> Result<bool> {
    if !memory.used.iter().any(|key| is_plain_text(key)) {
        return Ok(false);
    }
    Ok(recover_into(memory, &fields::paired(rendered, &live_objects(release)?)))
}

fn recover_into(memory: &mut Memory, fields: &[Field]) -> bool {
    let mut ours = memory.values.clone();
    ours.retain(|key, value| memory.used.contains(key) && is_plain_text(key) && value.len() >= MIN_RECOVERED_BYTES);
    let texts: Vec<&str> = ours.values().map(String::as_str).collect();
    let mut counterparts = BTreeMap::new();
    for field in fields {
        for (ours, theirs) in recover::counterparts(field.ours, field.theirs, &texts) {
            counterparts.entry(ours).or_insert(theirs);
        }
    }
    let mut recovered = BTreeMap::new();
    for (key, value) in &ours {
        let Some(old) = counterparts.get(value.as_str()) else { continue };
        // A value that is in use moves only to where a loop has shifted it. Any other difference is drift.
        if memory.fresh.contains(key) || memory.values.values().any(|known| known == old) {
            recovered.insert(key.clone(), old.clone());
        }
    }
    // A new item of such a loop must not get the password that stays with its neighbour.
    // That holds also for the place of an item that has left, which the next new one takes.
    let is_displaced = |(key, value): (&String, &String)| {
        let has_moved_to =
            |(other, old): (&String, &String)| old == value && (ours.contains_key(key) || is_same_place(key, other));
        !recovered.contains_key(key) && recovered.iter().any(has_moved_to)
    };
    let displaced: Vec<_> =
        memory.values.iter().filter(|&entry| is_displaced(entry)).map(|(key, _)| key.clone()).collect();
    let has_changed = !displaced.is_empty() || recovered.iter().any(|(key, old)| ours[key] != *old);
    for key in displaced {
        memory.values.remove(&key);
    }
    memory.values.extend(recovered);
    has_changed
}

pub fn apply_pins(rendered: &mut Rendered, pins: &mut BTreeMap<String, String>, memory: &Memory) {
    // The old authority cannot sign a new certificate, so all the old ones give way together.
    if memory.fresh.iter().any(|key| is_certificate(key)) {
        pins.retain(|_, text| pem_in(text).is_none());
    }
    if !pins.is_empty() {
        rendered.all_mut().for_each(|object| fields::replace_pinned("", &mut object.body, pins));
    }
}
