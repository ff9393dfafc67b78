apiVersion: v1
kind: ServiceAccount
metadata: {name: vault-secret}
---
apiVersion: example.com/v1
kind: VaultSecret
metadata: {name: app}
spec:
  sources:
    - path: database
    - path: payments/stripe
      keys: {STRIPE_KEY: key}
