apiVersion: v2
name: pintle
description: One host for any number of Kubernetes operators, each a WebAssembly component.
type: application
version: 0.2.0
appVersion: 0.2.0
