# Shapes that real CRDs have, and names that mean something else in Rust or Python.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: options.gnarly.example.com
  resourceVersion: "12"
  annotations: {meta.helm.sh/release-name: gnarly}
spec:
  group: gnarly.example.com
  scope: Cluster
  names: {kind: Option, plural: options}
  versions:
    - name: v1alpha1
      served: true
      storage: false
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: "Ends a comment */ or a docstring \"\"\" or a line \\\n\u202eand hides text.\n\n    not(code)"
          type: object
          required: [spec, status]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            topLevel: {type: boolean}
            spec:
              type: object
              required: [type, size, routes, self]
              oneOf: [{required: [byName]}, {required: [bySelector]}]
              properties:
                type: {type: string, enum: [round-robin, LeastConn, ""]}
                size:
                  anyOf: [{type: integer}, {type: string}]
                  x-kubernetes-int-or-string: true
                self: {type: string, pattern: "^[0-9]+(s|m)$"}
                from: {type: integer, format: int32, default: 3, minimum: 2}
                list: {type: array, items: {type: string, nullable: true}}
                str: {type: string}
                big: {type: integer, format: int64}
                ratio: {type: number}
                externalIPs: {type: array, items: {type: string}}
                max_conns: {type: integer}
                maxConns: {type: integer}
                x-forwarded.for: {type: boolean}
                2fa: {type: boolean}
                $ref: {type: string}
                größe: {type: string}
                comparison: {type: string, enum: ["=", "!=", "=~"]}
                casing: {type: string, enum: [replace, Replace]}
                maybe: {type: string, nullable: true, enum: [Some, None, null]}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                empty: {type: object}
                template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
                byName: {type: string, minLength: 10}
                bySelector: &selector
                  type: object
                  properties:
                    matchLabels: {type: object, additionalProperties: {type: string}}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key]
                        properties: {key: {type: string}, values: {type: array, items: {type: string}}}
                string: {type: object, properties: {vec: {type: object, properties: {box: {type: string}}}}}
                routes:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [weight]
                    properties:
                      weight: {type: integer, minimum: 10, multipleOf: 5, exclusiveMinimum: true}
                      selector: *selector
                      spec: {type: object, properties: {status: {type: object, properties: {ok: {type: boolean}}}}}
                      matrix: {type: array, items: {type: array, items: {type: integer}}}
                      pools:
                        type: object
                        additionalProperties: {type: array, items: {type: object, properties: {zone: {type: string}}}}
            status:
              type: object
              required: [phase, conditions]
              properties:
                phase: {type: string, enum: [Pending, Ready]}
                conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
status:
  storedVersions: [v1]
