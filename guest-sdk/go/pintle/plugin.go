package pintle

// Plugin is all that one component holds.
type Plugin struct {
	// Name is a DNS label. It is on every child, and no upgrade may change it.
	Name string
	// Version and Description are for people.
	Version, Description string
	// Controllers has one [Controller] for each parent kind.
	Controllers []AnyController
	// Hosts are those that the plugin would like to reach. Only the registration's allowedHosts grants any.
	Hosts []string
	// Gauges are those that [Context.SetGauge] may set.
	Gauges []Gauge
	// Rules ask for rights beyond those that follow from the kinds, such as those granted by a Role that is a child.
	Rules []Rule
}

// AnyController is a [Controller] of any parent type.
type AnyController interface {
	untyped() *controller
}

// Controller reconciles the parents of one kind, which it reads into the struct P. It lists every kind that it
// touches: the host allows nothing else, and derives the plugin's rights from these lists.
type Controller[P any] struct {
	// Kind is the parents' kind. If it is left out, it is that of [KindOf].
	Kind Kind
	// CRD is a ready-made CustomResourceDefinition, as JSON. If it is left out, the plugin brings the one that
	// controller-gen makes from the project's +kubebuilder markers.
	CRD []byte
	// ExternalCRD says that the plugin brings no CRD, since the kind is built in or something else installs it.
	ExternalCRD bool
	// Decorates, if set, makes this a decorator: it attaches children, labels and annotations to the selected objects
	// of a kind that something else controls, and writes no status.
	Decorates *Selection

	// Children are the kinds that replies may have, as Owns lists them in controller-runtime.
	Children []Kind
	// ChildrenElsewhere are kinds of children that a namespaced parent may also have in other namespaces, or
	// cluster-scoped. The registration must grant that with outsideChildren.
	ChildrenElsewhere []Kind
	// Reads are the kinds that [Get] and [List] may read in the parent's namespace, or everywhere if the parent or
	// the kind has none.
	Reads []Kind
	// ReadsEverywhere are those that they may read in every namespace.
	ReadsEverywhere []Kind
	// MetadataOnly are those of the read kinds of which a read gives only the metadata, without the resource version.
	// A change to anything else, such as a Pod's status, then brings no pass.
	MetadataOnly []Kind
	// Patches are the kinds on which replies may hold a [Patch]. To patch the parent, list its kind.
	Patches []Patchable
	// Optional are those of the kinds above without which the plugin also runs, where the cluster does not serve them.
	Optional []Kind
	// Tokens are the ServiceAccounts for which [Context.Token] may ask.
	Tokens []TokenAccount
	// Uses are the features that show nowhere else. A call that uses one that is not listed fails.
	Uses []Feature
	// WritesMetadata allows [Desired.Labels] and [Desired.Annotations].
	WritesMetadata bool

	// Reconcile says all that the parent should have, given what it has. A decorator that only admits has none, and
	// its kind is then not watched.
	Reconcile func(ctx *Context, parent *P) (Desired, error)
	// Finalize, if set, runs in place of Reconcile while a parent is being deleted, which waits until it is done.
	Finalize func(ctx *Context, parent *P) (Progress, error)
	// Admit, if set, runs on an object before it is stored. To default a field, set it; fields that P lacks stay as
	// they are. To refuse the object, return an error. old is nil on a create, or if the stored object does not fit P.
	// A host that serves no webhooks skips it, so Reconcile must validate too.
	Admit func(ctx *Context, object, old *P) (warnings []string, err error)
	// Versions are the CRD's other versions, if their schemas differ from that of P.
	Versions []Version[P]
}

// Selection says which objects a decorator serves. Each field is in label-selector syntax, or empty for all.
type Selection struct {
	Labels      string `json:"labels,omitempty"`
	Annotations string `json:"annotations,omitempty"`
	// NamespaceLabels selects by the labels of the object's namespace. It is for a decorator that only admits.
	NamespaceLabels string `json:"namespaceLabels,omitempty"`
}

// Patchable is a kind on which replies may hold a [Patch].
type Patchable struct {
	Kind Kind
	// Everywhere allows it in every namespace, and not only in the parent's.
	Everywhere bool
	// Subresources are those that may be patched besides the object itself.
	Subresources []Subresource
}

// TokenAccount is a ServiceAccount whose tokens a plugin may ask for, and the audiences that they may have.
type TokenAccount struct {
	ServiceAccount string   `json:"serviceAccount"`
	Audiences      []string `json:"audiences"`
}

// Gauge is a Prometheus gauge, named in snake_case, with one series for each parent.
type Gauge struct {
	Name string `json:"name"`
	Help string `json:"help"`
}

// Rule is an RBAC rule on resources. It may have no wildcard.
type Rule struct {
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames,omitempty"`
	Verbs         []string `json:"verbs"`
}

// Feature is one that a plugin declares in [Controller.Uses]. A host that lacks it then refuses the plugin when it
// loads, and not in the middle of its work.
type Feature string

const (
	// FeatureDiscovery allows [Context.IsServed] and [Context.ServerVersion].
	FeatureDiscovery Feature = "discovery"
	// FeatureEvict allows [Desired.Evict], and asks for the right to evict Pods.
	FeatureEvict Feature = "evict"
	// FeatureOrphan allows [Child.OrphanDependents].
	FeatureOrphan Feature = "orphan"
	// FeatureReadyWhen allows [Child.ReadyWhen].
	FeatureReadyWhen Feature = "ready-when"
	// FeatureTLS allows [Context.SetTLS].
	FeatureTLS Feature = "tls"
)

// Serve hands the plugin to the host. Call it from main, which runs anew for every call.
func Serve(plugin Plugin) {
	serve(guest(plugin))
}
