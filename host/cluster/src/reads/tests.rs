//! The table against a server whose watch lags and whose answers come late.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, OnceLock},
    time::Instant,
};

use pintle_budget::Budget;
use pintle_model::{
    id::{Kind, Name},
    object::Object,
    selector::{FieldSelector, Selector},
};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::json;

use super::{
    entry::Change,
    question::{Answer, Question},
    table::{Caller, Table},
    wakes::Wakes,
};

fn pods() -> Arc<Kind> {
    Arc::new(Kind::new("v1", "Pod", "pods", true))
}

fn questions() -> Vec<Question> {
    let list = |namespace, labels, fields: &str| Question {
        kind: pods(),
        place: Name::new(namespace, ""),
        labels: Selector::parse(labels).unwrap(),
        fields: fields.into(),
        metadata_only: false,
    };
    let whole = [
        list("", "", ""),
        list("n0", "app=a0", ""),
        list("n0", "app=a1", ""),
        list("n1", "app!=a0", ""),
        list("", "app", "status.phase=p0"),
        Question::get(pods(), Name::new("n0", "o0")),
    ];
    let of_metadata = whole.clone().map(|question| Question { metadata_only: true, ..question });
    [whole, of_metadata].concat()
}

#[derive(Default)]
struct Server {
    objects: BTreeMap<Name, Arc<Object>>,
    version: u64,
    undelivered: VecDeque<Change>,
}

impl Server {
    fn write(&mut self, random: &mut ChaCha8Rng, has_objects: bool) {
        self.version += 1;
        let [namespace, name, app, phase] = ["n", "o", "a", "p"].map(|it| format!("{it}{}", random.random_range(0..2)));
        let version = self.version.to_string();
        let metadata =
            json!({"namespace": namespace, "name": name, "labels": {"app": app}, "resourceVersion": version});
        let json = json!({"metadata": metadata, "status": {"phase": phase}}).to_string();
        let object = Arc::new(Object::parse(&pods(), &json).unwrap());
        let is_deletion = random.random_bool(0.3) && self.objects.remove(object.name()).is_some();
        if !is_deletion {
            self.objects.insert(object.name().clone(), object.clone());
        }
        self.undelivered.push_back(Change {
            name: object.name().clone(),
            version: version.into(),
            labels: object.meta().labels,
            is_deletion,
            object: Some(if has_objects { object } else { Arc::new(object.metadata_only()) }),
            is_whole: has_objects,
            value: OnceLock::new(),
        });
    }

    fn answer(&self, question: &Question) -> Answer {
        if !question.is_list() {
            let found = self.objects.get(&question.place).map(|found| question.part_of(found));
            let version = found.as_ref().map_or("", |found| found.version()).into();
            return Answer { objects: Vec::from_iter(found), version };
        }
        let fields = FieldSelector::parse(&question.fields).unwrap();
        let selected = self.objects.values().filter(|object| {
            ["", object.name().namespace()].contains(&question.place.namespace())
                && question.labels.matches(&object.meta().labels)
                && fields.matches(object)
        });
        Answer { objects: selected.map(|object| question.part_of(object)).collect(), version: self.version.to_string() }
    }
}

fn texts(objects: &[Arc<Object>]) -> Vec<Arc<str>> {
    objects.iter().map(|object| object.json().clone()).collect()
}

#[test]
fn once_the_watch_has_caught_up_each_answer_is_right_and_each_parent_with_a_wrong_one_was_woken() {
    let mut answers_kept_current = 0;
    for seed in 0..2000 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        // The small budget has room for a few objects only.
        let budget = Budget::new(if seed % 4 == 0 { 48 << 10 } else { Budget::MIN });
        let (mut table, mut server, questions) =
            (Table::new(budget.cache_account("p")), Server::default(), questions());
        let ids: Vec<_> = questions.iter().map(|question| table.hold(question.clone())).collect();
        let (mut under_way, mut given) = (Vec::new(), BTreeMap::new());
        for step in 0.. {
            let woken = match random.random_range(0..20) {
                _ if step >= 40 && under_way.is_empty() && server.undelivered.is_empty() => break,
                0..5 if step < 40 => {
                    server.write(&mut random, seed % 3 > 0);
                    continue;
                }
                5..10 if step < 40 => {
                    let asked = random.random_range(0..ids.len());
                    under_way.push((asked, table.begin_fetch(ids[asked]), server.answer(&questions[asked])));
                    continue;
                }
                10..14 if !under_way.is_empty() => {
                    let (asked, fetch, answer) = under_way.swap_remove(random.random_range(0..under_way.len()));
                    let caller = Caller { parent: Name::new("", &step.to_string()), call: step };
                    given.insert(caller.parent.clone(), (asked, texts(&answer.objects)));
                    table.end_fetch(fetch, &answer, Some(&caller))
                }
                14 if seed % 5 == 0 => {
                    server.undelivered.clear();
                    table.note_gap("")
                }
                _ => server.undelivered.pop_front().map_or_else(Vec::new, |change| table.apply(&change)),
            };
            given.retain(|parent, _| !woken.contains(parent));
        }

        let truth = |asked: usize| texts(&server.answer(&questions[asked]).objects);
        for (asked, answer) in given.values() {
            assert_eq!(*answer, truth(*asked), "seed {seed}");
        }
        for (asked, &id) in ids.iter().enumerate() {
            let entry = table.entry(id);
            if entry.as_of.is_some() {
                assert_eq!(texts(&entry.objects()), truth(asked), "seed {seed}");
                answers_kept_current += 1;
            }
            table.release(id, None);
        }
        assert!(budget.usage().is_empty() && !table.index.has_questions_about(&Name::new("n0", "o0")), "seed {seed}");
    }
    assert!(answers_kept_current > 2000, "{answers_kept_current}");
}

#[test]
fn an_event_asks_for_newer_answers_of_every_watch_but_its_own() {
    let (wakes, parent) = (Wakes::new(Arc::new(|_| {})), Name::new("n", "parent"));
    let (first, second) = ((0, 0), (1, 0));
    let start = wakes.begin_pass(&parent).required_of(first);
    let wake_by = |watch| {
        let before = Instant::now();
        wakes.wake(std::slice::from_ref(&parent), Some(watch));
        (before, wakes.begin_pass(&parent))
    };
    let (woken, freshness) = wake_by(first);
    assert!(freshness.required_of(first) == start && freshness.required_of(second) >= woken);
    let (woken_again, freshness) = wake_by(second);
    assert!(freshness.required_of(first) >= woken_again);
    assert!((woken..=woken_again).contains(&freshness.required_of(second)));
}

#[test]
fn a_field_selector_is_judged_only_where_the_server_would_surely_agree() {
    let pod = json!({"spec": {"hostNetwork": true}, "status": {"phase": "Running"}, "source": {"component": "a"}});
    for (fields, verdict) in [
        ("status.phase=Running,spec.hostNetwork=true", Some(true)),
        ("spec.nodeName=a", Some(false)),
        ("spec.unschedulable=false", None),
        ("source=a", None),
        ("source=a,status.phase!=Running", Some(false)),
        (r"status.phase=a\,b=c", None),
    ] {
        assert_eq!(FieldSelector::parse(fields).unwrap().surely_matches(&pod), verdict, "{fields}");
    }
}
