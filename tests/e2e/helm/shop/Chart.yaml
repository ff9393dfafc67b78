apiVersion: v2
name: shop
description: A web server with all that makes a chart hard to operate.
version: 1.0.0
appVersion: "7"
