module pintle.dev/pintle

go 1.24.0
