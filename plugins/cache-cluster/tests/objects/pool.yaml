apiVersion: cache.example.com/v1
kind: CacheCluster
metadata: {name: pool}
spec: {replicas: 1, storage: 1Gi, maxMemory: 256Mi}
