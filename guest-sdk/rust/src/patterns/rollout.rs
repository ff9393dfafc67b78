use super::checksum_of_json;
use crate::{
    child::{Child, Update},
    context::Context,
    error::Result,
};

/// The annotation that says which body a member was last given.
const REVISION: &str = "sdk.pintle.dev/revision";

/// What [`roll`] decided.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rollout {
    /// All the members, to be returned as children.
    pub children: Vec<Child>,
    /// Whether every member is up to date and ready.
    pub done: bool,
}

/// Updates members one at a time, in the order given, each once those before it are ready again.
///
/// A member that is missing is created at once, from its new body, however the others fare. A bad change stops at the
/// first member. Members that are out of date and not ready go first, so reverting the change recovers.
///
/// ```
/// # use pintle_sdk::{k8s::apps::v1::StatefulSet, patterns::roll, prelude::*};
/// # fn reconcile(cx: &Context, body: Value) -> Result<Desired> {
/// let members = (0..3).map(|n| Child::of::<StatefulSet>(&format!("db-{n}"), body.clone()));
/// Ok(Desired::new().children(roll(cx, members)?.children))
/// # }
/// ```
pub fn roll(cx: &Context, members: impl IntoIterator<Item = Child>) -> Result<Rollout> {
    let members = members.into_iter().map(|child| Member::new(cx, child)).collect::<Result<Vec<_>>>()?;
    let settling = members.iter().any(|member| !member.outdated && !member.ready);
    let done = members.iter().all(|member| !member.outdated && member.ready);
    let outdated = members.iter().enumerate().filter(|(_, member)| member.outdated);
    let next = outdated.min_by_key(|(_, member)| member.ready).map(|(at, _)| at).filter(|_| !settling);
    let child = |(at, member): (usize, Member)| match member.outdated && next != Some(at) {
        true => member.child.update(Update::CreateOnly),
        false => member.child,
    };
    Ok(Rollout { children: members.into_iter().enumerate().map(child).collect(), done })
}

struct Member {
    child: Child,
    outdated: bool,
    ready: bool,
}

impl Member {
    fn new(cx: &Context, child: Child) -> Result<Self> {
        let revision = checksum_of_json(&child.json);
        let (outdated, ready) = match cx.observed(&child.id()) {
            Some(live) => {
                let given: Option<String> =
                    live.field(&format!("/metadata/annotations/{}", REVISION.replace('/', "~1")))?;
                (given.as_ref() != Some(&revision), live.is_ready())
            }
            None => (false, false),
        };
        Ok(Self { child: child.annotation(REVISION, revision), outdated, ready })
    }
}
