{{- if .Values.registryCA }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: pintle-registry-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: pintle}
data:
  ca.crt: {{ quote .Values.registryCA }}
{{- end }}
