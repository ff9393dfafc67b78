name: a site that is written in v1 is served, and reads back in both versions
steps:
- apply:
    apiVersion: example.com/v1
    kind: Website
    metadata: {name: shop}
    spec: {image: "shop:1", address: example.com/shop}
- assert:
  - {apiVersion: example.com/v1, kind: Website, spec: {address: example.com/shop}}
  - {apiVersion: example.com/v2, kind: Website, spec: {route: {host: example.com, path: /shop}}}
  - {kind: Ingress, spec: {rules: [{host: example.com, http: {paths: [{path: /shop}]}}]}}
- patch: {apiVersion: example.com/v1, kind: Website, metadata: {name: shop}, spec: {address: example.org}}
- assert: {kind: Website, spec: {route: {host: example.org, path: null}}, status: {url: "http://example.org/"}}
---
name: a route with no path is a bare host in v1
steps:
- convert:
    object:
      apiVersion: example.com/v2
      kind: Website
      metadata: {name: shop}
      spec: {image: "shop:1", route: {host: example.com}}
    to: example.com/v1
    expect: {spec: {$exactly: {image: "shop:1", address: example.com}}}
---
name: each version is validated by its own schema
steps:
- admit:
    apply: {apiVersion: example.com/v1, kind: Website, metadata: {name: shop}, spec: {image: a, address: "no space"}}
    denied: {$contains: spec.address}
