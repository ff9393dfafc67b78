//! Takes a scenario's steps, one at a time.

mod admission;
mod checks;
mod http;
mod naming;
mod queue;
mod settings;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use pintle_engine::{
    Cluster, Hooks,
    memory::{MAX_PASSES, MemoryCluster, START},
    pass::Report,
};
use pintle_model::{
    call::{Health, Level},
    id::{Kind, ObjectKey},
    keys,
    manifest::Role,
    object::Object,
    registration::Registration,
};
use serde_json::Value;

pub use self::naming::reference;
use self::{admission::Change, http::Http, queue::Slot};
use crate::{
    Cause, Failure, Many, Scenario, Seed, Server, Step, Subject,
    pattern::Matcher,
    world::{self, World, workloads},
};

/// Stands for every object that a step could act on.
const ALL: &str = "all";

pub struct Runner<'a, G> {
    subject: &'a Subject<G>,
    world: World<'a>,
    /// The manifest's, and those of the scenario's own objects.
    kinds: Vec<Kind>,
    seed: Seed,
    settles: bool,
    allows_traps: bool,
    registration: Registration,
    secrets: BTreeMap<String, Vec<u8>>,
    /// Rises with each change of the settings, as it does in the host.
    revision: u64,
    http: Arc<Mutex<Http>>,
    /// What the host has in memory.
    slots: BTreeMap<ObjectKey, Slot>,
    /// How many times the plugin has been called.
    calls: u64,
    /// What kubectl keeps in an annotation, to know which fields a later `apply` leaves out.
    last_applied: BTreeMap<ObjectKey, Value>,
    /// How many more writes the host lives to make.
    writes_left: Option<usize>,
    is_next_view_stale: bool,
    /// The cluster from before the action under way.
    stale_view: Option<MemoryCluster>,
    activity: Activity,
    matcher: Matcher,
}

/// What has happened since the last action began.
#[derive(Default)]
pub struct Activity {
    pub passes: Vec<Report>,
    /// The host's requests to change something, whether they succeeded or not.
    pub host_writes: usize,
    /// Of passes and hooks.
    pub logs: Vec<(Level, String)>,
}

impl<'a, G: Hooks> Runner<'a, G> {
    /// Sets the scene in memory, and starts the host. It takes none of the steps.
    pub async fn start(subject: &'a Subject<G>, scenario: &Scenario) -> Result<Self, Failure> {
        let mut runner = Self::new(subject, scenario, None);
        runner.set_up(scenario).await?;
        Ok(runner)
    }

    pub(crate) fn new(subject: &'a Subject<G>, scenario: &Scenario, server: Option<&'a Server>) -> Self {
        let first = subject.controllers[0].manifest.clone();
        let memory = MemoryCluster::new(first, None, scenario.time.unwrap_or(START));
        for controller in &subject.controllers {
            if let Some(validator) = &controller.validator {
                memory.add_schema(&controller.manifest.parent, validator.schema.clone());
            }
        }
        Self {
            subject,
            world: World { memory, server },
            kinds: subject.kinds().cloned().collect(),
            seed: scenario.seed,
            settles: scenario.settle,
            allows_traps: scenario.allow_traps,
            registration: Registration::new(""),
            secrets: BTreeMap::new(),
            revision: 0,
            http: Arc::default(),
            slots: BTreeMap::new(),
            calls: 0,
            last_applied: BTreeMap::new(),
            writes_left: None,
            is_next_view_stale: false,
            stale_view: None,
            activity: Activity::default(),
            matcher: Matcher::default(),
        }
    }

    pub(crate) async fn set_up(&mut self, scenario: &Scenario) -> Result<(), Failure> {
        self.configure(&scenario.settings())?;
        if let Some(server) = self.world.server {
            for kind in self.subject.kinds() {
                let crd = self.subject.controller_of(kind).and_then(|controller| controller.crd.as_ref());
                server.serve(kind, crd).await.map_err(world::refused)?;
            }
        }
        for (index, object) in scenario.objects.iter().enumerate() {
            self.give(object).await.map_err(|failure| failure.in_item(index).in_key("objects"))?;
        }
        self.settle().await.map_err(|failure| failure.in_key("objects"))
    }

    async fn give(&mut self, object: &Value) -> Result<(), Failure> {
        let (kind, key, body) = self.complete(object)?;
        let body = self.in_version(&kind, body, &kind.api_version).await?;
        self.world.create(&kind, body).await?;
        let is_owned_parent = self.subject.controller_of(&kind).is_some_and(|it| it.manifest.role == Role::Owner);
        if let Some(object) = self.cluster().find(&key) {
            self.world.hand_to_host(&object, self.subject.name(), is_owned_parent);
        }
        Ok(())
    }

