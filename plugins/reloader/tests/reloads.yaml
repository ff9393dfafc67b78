name: a change of a ConfigMap rolls the Deployment once, also if the host dies meanwhile
steps:
- apply: ../sample.yaml
- assert: {kind: Deployment, spec: {template: {metadata: {annotations: null}}}}
- crash: {afterWrites: 1}
- patch: {kind: ConfigMap, metadata: {name: shop}, data: {GREETING: Hi}}
- assert: {kind: Deployment, spec: {template: {metadata: {annotations: {reloader.example.com/reload: {$save: first}}}}}}
- restart
- expect: {writes: []}
- patch: {kind: Deployment, metadata: {name: shop, annotations: {reloader.stakater.com/auto: null}}}
- patch: {kind: ConfigMap, metadata: {name: shop}, data: {GREETING: Bye}}
- assert: {kind: Deployment, spec: {template: {metadata: {annotations: {reloader.example.com/reload: {$saved: first}}}}}}
