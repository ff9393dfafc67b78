{{- /* A container within the restricted Pod Security profile. It takes the image and a script. */ -}}
{{- define "shop.container" -}}
name: main
image: {{ index . 0 }}
command: [sh, -c, {{ index . 1 | quote }}]
securityContext:
  runAsNonRoot: true
  runAsUser: 999
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
