//! Takes one parent from its file to its children.

use std::sync::Arc;

use pintle_model::{
    call::{Call, Circumstances, Effects},
    family::Family,
    id::{Name, ObjectKey},
    input::{self, Document, FieldPath},
    manifest::{Hook, Manifest},
    object::Object,
    plan::{Plan, Situation},
    reply::Problem,
    territory::Territory,
};
use pintle_sandbox::Plugin;
use sha2::{Digest, Sha256};

use super::{
    Args,
    admit::Admission,
    made::Made,
    offline::{Offline, World},
    output::Output,
    scene::Scene,
    stored,
};
use crate::{
    cli::preview::terminal,
    preview::{Mask, View},
    recording::{Function, Reply},
};

const MAX_PASSES: usize = 10;

pub struct Renderer<'a> {
    pub args: &'a Args,
    pub plugin: &'a Plugin,
    pub admission: Admission<'a>,
    pub scene: &'a Scene,
    pub world: Arc<World>,
}

impl Renderer<'_> {
    fn call(&self, parent: &ObjectKey, pass: usize) -> Call {
        Call {
            circumstances: Circumstances {
                now_ms: self.args.now.as_millisecond().unsigned_abs(),
                dry_run: true,
                config: self.world.registration.config.clone(),
                seed: Sha256::digest(format!("{pass} {}", parent.path())).into(),
                write_failures: Vec::new(),
            },
            limits: self.world.registration.limits,
            imports: Arc::new(Offline {
                world: self.world.clone(),
                parent: Name::new(&parent.namespace, &parent.name),
            }),
        }
    }

    pub async fn render(&self, key: &ObjectKey, mut document: Document, output: &mut Output) -> anyhow::Result<()> {
        let manifest = self.plugin.manifest();
        self.admission.admit(&mut document, || self.call(key, 0)).await?;
        let mut parent = stored::object(&document, &manifest.parent)?;
        if let Some(cause) = passed_over(manifest, &parent) {
            terminal::note(format!("{key} is passed over: {cause}"));
            return Ok(());
        }
        let mut mask = Mask::new(self.args.show_secrets);
        self.world.teach(&mut mask);
        let mut children = self.scene.children_of(&Family::new(manifest, &parent))?;
        let (mut made, mut pass) = (Made::default(), 1);
        // Given children are a state to be examined as it is.
        let goes_on = self.args.observed.is_empty() && !parent.is_terminating();
        let (planned, effects) = loop {
            let (planned, effects) = self.pass(&parent, &children, pass, &mut mask).await;
            match planned {
                Ok((plan, view)) if goes_on && made.carry_out(&plan, &view, self.args.now) => {
                    if pass == MAX_PASSES {
                        terminal::note(format!("the children of {key} still change after {MAX_PASSES} passes"));
                        break (Ok((plan, view)), effects);
                    }
                    view.status.into_iter().for_each(|status| document.value["status"] = status.into());
                    (parent, children, pass) =
                        (stored::object(&document, &manifest.parent)?, made.children(), pass + 1);
                }
                last => break (last, effects),
            }
        };

        terminal::report(key, &effects, &mask);
        let (plan, mut view) = planned.map_err(|problem| {
            blame(&document, &key.to_string(), &Problem { message: mask.text(&problem), ..problem })
        })?;
        made.complete(&plan, &mut view);
        output.add(key, self.args.with_parents.then_some(document.value), view, &mask);
        Ok(())
    }

    async fn pass(
        &self,
        parent: &Arc<Object>,
        children: &[Arc<Object>],
        number: usize,
        mask: &mut Mask,
    ) -> (Result<(Plan, View), Problem>, Effects) {
        let observed: Vec<_> = children.iter().map(|child| child.observed()).collect();
        let function = if parent.is_terminating() { Function::Finalize } else { Function::Reconcile };
        let (reply, effects) =
            function.call(self.plugin, self.call(&parent.key(), number), parent.json(), &observed).await;
        if reply == Reply::Done {
            terminal::note(format!("{parent} is being deleted, and its finalizing is done"));
        }
        children.iter().chain([parent]).for_each(|object| mask.learn_json(object.json()));

        let (family, territory, verified) =
            (Family::new(self.plugin.manifest(), parent), Territory::default(), Default::default());
        let plan = reply.plan(&Situation { family: &family, children, territory: &territory, verified: &verified });
        let planned = plan.map(|plan| {
            let view = View::new(&reply, &plan);
            view.teach(mask);
            (plan, view)
        });
        (planned, effects)
    }
}

/// Why the host would not call the plugin for this object.
fn passed_over(manifest: &Manifest, parent: &Object) -> Option<String> {
    if parent.is_terminating() && !manifest.has(Hook::Finalize) {
        return Some("it is being deleted".into());
    }
    let (labels, annotations) = manifest.selectors();
    let meta = parent.meta();
    let unmet = [("labels", labels, meta.labels), ("annotations", annotations, meta.annotations)];
    let unmet = unmet.into_iter().find(|(_, selector, given)| !selector.matches(given));
    unmet.map(|(field, selector, _)| format!("its {field} do not match {selector}"))
}

/// A plugin's refusal, at the line of the field that it begins with, if it does.
pub fn blame(parent: &Document, subject: &str, problem: &Problem) -> input::Error {
    let named = problem.message.split_once(": ").map(|(field, _)| field).filter(|field| !field.contains(' '));
    let keys: Vec<_> = named.into_iter().flat_map(|field| field.split(['.', '['])).collect();
    let message = terminal::one_line(format_args!("{subject}: {}: {problem}", problem.reason));
    input::Error { line: Some(parent.line(&FieldPath::of(&keys))), ..parent.error(&FieldPath::default(), message) }
}
