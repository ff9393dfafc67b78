{{- if .Values.hooks }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-hooks
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,post-install,post-upgrade,pre-delete,post-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: hook-succeeded
{{- $visit := printf "until timeout 2 wget -qO- http://%s:8080; do sleep 1; done" .Release.Name }}
{{- range list (list "migrate" "pre-install,pre-upgrade" "echo migrated") (list "announce" "post-install,post-upgrade" $visit) (list "drain" "pre-delete" $visit) (list "sweep" "post-delete" "echo swept") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ index . 0 }}
  annotations:
    helm.sh/hook: {{ index . 1 }}
spec:
  {{- if eq (index . 0) "announce" }}
  ttlSecondsAfterFinished: 0
  {{- end }}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $.Release.Name }}-hooks
      containers:
      - {{- include "shop.container" (list $.Values.image (index . 2)) | nindent 8 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations:
    helm.sh/hook: test
spec:
  containers:
  - {{- include "shop.container" (list .Values.image "true") | nindent 4 }}
