//! What a plugin says of itself.

mod describe;

pub(crate) use describe::describe;

use crate::{
    admission::Admitted,
    context::Context,
    crd::{Crd, Definition},
    desired::Progress,
    error::Result,
    feature::Feature,
    object::Object,
    operator::{self, Controller, Operator},
    patch::Subresource,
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
    pub(crate) further: Vec<Controller>,
}

/// All that does not depend on the parent's type.
pub(crate) struct Facts {
    name: Option<&'static str>,
    /// Gives the whole manifest, in place of all else here.
    ready_made: Option<fn() -> String>,
    pub parent: Kind,
    /// A decorator's label and annotation selectors.
    selection: Option<(&'static str, &'static str)>,
    namespace_labels: Option<&'static str>,
    admit_only: bool,
    pub crd: Option<Definition>,
    ready_made_crd: Option<&'static str>,
    children: Vec<Declared>,
    reads: Vec<Declared>,
    metadata_only: Vec<Kind>,
    patches: Vec<Declared>,
    optional: Vec<Kind>,
    /// ServiceAccounts, with their audiences.
    tokens: Vec<(&'static str, &'static [&'static str])>,
    pub features: Vec<Feature>,
    hosts: Vec<&'static str>,
    pub writes_metadata: bool,
    gauges: Vec<(&'static str, &'static str)>,
    /// API groups, resources, resource names and verbs.
    rules: Vec<[&'static [&'static str]; 4]>,
}

/// A kind of children, of reads or of patches.
struct Declared {
    kind: Kind,
    /// Whether its objects may be outside the parent's namespace.
    everywhere: bool,
    subresources: Vec<Subresource>,
}

impl Declared {
    fn new(kind: Kind, everywhere: bool) -> Self {
        Self { kind, everywhere, subresources: Vec::new() }
    }
}

impl Facts {
    fn shares_namespace_with(&self, kind: Kind) -> bool {
        kind.namespaced && self.parent.namespaced
    }

    /// Declarations of one kind add up.
    fn patch(&mut self, kind: Kind, everywhere: bool) -> &mut Declared {
        let index = self.patches.iter().position(|patch| patch.kind == kind).unwrap_or_else(|| {
            self.patches.push(Declared::new(kind, false));
            self.patches.len() - 1
        });
        self.patches[index].everywhere |= everywhere;
        &mut self.patches[index]
    }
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
            ready_made: None,
            parent,
            selection: None,
            namespace_labels: None,
            admit_only: false,
            crd: None,
            ready_made_crd: None,
            children: Vec::new(),
            reads: Vec::new(),
            metadata_only: Vec::new(),
            patches: Vec::new(),
            optional: Vec::new(),
            tokens: Vec::new(),
            features: Vec::new(),
            hosts: Vec::new(),
            writes_metadata: false,
            gauges: Vec::new(),
            rules: Vec::new(),
        };
        Self { facts, finalize: None, admit: None, further: Vec::new() }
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

