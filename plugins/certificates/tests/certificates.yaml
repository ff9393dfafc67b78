name: a certificate is renewed with a third of its life left, and keeps its key
steps:
- apply: ../sample.yaml
- assert:
  - {kind: Secret, metadata: {name: root}, data: {tls.crt: {$save: ca}}}
  - kind: Secret
    metadata: {name: shop-tls}
    data: {ca.crt: {$saved: ca}, tls.key: {$save: key}, tls.crt: {$save: first}}
- wait: 59d
- expect: {writes: []}
- wait: 1d
- assert:
  - {kind: Secret, metadata: {name: shop-tls}, data: {tls.key: {$saved: key}, tls.crt: {$not: {$saved: first}}}}
  - {kind: Certificate, metadata: {name: shop}, status: {notAfter: "2030-05-31T00:00:00Z"}}
---
name: a webhook configuration that asks for the CA gets it
steps:
- apply:
  - ../sample.yaml
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: shop
      annotations: {certificates.example.com/inject-ca-from: default/shop}
    webhooks:
    - name: shop.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      clientConfig: {service: {namespace: default, name: shop}}
- assert:
  - {kind: Secret, metadata: {name: root}, data: {tls.crt: {$save: ca}}}
  - {kind: ValidatingWebhookConfiguration, webhooks: [{clientConfig: {caBundle: {$saved: ca}}}]}
