name: the sample is installed
registration:
  outsideChildren: true
steps:
- apply: ../sample.yaml
- ready: all
- assert:
    kind: KeptHelm
    metadata: {name: sample}
    status:
      revision: 1
      phase: Deployed
      conditions:
      - {type: Ready, status: "True"}
