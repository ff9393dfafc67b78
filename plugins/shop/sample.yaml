apiVersion: example.com/v1
kind: Shop
metadata: {name: toys}
spec: {image: "shop:1"}
