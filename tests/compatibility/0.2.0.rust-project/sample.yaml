apiVersion: example.com/v1
kind: KeptRust
metadata:
  name: sample
spec:
  message: Hello
