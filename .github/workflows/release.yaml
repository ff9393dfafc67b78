# A tag vX.Y.Z publishes the binaries, the image, the chart and the plugins.
#
# Repository settings:
#   variable RELEASE_REPOSITORY   where images go, as HOST/PATH in lower case
#   secrets  REGISTRY_USERNAME and REGISTRY_PASSWORD   unless the workflow's own token may push there
#   secrets  COSIGN_PRIVATE_KEY and COSIGN_PASSWORD    from `cosign generate-key-pair`
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  REPOSITORY: ${{ vars.RELEASE_REPOSITORY }}

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Check the settings and the version
        run: |
          : "${REPOSITORY:?set the variable RELEASE_REPOSITORY}"
          grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      - name: Allow the user namespaces that the tests run PostgreSQL in
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: '"$(scripts/tools cargo-deny)" check'

  # Every binary holds this one engine, so that a chart gives the same plugin on each platform.
  helm-engine:
    needs: check
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup default 1.95 && rustup target add wasm32-unknown-unknown
      - run: cargo run --locked --package pintle -- build plugins/helm/engine --out-dir target/helm
        env: {CARGO_PROFILE_PINTLE_LTO: fat}
      - uses: actions/upload-artifact@v4
        with:
          name: helm-engine
          path: target/helm/helm-engine.wasm

  build:
    needs: helm-engine
    strategy:
      matrix:
        include:
          # The oldest runners, so that the binaries need the oldest glibc.
          - {runner: ubuntu-22.04, platform: linux-amd64}
          - {runner: ubuntu-22.04-arm, platform: linux-arm64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      PINTLE_EMBED_HELM_ENGINE: ${{ github.workspace }}/target/embedded/helm-engine.wasm
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup default 1.95
      - uses: actions/download-artifact@v4
        with: {name: helm-engine, path: target/embedded}
      - run: cargo fetch --locked && make host
      - name: Build a Helm plugin with no compiler
        run: |
          target/release/pintle new "$RUNNER_TEMP/chart" --lang helm
          PINTLE_CARGO=false target/release/pintle build "$RUNNER_TEMP/chart"
      - name: Pack the binary
        run: |
          mkdir -p out/assets
          cp LICENSE target/release/
          tar -C target/release -czf "out/assets/pintle-$PLATFORM.tar.gz" pintle LICENSE
      - name: Build the image
        if: runner.os == 'Linux'
        run: |
          deploy/image-root target/release/pintle target/image
          docker build --file deploy/Dockerfile --tag "pintle:$PLATFORM" target/image
          docker run --rm --read-only "pintle:$PLATFORM" --version
          docker save --output "out/image-$PLATFORM.tar" "pintle:$PLATFORM"
      - name: Build the plugins
        if: matrix.platform == 'linux-amd64'
        run: make plugins && cp target/plugins/*.wasm out/assets/
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: out

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: out, merge-multiple: true}
      - name: Set up the tools
        run: |
          scripts/tools crane cosign helm kustomize | xargs -n 1 dirname >>"$GITHUB_PATH"
          tar -C "$RUNNER_TEMP" -xzf out/assets/pintle-linux-amd64.tar.gz pintle
          echo "$RUNNER_TEMP" >>"$GITHUB_PATH"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: crane auth login "${REPOSITORY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push and sign the image and the plugins
        env:
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          sign() { cosign sign --yes --key env://COSIGN_PRIVATE_KEY "$1@$(crane digest "$1")"; }
          image=$REPOSITORY/pintle:$VERSION
          crane push out/image-linux-amd64.tar "$image-amd64"
          crane push out/image-linux-arm64.tar "$image-arm64"
          crane index append --manifest "$image-amd64" --manifest "$image-arm64" --tag "$image"
          sign "$image"
          for file in out/assets/*.wasm; do
            plugin=$REPOSITORY/plugins/$(basename "$file" .wasm):$VERSION
            pintle push "$file" "$plugin"
            sign "$plugin"
          done
          cosign public-key --key env://COSIGN_PRIVATE_KEY >out/assets/cosign.pub
      - name: Point the manifests and the chart at the image
        run: |
          (cd deploy/base && kustomize edit set image "pintle=$REPOSITORY/pintle:$VERSION")
          kustomize build deploy/base >out/assets/install.yaml
          yq --inplace '.image.repository = strenv(REPOSITORY) + "/pintle"' deploy/helm/pintle/values.yaml
          helm package deploy/helm/pintle --destination out/assets
          helm push "out/assets/pintle-$VERSION.tgz" "oci://$REPOSITORY/charts"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd out/assets && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes out/assets/* out/SHA256SUMS
