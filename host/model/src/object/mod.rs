//! A live object, kept as the bytes that a plugin is handed and parsed only as far as a question needs.

mod managers;
mod meta;
mod outline;

use std::{borrow::Cow, fmt, hash::BuildHasher, hash::Hash, hash::Hasher, ops::Range, sync::Arc};

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, value::RawValue};

pub use self::{
    managers::Manager,
    meta::{Meta, OwnerReference},
    outline::Outline,
};
use crate::{
    id::{Kind, Name, ObjectId, ObjectKey},
    keys,
};

pub struct Object {
    kind: Arc<Kind>,
    name: Name,
    uid: Box<str>,
    version: Box<str>,
    /// Without `managedFields`, and always with `apiVersion` and `kind`.
    body: Arc<str>,
    metadata: Range<u32>,
    status: Range<u32>,
    managers: Arc<[Manager]>,
    /// It is not stable between runs.
    hash_without_status: u64,
    generation: i64,
    terminating: bool,
}

impl Object {
    /// Reads an object of `kind`. It may lack `apiVersion` and `kind`, as the items of a built-in list do.
    pub fn parse(kind: &Arc<Kind>, json: &str) -> Result<Self, serde_json::Error> {
        let Members(members) = serde_json::from_str(json)?;
        let find = |wanted| members.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.get());
        let Members(metadata) = serde_json::from_str(find("metadata").ok_or(de::Error::missing_field("metadata"))?)?;

        let mut body = String::with_capacity(json.len() + 64);
        body.extend([r#"{"apiVersion":""#, &kind.api_version, r#"","kind":""#, &kind.kind, r#"","metadata":"#]);
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        let (mut name, mut namespace, mut uid, mut version) = Default::default();
        let (mut generation, mut terminating, mut managed_fields) = (0, false, None);

        let metadata_start = body.len() as u32;
        body.push('{');
        for (key, value) in &metadata {
            let value = value.get();
            match key.as_ref() {
                "managedFields" => {
                    managed_fields = Some(value);
                    continue;
                }
                "name" => name = text(value)?,
                "namespace" => namespace = text(value)?,
                "uid" => uid = text(value)?,
                "resourceVersion" => version = text(value)?,
                "generation" => generation = value.parse().unwrap_or(0),
                "deletionTimestamp" => terminating = value != "null",
                _ => {}
            }
            if key != "resourceVersion" {
                (key, value).hash(&mut hasher);
            }
            push_member(&mut body, key, value);
        }
        body.push('}');
        let metadata = metadata_start..body.len() as u32;

        let mut status = 0..0;
        for (key, value) in &members {
            let value = value.get();
            if matches!(key.as_ref(), "apiVersion" | "kind" | "metadata") {
                continue;
            }
            push_member(&mut body, key, value);
            if key == "status" {
                status = (body.len() - value.len()) as u32..body.len() as u32;
            } else {
                (key, value).hash(&mut hasher);
            }
        }
        body.push('}');

        Ok(Self {
            kind: kind.clone(),
            name: Name::new(&namespace, &name),
            uid: uid.into(),
            version: version.into(),
            body: body.into(),
            metadata,
            status,
            managers: managers::parse(managed_fields)?,
            hash_without_status: hasher.finish(),
            generation,
            terminating,
        })
    }

    /// The same object with another body, as after a conversion. It keeps its managers.
    pub fn with_body(&self, kind: &Kind, body: &Value) -> Result<Self, serde_json::Error> {
        Ok(Self { managers: self.managers.clone(), ..Self::parse(&Arc::new(kind.clone()), &body.to_string())? })
    }

    /// Only the type and the metadata. The text lacks the resource version and kubectl's copy of the whole object, so
    /// that it stays the same when the status or the data changes, and holds no value of a Secret.
    pub fn metadata_only(&self) -> Self {
        // The server orders the keys in one way for a custom resource, and in another for its metadata alone.
        let mut members: Map<String, Value> = serde_json::from_str(self.part(&self.metadata)).unwrap_or_default();
        members.remove("resourceVersion");
        if let Some(Value::Object(annotations)) = members.get_mut("annotations") {
            annotations.remove(keys::LAST_APPLIED);
        }
        let mut metadata = Value::from(members);
        metadata.sort_all_objects();
        let stripped = Self::parse(&self.kind, &format!(r#"{{"metadata":{metadata}}}"#));
        Self { version: self.version.clone(), ..stripped.expect("this metadata has been parsed before") }
    }

    pub fn kind(&self) -> &Arc<Kind> {
        &self.kind
    }

    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// `metadata.resourceVersion`.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn generation(&self) -> i64 {
        self.generation
    }

    pub fn is_terminating(&self) -> bool {
        self.terminating
    }

    pub fn json(&self) -> &Arc<str> {
        &self.body
    }

    /// The whole object; `Null` only if it nests deeper than serde_json reads.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn meta(&self) -> Meta {
        serde_json::from_str(self.part(&self.metadata)).unwrap_or_default()
    }

    /// The text of `status`; empty if there is none.
    pub fn status_json(&self) -> &str {
        self.part(&self.status)
    }

    /// `Null` if there is none.
    pub fn status(&self) -> Value {
        serde_json::from_str(self.status_json()).unwrap_or_default()
    }

    pub fn outline(&self) -> Outline<'_> {
        Outline::of(self.status_json())
    }

