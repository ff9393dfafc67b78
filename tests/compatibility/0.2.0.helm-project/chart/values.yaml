# The text to keep in a ConfigMap.
message: Hello
