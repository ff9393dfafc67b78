apiVersion: example.com/v1
kind: Released
metadata:
  name: sample
spec:
  message: Hello
