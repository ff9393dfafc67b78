// Package v1 has the CronTab kind.
//
// +groupName=stable.example.com
package v1

import "pintle.dev/pintle/metav1"

// CronTab is a command that runs on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ct
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.cronSpec`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.spec.timeZone`,priority=1
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.spec.image`,priority=1
// +kubebuilder:printcolumn:name="Suspend",type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Last",type=date,JSONPath=`.status.lastScheduleTime`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.nextScheduleTime`
type CronTab struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CronTabSpec   `json:"spec"`
	Status CronTabStatus `json:"status,omitempty"`
}

// CronTabSpec says what to run, and when.
type CronTabSpec struct {
	// When to run, as a CronJob's schedule: five fields such as "*/5 * * * *", or a word such as "@daily".
	// +kubebuilder:validation:MinLength=1
	CronSpec string `json:"cronSpec"`
	// The container image to run.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`
	// The command to run in place of the image's own.
	Command []string `json:"command,omitempty"`
	// How many Pods each run starts side by side. One if left out.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100000
	Replicas *int32 `json:"replicas,omitempty"`
	// The schedule's time zone, such as "Europe/Oslo". If left out, that of the control plane, usually UTC.
	TimeZone *string `json:"timeZone,omitempty"`
	// Starts no new runs while true.
	// +kubebuilder:default=false
	Suspend bool `json:"suspend,omitempty"`
}

// CronTabStatus says when the command runs.
type CronTabStatus struct {
	// When the latest run was due.
	LastScheduleTime metav1.Time `json:"lastScheduleTime,omitempty"`
	// When the next run is due. Absent while suspended, or if the schedule never comes round.
	NextScheduleTime metav1.Time `json:"nextScheduleTime,omitempty"`
}
