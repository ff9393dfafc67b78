//! What the children and their Pods say about the database.

use std::collections::BTreeMap;

use pintle_sdk::{
    k8s::{
        apps::v1::StatefulSet,
        batch::v1::Job,
        core::v1::{self as core, PersistentVolumeClaim},
    },
    prelude::*,
};

use crate::{
    decide::Progress,
    names::{COMPONENT, Names, REVISION},
    record::{Member, Record},
    rules::Established,
};

/// A member that has a StatefulSet.
pub struct MemberState {
    pub revision: String,
    pub image: String,
    pub ready: bool,
    /// Why its Pod does not work, if it has tried and failed.
    pub trouble: Option<String>,
    pub unschedulable: bool,
}

pub struct Observation {
    pub members: BTreeMap<Member, MemberState>,
    pods: Vec<Pod>,
}

/// How one run of a Job's Pod ended.
pub struct Outcome<'a> {
    pub pod: &'a str,
    pub succeeded: bool,
    pub message: &'a str,
    pub time: Time,
}

impl Observation {
    pub fn new(cx: &Context, names: Names, record: &Record) -> Result<Self> {
        let pods = cx.list::<Pod>(Query::new().labels(names.selector()))?;
        let mut members = BTreeMap::new();
        for &member in &record.members {
            let Some(set) = cx.child::<StatefulSet>(&names.member(member)) else { continue };
            let template: Metadata = set.field("/spec/template/metadata")?.unwrap_or_default();
            let revision = template.annotations.get(REVISION);
            // A Pod that is about to be replaced says nothing of the one to come.
            let pod = pods.iter().find(|pod| {
                pod.metadata.name == names.pod(member)
                    && pod.metadata.annotations.get(REVISION) == revision
                    && pod.metadata.deletion_timestamp.is_none()
            });
            let ready = pod.is_some_and(Pod::is_ready);
            let state = MemberState {
                revision: revision.cloned().unwrap_or_default(),
                image: set.field("/spec/template/spec/containers/0/image")?.unwrap_or_default(),
                ready,
                unschedulable: pod.and_then(|pod| pod.condition("PodScheduled")).is_some_and(|placed| !placed.holds()),
                trouble: pod.filter(|_| !ready).and_then(Pod::trouble),
            };
            members.insert(member, state);
        }
        Ok(Self { members, pods })
    }

    pub fn is_ready(&self, member: Member) -> bool {
        self.members.get(&member).is_some_and(|state| state.ready)
    }

    /// The image of a member that works, or else of a primary that has not failed on it.
    pub fn working_image(&self, record: &Record) -> Option<&str> {
        let primary = self.members.get(&record.primary);
        let working = primary.into_iter().chain(self.members.values()).find(|state| state.ready);
        working.or(primary.filter(|state| state.trouble.is_none())).map(|state| state.image.as_str())
    }

    pub fn established(&self, cx: &Context, names: Names, record: &Record) -> Result<Established> {
        let mut storage = None;
        for &member in &record.members {
            if let Some(claim) = cx.child::<PersistentVolumeClaim>(&names.member(member)) {
                storage = storage.max(claim.field::<Quantity>("/spec/resources/requests/storage")?);
            }
        }
        Ok(Established { storage, image: self.working_image(record).map(Into::into) })
    }

    /// How the Pods of the Jobs of one kind ended.
    pub fn outcomes(&self, component: &str) -> impl Iterator<Item = Outcome<'_>> {
        self.pods_of(component).filter_map(|pod| {
            let ended = pod.status.container_statuses.first()?.state.terminated.as_ref()?;
            Some(Outcome {
                pod: &pod.metadata.name,
                succeeded: ended.exit_code == 0,
                message: gist(&ended.message),
                time: ended.finished_at?,
            })
        })
    }

    /// Why a Pod of this kind cannot be placed on a node.
    pub fn unschedulable(&self, component: &str) -> Option<String> {
        self.pods_of(component).find_map(|pod| {
            let refusal = pod.condition("PodScheduled").filter(|scheduled| !scheduled.holds())?;
            Some(format!("{} cannot be scheduled: {}", pod.metadata.name, refusal.message))
        })
    }

    fn pods_of(&self, component: &str) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.metadata.labels.get(COMPONENT).is_some_and(|label| label == component))
    }
}

pub fn progress(cx: &Context, job: &str) -> Progress {
    match cx.child::<Job>(job).map(|job| job.health()) {
        Some(Health::Ready) => Progress::Succeeded,
        Some(Health::Failed(_)) => Progress::Failed,
        _ => Progress::Pending,
    }
}

/// A member's claim that has a volume behind it, or is to be filled from one.
pub fn claim_with_data<'a>(cx: &'a Context, names: Names) -> Result<Option<Observed<'a, PersistentVolumeClaim>>> {
    for claim in cx.children::<PersistentVolumeClaim>().filter(|claim| names.member_of(claim.name()).is_some()) {
        for pointer in ["/spec/volumeName", "/spec/dataSource", "/spec/dataSourceRef"] {
            if claim.field::<Value>(pointer)?.is_some() {
                return Ok(Some(claim));
            }
        }
    }
    Ok(None)
}

/// A termination message may be the end of a log. This is the line of it that says the most.
fn gist(message: &str) -> &str {
    const MARKS: [&str; 6] =
        ["unrecognized configuration", "invalid value for", "outside the valid range", "FATAL:", "ERROR:", "error:"];
    let mut lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
    let marked = MARKS.iter().find_map(|mark| lines.clone().rfind(|line| line.contains(mark)));
    marked.or(lines.next_back()).unwrap_or_default()
}

/// The little of a Pod that matters here, which spares the plugin the code for the rest.
#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    #[serde(default)]
    status: PodStatus,
}

impl Resource for Pod {
    const KIND: Kind = core::Pod::KIND;
}

impl Pod {
    fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == kind)
    }

    fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(Condition::holds)
    }

    fn trouble(&self) -> Option<String> {
        let container = self.status.container_statuses.first()?;
        let waiting = container.state.waiting.as_ref().filter(|waiting| waiting.reason != "ContainerCreating");
        // A container that runs again after one crash may well recover.
        let ended =
            container.last_state.terminated.as_ref().filter(|_| waiting.is_some() || container.restart_count > 1);
        match (ended.filter(|ended| ended.exit_code != 0), waiting) {
            (Some(ended), _) => Some(format!("{}: {}", ended.reason, gist(&ended.message))),
            (None, Some(waiting)) => Some(format!("{}: {}", waiting.reason, waiting.message)),
            (None, None) => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    deletion_timestamp: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    state: ContainerState,
    last_state: ContainerState,
    restart_count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: String,
    message: String,
    exit_code: i32,
    finished_at: Option<Time>,
}
