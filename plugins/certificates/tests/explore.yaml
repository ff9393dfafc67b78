objects:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: shop
    annotations: {certificates.example.com/inject-ca-from: default/shop}
  webhooks: [{name: shop.example.com, clientConfig: {url: "https://shop.example.com"}}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    name: shop
    annotations: {certificates.example.com/inject-ca-from: default/shop}
  webhooks: [{name: shop.example.com, clientConfig: {url: "https://shop.example.com"}}]
exceptions:
- check: keepsSecrets
  field: data["tls.crt"]
  reason: A certificate is issued again, with a new serial number, when its spec or its CA changes. Its key stays.
- check: keepsSecrets
  field: data["ca.crt"]
  reason: A self-signed certificate is its own CA.
