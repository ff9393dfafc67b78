//! Checks that hold for nearly every good operator.

use std::{fs, path::Path, time::Duration};

use pintle_engine::memory::without_marks;
use pintle_model::owner::Removal;
use serde_json::{Value, json};

use super::{convert, document::Document, manifest, simulation::Simulation};
use crate::operator::Operator;

const UPDATE_SNAPSHOTS: &str = "PINTLE_UPDATE_SNAPSHOTS";

/// Ready-made checks.
impl<O: Operator> Simulation<O> {
    /// Settles, and asserts that a later pass writes nothing, with other random bytes and the clock moved on: by an
    /// hour, or to just before the requeue that the plugin asked for.
    #[track_caller]
    pub fn assert_stable(&mut self) {
        self.settle().expect("the plugin settles");
        let mut later = self.clone();
        later.advance(
            self.requeue().map_or(Duration::from_secs(3600), |due| due.saturating_sub(Duration::from_secs(1))),
        );
        let writes = later.reconcile().expect("a pass at rest succeeds");
        assert!(writes.is_empty(), "at rest, a pass made {writes:?}\n{}", diff(&self.snapshot(), &later.snapshot()));
    }

    /// Asserts that running this parent, and then the same with `patch` applied, ends as running only the latter does.
    /// Children that the host spares, such as claims, may be left over. Call it before the first pass.
    #[track_caller]
    pub fn assert_history_free(&self, patch: impl Document) {
        let patch = patch.into_value();
        let (mut changed, mut direct) = (self.clone(), self.clone());
        changed.settle_ready().expect("the first parent settles");
        for sim in [&mut changed, &mut direct] {
            sim.patch_parent(&patch);
            sim.settle_ready().expect("the patched parent settles");
        }
        for child in changed.children() {
            let is_spared = Removal::stored(&child.meta()) != Some(Removal::Prune);
            if is_spared && direct.cluster.find(&child.key()).is_none() {
                changed.cluster.remove(&child.key());
            }
        }
        let (direct, changed) = (direct.snapshot(), changed.snapshot());
        assert!(direct == changed, "the earlier parent left traces:\n{}", diff(&direct, &changed));
    }

    /// Asserts that the status and the children are as in a YAML file, given from the crate's root. With
    /// `PINTLE_UPDATE_SNAPSHOTS=1` in the environment it writes the file instead.
    #[track_caller]
    pub fn assert_snapshot(&self, path: impl AsRef<Path>) {
        let (path, actual) = (path.as_ref(), self.snapshot());
        if std::env::var_os(UPDATE_SNAPSHOTS).is_some_and(|value| value == "1") {
            let folder = path.parent().unwrap_or(Path::new("."));
            let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, yaml(&actual)));
            return written.unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        }
        let expected = fs::read_to_string(path).map_or(Value::Null, Document::into_value);
        let advice = format!("run with {UPDATE_SNAPSHOTS}=1 to accept this");
        assert!(expected == actual, "{} differs; {advice}:\n{}", path.display(), diff(&expected, &actual));
    }

    fn snapshot(&self) -> Value {
        let given = json!({ "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null });
        let mut children: Vec<_> =
            self.children().iter().map(|child| without_marks(child, self.parent.uid())).collect();
        children.iter_mut().for_each(|child| json_patch::merge(&mut child["metadata"], &given));
        json!({ "children": children, "status": self.status() })
    }
}

/// Asserts that an object comes back unchanged from every other version that the operator serves. Write out its
/// defaults, as the API server would.
#[track_caller]
pub fn assert_round_trip<O: Operator>(object: impl Document) {
    let (object, crd) = (object.into_value(), &manifest::<O>()["crd"]["spec"]);
    let own = object["apiVersion"].as_str().expect("the object has an apiVersion");
    for version in crd["versions"].as_array().expect("the operator has a CRD") {
        let other = [&crd["group"], &version["name"]].map(|part| part.as_str().unwrap_or_default()).join("/");
        let there = convert::<O>(&object, &other).expect("the object converts");
        let back = convert::<O>(there, own).expect("the object converts back");
        assert!(back == object, "the way through {other} changes the object:\n{}", diff(&object, &back));
    }
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("JSON can be written as YAML")
}

pub(super) fn diff(expected: &Value, actual: &Value) -> String {
    similar::TextDiff::from_lines(yaml(expected), yaml(actual)).unified_diff().to_string()
}
