apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  {{- if eq .Values.message "closed" }}
  {{- fail "a shop that is closed needs no server" }}
  {{- end }}
  index.html: {{ .Values.message | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
        installed: {{ now | date "2006-01-02T15:04:05.000" | quote }}
    spec:
      terminationGracePeriodSeconds: 0
      volumes:
      - name: pages
        configMap: {name: {{ .Release.Name }}}
      containers:
      - {{- include "shop.container" (list .Values.image "exec httpd -f -p 8080 -h /pages") | nindent 8 }}
        volumeMounts:
        - {name: pages, mountPath: /pages}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports:
  - {port: 8080}
