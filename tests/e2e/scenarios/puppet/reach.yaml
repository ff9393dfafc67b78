name: a call is given the settings, reads, discovery, tokens and HTTP
registration: {config: {tier: gold}, allowedHosts: [api.example.com], httpRequestLimit: 3}
secrets: {password: sesame}
discovery: {version: v1.31.2, served: {example.org/v1/Widget: true}}
http:
- {url: "https://api.example.com/down", error: connection reset}
- {method: POST, url: "https://api.example.com/*", status: 201, body: made}
objects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: one}}
steps:
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      get: [ConfigMap/settings]
      secrets: [password]
      served: [{apiVersion: example.org/v1, kind: Widget}]
      serverVersion: true
      tokens: [{serviceAccount: vault, audiences: [vault]}, {serviceAccount: admin, audiences: [vault]}]
      http:
      - {url: "https://api.example.com/things", method: POST, headers: {X-Key: "k"}}
      - {url: "https://api.example.com/down"}
      - {url: "https://other.example.com/"}
      children:
      - {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: "${/secrets/password}"}}
      status:
        tier: "${/config/tier}"
        read: "${/get/0/object/data/a}"
        served: "${/served/0/served}"
        minor: "${/serverVersion/minor}"
        tokens: "${/tokens}"
        http: "${/http}"
- assert:
  - {kind: Secret, data: {password: {$base64: sesame}}}
  - kind: Puppet
    status:
      tier: gold
      read: one
      served: true
      minor: 31
      tokens: [{token: {$exists: true}}, {error: {reason: TokenDenied}}]
      http: [{status: 201, body: made}, {error: {$exists: true}}, {error: {$exists: true}}]
- expect: {requests: [{method: POST, headers: {x-key: k}}, {url: "https://api.example.com/down"}]}
- patch: {kind: ConfigMap, metadata: {name: settings}, data: {a: two}}
- set: {registration: {config: {tier: silver}}}
- assert: {kind: Puppet, status: {read: two, tier: silver}}
- expect: {requests: []}
---
name: the hook sees the user, and may default, warn and deny
steps:
- admit:
    apply:
      apiVersion: puppet.example.com/v1
      kind: Puppet
      metadata: {name: a}
      spec: {size: 1, admit: {labels: {by: "${/requester/name}"}, warnings: [careful], immutable: [size]}}
    user: {name: ann}
    warnings: [careful]
- assert: {kind: Puppet, metadata: {labels: {by: ann}}}
- admit: {patch: {kind: Puppet, metadata: {name: a}, spec: {size: 2}}, denied: {$contains: size}}
- assert: {kind: Puppet, spec: {size: 1}}
---
name: the registration decides which parents are served
registration: {namespaces: [shop], selector: tier=gold}
steps:
- apply:
  - {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {namespace: shop, name: in, labels: {tier: gold}}}
  - {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {namespace: shop, name: unlabelled}}
  - {apiVersion: puppet.example.com/v1, kind: Puppet, metadata: {name: elsewhere, labels: {tier: gold}}}
- assert:
  - {kind: Puppet, metadata: {namespace: shop, name: in}, status: {observedGeneration: 1}}
  - {kind: Puppet, metadata: {namespace: shop, name: unlabelled}, status: {conditions: null}}
  - {kind: Puppet, metadata: {name: elsewhere}, status: {conditions: null}}
---
name: a patch is set and released
objects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {own: a}}
steps:
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      extensions: {patches: [{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {added: b}}}]}
- assert: {kind: ConfigMap, data: {$exactly: {own: a, added: b}}}
- delete: Puppet/a
- assert: {kind: ConfigMap, data: {$exactly: {own: a}}}
---
name: an eviction waits while it is refused
objects:
- apiVersion: v1
  kind: Pod
  metadata: {name: old}
  spec: {nodeName: node, containers: [{name: a, image: a}]}
steps:
- refuse: Pod/old
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      get: [Pod/old]
      extensions: {evict: [{if: {/get/0/found: true}, name: old, uid: "${/get/0/object/metadata/uid}"}]}
- assert: {kind: Pod}
- allow: Pod/old
- wait: 1m
- expect: {writes: [evicted Pod/old]}
- absent: Pod/old
---
name: a child elsewhere needs the grant, and goes with its parent
objects: [{apiVersion: v1, kind: Namespace, metadata: {name: other}}]
steps:
- patch: {kind: Namespace, metadata: {name: other, namespace: ignored, labels: {a: b}}}
- assert: {kind: Namespace, metadata: {name: other, namespace: null, labels: {a: b}}}
- apply:
    apiVersion: puppet.example.com/v1
    kind: Puppet
    metadata: {name: a}
    spec: {children: [{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: other, name: a}}]}
- absent: ServiceAccount/other/a
- set: {registration: {outsideChildren: true}}
- expect: {writes: [created ServiceAccount/other/a]}
- delete: Puppet/a
- absent: [Puppet/a, ServiceAccount/other/a]