    /// For a plugin that learns its kinds from an [`attachment`](crate::attachment). `json` gives the contract's whole
    /// manifest, and the operator is called for the parents of every controller in it. Of the other methods, only
    /// [`Manifest::uses`] and the hooks then have an effect.
    pub fn ready_made(json: fn() -> String) -> Self {
        let mut manifest = Self::new(Kind::namespaced("", "", ""));
        manifest.facts.ready_made = Some(json);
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

    /// Adds the controller of another kind to the plugin. Each controller declares what it needs itself, and the plugin
    /// has the first one's name.
    pub fn controller<O: Operator>(mut self) -> Self {
        self.further.extend(operator::controllers::<O>());
        self
    }

    /// Allows children of a kind.
    pub fn child<K: Resource>(mut self) -> Self {
        self.facts.children.push(Declared::new(K::KIND, false));
        self
    }

    /// Like [`Manifest::child`], and lets a namespaced parent have them in other namespaces, or cluster-scoped. The
    /// registration must grant that with `outsideChildren`.
    pub fn child_elsewhere<K: Resource>(mut self) -> Self {
        self.facts.children.push(Declared::new(K::KIND, self.facts.parent.namespaced));
        self
    }

    /// Allows reading a kind in the parent's namespace. If the parent or the kind has none, it allows it everywhere.
    pub fn reads<K: Resource>(mut self) -> Self {
        self.facts.reads.push(Declared::new(K::KIND, !self.facts.shares_namespace_with(K::KIND)));
        self
    }

    /// Allows reading a kind in every namespace.
    pub fn reads_everywhere<K: Resource>(mut self) -> Self {
        self.facts.reads.push(Declared::new(K::KIND, true));
        self
    }

    /// Has reads of a kind give only its metadata, without the resource version, as for [`Meta`](crate::Meta). A
    /// change to anything else, such as a Pod's status, then brings no pass.
    pub fn metadata_only<K: Resource>(mut self) -> Self {
        self.facts.metadata_only.push(K::KIND);
        self
    }

    /// Allows a [`Patch`](crate::Patch) of a kind in the parent's namespace. If the parent or the kind has none, it
    /// allows it everywhere.
    pub fn patches<K: Resource>(mut self) -> Self {
        self.facts.patch(K::KIND, !self.facts.shares_namespace_with(K::KIND));
        self
    }

    /// Allows a patch of a kind in every namespace.
    pub fn patches_everywhere<K: Resource>(mut self) -> Self {
        self.facts.patch(K::KIND, true);
        self
    }

    /// Like [`Manifest::patches`], and allows a patch of one of the kind's subresources too.
    pub fn patches_subresource<K: Resource>(mut self, subresource: Subresource) -> Self {
        self.facts.patch(K::KIND, !self.facts.shares_namespace_with(K::KIND)).subresources.push(subresource);
        self
    }

    /// Allows [`Patch::parent`](crate::Patch::parent).
    pub fn patches_parent(mut self) -> Self {
        self.facts.patch(self.facts.parent, false);
        self
    }

    /// Lets the plugin run where the cluster does not serve a kind that this manifest declares, be it of the parent, of
    /// children, of reads or of patches.
    pub fn optional<K: Resource>(mut self) -> Self {
        self.facts.optional.push(K::KIND);
        self
    }

    /// Allows [`Context::token`] for a ServiceAccount of this name, with these audiences.
    pub fn token(mut self, service_account: &'static str, audiences: &'static [&'static str]) -> Self {
        self.facts.tokens.push((service_account, audiences));
        self
    }

    /// Declares a feature. A call that uses one that is not declared fails.
    pub fn uses(mut self, feature: Feature) -> Self {
        self.facts.features.push(feature);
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
        self,
        api_groups: &'static [&'static str],
        resources: &'static [&'static str],
        verbs: &'static [&'static str],
    ) -> Self {
        self.rule_for_names(api_groups, resources, &[], verbs)
    }

    /// Like [`Manifest::rule`], for the objects with these names alone, such as the ClusterRoles that it may `bind`.
    pub fn rule_for_names(
        mut self,
        api_groups: &'static [&'static str],
        resources: &'static [&'static str],
        names: &'static [&'static str],
        verbs: &'static [&'static str],
    ) -> Self {
        self.facts.rules.push([api_groups, resources, names, verbs]);
        self
    }

    /// Runs this in place of `reconcile` while a parent is being deleted, which waits until it is done.
    pub fn finalize(self, hook: Finalize<P>) -> Self {
        Self { finalize: Some(hook), ..self }
    }

    /// Runs this on a parent before it is stored, with the stored one on an update. A host that serves no webhooks
    /// skips it, so `reconcile` must validate too. A decorator's hook sees the objects that it selects.
    pub fn admit(self, hook: Admit<P>) -> Self {
        Self { admit: Some(hook), ..self }
    }

    /// Has a decorator do nothing but admit. Its kind is then not watched, and `reconcile` is never called.
    pub fn admit_only(mut self) -> Self {
        self.facts.admit_only = true;
        self
    }

    /// Narrows an [`admit_only`](Manifest::admit_only) decorator to the namespaces that match a label selector.
    pub fn namespace_labels(mut self, selector: &'static str) -> Self {
        self.facts.namespace_labels = Some(selector);
        self
    }
}
