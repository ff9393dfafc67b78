{{- /* An upgrade with --reuse-values from a chart that had no such value leaves it unset. */}}
{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pintle
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: pintle}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pintle}
  policyTypes: [Ingress]
  # A rule with no sources would admit everyone, so it is left out.
  ingress:
    {{- if .Values.webhooks }}
    - ports: [{port: 9443}]
      from: {{ $policy.webhookFrom | default "" | required "networkPolicy.webhookFrom must admit the API server" | toJson }}
    {{- end }}
    {{- with $policy.adminFrom }}
    - ports: [{port: 8080}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
