objects: [objects/report.yaml]
