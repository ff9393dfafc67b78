# What the server answers.
message: Hello
# How many Pods serve it.
replicas: 1
image: busybox
# Each gets a password.
users: []
tls: false
hooks: false
extraObjects: []
