# covers: tokens credentials.token outgoing-handler.handle
name: a request carries a token, and any status is an answer
registration: {allowedHosts: [api.example.com]}
http: [{method: PUT, url: "https://api.example.com/things?page=2", status: 409, headers: {etag: v7}, body: {id: é1}}]
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: request, text: vault}}
- expect:
    requests:
    - headers: {authorization: Bearer placeholder-for-a-token, content-type: application/json}
      json: {size: 3}
      tls: null
- assert: {kind: Check, status: {seen: {status: "409", etag: v7, id: é1}}}
- patch: {kind: Check, metadata: {name: a}, spec: {text: undeclared}}
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", reason: TokenDenied}]}}
---
name: a request that fails or is not allowed is tried again
registration: {allowedHosts: [api.example.com]}
http: [{url: "*", error: connection reset}]
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: request, text: vault}}
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", message: {$contains: connection reset}}]}}
- expect: {requeueAfter: {Check/a: 250ms}}
- set: {registration: {}}
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", message: {$contains: allowedHosts}}]}}
- expect: {requests: []}
---
# covers: tls credentials.set-tls
name: a call sets the certificates of its requests
registration: {allowedHosts: [api.example.com]}
secrets:
  authority: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
  certificate: "-----BEGIN CERTIFICATE-----\nBBBB\n-----END CERTIFICATE-----\n"
  key: "-----BEGIN PRIVATE KEY-----\nCCCC\n-----END PRIVATE KEY-----\n"
http: [{url: "*", body: {id: one}}]
steps:
- apply: {apiVersion: conformance.pintle.dev/v1, kind: Check, metadata: {name: a}, spec: {case: request, text: vault}}
- expect: {requests: [{tls: {authority: {$contains: AAAA}, certificate: {$contains: BBBB}}}]}
- set: {secrets: {authority: not PEM}}
- assert: {kind: Check, status: {conditions: [{type: Reconciled, status: "False", reason: InvalidTls}]}}
