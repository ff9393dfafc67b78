{{- range .Values.extraObjects }}
---
{{ tpl . $ }}
{{- end }}
