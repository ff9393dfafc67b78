apiVersion: example.com/v1
kind: DnsRecord
metadata: {name: www}
spec: {name: www.example.com, value: 192.0.2.1}
