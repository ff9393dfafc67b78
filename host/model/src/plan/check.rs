//! Checks a whole reply before anything is written.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Eviction, Extensions, PlanContext, eviction,
    extensions::{ChildExtensions, ExtensionKeys},
    settled,
};
use crate::{
    id::{Kind, ObjectId, ObjectKey, is_custom_group, is_dns_label, is_path_segment, version_of},
    keys,
    manifest::{Hook, Role},
    object::Object,
    owner::Removal,
    patch::{self, Bounds, Patch},
    ready_when::MAX_EXPRESSIONS,
    reply::{Child, Desired, RemovalPolicy, UpdatePolicy},
};

/// Set by the server. A plugin that starts from an observed object need not take them out.
const SERVER_METADATA: [&str; 7] = [
    "uid",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// Labels and annotations to hold on the parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ParentMetadata {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

pub(super) struct Checked {
    pub extensions: Extensions,
    /// The returned children in the reply's order, then the kept ones.
    pub entries: Vec<Entry>,
    pub remove: BTreeSet<ObjectKey>,
    pub evictions: Vec<Eviction>,
    pub patches: Vec<Patch>,
    pub status: Option<Map<String, Value>>,
    pub metadata: Option<ParentMetadata>,
    pub requeue_after: Option<Duration>,
}

pub(super) struct Entry {
    pub key: ObjectKey,
    pub kind: Kind,
    pub after: Vec<usize>,
    /// `None` for a kept or a settled child.
    pub wanted: Option<Wanted>,
    /// The child, if it is known to be as the reply asks.
    pub settled: Option<Arc<Object>>,
    /// What to know the returned child by, should it prove settled.
    pub returned: Option<u64>,
}

impl Entry {
    fn kept(key: ObjectKey, kind: Kind) -> Self {
        Self { key, kind, after: Vec::new(), wanted: None, settled: None, returned: None }
    }
}

pub(super) struct Wanted {
    pub body: Value,
    pub update: UpdatePolicy,
    pub removal: Removal,
    pub if_version: Option<String>,
    pub yielded: Vec<String>,
    pub extensions: ChildExtensions,
}

pub(super) fn check(context: &PlanContext, desired: &Desired) -> Result<Checked, String> {
    let mut keys = ExtensionKeys::of_reply(desired.extensions.as_deref())?;
    let mut entries = Vec::with_capacity(desired.children.len() + desired.keep.len());
    let settled = context.settled.map(|settled| settled.among(context.children)).unwrap_or_default();
    for (index, child) in desired.children.iter().enumerate() {
        let returned = context.settled.map(|settled| settled::fingerprint(settled, child));
        if let Some(&live) = returned.and_then(|returned| settled.get(&returned)) {
            entries.push(Entry { settled: Some(live.clone()), ..Entry::kept(live.key(), Kind::clone(live.kind())) });
            continue;
        }
        let mut body = object(&child.object).map_err(|cause| format!("child {index} {cause}"))?;
        let id = id_of(&body).map_err(|cause| format!("child {index} {cause}"))?;
        let (key, kind) = locate(context, &id)?;
        let if_version = normalise(&mut body, &key).map_err(|cause| format!("{key} {cause}"))?;
        let removal = check_options(context, child, &kind).map_err(|cause| format!("{key}: {cause}"))?;
        let extensions =
            ChildExtensions::check(child.extensions.as_deref()).map_err(|cause| format!("{key}: {cause}"))?;
        let yielded = child.yielded_fields.clone();
        let wanted = Wanted { body: body.into(), update: child.update, removal, if_version, yielded, extensions };
        entries.push(Entry { wanted: Some(wanted), returned, ..Entry::kept(key, kind) });
    }
    for id in &desired.keep {
        let (key, kind) = locate(context, id)?;
        entries.push(Entry::kept(key, kind));
    }
    let remove = desired.remove.iter().map(|id| Ok(locate(context, id)?.0)).collect::<Result<BTreeSet<_>, String>>()?;

    let mut positions = HashMap::with_capacity(entries.len());
    for (index, Entry { key, .. }) in entries.iter().enumerate() {
        if positions.insert(key.clone(), index).is_some() || remove.contains(key) {
            return Err(format!("{key} is named twice; a child is either returned, kept or removed, and once"));
        }
    }
    for (entry, child) in entries.iter_mut().zip(&desired.children) {
        for id in &child.after {
            let (other, _) = locate(context, id)?;
            let unknown = || format!("{} comes after {other}, which the reply neither returns nor keeps", entry.key);
            entry.after.push(*positions.get(&other).ok_or_else(unknown)?);
        }
    }
    refuse_cycles(&entries)?;
    check_ready_when(context, &entries)?;
    let bounds = Bounds { manifest: context.owner.manifest, parent: context.owner.parent, scope: context.scope };

    Ok(Checked {
        extensions: keys.take_flags()?,
        evictions: eviction::check(context, &mut keys)?,
        patches: patch::check(&bounds, keys.take("patches", "a list")?.unwrap_or_default())?,
        entries,
        remove,
        status: desired.status.as_deref().map(|status| check_status(context, status)).transpose()?,
        metadata: desired.metadata.as_deref().map(|metadata| check_metadata(context, metadata)).transpose()?,
        requeue_after: desired.requeue_after_ms.map(Duration::from_millis),
    })
}

/// The error never quotes the text, which may be a Secret's.
pub(super) fn object(json: &str) -> Result<Map<String, Value>, String> {
    match serde_json::from_str(json) {
        Ok(Value::Object(members)) => Ok(members),
        Ok(_) => Err("is not a JSON object".into()),
        Err(error) => Err(format!("is not JSON of at most 128 levels: {error}")),
    }
}

pub(crate) fn id_of(body: &Map<String, Value>) -> Result<ObjectId, String> {
    let metadata = body.get("metadata").unwrap_or(&Value::Null);
    if metadata["generateName"].as_str().is_some_and(|prefix| !prefix.is_empty()) {
        return Err("uses generateName, which would make a new object on every pass; give it a name".into());
    }
    let text = |value: Option<&Value>| value.and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned);
    if !(metadata["namespace"].is_string() || metadata["namespace"].is_null()) {
        return Err("has a metadata.namespace that is not text".into());
    }
    Ok(ObjectId {
        api_version: text(body.get("apiVersion")).ok_or("has no apiVersion")?,
        kind: text(body.get("kind")).ok_or("has no kind")?,
        namespace: text(metadata.get("namespace")),
        name: text(metadata.get("name")).ok_or("has no metadata.name")?,
    })
}

