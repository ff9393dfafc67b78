apiVersion: stable.example.com/v1
kind: CronTab
metadata: {name: report}
spec:
  cronSpec: 30 6 * * *
  image: busybox
  command: [date]
