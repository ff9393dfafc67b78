apiVersion: example.com/v1
kind: KeptGo
metadata:
  name: sample
spec:
  message: Hello
