name: a record is written once, checked every five minutes, and removed with its object
registration:
  config: {url: "https://dns.example.com/v1"}
  allowedHosts: [dns.example.com]
secrets: {token: sesame}
http:
- {method: GET, url: "https://dns.example.com/v1/records/*", status: 404, times: 1}
- {url: "https://dns.example.com/v1/records/*", body: {name: www.example.com, type: A, value: 192.0.2.1, ttl: 300}}
steps:
- apply: objects/www.yaml
- expect:
    requests:
    - method: PUT
      url: https://dns.example.com/v1/records/default.www
      headers: {authorization: Bearer sesame}
      json: {value: 192.0.2.1, ttl: 300}
    events: [{reason: Published}]
- wait: 299s
- expect: {requests: []}
- wait: 1s
- expect: {requests: [{method: GET}], events: []}
- delete: DnsRecord/www
- expect: {requests: [{method: DELETE}]}
- absent: DnsRecord/www
---
name: a busy provider holds up the deletion for as long as it asks
registration:
  config: {url: "https://dns.example.com/v1"}
  allowedHosts: [dns.example.com]
secrets: {token: sesame}
http:
- {method: DELETE, url: "*", status: 429, headers: {Retry-After: "17"}, times: 1}
- {url: "*", body: {}}
steps:
- apply: objects/www.yaml
- delete: DnsRecord/www
- expect: {requeueAfter: {DnsRecord/www: 17s}}
- wait: 17s
- absent: DnsRecord/www
---
name: a provider that the registration does not allow is never asked
registration:
  config: {url: "https://dns.example.com/v1"}
secrets: {token: sesame}
http: [{url: "*"}]
steps:
- apply: objects/www.yaml
- expect: {requests: []}
- assert: {kind: DnsRecord, status: {conditions: [{type: Reconciled, status: "False"}]}}
