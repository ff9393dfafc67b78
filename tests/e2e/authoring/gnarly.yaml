# Every field of the spec in gnarly.crd.yaml.
apiVersion: gnarly.example.com/v1
kind: Option
metadata: {name: full}
topLevel: true
spec:
  type: ""
  size: 1Gi
  self: 5m
  from: 4
  list: [a, null]
  str: text
  big: 9007199254740993
  ratio: 0.25
  externalIPs: [192.0.2.1]
  max_conns: 1
  maxConns: 2
  x-forwarded.for: true
  2fa: false
  $ref: there
  größe: groß
  comparison: "=~"
  casing: Replace
  maybe: None
  anything: [1, {a: b}]
  empty: {}
  template: {apiVersion: v1, kind: Pod, metadata: {name: p}}
  values: {any: {depth: [1]}}
  bySelector: {matchLabels: {a: b}, matchExpressions: [{key: k, values: [v]}]}
  string: {vec: {box: b}}
  routes:
    - weight: 15
      selector: {matchLabels: {c: d}}
      spec: {status: {ok: true}}
      matrix: [[1, 2], []]
      pools: {eu: [{zone: a}]}
