//! The parents, each like a small database, and what users and other controllers do to them.

use std::collections::{BTreeMap, HashMap};

use pintle_harness::{Object, Puppet, Test, Value, condition, config_map, contains, json};
use rand::{Rng, RngExt};

const MAX_MEMBERS: usize = 3;
/// Each parent reads this ConfigMap into its status.
const SHARED: &str = "shared";

struct Database {
    parent: Object,
    members: usize,
    revision: usize,
    deleted: bool,
}

pub struct Fleet<'a> {
    t: &'a Test,
    databases: Vec<Database>,
}

impl Database {
    fn name(&self, part: impl std::fmt::Display) -> String {
        format!("{}-{part}", self.parent.name)
    }

    /// The plugin makes a new password whenever it does not see the Secret, and leaves out the claims of members
    /// that are gone. So it is the host alone that keeps both safe.
    fn spec(&self) -> Value {
        let login = self.name("login");
        let password = format!("${{/children/Secret/{login}/data/password|/random}}");
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]});
        let setup = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": self.name("setup")}, "spec": {"template": {"spec": pod}}});
        let mut children = vec![
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": login}, "data": {"password": password}}),
            json!({"object": setup, "update": "create-only", "after": [format!("Secret/{login}")]}),
        ];
        for member in 0..self.members {
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
            let metadata = json!({"name": self.name(member)});
            children
                .push(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}));
            let removal = if member == 0 { "after-finalize" } else { "prune" };
            children.push(json!({"object": config_map(&self.name(member), self.data()), "removal": removal}));
        }
        json!({"children": children, "get": [format!("ConfigMap/{SHARED}")], "status": {"read": "${/get/0/object/data/value}"}})
    }

    fn data(&self) -> Value {
        json!({"revision": self.revision.to_string()})
    }

    /// Makes a deleted parent again under its old name, once that is free.
    fn store(&mut self, t: &Test) {
        self.deleted = self.deleted && self.parent.exists();
        if !self.deleted {
            t.apply(Puppet::new().parent(&self.parent.name, self.spec()));
        }
    }
}

impl<'a> Fleet<'a> {
    pub fn create(t: &'a Test, size: usize) -> Self {
        t.apply(config_map(SHARED, json!({"value": "first"})));
        let database = |index| {
            let parent = t.object("Puppet", &format!("db{index}"));
            let mut database = Database { parent, members: 1, revision: 0, deleted: false };
            database.store(t);
            database
        };
        Self { t, databases: (0..size).map(database).collect() }
    }

    pub fn size(&self) -> usize {
        self.databases.len()
    }

    /// Does one thing to one parent or child, and names it.
    pub fn change(&mut self, random: &mut impl Rng) -> &'static str {
        let (t, index) = (self.t, random.random_range(0..self.databases.len()));
        let (database, members) = (&mut self.databases[index], random.random_range(1..=MAX_MEMBERS));
        // Much of this meets an object that is not there at the moment, which is no matter.
        let child = |kind, part: &str| t.object(kind, &database.name(part));
        let delete = |object: &Object, policy| {
            drop(t.cluster.api().delete(&object.path(), &json!({"propagationPolicy": policy})))
        };
        match random.random_range(0..1000) {
            0 => {
                t.apply(config_map(SHARED, json!({"value": random.random::<u32>().to_string()})));
                "changes to what all read"
            }
            1..50 => {
                delete(&database.parent, ["Background", "Foreground"][members % 2]);
                database.deleted = true;
                "deletions"
            }
            50..200 => {
                child("ConfigMap", "0").try_patch(json!({"data": {"revision": "drifted"}}));
                "edited children"
            }
            200..300 => {
                delete(&child("ConfigMap", &(members - 1).to_string()), "Background");
                "deleted children"
            }
            300..350 => {
                let (kind, part) = [("Secret", "login"), ("PersistentVolumeClaim", "0")][members % 2];
                child(kind, part).try_patch(json!({"metadata": {"labels": null}}));
                "stripped labels"
            }
            _ => {
                (database.members, database.revision) = (members, database.revision + 1);
                database.store(t);
                "updates"
            }
        }
    }

    pub fn revive(&mut self) {
        for database in self.databases.iter_mut().filter(|database| database.deleted) {
            database.parent.wait_gone();
            database.store(self.t);
        }
    }

    /// Asks again for what a restore of etcd has undone.
    pub fn apply_again(&mut self) {
        for database in &mut self.databases {
            let parent = database.parent.find();
            database.deleted = parent.is_some_and(|parent| parent["metadata"]["deletionTimestamp"].is_string());
            database.store(self.t);
        }
    }

    pub fn touch(&self) {
        self.databases.iter().for_each(|database| drop(database.parent.touch()));
    }

    /// Succeeds if every parent is reconciled, and the cluster holds what they ask for and nothing else.
    pub fn convergence(&self) -> Result<(), String> {
        let name = |object: &Value| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let by_name = |kind| self.t.list(kind).into_iter().map(|object| (name(&object), object));
        let parents: HashMap<_, _> = by_name("Puppet").collect();
        let kinds = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Job"];
        let mut children: BTreeMap<_, _> = kinds
            .into_iter()
            .flat_map(|kind| by_name(kind).map(move |(name, object)| ((kind, name), object)))
            .collect();
        let read = children.remove(&("ConfigMap", SHARED.into())).unwrap_or_default()["data"]["value"].take();

        for database in &self.databases {
            let parent = parents.get(&database.parent.name).ok_or(format!("{} is missing", database.parent))?;
            let status = json!({"observedGeneration": parent["metadata"]["generation"], "read": read});
            if !contains(&parent["status"], &status) || condition(parent, "Reconciled")["status"] != "True" {
                return Err(format!("{} has the status {}", database.parent, parent["status"]));
            }
            let marks = json!({
                "deletionTimestamp": null,
                "labels": {"pintle.dev/managed-by": "puppet"},
                "annotations": {"pintle.dev/parent-uid": parent["metadata"]["uid"]},
            });
            let mut expect = |kind, name: String, mut pattern: Value| {
                pattern["metadata"] = marks.clone();
                match children.remove(&(kind, name.clone())) {
                    Some(child) if contains(&child, &pattern) => Ok(()),
                    other => Err(format!("{kind} {name} should have {pattern}, and is {}", json!(other))),
                }
            };
            expect("Secret", database.name("login"), json!({}))?;
            expect("Job", database.name("setup"), json!({}))?;
            for member in 0..database.members {
                expect("PersistentVolumeClaim", database.name(member), json!({}))?;
                expect("ConfigMap", database.name(member), json!({"data": database.data()}))?;
            }
            // The claims of former members stay. The audit knows which there must be.
            for member in database.members..MAX_MEMBERS {
                children.remove(&("PersistentVolumeClaim", database.name(member)));
            }
        }
        children.keys().next().map_or(Ok(()), |(kind, name)| Err(format!("{kind} {name} is left over")))
    }
}
