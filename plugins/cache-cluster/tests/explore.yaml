objects: [objects/pool.yaml]
