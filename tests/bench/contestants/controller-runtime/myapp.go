package main

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
	byInstance    = "instance"
	byConfigMap   = "configMap"
)

// credentials are environment variables, and the keys of the database's Secret that they come from.
var credentials = [][2]string{
	{"DATABASE_URL", "uri"}, {"PGHOST", "host"}, {"PGPORT", "port"},
	{"PGDATABASE", "database"}, {"PGUSER", "username"}, {"PGPASSWORD", "password"},
}

type myApps struct{ client.Client }

// setUpMyApps caches only the metadata of Pods, indexes both reads, and ignores a Pod's status.
func setUpMyApps(ctx context.Context, manager ctrl.Manager) error {
	r, indexer := myApps{manager.GetClient()}, manager.GetFieldIndexer()
	pod := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	configMapOf := func(app client.Object) []string { return []string{app.(*MyApp).Spec.ConfigMap} }
	err := errors.Join(
		indexer.IndexField(ctx, pod, byInstance, instanceOf),
		indexer.IndexField(ctx, &MyApp{}, byConfigMap, configMapOf),
	)
	if err != nil {
		return err
	}
	leaves := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !e.ObjectOld.GetDeletionTimestamp().Equal(e.ObjectNew.GetDeletionTimestamp())
	}}
	matters := predicate.Or[client.Object](predicate.LabelChangedPredicate{}, leaves)
	return ctrl.NewControllerManagedBy(manager).
		For(&MyApp{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Owns(&SampleDB{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.readersOf)).
		Watches(pod, handler.EnqueueRequestsFromMapFunc(appOf), builder.WithPredicates(matters)).
		Complete(reconcile.AsReconciler(r.Client, r))
}

func instanceOf(pod client.Object) []string {
	if pod.GetLabels()[nameLabel] != "myapp" {
		return nil
	}
	return []string{pod.GetLabels()[instanceLabel]}
}

func appOf(_ context.Context, pod client.Object) (requests []ctrl.Request) {
	for _, name := range instanceOf(pod) {
		key := client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}
		requests = append(requests, ctrl.Request{NamespacedName: key})
	}
	return requests
}

func (r myApps) readersOf(ctx context.Context, config client.Object) (requests []ctrl.Request) {
	var apps MyAppList
	selector := client.MatchingFields{byConfigMap: config.GetName()}
	if err := r.List(ctx, &apps, client.InNamespace(config.GetNamespace()), selector); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the readers of a ConfigMap")
	}
	for _, app := range apps.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&app)})
	}
	return requests
}

func (r myApps) Reconcile(ctx context.Context, app *MyApp) (ctrl.Result, error) {
	var config corev1.ConfigMap
	if err := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.ConfigMap}, &config); err != nil {
		return ctrl.Result{}, err
	}
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	var (
		deployment appsv1.Deployment
		database   SampleDB
	)
	w := writer{r.Client, app, myAppVersion.WithKind("MyApp")}
	err := errors.Join(
		r.List(ctx, pods, client.InNamespace(app.Namespace), client.MatchingFields{byInstance: app.Name}),
		w.ensure(ctx, deploymentOf(app, checksum(config.Data)), &deployment),
		w.ensure(ctx, serviceOf(app), &corev1.Service{}),
		w.ensure(ctx, databaseOf(app), &database),
	)
	if err != nil {
		return ctrl.Result{}, err
	}

	nodes := []string{}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			nodes = append(nodes, pod.Name)
		}
	}
	slices.Sort(nodes)
	isReady := deployment.Status.ReadyReplicas >= app.Spec.Replicas &&
		meta.IsStatusConditionTrue(database.Status.Conditions, "Ready")
	status := MyAppStatus{
		ObservedGeneration: app.Generation,
		Replicas:           deployment.Status.Replicas,
		ReadyReplicas:      deployment.Status.ReadyReplicas,
		Nodes:              nodes,
		Selector:           labelsOf(app).String(),
		Conditions:         w.conditions(app.Status.Conditions, isReady),
	}
	if equality.Semantic.DeepEqual(status, app.Status) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, w.applyStatus(ctx, status)
}

func labelsOf(app *MyApp) labels.Set {
	return labels.Set{nameLabel: "myapp", instanceLabel: app.Name}
}

func deploymentOf(app *MyApp, configChecksum string) child {
	var env []object
	for _, pair := range credentials {
		source := object{"name": app.Spec.Database.Name + "-credentials", "key": pair[1]}
		env = append(env, object{"name": pair[0], "valueFrom": object{"secretKeyRef": source}})
	}
	container := object{
		"name":           "app",
		"image":          app.Spec.Image,
		"ports":          []object{{"name": "http", "containerPort": app.Spec.Port}},
		"env":            env,
		"envFrom":        []object{{"configMapRef": object{"name": app.Spec.ConfigMap}}},
		"readinessProbe": object{"tcpSocket": object{"port": "http"}},
	}
	annotations := object{"app.example.com/config-checksum": configChecksum}
	return child{appsv1.SchemeGroupVersion.WithKind("Deployment"), app.Name, labelsOf(app), object{
		"replicas": app.Spec.Replicas,
		"selector": object{"matchLabels": labelsOf(app)},
		"template": object{
			"metadata": object{"labels": labelsOf(app), "annotations": annotations},
			"spec":     object{"automountServiceAccountToken": false, "containers": []object{container}},
		},
	}}
}

func serviceOf(app *MyApp) child {
	spec := object{"selector": labelsOf(app), "ports": []object{{"name": "http", "port": 80, "targetPort": "http"}}}
	return child{corev1.SchemeGroupVersion.WithKind("Service"), app.Name, labelsOf(app), spec}
}

func databaseOf(app *MyApp) child {
	database := app.Spec.Database
	spec := object{"size": database.Size, "storage": database.Storage}
	return child{kind: sampleDBVersion.WithKind("SampleDB"), name: database.Name, spec: spec}
}