    pub fn cluster(&self) -> &MemoryCluster {
        &self.world.memory
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    /// The plugin's HTTP requests since the last action began, as `expect` sees them.
    pub fn requests(&self) -> Vec<Value> {
        self.http.lock().requests.clone()
    }

    /// A `snapshot` needs a file, so only [`crate::play`] can take that step.
    pub async fn step(&mut self, step: &Step) -> Result<(), Failure> {
        let result = match step {
            Step::Refuse(references) => self.refuse(references, true),
            Step::Allow(references) => self.refuse(references, false),
            Step::Crash { after_writes } => {
                self.writes_left = Some(*after_writes);
                Ok(())
            }
            Step::Stale {} => {
                self.is_next_view_stale = true;
                Ok(())
            }
            Step::Convert(convert) => self.check_conversion(convert).await,
            Step::Assert(patterns) => self.assert(patterns).await,
            Step::Absent(patterns) => self.assert_absent(patterns).await,
            Step::Expect(expect) => self.expect(expect),
            Step::Snapshot(_) => Err(Failure::new(Cause::Malformed, "a snapshot needs the scenario's file")),
            action => self.act_and_settle(action).await,
        };
        result.map_err(|failure| failure.in_key(&step.key()))
    }

    async fn act_and_settle(&mut self, action: &Step) -> Result<(), Failure> {
        self.activity = Activity::default();
        self.http.lock().requests.clear();
        self.stale_view = std::mem::take(&mut self.is_next_view_stale).then(|| self.cluster().clone());
        let acted = self.act(action).await;
        // Of a list of objects, those before one that is denied were stored.
        let settled = self.settle().await;
        // A host that had fewer writes to make dies after its last.
        if self.writes_left.take().is_some() {
            self.slots.clear();
            return acted.and(settled).and(self.settle().await);
        }
        acted.and(settled)
    }

    async fn act(&mut self, action: &Step) -> Result<(), Failure> {
        match action {
            Step::Apply(Many(objects)) | Step::Patch(Many(objects)) => {
                let change = if matches!(action, Step::Apply(_)) { Change::Apply } else { Change::Patch };
                for (index, object) in objects.iter().enumerate() {
                    self.submit(change, object, None).await.map_err(|failure| failure.in_item(index))?;
                }
            }
            Step::Ready(Many(references)) if *references == [ALL] => self.make_all_ready().await?,
            Step::Reconcile(Many(references)) if *references == [ALL] => self.resync(self.parents()).await?,
            Step::Reconcile(references) => {
                let parents = self.find_all(references)?;
                if let Some(other) = parents.iter().find(|object| self.subject.controller_of(object.kind()).is_none()) {
                    return Err(Failure::new(Cause::Malformed, format!("{} is no parent", reference(other))));
                }
                self.resync(parents).await?;
            }
            Step::Delete(references) => {
                for object in self.find_all(references)? {
                    self.last_applied.remove(&object.key());
                    self.world.delete(&object).await?;
                }
            }
            Step::Ready(references) => {
                for object in self.find_all(references)? {
                    self.world.patch(&object, &workloads::ready(&object, self.cluster().now())).await?;
                }
            }
            Step::Fail(references) => {
                for object in self.find_all(references)? {
                    let cannot = format!("no status says that a {} has failed; `patch` it", object.kind().kind);
                    let status = workloads::failed(&object, self.cluster().now());
                    self.world.patch(&object, &status.ok_or(Failure::new(Cause::Malformed, cannot))?).await?;
                }
            }
            Step::Wait(span) => self.wait(span.0).await?,
            Step::Restart {} => self.slots.clear(),
            Step::Set(settings) => self.configure(settings)?,
            Step::Admit(admit) => self.check_admission(admit).await?,
            _ => unreachable!("`step` takes the steps that are no actions"),
        }
        Ok(())
    }

    fn refuse(&mut self, references: &Many<String>, is_refused: bool) -> Result<(), Failure> {
        for (index, reference) in references.0.iter().enumerate() {
            let key = self.key_of(reference).map_err(|failure| failure.in_item(index))?;
            if is_refused {
                self.world.memory.refused.insert(key);
            } else {
                self.world.memory.refused.remove(&key);
            }
        }
        Ok(())
    }

    /// Goes on while readiness leads to further children, or to changes of those that were ready.
    async fn make_all_ready(&mut self) -> Result<(), Failure> {
        for _ in 0..MAX_PASSES {
            let mut has_changed = false;
            for child in self.cluster().objects().iter().filter(|object| self.is_progressing_child(object)) {
                self.world.patch(child, &workloads::ready(child, self.cluster().now())).await?;
                has_changed |= self.cluster().find(&child.key()).is_some_and(|now| now.version() != child.version());
            }
            if !has_changed {
                return Ok(());
            }
            self.settle().await?;
        }
        Err(Failure::new(Cause::Restless, "the plugin never comes to rest; it changes a child whenever all are ready"))
    }

    /// A child that is one of the plugin's own parents has a controller here, which decides when it is ready.
    fn is_progressing_child(&self, object: &Object) -> bool {
        let has_owner = self.subject.controller_of(object.kind()).is_some_and(|it| it.manifest.role == Role::Owner);
        !has_owner
            && object.meta().label(keys::MANAGED_BY) == Some(self.subject.name())
            && matches!(self.cluster().health(object), Health::Progressing(_))
    }
}
