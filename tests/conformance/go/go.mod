module example.com/conformance

go 1.24.0

require pintle.dev/pintle v0.1.0

replace pintle.dev/pintle => ../../../guest-sdk/go/pintle
