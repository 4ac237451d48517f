# A tag such as v0.1.0 builds every package, runs each on its platform, and drafts a release.
# A run started by hand stops before the draft.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        target:
          - x86_64-unknown-linux-gnu
          - x86_64-unknown-linux-musl
          - aarch64-unknown-linux-gnu
          - aarch64-unknown-linux-musl
          - aarch64-apple-darwin
          - x86_64-apple-darwin
          - x86_64-pc-windows-gnu
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install --profile minimal --target "$TARGET"
      - run: make "dist-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: target-${{ matrix.target }}
          path: dist

  collect:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: target-*
          merge-multiple: true
          path: dist
      - run: rustup toolchain install --profile minimal
      - run: make dist-finish test-dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  run:
    needs: collect
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - if: runner.os == 'Linux'
        run: scripts/install-packages memcached
      - if: runner.os == 'macOS'
        run: brew install memcached
      - run: |
          pip install pytest
          pytest tests/install/test_packages.py
      - name: Run the packages for musl, on Alpine
        if: runner.os == 'Linux'
        run: |
          docker run --rm --init --volume "$PWD:/checkout" --workdir /checkout alpine:3.22 sh -ec '
            apk add memcached npm py3-pytest
            pytest tests/install/test_packages.py'

  draft:
    if: github.event_name == 'push'
    needs: run
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
