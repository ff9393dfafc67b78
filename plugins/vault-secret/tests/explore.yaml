registration:
  config: {url: "https://vault.example.com"}
  allowedHosts: [vault.example.com]
http:
- {method: POST, url: "*/login", body: {auth: {client_token: session}}}
- {method: POST, url: "*/revoke-self", status: 204}
- {url: "*/payments/stripe", body: {data: {data: {key: sk}}}}
- {url: "*", body: {data: {data: {password: sesame, alpha: a, beta: b, gamma: c}}}}
objects:
- {apiVersion: v1, kind: Secret, metadata: {name: alpha}, stringData: {other: kept}}
