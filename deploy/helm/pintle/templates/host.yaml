{{- $values := .Values }}
{{- $version := printf ":%s" ($values.image.tag | default .Chart.AppVersion) }}
{{- if $values.image.digest }}{{ $version = printf "@%s" $values.image.digest }}{{ end }}
{{- $annotations := deepCopy $values.podAnnotations }}
{{- /* The host reads the CA once, so a new one must roll the Pods. */}}
{{- if $values.registryCA }}{{ $_ := set $annotations "checksum/registry-ca" (sha256sum $values.registryCA) }}{{ end }}
{{- range $shard := prepend $values.shards "" }}
{{- $name := printf "pintle-%s" $shard | trimSuffix "-" }}
{{- $selector := dict "app.kubernetes.io/name" "pintle" "app.kubernetes.io/instance" $name | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: pintle}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: pintle
      # A Service named pintle would otherwise set PINTLE_* variables, which the host reads as flags.
      enableServiceLinks: false
      # This covers the preStop sleep, and up to 30 s for the webhook reviews that are under way.
      terminationGracePeriodSeconds: 45
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "imagePullSecrets" }}
      {{- with get $values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $selector }}
      securityContext: {{ toJson $values.podSecurityContext }}
      containers:
        - name: pintle
          image: {{ print $values.image.repository $version | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - run
            - --namespace=$(POD_NAMESPACE)
            - --leader-elect
            - --admin-addr=:8080
            - --cache-dir=/var/cache/pintle
            - --log-format=json
            {{- if $values.webhooks }}
            - --webhook-addr=:9443
            - --webhook-service={{ $name }}-webhook
            {{- end }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- if $values.requireSignatures }}
            - --require-signatures
            {{- end }}
            {{- with $values.allowedRegistries }}
            - {{ print "--allowed-registries=" (join "," .) | quote }}
            {{- end }}
            {{- if $values.registryCA }}
            - --registry-ca=/etc/pintle/registry/ca.crt
            {{- end }}
            {{- with $values.otlpEndpoint }}
            - {{ print "--otlp-endpoint=" . | quote }}
            {{- end }}
            {{- with $values.memoryBudget }}
            - {{ print "--memory-budget=" . | quote }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- if $values.cache.claim }}
            # The cache goes here if no folder on the claim can be made private.
            - {name: TMPDIR, value: /var/cache/pintle-fallback}
            {{- end }}
            {{- range $values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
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
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: cache, mountPath: /var/cache/pintle}
            {{- if $values.cache.claim }}
            - {name: cache-fallback, mountPath: /var/cache/pintle-fallback}
            {{- end }}
            {{- if $values.registryCA }}
            - {name: registry-ca, mountPath: /etc/pintle/registry, readOnly: true}
            {{- end }}
            {{- range $values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: cache
          {{- with $values.cache.claim }}
          persistentVolumeClaim:
            claimName: {{ quote . }}
        - name: cache-fallback
          emptyDir: {}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if $values.registryCA }}
        - name: registry-ca
          configMap: {name: pintle-registry-ca}
        {{- end }}
        {{- range $values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: pintle}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $selector }}
{{- if $values.webhooks }}
---
# For the API server's calls to admit and convert, which every replica of this shard answers.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-webhook
  namespace: {{ $.Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: pintle}
spec:
  selector: {{ $selector }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
{{- end }}
{{- end }}