/// Settles which object an id means, and that the plugin may have it as a child.
fn locate(context: &PlanContext, id: &ObjectId) -> Result<(ObjectKey, Kind), String> {
    let (manifest, parent) = (context.owner.manifest, context.owner.parent);
    let declared = manifest.child_kind(&id.api_version, &id.kind).ok_or_else(|| {
        format!("{id} ({}) is of a kind that the manifest does not list among its children", id.api_version)
    })?;
    if !is_dns_label(version_of(&id.api_version)) || id.api_version.starts_with('/') {
        return Err(format!("{id} has the malformed apiVersion {:?}", id.api_version));
    }
    if !is_path_segment(&id.name) {
        return Err(format!("{:?} cannot be the name of a {}", id.name, id.kind));
    }
    let home = parent.name().namespace();
    let namespace = match (declared.namespaced, id.namespace.as_deref().filter(|namespace| !namespace.is_empty())) {
        (false, None) => "",
        (false, Some(_)) => return Err(format!("{id} has a namespace, but its kind is cluster-scoped")),
        (true, None) if home.is_empty() => return Err(format!("{id} needs a namespace, since its parent has none")),
        (true, None) => home,
        (true, Some(named)) if !is_dns_label(named) => return Err(format!("{named:?} cannot be a namespace's name")),
        (true, Some(named)) => named,
    };
    let key = ObjectKey { namespace: namespace.to_owned(), ..id.key() };
    check_bounds(context, declared, &key)?;
    if parent.kind().is(&id.api_version, &id.kind) && key == parent.key() {
        return Err(format!("{key} is the parent itself"));
    }
    Ok((key, Kind { api_version: id.api_version.clone(), ..declared.clone() }))
}

