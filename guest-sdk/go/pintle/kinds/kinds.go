// Package kinds has the common built-in kinds, for a plugin that does without k8s.io/api. Any other is one more
// pintle.Kind.
package kinds

import "pintle.dev/pintle"

// The kinds whose objects live in namespaces.
var (
	ConfigMap               = namespaced("v1", "ConfigMap", "configmaps")
	CronJob                 = namespaced("batch/v1", "CronJob", "cronjobs")
	DaemonSet               = namespaced("apps/v1", "DaemonSet", "daemonsets")
	Deployment              = namespaced("apps/v1", "Deployment", "deployments")
	EndpointSlice           = namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
	Endpoints               = namespaced("v1", "Endpoints", "endpoints")
	HorizontalPodAutoscaler = namespaced("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
	Ingress                 = namespaced("networking.k8s.io/v1", "Ingress", "ingresses")
	Job                     = namespaced("batch/v1", "Job", "jobs")
	LimitRange              = namespaced("v1", "LimitRange", "limitranges")
	NetworkPolicy           = namespaced("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
	PersistentVolumeClaim   = namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
	Pod                     = namespaced("v1", "Pod", "pods")
	PodDisruptionBudget     = namespaced("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
	ReplicaSet              = namespaced("apps/v1", "ReplicaSet", "replicasets")
	ResourceQuota           = namespaced("v1", "ResourceQuota", "resourcequotas")
	Role                    = namespaced("rbac.authorization.k8s.io/v1", "Role", "roles")
	RoleBinding             = namespaced("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
	Secret                  = namespaced("v1", "Secret", "secrets")
	Service                 = namespaced("v1", "Service", "services")
	ServiceAccount          = namespaced("v1", "ServiceAccount", "serviceaccounts")
	StatefulSet             = namespaced("apps/v1", "StatefulSet", "statefulsets")
)

// The kinds whose objects have no namespace.
var (
	ClusterRole              = clusterScoped("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
	ClusterRoleBinding       = clusterScoped("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings")
	CustomResourceDefinition = clusterScoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
	Namespace                = clusterScoped("v1", "Namespace", "namespaces")
	Node                     = clusterScoped("v1", "Node", "nodes")
	PersistentVolume         = clusterScoped("v1", "PersistentVolume", "persistentvolumes")
	StorageClass             = clusterScoped("storage.k8s.io/v1", "StorageClass", "storageclasses")
)

func namespaced(apiVersion, kind, plural string) pintle.Kind {
	return pintle.Kind{APIVersion: apiVersion, Kind: kind, Plural: plural}
}

func clusterScoped(apiVersion, kind, plural string) pintle.Kind {
	return pintle.Kind{APIVersion: apiVersion, Kind: kind, Plural: plural, ClusterScoped: true}
}
