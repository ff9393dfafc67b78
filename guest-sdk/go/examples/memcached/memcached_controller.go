package main

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"

	cachev1alpha1 "example.com/memcached-operator/api/v1alpha1"
)

var memcachedKind = pintle.Register[cachev1alpha1.Memcached](pintle.Kind{
	APIVersion: "cache.example.com/v1alpha1",
	Kind:       "Memcached",
	Plural:     "memcacheds",
})

var memcachedController = pintle.Controller[cachev1alpha1.Memcached]{
	Kind:      memcachedKind,
	Children:  []pintle.Kind{kinds.Deployment, kinds.Service},
	Reconcile: reconcileMemcached,
}

func reconcileMemcached(ctx *pintle.Context, cache *cachev1alpha1.Memcached) (pintle.Desired, error) {
	name := metav1.ObjectMeta{Name: cache.Name}
	deployment := appsv1.Deployment{ObjectMeta: name, Spec: deploymentSpec(cache)}
	service := corev1.Service{ObjectMeta: name}
	service.Spec.Selector, service.Spec.Ports = labelsOf(cache), servicePorts(cache)

	var status cachev1alpha1.MemcachedStatus
	err := ctx.Child(kinds.Deployment.ID(cache.Name)).Field("/status/readyReplicas", &status.ReadyReplicas)
	return pintle.Desired{Children: pintle.Children(deployment, service), Status: status}, err
}
