registration:
  config: {url: "https://dns.example.com/v1"}
  allowedHosts: [dns.example.com]
secrets: {token: sesame}
http:
- {method: GET, url: "*", status: 404}
- {url: "*"}
objects: [objects/www.yaml]
