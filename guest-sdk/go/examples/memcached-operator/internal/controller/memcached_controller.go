// Package controller reconciles Memcached objects.
package controller

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	cachev1alpha1 "example.com/memcached-operator/api/v1alpha1"
)

const finalizer = "cache.example.com/finalizer"

// MemcachedReconciler keeps a Deployment and a Service for each Memcached.
type MemcachedReconciler struct {
	client.Client
}

// +kubebuilder:rbac:groups=cache.example.com,resources=memcacheds,verbs=get;list;watch;update;patch
// +kubebuilder:rbac:groups=cache.example.com,resources=memcacheds/status,verbs=get;update;patch
// +kubebuilder:rbac:groups=cache.example.com,resources=memcacheds/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=core,resources=services,verbs=get;list;watch;create;update;patch;delete

// Reconcile implements reconcile.Reconciler.
func (r *MemcachedReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cache := &cachev1alpha1.Memcached{}
	if err := r.Get(ctx, req.NamespacedName, cache); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !cache.DeletionTimestamp.IsZero() {
		controllerutil.RemoveFinalizer(cache, finalizer)
		return ctrl.Result{}, r.Update(ctx, cache)
	}
	if controllerutil.AddFinalizer(cache, finalizer) {
		return ctrl.Result{}, r.Update(ctx, cache)
	}

	name := metav1.ObjectMeta{Namespace: cache.Namespace, Name: cache.Name}
	deployment := &appsv1.Deployment{ObjectMeta: name}
	if _, err := ctrl.CreateOrUpdate(ctx, r, deployment, func() error {
		deployment.Spec = deploymentSpec(cache)
		return ctrl.SetControllerReference(cache, deployment, r.Scheme())
	}); err != nil {
		return ctrl.Result{}, err
	}
	service := &corev1.Service{ObjectMeta: name}
	if _, err := ctrl.CreateOrUpdate(ctx, r, service, func() error {
		service.Spec.Selector, service.Spec.Ports = labelsOf(cache), servicePorts(cache)
		return ctrl.SetControllerReference(cache, service, r.Scheme())
	}); err != nil {
		return ctrl.Result{}, err
	}

	cache.Status.ReadyReplicas = deployment.Status.ReadyReplicas
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Starting"}
	if deployment.Status.ReadyReplicas == cache.Spec.Size {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Serving"
	}
	meta.SetStatusCondition(&cache.Status.Conditions, ready)
	return ctrl.Result{}, r.Status().Update(ctx, cache)
}

// SetupWithManager starts the watches.
func (r *MemcachedReconciler) SetupWithManager(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).
		For(&cachev1alpha1.Memcached{}).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Complete(r)
}
