children:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    labels:
      app.kubernetes.io/instance: shop
      app.kubernetes.io/name: myapp
    name: shop
    namespace: default
  spec:
    replicas: 3
    selector:
      matchLabels:
        app.kubernetes.io/instance: shop
        app.kubernetes.io/name: myapp
    template:
      metadata:
        labels:
          app.kubernetes.io/instance: shop
          app.kubernetes.io/name: myapp
      spec:
        automountServiceAccountToken: false
        containers:
        - env:
          - name: DATABASE_URL
            valueFrom:
              secretKeyRef:
                key: uri
                name: orders-credentials
          - name: PGHOST
            valueFrom:
              secretKeyRef:
                key: host
                name: orders-credentials
          - name: PGPORT
            valueFrom:
              secretKeyRef:
                key: port
                name: orders-credentials
          - name: PGDATABASE
            valueFrom:
              secretKeyRef:
                key: database
                name: orders-credentials
          - name: PGUSER
            valueFrom:
              secretKeyRef:
                key: username
                name: orders-credentials
          - name: PGPASSWORD
            valueFrom:
              secretKeyRef:
                key: password
                name: orders-credentials
          image: nginxinc/nginx-unprivileged:1.29-alpine
          name: app
          ports:
          - containerPort: 8080
            name: http
          readinessProbe:
            tcpSocket:
              port: http
- apiVersion: example.com/v1
  kind: SampleDB
  metadata:
    name: orders
    namespace: default
  spec:
    size: 1
    storage: 10Gi
- apiVersion: v1
  kind: Service
  metadata:
    labels:
      app.kubernetes.io/instance: shop
      app.kubernetes.io/name: myapp
    name: shop
    namespace: default
  spec:
    ports:
    - name: http
      port: 80
      targetPort: http
    selector:
      app.kubernetes.io/instance: shop
      app.kubernetes.io/name: myapp
status:
  nodes: []
  readyReplicas: 0
  replicas: 0
  selector: app.kubernetes.io/name=myapp,app.kubernetes.io/instance=shop
