apiVersion: v2
name: PLUGIN_NAME
description: The operator of PluginKind.
version: 0.1.0
