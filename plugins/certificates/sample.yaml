# A CA of the namespace's own, and a certificate for a Service that it signs.
apiVersion: certificates.example.com/v1
kind: Issuer
metadata: {name: self-signed}
spec:
  selfSigned: {}
---
apiVersion: certificates.example.com/v1
kind: Certificate
metadata: {name: root}
spec:
  secretName: root
  issuerRef: {name: self-signed}
  isCA: true
  duration: 87600h
---
apiVersion: certificates.example.com/v1
kind: Issuer
metadata: {name: root}
spec:
  ca: {secretName: root}
---
apiVersion: certificates.example.com/v1
kind: Certificate
metadata: {name: shop}
spec:
  secretName: shop-tls
  issuerRef: {name: root}
  dnsNames: [shop.default.svc]
