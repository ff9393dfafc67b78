//! What a plugin says of itself.

use serde_json::{Value, json};

use crate::{
    admission::Admitted,
    context::Context,
    crd::{Crd, Definition},
    desired::Progress,
    error::Result,
    json,
    object::Object,
    resource::{Kind, Resource},
};

type Finalize<P> = fn(&P, &Context) -> Result<Progress>;
type Admit<P> = fn(&P, Option<&P>, &Context) -> Result<Admitted>;

/// The kinds that a plugin touches, and its hooks. The host allows nothing else, and derives the plugin's rights from it.
///
/// ```
/// # use pintle_sdk::{k8s::{apps::v1::Deployment, core::v1::ConfigMap}, prelude::*};
/// # #[derive(Deserialize, JsonSchema)] struct Spec {}
/// fn manifest() -> Manifest<Object<Spec>> {
///     Manifest::owner(Crd::new("example.com/v1", "Shop", "shops"))
///         .child::<Deployment>()
///         .reads::<ConfigMap>()
///         .finalize(close)
/// }
///
/// fn close(shop: &Object<Spec>, cx: &Context) -> Result<Progress> {
///     cx.event("Closed", format_args!("{} has closed", shop.name()));
///     Ok(Progress::Done)
/// }
/// ```
#[must_use]
pub struct Manifest<P> {
    pub(crate) facts: Facts,
    pub(crate) finalize: Option<Finalize<P>>,
    pub(crate) admit: Option<Admit<P>>,
}

/// All that does not depend on the parent's type.
pub(crate) struct Facts {
    name: Option<&'static str>,
    pub parent: Kind,
    /// A decorator's label and annotation selectors.
    pub selection: Option<(&'static str, &'static str)>,
    pub crd: Option<Definition>,
    ready_made_crd: Option<&'static str>,
    pub children: Vec<Kind>,
    /// With whether it may be read outside the parent's namespace.
    pub reads: Vec<(Kind, bool)>,
    hosts: Vec<&'static str>,
    pub writes_metadata: bool,
    pub gauges: Vec<(&'static str, &'static str)>,
    rules: Vec<[&'static [&'static str]; 3]>,
}

impl<Spec, Status> Manifest<Object<Spec, Status>> {
    /// For the controller of a kind that the plugin defines.
    pub fn owner(crd: Crd<Spec, Status>) -> Self {
        let mut manifest = Self::new(crd.definition.kind);
        manifest.facts.crd = Some(crd.definition);
        manifest
    }
}

impl<P> Manifest<P> {
    fn new(parent: Kind) -> Self {
        let facts = Facts {
            name: None,
            parent,
            selection: None,
            crd: None,
            ready_made_crd: None,
            children: Vec::new(),
            reads: Vec::new(),
            hosts: Vec::new(),
            writes_metadata: false,
            gauges: Vec::new(),
            rules: Vec::new(),
        };
        Self { facts, finalize: None, admit: None }
    }

    /// For the controller of a kind whose CRD comes from elsewhere.
    pub fn existing<K: Resource>() -> Self {
        Self::new(K::KIND)
    }

    /// For a plugin that attaches children, labels and annotations to objects that something else controls. It serves
    /// those that match both selectors, each in label-selector syntax or empty.
    pub fn decorator<K: Resource>(labels: &'static str, annotations: &'static str) -> Self {
        let mut manifest = Self::new(K::KIND);
        manifest.facts.selection = Some((labels, annotations));
        manifest
    }

    /// Names the plugin otherwise than its crate. The name is on every child, and no upgrade may change it.
    pub fn name(mut self, name: &'static str) -> Self {
        self.facts.name = Some(name);
        self
    }

    /// Brings a ready-made CRD, as JSON, for a kind given to [`Manifest::existing`].
    pub fn crd(mut self, json: &'static str) -> Self {
        self.facts.ready_made_crd = Some(json);
        self
    }

    /// Allows children of a kind.
    pub fn child<K: Resource>(mut self) -> Self {
        self.facts.children.push(K::KIND);
        self
    }

