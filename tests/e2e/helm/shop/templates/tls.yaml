{{- if .Values.tls }}
{{- $authority := genCA "shop-ca" 365 }}
{{- $server := genSignedCert .Release.Name nil (list .Release.Name) 365 $authority }}
{{- $client := genSignedCert "client" nil nil 365 $authority }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-tls
stringData:
  ca.crt: {{ $authority.Cert | quote }}
  tls.crt: {{ $server.Cert | quote }}
  tls.key: {{ $server.Key | quote }}
  client.crt: {{ $client.Cert | quote }}
{{- end }}
