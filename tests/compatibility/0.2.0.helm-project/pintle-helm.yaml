name: kept-helm
controllers:
- chart: chart
  apiVersion: example.com/v1
  kind: KeptHelm
  plural: kepthelms
  scope: Namespaced
  # Values that no parent can change.
  overrideValues: {}
  # Kinds that only values bring in, such as {apiVersion: batch/v1, kind: CronJob}.
  children: []
