//! Compares every write that the API server accepted from the host with what the cluster holds in the end.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pintle_harness::{Request, Test, Value};

/// Nothing but the deletion of their parent ever takes these away.
const MADE_ONCE: [&str; 3] = ["persistentvolumeclaims", "secrets", "jobs"];

/// A child's name and its parent's UID, which tells it from the child of a namesake.
fn identity(object: &Value) -> (String, String) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    (text(&object["metadata"]["name"]), text(&object["metadata"]["annotations"]["pintle.dev/parent-uid"]))
}

/// The cases of each kind of harm.
pub fn of(t: &Test, writes: &[Request]) -> Vec<(&'static str, Vec<String>)> {
    let accepted: Vec<_> = writes.iter().filter(|write| matches!(write.status, Some(200..300))).collect();
    println!("{} writes audited", accepted.len());
    let mut created = BTreeMap::<_, usize>::new();
    for write in accepted.iter().filter(|write| write.status == Some(201) && MADE_ONCE.contains(&&*write.resource)) {
        *created.entry((write.resource.as_str(), identity(&write.body))).or_default() += 1;
    }
    assert!(!created.is_empty(), "the audit has seen no create");
    let duplicates = created.iter().filter(|(_, count)| **count > 1);

    let living: HashSet<_> = t.list("Puppet").iter().map(|parent| parent["metadata"]["uid"].clone()).collect();
    let claims: HashSet<_> = t.list("PersistentVolumeClaim").iter().map(identity).collect();
    let missing = created.keys().filter(|(resource, claim)| {
        *resource == MADE_ONCE[0] && living.contains(&Value::from(&*claim.1)) && !claims.contains(claim)
    });
    let deleted = writes.iter().filter(|write| write.method == "DELETE" && write.resource == MADE_ONCE[0]);
    let lost = missing.map(|(_, (name, _))| format!("{name} is gone")).chain(deleted.map(Request::summary));

    let (mut passwords, secrets) = (BTreeMap::<_, BTreeSet<_>>::new(), t.list("Secret"));
    for secret in accepted.iter().map(|write| &write.body).chain(&secrets) {
        passwords.entry(identity(secret)).or_default().extend(secret["data"]["password"].as_str());
    }
    let changed = passwords.iter().filter(|(_, values)| values.len() > 1);

    let describe = |(name, uid): &(String, String)| {
        format!("{name}, of a {} parent", if living.contains(&Value::from(&**uid)) { "living" } else { "deleted" })
    };
    vec![
        ("lost volumes", lost.collect()),
        ("changed passwords", changed.map(|(secret, _)| describe(secret)).collect()),
        (
            "duplicates",
            duplicates.map(|((kind, child), count)| format!("{kind}/{}, {count} times", describe(child))).collect(),
        ),
    ]
}
