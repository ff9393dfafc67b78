{{- $authority := genCA "kept" 365 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ randAlphaNum 16 | b64enc }}
  ca.crt: {{ $authority.Cert | b64enc }}
  revision: {{ .Release.Revision | toString | b64enc }}
