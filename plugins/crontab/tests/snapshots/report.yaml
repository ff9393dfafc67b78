apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: default
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - command:
            - date
            image: busybox
            name: main
          restartPolicy: OnFailure
  schedule: 30 6 * * *
  suspend: false
---
apiVersion: stable.example.com/v1
kind: CronTab
metadata:
  name: report
  namespace: default
spec:
  command:
  - date
  cronSpec: 30 6 * * *
  image: busybox
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: ChildrenReady
    status: "True"
    type: Ready
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Succeeded
    status: "True"
    type: Reconciled
  nextScheduleTime: "2030-01-01T06:30:00Z"
  observedGeneration: 1
