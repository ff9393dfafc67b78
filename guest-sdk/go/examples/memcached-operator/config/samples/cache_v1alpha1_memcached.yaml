apiVersion: cache.example.com/v1alpha1
kind: Memcached
metadata:
  name: sessions
spec:
  size: 2