    /// Whether the status says that it is about this generation.
    pub fn is_observed(&self) -> bool {
        self.outline().observed_generation() == Some(self.generation)
    }

    /// Whether the two are the same object, and equal but for the status and the resource version.
    pub fn differs_only_in_status(&self, other: &Self) -> bool {
        self.uid == other.uid && self.hash_without_status == other.hash_without_status
    }

    pub(crate) fn hash_without_status(&self) -> u64 {
        self.hash_without_status
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        self.meta_mentioning(key)?.annotations.remove(key)
    }

    /// Whether an annotation says yes, in any usual spelling.
    pub fn is_set(&self, annotation: &str) -> bool {
        self.meta_mentioning(annotation).is_some_and(|meta| meta.is_set(annotation))
    }

    pub fn is_paused(&self) -> bool {
        self.is_set(keys::PAUSED)
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        self.meta_mentioning(finalizer).is_some_and(|meta| meta.has_finalizer(finalizer))
    }

    /// The metadata, unless a key cannot be in it. Every pass asks for keys that are mostly absent, and a search of
    /// the text is far cheaper than parsing it.
    fn meta_mentioning(&self, key: &str) -> Option<Meta> {
        self.part(&self.metadata).contains(key).then(|| self.meta())
    }

    /// Who holds which fields. Other people's status entries are left out.
    pub fn managers(&self) -> &[Manager] {
        &self.managers
    }

    /// The entry that server-side applies by `manager` to `subresource` (or to the object, if empty) keep.
    pub fn applied_by(&self, manager: &str, subresource: &str) -> Option<&Manager> {
        self.managers
            .iter()
            .find(|entry| entry.applies && &*entry.name == manager && &*entry.subresource == subresource)
    }

    pub fn id(&self) -> ObjectId {
        ObjectId {
            api_version: self.kind.api_version.clone(),
            kind: self.kind.kind.clone(),
            namespace: Some(self.name.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: self.name.name().to_owned(),
        }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.kind, &self.name)
    }

    fn part(&self, range: &Range<u32>) -> &str {
        &self.body[range.start as usize..range.end as usize]
    }
}

/// Shows no body, which may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (uid {}, version {})", self.uid, self.version)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.name)
    }
}

/// Whether one resource version of a kind is later than another.
///
/// Those of kube-apiserver are integers. An aggregated server's may not be, and then any other counts as later.
pub fn is_later(version: &str, than: &str) -> bool {
    match (version.parse::<u64>(), than.parse::<u64>()) {
        (Ok(version), Ok(than)) => version > than,
        _ => version != than,
    }
}

fn text(json: &str) -> Result<Cow<'_, str>, serde_json::Error> {
    Ok(serde_json::from_str::<Option<Text>>(json)?.map_or(Cow::Borrowed(""), |text| text.0))
}

