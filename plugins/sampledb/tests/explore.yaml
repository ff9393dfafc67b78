objects: [../../../examples/sampledb.yaml]
