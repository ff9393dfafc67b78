package main

import (
	"encoding/json"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pintle.dev/pintle"
	"pintle.dev/pintle/kinds"
	"pintle.dev/pintle/pintletest"

	cachev1alpha1 "example.com/memcached-operator/api/v1alpha1"
)

func TestTheServersFollowTheSpec(t *testing.T) {
	cache := cachev1alpha1.Memcached{
		ObjectMeta: metav1.ObjectMeta{Name: "sessions"},
		Spec:       cachev1alpha1.MemcachedSpec{Size: 3, Port: 11211},
	}
	live := appsv1.Deployment{ObjectMeta: cache.ObjectMeta, Status: appsv1.DeploymentStatus{ReadyReplicas: 2}}
	env := pintletest.Env{Plugin: plugin, Children: []pintletest.Observed{{Object: live}}}
	reply, err := env.Reconcile(cache)
	if err != nil {
		t.Fatal(err)
	}
	if replicas := *pintletest.Child[appsv1.Deployment](reply, "sessions").Spec.Replicas; replicas != 3 {
		t.Errorf("the Deployment has %d replicas", replicas)
	}
	if status := pintletest.Status[cachev1alpha1.MemcachedStatus](reply); status.ReadyReplicas != 2 {
		t.Errorf("the status is %+v", status)
	}
}

// The tests below are of the SDK, whose own module does not depend on k8s.io/api.

func TestOnlyWhatIsSetIsApplied(t *testing.T) {
	limits := corev1.ResourceList{"memory": resource.MustParse("1Gi")}
	for _, test := range []struct {
		object any
		want   string
	}{
		{
			&corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
			`{"apiVersion":"v1","kind":"Service","spec":{"ports":[{"port":80}]}}`,
		},
		{
			appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32), ServiceName: "a"}},
			`{"apiVersion":"apps/v1","kind":"StatefulSet","spec":{"replicas":0,"serviceName":"a","template":{}}}`,
		},
		{
			corev1.Pod{Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "a"}, {Name: "b", Resources: corev1.ResourceRequirements{Limits: limits}}},
				Volumes:    []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			}},
			`{"apiVersion":"v1","kind":"Pod","spec":{"containers":[{"name":"a"},{"name":"b","resources":{"limits":` +
				`{"memory":"1Gi"}}}],"volumes":[{"emptyDir":{},"name":"v"}]}}`,
		},
	} {
		object, err := pintle.MapOf(test.object)
		if got, _ := json.Marshal(object); err != nil || string(got) != test.want {
			t.Errorf("got %s, %v\nwant %s", got, err, test.want)
		}
	}
}

func TestBuiltInTypesHaveTheirKinds(t *testing.T) {
	for got, want := range map[pintle.Kind]pintle.Kind{
		pintle.KindOf[appsv1.Deployment]():          kinds.Deployment,
		pintle.KindOf[corev1.Namespace]():           kinds.Namespace,
		pintle.KindOf[corev1.Endpoints]():           kinds.Endpoints,
		pintle.KindOf[networkingv1.Ingress]():       kinds.Ingress,
		pintle.KindOf[networkingv1.NetworkPolicy](): kinds.NetworkPolicy,
		pintle.KindOf[rbacv1.ClusterRole]():         kinds.ClusterRole,
	} {
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
