name: the Secret follows Vault every five minutes, and outlasts an outage
registration:
  config: {url: "https://vault.example.com"}
  allowedHosts: [vault.example.com]
http:
- {method: POST, url: "*/login", body: {auth: {client_token: session}}}
- {method: POST, url: "*/revoke-self", status: 204}
- {url: "*/secret/data/default/database", body: {data: {data: {password: sesame}}}}
- {url: "*/secret/data/default/payments/stripe", body: {data: {data: {key: sk}}}}
steps:
- apply: ../sample.yaml
- assert: {kind: Secret, metadata: {name: app}, data: {password: {$base64: sesame}, STRIPE_KEY: {$base64: sk}}}
- wait: 5m
- expect:
    requests:
    - {json: {role: vault-secret, jwt: placeholder-for-a-token}}
    - {method: GET, headers: {x-vault-token: session}}
    - {url: {$contains: revoke-self}}
    writes: []
- set: {http: [{url: "*", status: 503}]}
- wait: 10m
- assert:
  - {kind: Secret, metadata: {name: app}, data: {password: {$base64: sesame}}}
  - {kind: VaultSecret, status: {conditions: [{type: Reconciled, status: "False", message: {$contains: "503"}}]}}
