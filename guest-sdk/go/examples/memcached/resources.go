package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cachev1alpha1 "example.com/memcached-operator/api/v1alpha1"
)

func labelsOf(cache *cachev1alpha1.Memcached) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "memcached", "app.kubernetes.io/instance": cache.Name}
}

func deploymentSpec(cache *cachev1alpha1.Memcached) appsv1.DeploymentSpec {
	return appsv1.DeploymentSpec{
		Replicas: &cache.Spec.Size,
		Selector: &metav1.LabelSelector{MatchLabels: labelsOf(cache)},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(cache)},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name:      "memcached",
				Image:     "memcached:1.6",
				Args:      []string{fmt.Sprintf("--port=%d", cache.Spec.Port)},
				Ports:     []corev1.ContainerPort{{Name: "memcached", ContainerPort: cache.Spec.Port}},
				Resources: cache.Spec.Resources,
			}}},
		},
	}
}

func servicePorts(cache *cachev1alpha1.Memcached) []corev1.ServicePort {
	return []corev1.ServicePort{{Name: "memcached", Port: cache.Spec.Port}}
}