fn check_bounds(context: &PlanContext, kind: &Kind, key: &ObjectKey) -> Result<(), String> {
    let (manifest, home) = (context.owner.manifest, context.owner.parent.name().namespace());
    let excluded = if context.owner.is_outside(&key.namespace) {
        let needs = |what| Err(format!("{key} is outside its parent's namespace, {home}, which needs {what}"));
        if !manifest.reaches_outside(kind) {
            return needs("the scope \"cluster\" on its kind in the manifest");
        }
        if !context.scope.outside_children {
            return needs("outsideChildren: \"true\" in the registration");
        }
        context.scope.of_children(manifest, kind).excludes(kind, &key.namespace, &key.name)
    } else {
        context.scope.excludes(kind, &key.namespace, &key.name)
    };
    excluded.map_or(Ok(()), |cause| Err(format!("{key} is out of bounds: {cause}")))
}

/// Makes a body fit to apply, and returns the resource version that it was conditional on.
pub(crate) fn normalise(body: &mut Map<String, Value>, key: &ObjectKey) -> Result<Option<String>, String> {
    body.remove("status");
    // To a built-in kind null means absent. To a custom one it may be a value.
    if !is_custom_group(&key.group) && key.group != "apiextensions.k8s.io" {
        drop_nulls(body);
    }
    if key.group.is_empty() && key.kind == "Secret" {
        encode_string_data(body)?;
    }
    let Some(Value::Object(metadata)) = body.get_mut("metadata") else { return Err("has no metadata".into()) };
    drop_nulls(metadata);
    metadata.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()));
    if metadata.remove("ownerReferences").is_some_and(|owners| owners != Value::Array(Vec::new())) {
        return Err("sets ownerReferences, which the host sets from the removal policy".into());
    }
    for field in ["labels", "annotations"] {
        match metadata.get(field) {
            None => {}
            Some(Value::Object(entries)) => {
                refuse_reserved(entries.keys())?;
                if let Some((key, _)) = entries.iter().find(|(_, value)| !value.is_string()) {
                    return Err(format!("has {key:?} in metadata.{field} with a value that is not text; quote it"));
                }
            }
            Some(_) => return Err(format!("has metadata.{field} that is not a map")),
        }
    }
    let finalizers = metadata.get("finalizers").and_then(Value::as_array).into_iter().flatten();
    refuse_reserved(finalizers.filter_map(Value::as_str))?;
    match key.namespace.as_str() {
        "" => metadata.remove("namespace"),
        namespace => metadata.insert("namespace".into(), namespace.into()),
    };
    match metadata.remove("resourceVersion") {
        None => Ok(None),
        Some(Value::String(version)) => Ok(Some(version).filter(|version| !version.is_empty())),
        Some(_) => Err("has a metadata.resourceVersion that is not text".into()),
    }
}

fn drop_nulls(members: &mut Map<String, Value>) {
    fn visit(value: &mut Value) {
        match value {
            Value::Object(members) => drop_nulls(members),
            Value::Array(items) => items.iter_mut().for_each(visit),
            _ => {}
        }
    }
    members.retain(|_, value| !value.is_null());
    members.values_mut().for_each(visit);
}

