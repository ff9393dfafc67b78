# Each target fetches the pinned tools that it needs through scripts/tools. See docs/contributing.md.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
.PHONY: build host plugins image test test-slow test-node check-install check-charts check-charts-offline soak bench lint manual demo

# `PROFILE=dev` skips the long optimised build, as the demo does by itself.
PROFILE ?= $(if $(filter demo,$(MAKECMDGOALS)),dev,release)
PINTLE := target/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))/pintle
PLUGINS := $(patsubst %/Cargo.toml,%,$(wildcard plugins/*/Cargo.toml))

# `make test KUBERNETES=1.30` runs the tests on that version's servers.
ifdef KUBERNETES
export PINTLE_KUBERNETES := $(KUBERNETES)
endif

# The quick build has the features of `make test`, so that each reuses what the other has compiled. There are no
# examples: that flag only makes cargo count the features of the tests' dependencies.
ifeq ($(PROFILE),dev)
HOST_TARGETS := --workspace --bin pintle --bin pintle-localstack --examples
else
HOST_TARGETS := --package pintle --package pintle-devtools
endif
BUILD_HOST = cargo build --profile $(PROFILE) $(HOST_TARGETS) --target-dir target

build: host plugins

host:
	$(BUILD_HOST)

plugins: host
	PINTLE_CARGO=$$(scripts/tools wasm-cargo); export PINTLE_CARGO; \
	CARGO_TARGET_DIR="$$PWD/target/guest" $(PINTLE) build $(PLUGINS) --out-dir target/plugins; \
	CARGO_TARGET_DIR="$$PWD/target/guest" $(PINTLE) build plugins/helm/engine --out-dir target/helm

# Needs no Docker engine: make image IMAGE=registry.example.com/pintle:0.2.0
image: $(if $(IMAGE),host)
	deploy/push-image $(PINTLE) "$${IMAGE:?name the image to push, as in make image IMAGE=registry.example.com/pintle:0.2.0}"

test:
	scripts/each-go-module go test -vet=off ./...
	cargo test --workspace --no-fail-fast

# The tests that a cold CI has no time for. Those of a folder of charts belong to check-charts.
test-slow:
	cargo test --workspace --test e2e -- --ignored --skip helm::folder

# Real Pods on a private node. It needs root.
test-node: build
	PINTLE_BIN=$(PINTLE) tests/node/run
	tests/node/build-release
	PINTLE_BIN=$(PINTLE) tests/node/run -m upgrade

# Ten minutes of faults, and a long differential test. For other faults: make soak SOAK="--parents 50 --duration 1m --seed 2"
soak: host
	PINTLE_TEST_BINARY=$(PINTLE) PINTLE_TEST_TIMEOUT=300 cargo run --package pintle-soak -- $(SOAK)
	$(if $(SOAK),,PINTLE_TEST_BINARY=$(PINTLE) PINTLE_TEST_ROUNDS=60 cargo test --workspace --test e2e -- --nocapture differential)

check-install:
	scripts/check-install

# Compares a folder of charts with Helm, and then runs each as a plugin: make check-charts CHARTS=DIR
check-charts: check-charts-offline build
	CHARTS=$$(realpath "$$CHARTS") PINTLE_TEST_BINARY=$(PINTLE) PINTLE_TEST_PREBUILT=1 PINTLE_TEST_TIMEOUT=300 \
		cargo test --workspace --test e2e -- --ignored --nocapture helm::folder

check-charts-offline:
	CHARTS=$$(realpath "$${CHARTS:?name a folder of charts, as in make $(MAKECMDGOALS) CHARTS=DIR}"); \
	cargo test --profile $(PROFILE) --package helm-chart --test helm -- --ignored --nocapture folder::

# `make bench BENCH=--help` shows how to run a part.
bench: HOST_TARGETS := --package pintle --package pintle-devtools --package pintle-bench
bench: build
	CGO_ENABLED=0 "$$(scripts/tools go)" -C tests/bench/contestants/controller-runtime \
		build -o "$$PWD/$(dir $(PINTLE))bench-controller-runtime"
	$(PINTLE)-bench $(BENCH)
	$(if $(BENCH),,cargo bench --package pintle-sandbox --bench call --target-dir target -- "$$PWD/target/plugins/crontab.wasm")

lint:
	scripts/lint

manual:
	scripts/manual

demo:
	@echo "== Build the host. The first time this takes minutes, and Kubernetes' servers are fetched meanwhile"
	@scripts/tools wasm-cargo etcd kube-apiserver kube-controller-manager kubectl crane >/dev/null & $(BUILD_HOST); wait $$!
	@KEEP=$(KEEP) scripts/demo $(PINTLE)