    /// Allows reading a kind in the parent's namespace. If the parent or the kind has none, it allows it everywhere.
    pub fn reads<K: Resource>(mut self) -> Self {
        self.facts.reads.push((K::KIND, !(K::KIND.namespaced && self.facts.parent.namespaced)));
        self
    }

    /// Allows reading a kind in every namespace.
    pub fn reads_everywhere<K: Resource>(mut self) -> Self {
        self.facts.reads.push((K::KIND, true));
        self
    }

    /// Allows labels and annotations on the parent.
    pub fn writes_metadata(mut self) -> Self {
        self.facts.writes_metadata = true;
        self
    }

    /// Names a host that the plugin would like to reach. Only the registration's `allowedHosts` grants it.
    pub fn host(mut self, host: &'static str) -> Self {
        self.facts.hosts.push(host);
        self
    }

    /// Declares a Prometheus gauge, named in snake_case, for [`Context::set_gauge`].
    pub fn gauge(mut self, name: &'static str, help: &'static str) -> Self {
        self.facts.gauges.push((name, help));
        self
    }

    /// Asks for rights beyond those that follow from the kinds, such as those granted by a Role that is a child.
    pub fn rule(
        mut self,
        api_groups: &'static [&'static str],
        resources: &'static [&'static str],
        verbs: &'static [&'static str],
    ) -> Self {
        self.facts.rules.push([api_groups, resources, verbs]);
        self
    }

    /// Runs this in place of `reconcile` while a parent is being deleted, which waits until it is done.
    pub fn finalize(self, hook: Finalize<P>) -> Self {
        Self { finalize: Some(hook), ..self }
    }

    /// Runs this on a parent before it is stored, with the stored one on an update. A host that serves no webhooks
    /// skips it, so `reconcile` must validate too.
    pub fn admit(self, hook: Admit<P>) -> Self {
        Self { admit: Some(hook), ..self }
    }

    pub(crate) fn describe(&self, package: &str, version: &str, description: &str) -> String {
        let converts = self.facts.crd.as_ref().is_some_and(Definition::converts);
        let hooks = [("finalize", self.finalize.is_some()), ("admit", self.admit.is_some()), ("convert", converts)];
        let mut manifest = self.facts.describe(package);
        manifest["version"] = version.into();
        manifest["description"] = description.into();
        manifest["hooks"] = hooks.into_iter().filter_map(|(hook, present)| present.then_some(hook)).collect();
        json::text(&manifest)
    }
}

impl Facts {
    fn describe(&self, package: &str) -> Value {
        let read = |&(kind, everywhere): &(Kind, bool)| {
            let mut read = json!(kind);
            read["scope"] = if everywhere { "cluster" } else { "parent-namespace" }.into();
            read
        };
        let gauge = |(name, help): &(&str, &str)| json!({ "name": name, "help": help });
        let rule = |[groups, resources, verbs]: &[&[&str]; 3]| json!({ "apiGroups": groups, "resources": resources, "verbs": verbs });
        let mut manifest = json!({
            "name": self.name.map_or_else(|| package.replace('_', "-").to_ascii_lowercase(), str::to_owned),
            "role": if self.selection.is_some() { "decorator" } else { "owner" },
            "parent": self.parent,
            "children": self.children,
            "hosts": self.hosts,
            "writesMetadata": self.writes_metadata,
        });
        manifest["reads"] = self.reads.iter().map(read).collect();
        manifest["gauges"] = self.gauges.iter().map(gauge).collect();
        manifest["rules"] = self.rules.iter().map(rule).collect();
        if let Some((labels, annotations)) = self.selection {
            manifest["selection"] = json!({ "labels": labels, "annotations": annotations });
        }
        if let Some(crd) = self.render_crd() {
            manifest["crd"] = crd;
        }
        manifest
    }

    pub fn render_crd(&self) -> Option<Value> {
        // Text that is not JSON goes to the host as it is, which can say so; a panic in `describe` could not.
        let ready_made =
            |text: &str| serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_else(|_| text.into());
        self.ready_made_crd.map(ready_made).or_else(|| self.crd.as_ref().map(Definition::render))
    }
}
