apiVersion: example.com/v1
kind: KeptPython
metadata:
  name: sample
spec:
  message: Hello
