apiVersion: example.com/v1
kind: KeptHelm
metadata:
  name: sample
spec:
  message: Hello
