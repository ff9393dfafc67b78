apiVersion: v2
name: kept-helm
description: The operator of KeptHelm.
version: 0.1.0
