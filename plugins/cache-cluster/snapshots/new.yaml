children:
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    labels:
      app.kubernetes.io/instance: pool
      app.kubernetes.io/name: cache-cluster
    name: pool
    namespace: default
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/instance: pool
        app.kubernetes.io/name: cache-cluster
    unhealthyPodEvictionPolicy: AlwaysAllow
- apiVersion: v1
  data:
    password: OGZoMlVCbVgyM29EMlpOeWhXMTRNZGRMUHpZZzA0WXU=
  kind: Secret
  metadata:
    name: poolpassword
    namespace: default
- apiVersion: v1
  kind: Service
  metadata:
    labels:
      app.kubernetes.io/instance: pool
      app.kubernetes.io/name: cache-cluster
    name: pool
    namespace: default
  spec:
    clusterIP: None
    ports:
    - name: valkey
      port: 6379
    - name: metrics
      port: 9121
    selector:
      app.kubernetes.io/instance: pool
      app.kubernetes.io/name: cache-cluster
- apiVersion: monitoring.coreos.com/v1
  kind: ServiceMonitor
  metadata:
    labels:
      app.kubernetes.io/instance: pool
      app.kubernetes.io/name: cache-cluster
    name: pool
    namespace: default
  spec:
    endpoints:
    - port: metrics
    selector:
      matchLabels:
        app.kubernetes.io/instance: pool
        app.kubernetes.io/name: cache-cluster
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    annotations:
      cache.example.com/template-checksum: 98911354b062b553e91eb392fbbaf3d9
    labels:
      app.kubernetes.io/instance: pool
      app.kubernetes.io/name: cache-cluster
    name: pool
    namespace: default
  spec:
    podManagementPolicy: Parallel
    replicas: 3
    selector:
      matchLabels:
        app.kubernetes.io/instance: pool
        app.kubernetes.io/name: cache-cluster
    serviceName: pool
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: pool
          app.kubernetes.io/name: cache-cluster
      spec:
        automountServiceAccountToken: false
        containers:
        - command:
          - valkey-server
          - --dir
          - /data
          - --appendonly
          - "yes"
          - --maxmemory
          - "268435456"
          - --maxmemory-policy
          - allkeys-lru
          - --requirepass
          - $(REDISCLI_AUTH)
          env:
          - name: REDISCLI_AUTH
            valueFrom:
              secretKeyRef:
                key: password
                name: poolpassword
          image: valkey/valkey:8.1-alpine
          name: valkey
          ports:
          - containerPort: 6379
            name: valkey
          readinessProbe:
            exec:
              command:
              - sh
              - -c
              - valkey-cli ping | grep -q PONG
            timeoutSeconds: 3
          resources:
            requests:
              memory: "402653184"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
          - mountPath: /data
            name: data
        - env:
          - name: REDIS_PASSWORD
            valueFrom:
              secretKeyRef:
                key: password
                name: poolpassword
          image: oliver006/redis_exporter:v1.74.0
          name: exporter
          ports:
          - containerPort: 9121
            name: metrics
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
        securityContext:
          fsGroup: 999
          runAsNonRoot: true
          runAsUser: 999
          seccompProfile:
            type: RuntimeDefault
    updateStrategy:
      type: OnDelete
    volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
status:
  conditions:
  - message: ""
    reason: AtSize
    status: "False"
    type: Resizing
  readyReplicas: 0
  updatedReplicas: 0
