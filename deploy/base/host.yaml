apiVersion: apps/v1
kind: Deployment
metadata:
  name: pintle
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: pintle, app.kubernetes.io/instance: pintle}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pintle, app.kubernetes.io/instance: pintle}
    spec:
      serviceAccountName: pintle
      # A Service named pintle would otherwise set PINTLE_* variables, which the host reads as flags.
      enableServiceLinks: false
      # This covers the preStop sleep, and up to 30 s for the webhook reviews that are under way.
      terminationGracePeriodSeconds: 45
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: pintle, app.kubernetes.io/instance: pintle}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pintle
          image: pintle:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --namespace=$(POD_NAMESPACE)
            - --leader-elect
            - --admin-addr=:8080
            - --cache-dir=/var/cache/pintle
            - --log-format=json
            - --webhook-addr=:9443
            - --webhook-service=pintle-webhook
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: admin, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
          # The API server keeps sending webhook calls for a moment after the Pod leaves its Service.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          # The limit leaves room for compiling a large plugin, which takes far more than running it.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: cache, mountPath: /var/cache/pintle}
      volumes:
        - name: cache
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pintle
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: pintle, app.kubernetes.io/instance: pintle}
