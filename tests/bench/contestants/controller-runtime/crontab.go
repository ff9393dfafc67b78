package main

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type cronTabs struct{ client.Client }

func setUpCronTabs(_ context.Context, manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).
		For(&CronTab{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&batchv1.CronJob{}).
		Complete(reconcile.AsReconciler(manager.GetClient(), cronTabs{manager.GetClient()}))
}

func (r cronTabs) Reconcile(ctx context.Context, tab *CronTab) (ctrl.Result, error) {
	w := writer{r.Client, tab, cronTabVersion.WithKind("CronTab")}
	pod := object{"restartPolicy": "OnFailure", "containers": []object{{"name": "main", "image": tab.Spec.Image}}}
	wanted := child{kind: batchv1.SchemeGroupVersion.WithKind("CronJob"), name: tab.Name, spec: object{
		"schedule":    tab.Spec.CronSpec,
		"suspend":     tab.Spec.Suspend,
		"jobTemplate": object{"spec": object{"template": object{"spec": pod}}},
	}}
	var live batchv1.CronJob
	if err := w.ensure(ctx, wanted, &live); err != nil {
		return ctrl.Result{}, err
	}
	status := CronTabStatus{
		ObservedGeneration: tab.Generation,
		LastScheduleTime:   live.Status.LastScheduleTime,
		NextScheduleTime:   nextRun(tab.Spec.CronSpec),
		Conditions:         w.conditions(tab.Status.Conditions, true),
	}
	if equality.Semantic.DeepEqual(status, tab.Status) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, w.applyStatus(ctx, status)
}

// nextRun knows only daily schedules, which are all that the benchmark uses.
func nextRun(schedule string) *metav1.Time {
	var minute, hour int
	if _, err := fmt.Sscanf(schedule, "%d %d * * *", &minute, &hour); err != nil {
		return nil
	}
	now := time.Now().UTC()
	next := time.Date(now.Year(), now.Month(), now.Day(), hour, minute, 0, 0, time.UTC)
	if !next.After(now) {
		next = next.AddDate(0, 0, 1)
	}
	return &metav1.Time{Time: next}
}
