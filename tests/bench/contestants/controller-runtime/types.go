// +kubebuilder:object:generate=true
package main

//go:generate controller-gen object paths=.

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	cronTabVersion  = schema.GroupVersion{Group: "stable.example.com", Version: "v1"}
	myAppVersion    = schema.GroupVersion{Group: "app.example.com", Version: "v1"}
	sampleDBVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}
)

// +kubebuilder:object:root=true
type CronTab struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              CronTabSpec   `json:"spec"`
	Status            CronTabStatus `json:"status"`
}

type CronTabSpec struct {
	CronSpec string `json:"cronSpec"`
	Image    string `json:"image"`
	Suspend  bool   `json:"suspend"`
}

type CronTabStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	LastScheduleTime   *metav1.Time       `json:"lastScheduleTime,omitempty"`
	NextScheduleTime   *metav1.Time       `json:"nextScheduleTime,omitempty"`
	Conditions         []metav1.Condition `json:"conditions"`
}

// +kubebuilder:object:root=true
type CronTabList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []CronTab `json:"items"`
}

// +kubebuilder:object:root=true
type MyApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              MyAppSpec   `json:"spec"`
	Status            MyAppStatus `json:"status"`
}

type MyAppSpec struct {
	Replicas  int32    `json:"replicas"`
	Image     string   `json:"image"`
	Port      int32    `json:"port"`
	ConfigMap string   `json:"configMap"`
	Database  Database `json:"database"`
}

type Database struct {
	Name    string `json:"name"`
	Storage string `json:"storage"`
	Size    int32  `json:"size"`
}

type MyAppStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Replicas           int32              `json:"replicas"`
	ReadyReplicas      int32              `json:"readyReplicas"`
	Nodes              []string           `json:"nodes"`
	Selector           string             `json:"selector"`
	Conditions         []metav1.Condition `json:"conditions"`
}

// +kubebuilder:object:root=true
type MyAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []MyApp `json:"items"`
}

// +kubebuilder:object:root=true
type SampleDB struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            SampleDBStatus `json:"status"`
}

type SampleDBStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
}

// +kubebuilder:object:root=true
type SampleDBList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []SampleDB `json:"items"`
}
