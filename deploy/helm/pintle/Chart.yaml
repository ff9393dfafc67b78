apiVersion: v2
name: pintle
description: One host for any number of Kubernetes operators, each a WebAssembly component.
type: application
version: 0.1.0
appVersion: 0.1.0
