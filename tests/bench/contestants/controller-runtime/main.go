// Command controller-runtime does the benchmark's two jobs as a tuned controller-runtime operator. Its argument is
// crontab or myapp.
//
// It has no client-side rate limit, keeps no managed fields in its cache, reads Kubernetes' own kinds as protobuf,
// and writes nothing that has not changed.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// workers is as many as Pintle's default concurrency.
const workers = 16

var jobs = map[string]func(context.Context, ctrl.Manager) error{"crontab": setUpCronTabs, "myapp": setUpMyApps}

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if len(os.Args) != 2 || jobs[os.Args[1]] == nil {
		slog.Error("name the job: crontab or myapp")
		os.Exit(2)
	}
	if err := run(jobs[os.Args[1]]); err != nil {
		slog.Error("the manager has ended", "error", err)
		os.Exit(1)
	}
}

func run(setUp func(context.Context, ctrl.Manager) error) error {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(cronTabVersion, &CronTab{}, &CronTabList{})
	scheme.AddKnownTypes(myAppVersion, &MyApp{}, &MyAppList{})
	scheme.AddKnownTypes(sampleDBVersion, &SampleDB{}, &SampleDBList{})
	metav1.AddToGroupVersion(scheme, cronTabVersion)
	metav1.AddToGroupVersion(scheme, myAppVersion)
	metav1.AddToGroupVersion(scheme, sampleDBVersion)

	server := ctrl.GetConfigOrDie()
	server.QPS = -1
	manager, err := ctrl.NewManager(server, ctrl.Options{
		Scheme:     scheme,
		Cache:      cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Controller: config.Controller{MaxConcurrentReconciles: workers},
		Metrics:    metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := setUp(ctx, manager); err != nil {
		return err
	}
	return manager.Start(ctx)
}
