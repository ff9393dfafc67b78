name: the password outlasts an edit, a crash and a stale cache
steps:
- apply: ../sample.yaml
- assert: {kind: Secret, data: {PASSWORD: {$save: first}}}
- crash: {afterWrites: 1}
- patch: {kind: Shop, metadata: {name: toys}, spec: {image: "shop:2"}}
- stale
- patch: {kind: Shop, metadata: {name: toys}, spec: {image: "shop:3"}}
- assert: {kind: Secret, data: {PASSWORD: {$saved: first}}}
