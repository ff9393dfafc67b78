//! Children outside the parent's namespace. No garbage collector follows those, so the host must not lose sight of one.

use pintle_model::{
    keys,
    owner::Owner,
    plan::{Plan, PlanContext},
    reply::Problem,
    text,
};

use super::Run;

const NO_GRANT: &str = "the registration does not set outsideChildren: \"true\"";

impl Run<'_> {
    /// Without the grant, the children that were made under it are neither shown to the plugin nor touched.
    pub(super) fn withhold_outside_children(&mut self) {
        if self.pass.scope.outside_children || !self.manifest.needs_outside_children() {
            return;
        }
        let owner = Owner::new(self.manifest, &self.report.parent);
        self.withheld = self.children.extract_if(.., |child| owner.is_outside(child.name().namespace())).collect();
    }

    pub(super) fn note_on_withheld(&self) -> Option<String> {
        let children = text::some_of(&self.withheld, ", ");
        (!children.is_empty()).then(|| format!("{children} can be neither changed nor deleted, since {NO_GRANT}"))
    }

    /// A parent is not let go while it has children that must go with it, and that the host may not delete.
    pub(super) fn check_nothing_is_stranded(&self) -> Result<(), Problem> {
        let cleanup = self.in_context(|context| Plan::cleanup(&PlanContext { children: &self.withheld, ..*context }));
        if cleanup.removals().is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} cannot be deleted, since {NO_GRANT}; set that, or delete by hand, or let the parent go with `pintle release`",
            text::some_of(cleanup.removals(), ", ")
        );
        Err(Problem::new("MissingGrant", message))
    }

    /// A create whose answer was lost may have made a child that the watch has yet to deliver.
    pub(super) async fn relist_outside_children(&self) -> Result<(), Problem> {
        for kind in self.manifest.outside_kinds() {
            let (plugin, uid) = (&self.manifest.name, self.parent().uid());
            let labels = format!("{}={plugin},{}={uid}", keys::MANAGED_BY, keys::PARENT_UID);
            if let Err(error) = self.pass.cluster.relist_children(kind, &labels).await {
                return Err(Problem::new(
                    "ReadFailed",
                    format!("the children of kind {kind} cannot be listed: {error}"),
                ));
            }
        }
        Ok(())
    }
}