fn push_member(body: &mut String, key: &str, value: &str) {
    if !body.ends_with('{') {
        body.push(',');
    }
    if key.bytes().all(|c| c.is_ascii_alphanumeric()) {
        body.extend(["\"", key, "\":", value]);
    } else {
        body.extend([&Value::from(key).to_string(), ":", value]);
    }
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The members of a JSON object, in order and unparsed.
struct Members<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(12);
                while let Some((Text(key), value)) = map.next_entry()? {
                    members.push((key, value));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(value: Value) -> Object {
        Object::parse(&Arc::new(Kind::new("v1", "Pod", "pods", true)), &value.to_string()).unwrap()
    }

    #[test]
    fn a_list_item_gains_its_type_and_loses_its_managed_fields() {
        let object = parse(json!({
            "metadata": {"name": "a", "namespace": "n", "managedFields": [{"manager": "m", "fieldsV1": {}}]},
            "spec": {"big": 9007199254740993u64}, "odd \"key\"": 1, "status": {"phase": "Running"},
        }));
        let expected = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "n"},
            "spec": {"big": 9007199254740993u64}, "odd \"key\"": 1, "status": {"phase": "Running"},
        });
        assert_eq!(object.value(), expected);
        assert_eq!(object.status(), json!({"phase": "Running"}));
        assert_eq!(object.to_string(), "Pod n/a");
    }

    #[test]
    fn only_the_status_and_the_resource_version_may_differ() {
        let with = |version: &str, label: &str, size: u8, phase: &str| {
            let metadata = json!({"name": "a", "resourceVersion": version, "labels": {"l": label}});
            parse(json!({"metadata": metadata, "spec": {"size": size}, "status": {"phase": phase}}))
        };
        assert!(with("1", "x", 1, "A").differs_only_in_status(&with("2", "x", 1, "B")));
        assert!(!with("1", "x", 1, "A").differs_only_in_status(&with("1", "y", 1, "A")));
        assert!(!with("1", "x", 1, "A").differs_only_in_status(&with("1", "x", 2, "A")));
    }

    #[test]
    fn the_metadata_alone_reads_the_same_at_any_version_and_in_any_order() {
        let kind = Arc::new(Kind::new("v1", "Pod", "pods", true));
        let [first, second] = [
            r#"{"metadata":{"name":"a","resourceVersion":"1","labels":{"b":"1","a":"2"}},"status":{"phase":"A"}}"#,
            r#"{"kind":"PartialObjectMetadata","metadata":{"labels":{"a":"2","b":"1"},"name":"a","resourceVersion":"2"}}"#,
        ]
        .map(|json| Object::parse(&kind, json).unwrap().metadata_only());
        let metadata = json!({"name": "a", "labels": {"a": "2", "b": "1"}});
        assert_eq!(first.value(), json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}));
        assert_eq!((first.json(), first.version(), second.version()), (second.json(), "1", "2"));
    }

    #[test]
    fn the_metadata_alone_has_no_copy_of_the_data() {
        let annotations = json!({keys::LAST_APPLIED: r#"{"data":{"password":"hunter22"}}"#, "other": "stays"});
        let object = parse(json!({"metadata": {"name": "a", "annotations": annotations}})).metadata_only();
        assert_eq!(object.value()["metadata"]["annotations"], json!({"other": "stays"}));
    }

    #[test]
    fn siblings_of_different_parents_share_one_list_of_managers() {
        let child = |owner: &str| {
            let fields = json!({"f:metadata": {"f:ownerReferences": {format!(r#"k:{{"uid":"{owner}"}}"#): {}}}});
            let entry = json!({"manager": "pintle/p", "operation": "Apply", "time": owner, "fieldsV1": fields});
            parse(json!({"metadata": {"name": owner, "managedFields": [entry]}}))
        };
        let (first, second) = (child("one"), child("two"));
        assert!(Arc::ptr_eq(&first.managers, &second.managers));
        assert!(first.applied_by("pintle/p", "").unwrap().fields()["f:metadata"].is_object());
    }

    #[test]
    fn versions_compare_as_numbers() {
        assert!(is_later("10", "9"));
        assert!(!is_later("9", "9"));
        assert!(is_later("1", ""));
    }
}
