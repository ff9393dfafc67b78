children:
- apiVersion: batch/v1
  kind: CronJob
  metadata:
    name: test
    namespace: default
  spec:
    jobTemplate:
      spec:
        parallelism: 2
        template:
          spec:
            containers:
            - command:
              - echo
              - $(date); 'x'
              image: busybox
              name: main
            restartPolicy: OnFailure
    schedule: "@daily"
    suspend: false
    timeZone: Asia/Tokyo
status:
  nextScheduleTime: "2030-01-01T15:00:00Z"
