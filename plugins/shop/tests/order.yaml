name: a new version starts only once its migration is done
steps:
- apply: ../sample.yaml
- absent: Deployment/toys
- ready: all
- patch: {kind: Shop, metadata: {name: toys}, spec: {image: "shop:2"}}
- assert: {kind: Deployment, spec: {template: {spec: {containers: [{image: "shop:1"}]}}}}
- ready: all
- assert: {kind: Deployment, spec: {template: {spec: {containers: [{image: "shop:2"}]}}}}
