//! Which builds may take the place of the one that runs.

use super::{Manifest, Role};
use crate::{id::Kind, registration::Registration, reply::Problem};

impl Manifest {
    /// Fails if `candidate` is another plugin, or reaches further than the registration grants.
    pub fn check_upgrade(&self, candidate: &Manifest, registration: &Registration) -> Result<(), Problem> {
        if !self.is_same_plugin(candidate) {
            let message = format!(
                "this registration runs the plugin {}, but the new image is {}; give that a registration of its own",
                self.identity(),
                candidate.identity()
            );
            return Err(Problem::new("PluginChanged", message));
        }
        if registration.outside_children || !candidate.needs_outside_children() {
            return Ok(());
        }
        // A grant can be taken from a controller that has such children already, so only a new need waits for one.
        let had_the_need = |kind| self.controller_of(kind).is_some_and(|before| before.needs_outside_children());
        let controllers = candidate.controllers();
        match controllers.iter().find(|it| it.needs_outside_children() && !had_the_need(&it.parent)) {
            Some(controller) => Err(Problem::new(
                "MissingGrant",
                format!(
                    "the new image gives a {} children outside its namespace; to allow that, add outsideChildren: \
                     \"true\" to the registration",
                    controller.parent.kind
                ),
            )),
            None => Ok(()),
        }
    }

    /// Kinds may come and go. Another name would orphan every child and finalizer, and so would another role for a kind.
    fn is_same_plugin(&self, other: &Manifest) -> bool {
        let mut shares_a_kind = false;
        for (ours, our_role) in self.parents() {
            for (theirs, their_role) in other.parents() {
                let (same_kind, same_resource) =
                    (ours.is(&theirs.api_version, &theirs.kind), ours.resource() == theirs.resource());
                if same_kind != same_resource || (same_kind && our_role != their_role) {
                    return false;
                }
                shares_a_kind |= same_kind;
            }
        }
        shares_a_kind && self.name == other.name
    }

    fn identity(&self) -> String {
        let describe = |(parent, role): (&Kind, Role)| {
            format!("{} {}", if role == Role::Owner { "owns" } else { "decorates" }, parent.resource())
        };
        format!("{}, which {}", self.name, self.parents().map(describe).collect::<Vec<_>>().join(" and "))
    }

    /// The controllers for whose kinds `other` has none.
    pub fn controllers_beyond(&self, other: &Manifest) -> Vec<Manifest> {
        self.controllers().into_iter().filter(|controller| !other.serves(&controller.parent)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn controller(kind: &str, role: &str) -> Value {
        json!({"role": role, "parent": Kind::new("example.com/v1", kind, &format!("{}s", kind.to_lowercase()), true)})
    }

    fn plugin(controllers: &[&Value]) -> Manifest {
        let mut manifest = controllers[0].clone();
        manifest["name"] = "test".into();
        manifest["version"] = "1".into();
        manifest["controllers"] = json!(controllers[1..]);
        Manifest::parse(&manifest.to_string()).unwrap()
    }

    fn refusal(from: &[&Value], to: &[&Value], outside_children: bool) -> Option<String> {
        let registration = Registration { outside_children, ..Registration::new("") };
        plugin(from).check_upgrade(&plugin(to), &registration).err().map(|problem| problem.reason)
    }

    #[test]
    fn an_upgrade_may_add_drop_and_reorder_kinds_but_keeps_one_and_changes_no_role() {
        let (app, site, decorated) =
            (controller("App", "owner"), controller("Site", "owner"), controller("Site", "decorator"));
        assert_eq!(refusal(&[&app], &[&site, &app], false), None);
        assert_eq!(refusal(&[&app, &site], &[&site], false), None);
        assert_eq!(refusal(&[&app], &[&site], false).unwrap(), "PluginChanged");
        assert_eq!(refusal(&[&app, &site], &[&app, &decorated], false).unwrap(), "PluginChanged");
    }

    #[test]
    fn only_a_new_need_of_outside_children_waits_for_the_grant() {
        let (app, site) = (controller("App", "owner"), controller("Site", "owner"));
        let mut wide = site.clone();
        wide["children"] = json!([{"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "namespaced": true, "scope": "cluster"}]);
        assert_eq!(refusal(&[&app], &[&app, &wide], false).unwrap(), "MissingGrant");
        assert_eq!(refusal(&[&site], &[&wide], false).unwrap(), "MissingGrant");
        assert_eq!(refusal(&[&site], &[&wide], true), None);
        assert_eq!(refusal(&[&wide], &[&wide, &app], false), None);
    }
}