/// The server moves `stringData` into `data` without recording who holds it, so a key could never leave again.
fn encode_string_data(secret: &mut Map<String, Value>) -> Result<(), String> {
    let Some(strings) = secret.remove("stringData") else { return Ok(()) };
    let data = secret.entry("data").or_insert_with(|| Map::new().into());
    let (Value::Object(strings), Value::Object(data)) = (strings, data) else {
        return Err("has data or stringData that is not a map".into());
    };
    for (key, value) in strings {
        let text = value.as_str().ok_or_else(|| format!("has {key:?} in stringData with a value that is not text"))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    Ok(())
}

fn refuse_reserved(mut keys: impl Iterator<Item = impl AsRef<str>>) -> Result<(), String> {
    match keys.find(|key| keys::is_reserved(key.as_ref())) {
        Some(key) => Err(format!("sets {:?}, but keys under {} are the host's", key.as_ref(), keys::PREFIX)),
        None => Ok(()),
    }
}

fn check_options(context: &PlanContext, child: &Child, kind: &Kind) -> Result<Removal, String> {
    if child.removal == RemovalPolicy::AfterFinalize && !context.owner.manifest.has(Hook::Finalize) {
        return Err("the removal policy after-finalize needs the finalize hook".into());
    }
    for pointer in &child.yielded_fields {
        let steps: Vec<_> = pointer.split('/').collect();
        let yieldable = match steps[..] {
            ["", "metadata", "labels" | "annotations", key] => !key.starts_with("pintle.dev~1"),
            ["", "" | "apiVersion" | "kind" | "metadata", ..] => false,
            ["", _, ..] => true,
            _ => false,
        };
        if !yieldable {
            return Err(format!("the yielded field {pointer:?} is not a JSON pointer such as \"/spec/replicas\""));
        }
    }
    Ok(Removal::resolve(child.removal, kind))
}

/// The children that the reply does not return count too, or replies could pile up expressions without end.
fn check_ready_when(context: &PlanContext, entries: &[Entry]) -> Result<(), String> {
    let returned = || entries.iter().filter_map(|entry| Some((&entry.key, &entry.wanted.as_ref()?.extensions)));
    let mut expressions: HashSet<_> = returned().filter_map(|(_, extensions)| extensions.ready_when.clone()).collect();
    if expressions.is_empty() {
        return Ok(());
    }
    let rewritten: HashSet<_> = returned().map(|(key, _)| key).collect();
    let others = context.children.iter().filter(|child| !rewritten.contains(&child.key()));
    expressions.extend(others.filter_map(|child| child.annotation(keys::READY_WHEN)));
    if expressions.len() > MAX_EXPRESSIONS {
        let count = expressions.len();
        return Err(format!(
            "the children would have {count} different readyWhen expressions, and the limit is {MAX_EXPRESSIONS}; \
             compare fields of self, such as self.metadata.name, and write no child's own values into one"
        ));
    }
    returned()
        .try_for_each(|(key, extensions)| extensions.check_ready_when().map_err(|cause| format!("{key}: {cause}")))
}

/// Peels off entries that nothing unpeeled precedes. Whatever remains is on a cycle, or behind one.
fn refuse_cycles(entries: &[Entry]) -> Result<(), String> {
    let mut blockers: Vec<_> = entries.iter().map(|entry| entry.after.len()).collect();
    let mut followers = vec![Vec::new(); entries.len()];
    for (index, entry) in entries.iter().enumerate() {
        entry.after.iter().for_each(|&earlier| followers[earlier].push(index));
    }
    let mut free: Vec<_> = (0..entries.len()).filter(|&index| blockers[index] == 0).collect();
    while let Some(index) = free.pop() {
        for &follower in &followers[index] {
            blockers[follower] -= 1;
            if blockers[follower] == 0 {
                free.push(follower);
            }
        }
    }
    match blockers.iter().position(|&left| left > 0) {
        Some(index) => Err(format!("{} waits for ever: `after` forms a cycle", entries[index].key)),
        None => Ok(()),
    }
}

fn check_status(context: &PlanContext, json: &str) -> Result<Map<String, Value>, String> {
    if context.owner.manifest.role == Role::Decorator {
        return Err("a decorator cannot set its parent's status".into());
    }
    let status = object(json).map_err(|cause| format!("status {cause}"))?;
    let conditions = match status.get("conditions") {
        None | Some(Value::Null) => return Ok(status),
        Some(conditions) => conditions.as_array().ok_or("status.conditions is not a list")?,
    };
    let mut types = HashSet::new();
    for (index, condition) in conditions.iter().enumerate() {
        let r#type = condition["type"].as_str().filter(|r#type| !r#type.is_empty() && types.insert(*r#type));
        if r#type.is_none() || !matches!(condition["status"].as_str(), Some("True" | "False" | "Unknown")) {
            return Err(format!(
                "status.conditions[{index}] needs a type of its own, and a status of \"True\", \"False\" or \"Unknown\""
            ));
        }
    }
    Ok(status)
}

fn check_metadata(context: &PlanContext, json: &str) -> Result<ParentMetadata, String> {
    if !context.owner.manifest.writes_metadata {
        return Err("it sets the parent's metadata, but the manifest does not declare writesMetadata".into());
    }
    let metadata: ParentMetadata = serde_json::from_str(json)
        .map_err(|error| format!("metadata may hold only labels and annotations, as maps of text: {error}"))?;
    refuse_reserved(metadata.labels.keys().chain(metadata.annotations.keys()))
        .map_err(|cause| format!("metadata {cause}"))?;
    Ok(metadata)
}
