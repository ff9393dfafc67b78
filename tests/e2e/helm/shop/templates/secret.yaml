{{- $password := randAlphaNum 20 }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ $password | b64enc }}
  uri: {{ printf "db://shop:%s@db/%s" $password .Values.message | b64enc }}
  digest: {{ randAlphaNum 20 | sha1sum | b64enc }}
  token: {{ dig "data" "token" (uuidv4 | b64enc) $stored }}
  {{- range .Values.users }}
  user-{{ . }}: {{ randAlphaNum 12 | b64enc }}
  {{- end }}
