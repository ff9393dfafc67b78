name: an app is ready once its Deployment is, and not while its database has failed
steps:
- apply:
    apiVersion: app.example.com/v1
    kind: MyApp
    metadata: {name: shop}
    spec: {replicas: 3, database: {name: orders}}
- assert:
  - {kind: Deployment, metadata: {name: shop}, spec: {replicas: 3}}
  - {kind: SampleDB, metadata: {name: orders}}
  - {kind: MyApp, status: {conditions: [{type: Ready, status: "False"}]}}
- ready: [Deployment/shop, SampleDB/orders]
- assert: {kind: MyApp, status: {readyReplicas: 3, conditions: [{type: Ready, status: "True"}]}}
- fail: SampleDB/orders
- assert: {kind: MyApp, status: {conditions: [{type: Ready, status: "False", message: {$contains: orders}}]}}
---
name: the Pods are replaced when their ConfigMap changes, and stay when it goes
objects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {MODE: a}}
steps:
- apply:
    apiVersion: app.example.com/v1
    kind: MyApp
    metadata: {name: shop}
    spec: {configMap: settings, database: {name: orders}}
- patch: {kind: ConfigMap, metadata: {name: settings}, data: {MODE: b}}
- expect: {writes: [configured Deployment/shop]}
- delete: ConfigMap/settings
- expect: {writes: []}
- assert: {kind: MyApp, status: {conditions: [{type: Ready, reason: ConfigMapMissing}]}}
---
name: a renamed database stays until the app is deleted
steps:
- apply: {apiVersion: app.example.com/v1, kind: MyApp, metadata: {name: shop}, spec: {database: {name: orders}}}
- patch: {kind: MyApp, metadata: {name: shop}, spec: {database: {name: sales}}}
- ready: all
- assert:
  - {kind: SampleDB, metadata: {name: orders}}
  - {kind: SampleDB, metadata: {name: sales}}
- delete: MyApp/shop
- absent: {kind: SampleDB}
