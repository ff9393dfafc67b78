package pintle

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"pintle.dev/pintle/internal/tree"
)

// Kind is a kind of Kubernetes object, at one version.
type Kind struct {
	// APIVersion is the group and version, such as "batch/v1".
	APIVersion string
	// Kind is the name in CamelCase, such as "CronJob".
	Kind string
	// Plural is the name in URLs and RBAC rules, such as "cronjobs".
	Plural string
	// ClusterScoped says that its objects have no namespace.
	ClusterScoped bool
}

// Group returns the API group, which is empty for the core kinds.
func (k Kind) Group() string {
	return groupOf(k.APIVersion)
}

// ID names the object of this kind in the parent's namespace, or the cluster-scoped one.
func (k Kind) ID(name string) ObjectID {
	return ObjectID{APIVersion: k.APIVersion, Kind: k.Kind, Name: name}
}

// Object returns an object of this kind with the given fields, which may include metadata. It panics if they cannot be
// written as JSON.
func (k Kind) Object(name string, fields Map) Map {
	object := Map{"apiVersion": k.APIVersion, "kind": k.Kind}
	for key, value := range fields {
		object[key] = value
	}
	metadata, err := tree.Of(fields["metadata"])
	if err != nil {
		panic(fmt.Sprintf("the metadata of %s: %v", k.ID(name), err))
	}
	object["metadata"] = metadata
	tree.Within(object, "metadata")["name"] = name
	return object
}

// is reports whether this is the given kind, at any version.
func (k Kind) is(apiVersion, kind string) bool {
	return k.Kind == kind && k.Group() == groupOf(apiVersion)
}

func groupOf(apiVersion string) string {
	return apiVersion[:max(strings.IndexByte(apiVersion, '/'), 0)]
}

// registered maps a reflect.Type to its Kind.
var registered sync.Map

// Register says that the Go type T stands for a kind, and returns that kind. It takes the place of a Scheme. The types
// of k8s.io/api need none. Several types may stand for one kind, each with only the fields that it needs.
func Register[T any](kind Kind) Kind {
	registered.Store(reflect.TypeFor[T](), kind)
	return kind
}

// KindOf returns the kind that T stands for. It panics unless T is of k8s.io/api, or was given to [Register].
func KindOf[T any]() Kind {
	kind, err := kindOfType(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return kind
}

func kindOfType(t reflect.Type) (Kind, error) {
	if kind, found := registered.Load(t); found {
		return kind.(Kind), nil
	}
	if path, found := strings.CutPrefix(t.PkgPath(), "k8s.io/api/"); found {
		return builtInKind(path, t.Name()), nil
	}
	if path, found := strings.CutPrefix(t.PkgPath(), "k8s.io/apiextensions-apiserver/pkg/apis/"); found {
		return builtInKind(path, t.Name()), nil
	}
	return Kind{}, fmt.Errorf("the kind of %s is not known; call pintle.Register[%[1]s]", t)
}

const clusterScopedKinds = `APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
	ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IPAddress
	IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node
	PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass
	StorageVersion StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
	ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`

// builtInKind derives a kind from the end of its package's path, such as "apps/v1", so that the SDK need not import it.
func builtInKind(path, name string) Kind {
	group, version, _ := strings.Cut(path, "/")
	apiVersion := group + ".k8s.io/" + version
	switch group {
	case "core":
		apiVersion = version
	case "apps", "autoscaling", "batch", "extensions", "policy":
		apiVersion = path
	case "rbac":
		apiVersion = "rbac.authorization.k8s.io/" + version
	case "flowcontrol":
		apiVersion = "flowcontrol.apiserver.k8s.io/" + version
	case "apiserverinternal":
		apiVersion = "internal.apiserver.k8s.io/" + version
	}

	plural := strings.ToLower(name)
	switch {
	case name == "Endpoints":
	case strings.HasSuffix(plural, "s"):
		plural += "es"
	case strings.HasSuffix(plural, "y"):
		plural = strings.TrimSuffix(plural, "y") + "ies"
	default:
		plural += "s"
	}
	isClusterScoped := slices.Contains(strings.Fields(clusterScopedKinds), name)
	return Kind{APIVersion: apiVersion, Kind: name, Plural: plural, ClusterScoped: isClusterScoped}
}
